/* Builds the report of `zernel profile run`. Its JSON is that of `zernel analyze` and more; people see fewer tables. */
#pragma once

#include "analysis/memory/operator_memory.h"
#include "report/report.h"

struct torch_memory {
    const struct process_summary *process;
    int64_t device;
    int64_t peak_allocated_bytes, allocated_bytes, peak_reserved_bytes, reserved_bytes;
};

typedef ARRAY(struct torch_memory) torch_memory_list;

struct profiled_run {
    const struct run_result *steady; /* the chosen steps */
    const struct run_result *whole;  /* for memory, most of which is allocated before those steps */
    struct operator_memory operator_memory;
    torch_memory_list torch_memory;
    const char *trace, *timeline; /* where they were saved; the first is NULL if it was given */
};

/* Fills in a zeroed report, which borrows from the summaries and the paths. */
void report_profile_run(struct report *report, const struct profiled_run *run);
