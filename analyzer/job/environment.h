/* What a job runs on: its GPUs, software, settings, CPUs and NUMA nodes. It is read from this machine, or from a trace,
 * which holds less. What is not known is NULL, UNKNOWN or NAN. */
#pragma once

#include "job/workload.h"
#include "report/report.h"

struct environment_gpu {
    const struct process_summary *process; /* the one that used it, in a trace; else NULL */
    int32_t device;                        /* as CUDA numbers it, so after CUDA_VISIBLE_DEVICES */
    const char *name, *pci_address;
    int64_t memory_bytes;
    int32_t compute_major, compute_minor; /* 0 if unknown */
    int64_t numa_node;
    const char *local_cpus;   /* lists of CPUs are like "0-15,32-47": see base/number_list.h */
    const char *allowed_cpus; /* of that process, or of this one */
    bool is_remote;           /* the two lists have no CPU in common */
};

struct numa_node {
    int64_t id, memory_bytes;
    const char *cpus;
};

/* From a trace, everything except the GPUs and the nodes describes its reference rank, and the strings are borrowed
 * from the summary. */
struct environment {
    bool is_from_trace, is_simulated;
    ARRAY(struct environment_gpu) gpus;
    const char *no_gpu; /* why there is none */

    const char *driver; /* "580.65.06" */
    const char *cuda;   /* the newest that the driver supports: "13.0" */
    const char *python, *pytorch;

    bool has_variables;        /* false for other profilers' traces */
    named_text_list variables; /* those that bear on speed and memory, and are set */

    const char *allowed_cpus;
    double quota_cpus;             /* of its cgroup; NAN if there is none */
    double usable_cpus;            /* the smaller of the allowed CPUs and the quota */
    ARRAY(struct numa_node) nodes; /* a trace has only the nodes of its GPUs, without their memory */
    struct arena arena;
};

/* Each fills in a zeroed environment. The first initializes CUDA in this process, without a context, and asks the
 * workload's Python for its versions without importing torch. */
void environment_of_machine(struct environment *environment, const struct workload *workload);
void environment_of_trace(struct environment *environment, const struct run_result *run);

/* The cells for PROCESS_COLUMNS and the device. */
#define ENVIRONMENT_GPU_CELLS(report, summary, gpu)                                                                  \
    NUMBER((gpu)->process ? (gpu)->process->rank : UNKNOWN), NUMBER((gpu)->process ? (gpu)->process->pid : UNKNOWN), \
        TEXT(process_brief(report, summary, (gpu)->process)), NUMBER((gpu)->device)

/* Marks a report on this machine as simulated, if its GPU is. */
void report_machine_cautions(struct report *report, const struct environment *machine);

struct table *report_numa_nodes(struct report *report, const struct environment *environment);

void environment_free(struct environment *environment);
