/* Estimates for the decode steps of a language model: the bytes that each part must read follow from the model's
 * shape, and its time from the kernels' names. */
#pragma once

#include "model_config/model_config.h"
#include "report/report.h"

/* What the user's options say of the job. A field is 0 if its option was not given. */
struct decoding {
    struct model_config config;
    size_t weight_bits, cache_bits; /* 16 by default */
    size_t context;                 /* tokens in the cache of each sequence */
    size_t batch, shards;           /* 1 by default: sequences in a step, and GPUs that split each matrix */
};

void report_decoding(struct report *report, const struct summary *summary, const struct decoding *decoding);
