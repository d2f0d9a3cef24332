/* Gives every nanosecond of one device's span one use and one phase, and cuts the span into steps.
 *
 * On the device, a step ends when its ops do, or when the host is done with it if that is later. So the idle time
 * before a step's first op, such as the wait for its input, is that step's own. */
#pragma once

#include "analysis/time/idle.h"
#include "analysis/time/phases.h"
#include "analysis/time/step_log.h"
#include "analysis/windows/window.h"

struct idle_tally {
    int64_t gaps, total_ns, steady_ns;
};

/* Zeroed but for `device`, a timeline has seen nothing. */
struct device_time {
    int32_t device;
    bool shares_host; /* the process's launches go to other devices too; the caller sets it */
    idle_log *log;    /* optional: gets every stretch of idle time */
    bool started;
    struct device_history history;
    int64_t clock_ns; /* up to which the span has been shared out */
    struct {
        int64_t end_ns;
        enum phase phase;
    } busy[FIRST_IDLE]; /* by use, which is also their order of precedence */
    uint32_t main_stream;
    int64_t lead_ns; /* of that stream over the others */

    size_t cursor;
    size_t position;         /* twice the number of steps that are over, plus one while in a step */
    const struct step *step; /* that is open, or NULL */
    int64_t step_start_ns;
    uint64_t own_ops; /* those that were submitted in it */
    struct phase_tracker phases;
    struct step_detail detail;
    struct {
        uint64_t norm, pointwise, unconfirmed;
    } blocks; /* in the open step's kernels */

    struct step_log step_log;
    struct time_breakdown whole, steady;
    ARRAY(struct idle_tally) by_stack[TIME_CATEGORY_COUNT];
};

/* Takes each op that has times. The setting needs only what the timeline cannot know: `others_busy` and `lost`. */
void device_time_add(struct device_time *time, const struct steps *steps, struct host_history *host,
                     const struct op *op, uint32_t roles, struct gap_context gap_context);

/* After the last op. */
void device_time_close(struct device_time *time, const struct steps *steps);

void device_time_free(struct device_time *time);
