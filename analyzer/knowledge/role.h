/* What a call or an op does for its step. It has a set of these. */
#pragma once

enum role {
    ROLE_KERNEL = 1 << 0,
    ROLE_GRAPH = 1 << 1,
    ROLE_UPLOAD = 1 << 2,
    ROLE_BATCH = 1 << 3, /* an upload too large to be a mere constant */
    ROLE_DOWNLOAD = 1 << 4,
    ROLE_SYNC = 1 << 5,

    ROLE_MODEL = 1 << 6, /* a matmul, convolution or attention kernel, or a graph, which may hold any */
    ROLE_NORM = 1 << 7,
    ROLE_POINTWISE = 1 << 8,
    ROLE_COMMUNICATION = 1 << 9,
    ROLE_BACKWARD = 1 << 10,
    ROLE_OPTIMIZER = 1 << 11,
    ROLE_SAMPLER = 1 << 12, /* picks a token or a class */

    ROLE_GENERATION = 1 << 13, /* part of an engine that generates tokens */
    ROLE_PAGED = 1 << 14,      /* a paged key-value cache, so requests are batched continuously */
    ROLE_PREFILL = 1 << 15,    /* a kernel made for that phase alone */
    ROLE_DECODE = 1 << 16,
    ROLE_SERVER = 1 << 17, /* called from a request handler */
    ROLE_DATA = 1 << 27,   /* an upload of more than a few scalars, or of unknown size */
    ROLE_TUNING = 1 << 28, /* an autotuner is timing a candidate kernel */

    /* These depend on the calls before, and only the first pass sets them. */
    ROLE_WAIT = 1 << 18,            /* a download, or a sync that does not merely finish an upload */
    ROLE_THREAD_SWITCH = 1 << 19,   /* launched by another thread than the kernel before */
    ROLE_FIRST_UPDATE = 1 << 20,    /* the first optimizer kernel after the gradients */
    ROLE_FIRST_SAMPLER = 1 << 21,   /* the first sampler kernel after the model */
    ROLE_COLD = 1 << 22,            /* memory was allocated or code loaded just before */
    ROLE_FIRST_LAUNCH = 1 << 23,    /* the first launch of its kernel */
    ROLE_SAME_LINE = 1 << 24,       /* an update from the same stack as the one before */
    ROLE_AFTER_CODE_LOAD = 1 << 25, /* code was loaded just before */
    ROLE_NEW_INPUT = 1 << 26,       /* an upload larger than the last download, so not just a sampled token */
};
