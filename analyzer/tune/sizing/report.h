/* Reports on a model that is described rather than traced. They copy what they need. */
#pragma once

#include "report/report.h"
#include "tune/sizing/footprint.h"

struct sizing {
    struct model_config config;
    struct model_setup setup; /* of that network */
    int64_t batch;            /* 0 if none was asked for */
    int64_t capacity_bytes;
    const char *gpu;      /* NULL if the capacity was given as a figure */
    int64_t others_bytes; /* in use on that GPU, and left out of the capacity */
};

#define WORDS(report, ...) arena_printf(&(report)->arena, __VA_ARGS__)

void report_batch_size(struct report *report, const struct sizing *sizing);

/* "24.0 GiB", or "the 23.1 GiB free on GPU 0 (NVIDIA L4)". */
const char *capacity_in_words(struct report *report, const struct sizing *sizing);

/* Adds the sentence and the `model` table that say what was sized, and any caution about it. */
void report_model(struct report *report, const struct sizing *sizing, const struct footprint *footprint);

/* Says what the figures assume. */
const char *sizing_assumptions(struct report *report, const struct model_setup *setup);
