/* One process's recent collectives, each joined to its kernel and to the device's work since the one before. Give it
 * events in order of time, with a collective before an op that starts at the same time. A zeroed log is empty. */
#pragma once

#include "analysis/analysis.h"

enum { RUNNING_AT_ONCE = 16 };

/* The device's work for the calls between two collectives. See struct arrival. */
struct prior_work {
    int64_t busy_ns, idle_ns, blocks, gap_ns;
    int64_t done_ns;
    uint32_t gap_stack;
    bool gap_ends_in_upload;
};

struct logged_collective {
    struct arrival arrival; /* without the prior work and the sites */
    struct prior_work prior_work;
    int64_t called_ns, size;
    uint64_t correlation;
    uint32_t kernel_index, stack;
    int32_t device; /* + 1, or 0 if unknown */
    bool awaits_kernel;
};

struct device_log {
    int32_t device;
    int64_t end_ns;                                   /* the latest end of any op */
    int64_t work_end_ns, compute_end_ns;              /* the same without communication, and without copies too */
    struct prior_work prior_work;                     /* for a collective that has yet to be called */
    uint32_t running[RUNNING_AT_ONCE], running_count; /* the latest to start, by serial number */
    int64_t running_until_ns;
};

struct collective_log {
    ARRAY(struct logged_collective) list; /* in order of their calls */
    uint32_t dropped;                     /* an entry's serial number is this plus its index */
    struct idmap awaiting_kernel;         /* by correlation: the serial number + 1 of the next to get a kernel */
    ARRAY(struct device_log) devices;
    ARRAY(struct collective_series) series_list;
    int64_t last_called_ns[RECORD_SERIES];
    struct strtab series_keys, size_keys;
    ARRAY(struct size_total) sizes; /* of the entries that have been dropped, until the log is closed */
    ARRAY(uint8_t) kind_of_kernel;  /* by name */
    size_t step_cursor, last_found; /* where the last searches of the steps and of the list ended */
};

void log_collective(struct collective_log *log, struct analysis_context *context, const struct collective *collective);
void log_op(struct collective_log *log, struct analysis_context *context, const struct op *op);

/* Adds the entries that are left to the totals. */
void log_close(struct collective_log *log);

void log_free(struct collective_log *log);
