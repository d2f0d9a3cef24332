#include "job/attach.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "job/control.h"
#include "job/interrupt.h"
#include "job/target_report.h"

static bool has_lease(const struct target *target) {
    return target->lease_until_ns && target_is_alive(target);
}

static bool is_still_recording(const struct target *target) {
    return target_is_recording(target) && target_is_alive(target);
}

/* Each shim gets a lease: it records for the duration, whatever other attached commands do, and then stops by itself
 * even if this program is killed. */
static int start_recording(target_list *targets, int64_t duration_ns, struct error *err) {
    array_each(target, targets) {
        target->own_recording_ns = target->reply.started_ns;
    }
    targets_send(targets, NULL, CONTROL_START, duration_ns);
    array_each(target, targets) {
        target->own_recording_ns = target->reply.started_ns != target->own_recording_ns ? target->reply.started_ns : 0;
        target->lease_until_ns = target->reply.lease_until_ns;
    }
    return targets_check_state(targets, target_is_recording, err);
}

static bool any_is_alive(const target_list *targets) {
    return array_find(target, targets, target_is_alive(target));
}

/* Returns how long it waited. */
static int64_t wait_for_duration(const target_list *targets, int64_t duration_ns) {
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC), waited_ns = 0;
    fprintf(stderr, "zernel: recording for %s; Ctrl-C stops sooner\n", units_duration(duration_ns).text);
    do {
        clock_sleep(MIN(duration_ns - waited_ns, 50 * MILLISECOND));
        waited_ns = clock_ns(CLOCK_MONOTONIC) - began_ns;
    } while (waited_ns < duration_ns && !interrupted() && any_is_alive(targets));
    return MIN(waited_ns - waited_ns % MILLISECOND + MILLISECOND, duration_ns);
}

/* Returns how much of the wait was recorded, since `zernel stop` or a full disk can end a recording at any time. */
static int64_t time_recorded(const struct target *target, int64_t duration_ns, int64_t waited_ns) {
    int64_t recorded_ns = target->reply.stopped_ns - (target->lease_until_ns - duration_ns);
    if (!target->lease_until_ns || recorded_ns < 0 || recorded_ns >= waited_ns)
        return waited_ns;
    fprintf(stderr, "zernel: the recording of process %d was stopped after %s\n", target->pid,
            units_duration(recorded_ns).text);
    return recorded_ns;
}

/* A target that has ended or cannot answer has still written something, and the report says what it lacks. Returns the
 * longest time that any target recorded. */
static int64_t stop_recording(target_list *targets, int64_t duration_ns, int64_t waited_ns) {
    ARRAY(struct control_message) first_replies = {0};
    int64_t recorded_ns = 0;
    array_each(target, targets) {
        array_push(&first_replies, target->reply);
    }
    targets_send(targets, has_lease, CONTROL_STATUS, 0);
    array_each(target, targets) {
        int64_t own_ns = time_recorded(target, duration_ns, waited_ns);
        recorded_ns = MAX(recorded_ns, own_ns);
    }
    targets_send(targets, has_lease, CONTROL_STOP, 0);
    targets_flush(targets, is_still_recording);
    for (size_t i = 0; i < first_replies.count; i++) {
        struct target *target = &targets->items[i];
        if (target->reply.started_ns != first_replies.items[i].started_ns) /* another recording has begun since */
            target->reply = first_replies.items[i];
        if (target->has_failed || !target_is_alive(target))
            fprintf(stderr, "zernel: %s\n",
                    target->has_failed ? text_printable(&target->arena, target->failure.message)
                                       : arena_printf(&target->arena, "process %d has ended", target->pid));
    }
    array_free(&first_replies);
    return recorded_ns;
}

int targets_record(target_list *targets, int64_t duration_ns, struct run_options *options, struct interval *recent,
                   struct error *err) {
    interrupts_catch();
    int rc = start_recording(targets, duration_ns, err);
    if (rc == 0)
        rc = targets_open_files(targets, options, err);
    int64_t began_ns = clock_ns(CLOCK_REALTIME), waited_ns = rc ? 0 : wait_for_duration(targets, duration_ns);
    int64_t recorded_ns = stop_recording(targets, duration_ns, waited_ns);
    interrupts_release();

    bool has_other_time = array_find(target, targets, !target->own_recording_ns || is_still_recording(target));
    *recent = (struct interval){began_ns, has_other_time ? began_ns + recorded_ns : began_ns};
    return rc;
}
