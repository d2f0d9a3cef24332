/* What the rules about avoidable GPU work share: a set of kernels in the typical window, and ways to edit them. */
#pragma once

#include "analysis/time/phases.h"
#include "findings/rule.h"

/* Zeroed, it is empty. The figures are of the counted kernels. */
struct kernel_set {
    int64_t count, total_ns, longest_ns;
    const struct kernel_facts *longest;
    struct site_tally sites;
    uint32_t traits; /* of all its kernels, counted or not */
};

void kernel_set_add(struct kernel_set *set, const struct window *window, size_t op);

/* Frees the set, and gives the proposal its site and its time. Returns words such as "12 kernels take 3.00 ms a step,
 * 40.0% of kernel time", or NULL if there is too little to judge. */
const char *kernel_set_finish(struct kernel_set *set, const struct rule_context *context, struct proposal *out);

static inline int64_t op_duration_ns(const struct window *window, size_t op) {
    return window->events.ops.items[op].end_ns - window->events.ops.items[op].start_ns;
}

/* The total time of the counted kernels. */
int64_t window_kernel_ns(const struct window *window);

/* Whether two ops were submitted to one stream in one step. */
bool ops_share_queue(const struct window *window, size_t a, size_t b);

/* The phase of the op at this position in launch order. Ask for each in turn, with a tracker that starts zeroed. */
enum phase launch_phase(const struct window *window, size_t position, struct phase_tracker *tracker);

/* The ratios of the peaks of the process's GPU. */
struct peak_ratios platform_peak_ratios(const struct platform *platform);

/* How a kernel's time changes on units with this many times the peak. Few kernels gain all of it. */
struct scale scale_for_peak(double ratio);

/* Scales a kernel's work, but not the few microseconds that any kernel takes. */
void edit_work(struct edits *edits, const struct window *window, size_t op, struct scale scale);

/* The host's time for an op: its launch, and the dispatch before that. A graph's nodes have none. */
int64_t dispatch_ns(const struct rule_context *context, size_t op);
void edit_dispatch(struct edits *edits, const struct rule_context *context, size_t op, struct scale scale);

/* The share of the GPU's memory that the process held at its peak: 1 if it ever ran out, NAN if unknown. */
double memory_in_use(const struct rule_context *context);
