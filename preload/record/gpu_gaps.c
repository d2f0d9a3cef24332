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
};

static struct device {
    int64_t first_slot, last_slot;
    bool is_busy[RING_SLOTS];
} devices[MAX_DEVICES];

void gpu_gaps_add(const struct trace_op *op) {
    struct device *device = &devices[op->cupti_device % MAX_DEVICES];
    int64_t first = (int64_t)(op->start_ns >> SLOT_SHIFT),
            last = (int64_t)((op->start_ns + op->duration_ns) >> SLOT_SHIFT);
    if (UNLIKELY(last > device->last_slot)) {
        device->first_slot = device->first_slot ?: first;
        for (int64_t slot = max_ns(device->last_slot, last - RING_SLOTS) + 1; slot <= last; slot++)
            device->is_busy[slot % RING_SLOTS] = false;
        device->last_slot = last;
    }
    for (int64_t slot = max_ns(first, device->last_slot - RING_SLOTS + 1); slot <= last; slot++)
        device->is_busy[slot % RING_SLOTS] = true;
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
