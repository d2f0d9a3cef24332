/* The `optimize` commands that take just a JOB and the usual options. cli/optimize_precision.c is a whole example. */
#pragma once

#include "cli/job_options.h"

struct advice_request {
    struct job job;
    struct output output; /* already checked against the job */
    bool wants_help;
};

struct adviser {
    const char *command; /* such as "optimize scan" */
    const char *help;    /* all that comes before the options */
    int (*serve)(struct advice_request *request, struct error *err);
};

int adviser_run(const struct adviser *adviser, int argc, char **argv, struct error *err);
