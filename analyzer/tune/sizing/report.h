/* Reports on a model that is described rather than traced. They copy what they need. */
#pragma once

#include "report/report.h"
#include "tune/sizing/footprint.h"

/* How the user says that a model is run, and on what. A field is 0 if its option was not given. */
struct sizing_request {
    size_t batch, seq_len, image_size, labels, lora_rank, weight_bits;
    const struct optimizer *optimizer;
    bool amp, checkpointing, inference;
    const char *gpu;
    int64_t capacity_bytes;
};

struct sizing {
    struct model_config config;
    struct model_setup setup; /* its `config` points at the field above */
    int64_t batch;            /* 0 if none was asked for */
    int64_t capacity_bytes;
    const char *gpu;      /* NULL if the capacity was given as a figure */
    int64_t others_bytes; /* in use on that GPU, and left out of the capacity */
};

/* Returns whether any of the options was given. */
bool sizing_is_requested(const struct sizing_request *request);

/* Fills in the sizing, which must then not move. The GPU's name goes in the arena. */
int sizing_prepare(const struct sizing_request *request, const char *model, struct sizing *sizing, struct arena *arena,
                   struct error *err);

void report_batch_size(struct report *report, const struct sizing *sizing);

/* Returns "24.0 GiB", or "the 23.1 GiB free on GPU 0 (NVIDIA L4)". */
const char *capacity_in_words(struct report *report, const struct sizing *sizing);

/* Adds the sentence and the `model` table that say what was sized, and any caution about it. */
void report_model(struct report *report, const struct sizing *sizing, const struct footprint *footprint);

/* Returns a footnote on what the figures assume. */
const char *sizing_assumptions(struct report *report, const struct model_setup *setup);
