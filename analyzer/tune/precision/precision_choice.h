/* The number formats that a job's GPU offers, what each would save, and which to take. The savings and the code are
 * those of the rules fp32-matmul and no-mixed-precision, however small they are. */
#pragma once

#include "run/result.h"
#include "tune/precision/loss_scaling.h"

/* The options are in order of how much they change the results, least first. */
enum precision_option_kind { USE_TF32, USE_BF16, USE_FP16, USE_FP8, USE_COUNT };

struct precision_option {
    enum precision precision;
    bool exists;            /* on this GPU */
    double peak_ratio;      /* over FP32 */
    struct finding finding; /* `id` is NULL if it would change nothing */
    bool is_ruled_out;      /* the job chose a precision itself that excludes this one */
    bool is_worthwhile;
    bool is_off_critical_path; /* it would speed up much of the step's work, but not the step */
};

struct precision_choice {
    struct platform platform;
    const char *declined; /* why replay is not trusted, or NULL */
    enum loss_scaling scaling;
    struct precision_option options[USE_COUNT];
    const struct precision_option *best;        /* the fastest that exists; NULL if none does */
    const struct precision_option *recommended; /* NULL to stay as it is */
    const struct precision_option *deferred;    /* the fastest that is off the critical path, or NULL */
};

/* Examines the process that the findings were replayed for; the summary must have a GPU. The arena owns the strings. */
void precision_choose(const struct run_result *run, struct arena *arena, struct precision_choice *choice);
