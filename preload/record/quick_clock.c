#include "quick_clock.h"

#include "libraries.h"

#include <stdio.h>
#include <string.h>

static const int64_t RESYNC_NS = 50 * MICROSECOND;
static const int64_t CALIBRATION_NS = 2 * MILLISECOND;
enum {
    MAX_READ_TICKS = 400,  /* a longer read was interrupted */
    RATE_TOLERANCE = 1000, /* one part in this many */
};

THREAD_LOCAL struct quick_clock quick_clock;
static atomic_bool is_tsc_reliable;

void quick_clock_start(void) {
    /* Another library, such as libfaketime, may have replaced the clock that the job sees. */
    if (!library_is_glibc(clock_gettime))
        return;
    char name[8] = "";
    FILE *file = fopen("/sys/devices/system/clocksource/clocksource0/current_clocksource", "re");
    if (!file)
        return;
    is_tsc_reliable = fgets(name, sizeof name, file) && strcmp(name, "tsc\n") == 0;
    fclose(file);
}

/* The rate is trusted only if two measurements in a row agree. They differ after a suspend, a migration or a change in
 * the clock's slew. */
static void measure_rate(struct quick_clock *own, uint64_t ticks, int64_t now_ns) {
    uint64_t rate = ticks > own->calibrated_ticks
                        ? ((__uint128_t)(now_ns - own->calibrated_ns) << 32) / (ticks - own->calibrated_ticks)
                        : 0;
    own->is_steady = rate && (rate > own->rate ? rate - own->rate : own->rate - rate) < rate / RATE_TOLERANCE;
    own->rate = rate;
    own->calibrated_ticks = ticks;
    own->calibrated_ns = now_ns;
}

int64_t quick_clock_resync(void) {
    struct quick_clock *own = &quick_clock;
    if (!LOAD(is_tsc_reliable))
        return clock_now();
    uint64_t before = quick_clock_ticks();
    int64_t now_ns = clock_now();
    uint64_t after = quick_clock_ticks();
    own->valid_ticks = 0;
    if (after - before > MAX_READ_TICKS)
        return now_ns;
    if (now_ns - own->calibrated_ns >= CALIBRATION_NS)
        measure_rate(own, after, now_ns);
    own->base_ticks = after;
    own->base_ns = now_ns;
    own->valid_ticks = own->is_steady ? (RESYNC_NS << 32) / own->rate : 0;
    return now_ns;
}
