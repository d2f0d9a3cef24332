/* Divides a stretch of a launching thread's time among activities, by the stack samples of that time. Where the thread
 * waits, it also finds the thread or worker process that was at work meanwhile. docs/steps.md gives the rules. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/threads/sample_store.h"

enum { MIN_SAMPLED_GAP_NS = 1000000 }; /* a shorter gap between two calls is dispatch */

struct activity_time {
    uint32_t activity; /* an id in the context's table */
    int64_t ns;
};

typedef ARRAY(struct activity_time) activity_time_list;

/* All of the time between two calls, or only the part of it in which a GPU was idle. */
enum gap_kind { GAP_BETWEEN_CALLS, GAP_OF_DEVICE };

/* Set the context, and zero the rest. */
struct activity_finder {
    struct analysis_context *context;
    struct sample_store samples;
    uint32_t submitters[2]; /* the last two threads to submit work, the latest first */

    activity_time_list found;
    sample_pointer_list others; /* of all threads, during one wait */
    ARRAY(uint32_t) places;     /* by activity: its index + 1 in `found` */
    ARRAY(struct earlier_gap {
        int64_t ns;
        activity_time_list found;
    })
    earlier_gaps;              /* the last sampled one before each line */
    struct idmap earlier_rows; /* by kind of gap and stack */
};

/* Takes each call that submits work, in order. */
static inline void activity_finder_add_submission(struct activity_finder *finder, const struct call *call) {
    if (call->thread != finder->submitters[0]) {
        finder->submitters[1] = finder->submitters[0];
        finder->submitters[0] = call->thread;
    }
}

/* Divides a time that ends in a call from this thread and stack. The activities are in the order in which each began,
 * and sum to no more than the time; the rest was not sampled. The list is good until the next call. */
const activity_time_list *activity_finder_divide(struct activity_finder *finder, uint32_t thread, uint32_t next_stack,
                                                 enum gap_kind kind, struct interval time);

/* Whether most of the time has a Python stack. */
bool activity_times_have_lines(const struct activity_finder *finder, const activity_time_list *times);

/* The same for the last short gap of a device that was sampled before a call from this stack. */
bool activity_finder_has_line_before(const struct activity_finder *finder, uint32_t next_stack);

void activity_finder_free(struct activity_finder *finder);
