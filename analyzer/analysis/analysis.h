/* An analysis folds the slices of one process into its own state, then adds what it found to the run's summary.
 * Adding one means a file and a row in ANALYSES.
 *
 * Folding is the hot path: it works on ids and flat arrays, never on strings, and its result must not depend on where
 * the slices are cut. It touches nothing but its process, so processes can be folded at once and finished in turn. */
#pragma once

#include "analysis/steps/steps.h"
#include "analysis/summary.h"
#include "model/slice.h"

/* A kernel's demangled and short names; or a copy's, as torch.profiler has them. */
struct op_names {
    const char *full, *brief;
};

/* What the analyses of one process share. */
struct analysis_context {
    struct trace *trace;
    const struct steps *steps; /* from the first pass */
    struct arena scratch;      /* lasts as long as the context */
    struct roles roles;
    ARRAY(uint8_t) category_of_name;                  /* by string id: the category + 1, or 0 until it is asked for */
    ARRAY(const struct site *) site_of_frame;         /* see site.h */
    struct idmap owner_of_location, kernel_functions; /* see frames.h */
    ARRAY(struct op_names) names_of_kernel;           /* by string id */
    struct op_names names_of_copy[DIRECTION_COUNT][HOST_MEMORY_COUNT];
    ARRAY(const struct kernel_facts *) facts_of_kernel; /* by string id */
    bool wants_profile;                                 /* see profile.h */
    ARRAY(uint32_t) profile_frames;                     /* by frame: the same in the profile, or 0 */
    bool wants_timeline;
    idle_log slice_idle; /* for that: the waits that this slice's ops ended, from the timing analysis for the windows */

    /* Set only while finishing */
    struct summary *summary;
    struct process_summary *process;
};

struct analysis {
    size_t state_size; /* the state starts zeroed */
    void (*fold)(void *state, struct analysis_context *context, const struct slice *slice);
    void (*finish)(void *state, struct analysis_context *context);
    void (*release)(void *state); /* optional; runs whether or not the analysis was finished */
};

/* They finish in this order. Kernels come first, since naming a native site needs their names. */
/* clang-format off */
#define ANALYSES(X) \
    X(kernels) X(devices) X(calls) X(transfers) X(launches) X(failed_launches) X(efficiency) X(hotspots) \
    X(memory) X(timing) X(kernel_mix) X(telemetry) X(windows) X(profile) X(collectives) X(process)
/* clang-format on */

#define DECLARE_ANALYSIS(name) extern const struct analysis name##_analysis;
ANALYSES(DECLARE_ANALYSIS)

enum kernel_category context_category(struct analysis_context *context, uint32_t kernel_name);

/* Only while finishing. The result belongs to the summary. */
const struct kernel_facts *context_kernel(struct analysis_context *context, uint32_t kernel_name);

/* They last as long as the context. */
struct op_names context_op_names(struct analysis_context *context, const struct op *op);

/* Every analysis, at work on one process. */
struct pass;

/* The steps outlive the pass. */
struct pass *pass_begin(struct trace *trace, const struct steps *steps);
struct analysis_context *pass_context(struct pass *pass);
struct slice_sink pass_sink(struct pass *pass);

/* After the last slice, and while the trace's symbolizer still works. The path and format say what was read. */
void pass_finish(struct pass *pass, struct summary *summary, const char *path, const char *format);

void pass_free(struct pass *pass);
