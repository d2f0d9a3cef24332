#include "gpu_gaps.h"

#include "common.h"

/* Time is cut into slots of about a quarter of a millisecond. */
enum {
    MAX_DEVICES = 16,
    SLOT_SHIFT = 18,
    RING_SLOTS = 8192,
    WINDOW_SLOTS = 4096,    /* the second that is judged */
    UNSETTLED_SLOTS = 1200, /* it ends this long before the last op, since CUPTI may still hold other records */
    MIN_GAP_SLOTS = 4,
    MIN_IDLE_SLOTS = WINDOW_SLOTS / 50,
    KEPT_LAUNCHES = 16381, /* a prime, since correlation ids rise in even steps */
};

static struct device {
    int64_t first_slot, last_slot;
    int64_t marked_from, marked_until; /* slots that are all busy already, so that a deep queue costs no more */
    bool is_busy[RING_SLOTS];
} devices[MAX_DEVICES];

static struct launch { uint64_t correlation, start_ns; } launches[KEPT_LAUNCHES];

void gpu_gaps_add_launch(const struct trace_call *launch) {
    if (launch->flags & TRACE_CALL_CORRELATED)
        launches[launch->correlation % KEPT_LAUNCHES] = (struct launch){launch->correlation, launch->start_ns};
}

/* CUPTI holds a thread's records until all are complete, which takes seconds if the queue is deep. Another thread's
 * come meanwhile, and would seem to have gaps between them. So an op counts from its launch. */
static int64_t queued_since_ns(const struct trace_op *op) {
    const struct launch *launch = &launches[op->correlation % KEPT_LAUNCHES];
    bool is_known = launch->start_ns && launch->correlation == op->correlation;
    return is_known ? min_ns((int64_t)launch->start_ns, (int64_t)op->start_ns) : (int64_t)op->start_ns;
}

static void mark_busy(struct device *device, int64_t from, int64_t until) {
    for (int64_t slot = max_ns(from, device->last_slot - RING_SLOTS + 1); slot < until; slot++)
        device->is_busy[slot % RING_SLOTS] = true;
}

void gpu_gaps_add(const struct trace_op *op) {
    struct device *device = &devices[op->cupti_device % MAX_DEVICES];
    int64_t first = queued_since_ns(op) >> SLOT_SHIFT, last = (int64_t)((op->start_ns + op->duration_ns) >> SLOT_SHIFT);
    if (UNLIKELY(last > device->last_slot)) {
        device->first_slot = device->first_slot ?: first;
        for (int64_t slot = max_ns(device->last_slot, last - RING_SLOTS) + 1; slot <= last; slot++)
            device->is_busy[slot % RING_SLOTS] = false;
        device->last_slot = last;
    }
    if (first > device->marked_until || last < device->marked_from)
        device->marked_from = device->marked_until = first;
    mark_busy(device, first, device->marked_from);
    mark_busy(device, device->marked_until, last + 1);
    device->marked_from = min_ns(device->marked_from, first);
    device->marked_until = max_ns(device->marked_until, last + 1);
}

static enum gpu_gaps gaps_of(const struct device *device) {
    int64_t end = device->last_slot - UNSETTLED_SLOTS, gaps = 0, idle_slots = 0, run = 0;
    for (int64_t slot = max_ns(device->first_slot, end - WINDOW_SLOTS); slot < end; slot++) {
        run = device->is_busy[slot % RING_SLOTS] ? 0 : run + 1;
        gaps += run == MIN_GAP_SLOTS;
        idle_slots += run == MIN_GAP_SLOTS ? run : run > MIN_GAP_SLOTS;
    }
    return idle_slots < MIN_IDLE_SLOTS ? GPU_GAPS_NONE : gaps == 1 ? GPU_GAPS_ONE : GPU_GAPS_RECURRING;
}

enum gpu_gaps gpu_gaps_lately(void) {
    enum gpu_gaps most = GPU_GAPS_NONE;
    int64_t oldest_slot = (clock_now() >> SLOT_SHIFT) - RING_SLOTS;
    for (const struct device *device = devices; device < devices + MAX_DEVICES; device++) {
        enum gpu_gaps gaps = device->last_slot > oldest_slot ? gaps_of(device) : GPU_GAPS_NONE;
        most = gaps > most ? gaps : most;
    }
    return most;
}
