#include "schedule.h"

#include "../record/facts.h"
#include "../record/health.h"
#include "../record/output.h"
#include "../record/peers.h"
#include "../record/process.h"
#include "../record/recording.h"
#include "../record/settings.h"
#include "../record/writer.h"
#include "control.h"
#include "last_thread.h"
#include "sources.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int64_t NEVER = INT64_MAX;
static const int64_t SOURCE_WAIT_NS = 5 * SECOND;

enum { MAX_LEASES = 64 };

static struct {
    bool is_from_the_start;
    bool are_sources_on;
    int64_t start_at_ns, stopped_ns;
    int64_t leases_until_ns[MAX_LEASES]; /* the recording goes on until the last expires; 0 is a free slot */
} schedule;

static _Atomic int64_t resumed_ns;

int64_t schedule_resumed_ns(void) {
    return resumed_ns;
}

/* A lease keeps the recording on for a time, or without end for a duration of 0. If no slot is free, the new lease
 * replaces the one that expires first. */
static int64_t add_lease(int64_t duration_ns) {
    int64_t *first = schedule.leases_until_ns;
    for (int64_t *until_ns = first; until_ns < schedule.leases_until_ns + MAX_LEASES; until_ns++)
        first = *until_ns < *first ? until_ns : first;
    return *first = duration_ns > 0 && duration_ns < NEVER / 2 ? clock_now() + duration_ns : NEVER;
}

/* Releases the lease that expires at `released_ns`, unless that is 0. Returns whether another has yet to expire. */
static bool has_lease_besides(int64_t released_ns) {
    bool has_lease = false;
    int64_t now_ns = clock_now();
    for (int64_t *until_ns = schedule.leases_until_ns; until_ns < schedule.leases_until_ns + MAX_LEASES; until_ns++) {
        *until_ns = *until_ns == released_ns ? 0 : *until_ns;
        has_lease |= *until_ns > now_ns;
    }
    return has_lease;
}

/* The sources start before the hooks and stop after them, so that every recorded launch has its kernel. */
static bool start(void) {
    schedule.start_at_ns = NEVER;
    writer_flush(false);
    health_reset();
    if (*fact_get("stopped"))
        fact_set("stopped", "%s", "");
    if (!recording_begin(false))
        return false;
    schedule.are_sources_on = true;
    sources_start();
    resumed_ns = clock_now();
    recording_set_call_window(resumed_ns, NEVER);
    dormant = false;
    return true;
}

static void stop(void) {
    dormant = true;
    schedule.stopped_ns = clock_now();
    memset(schedule.leases_until_ns, 0, sizeof schedule.leases_until_ns);
    recording_set_call_window(resumed_ns, schedule.stopped_ns);
    schedule.are_sources_on = false;
    sources_stop(SOURCE_WAIT_NS);
    fact_set("stopped", "yes");
    writer_flush(true);
}

static const char *execute(struct control_message *request) {
    bool is_on = recording_is_on();
    switch (request->command) {
    case CONTROL_STATUS:
        return "";
    case CONTROL_START:
        if (is_on && !request->duration_ns)
            return "it is recording already";
        if (!is_on && !start())
            return output_last_failure();
        request->lease_until_ns = add_lease(request->duration_ns);
        return "";
    case CONTROL_STOP:
    case CONTROL_FLUSH:
        if (!is_on)
            return "it is not recording";
        if (request->command == CONTROL_FLUSH) {
            sources_flush(SOURCE_FLUSH_FINISHED, SOURCE_WAIT_NS);
            writer_flush(false);
        } else if (!request->released_lease || !has_lease_besides(request->released_lease)) {
            stop();
        }
        return "";
    default:
        return "its shim is too old for this request";
    }
}

static void handle_request(struct control_message *message) {
    snprintf(message->error, sizeof message->error, "%s", execute(message));
    message->recording = recording_is_on();
    message->rank = peers_own_rank();
    message->stopped_ns = schedule.stopped_ns;
    message->started_ns = recording_started_ns();
    snprintf(message->no_device_times, sizeof message->no_device_times, "%s", fact_get("note.device_times"));
    if (message->started_ns)
        output_find_segment(message->segment);
    snprintf(message->output, sizeof message->output, "%s", fact_get("output"));
}

static void tick(void) {
    if (schedule.is_from_the_start) {
        schedule.is_from_the_start = false;
        recording_begin(true);
        sources_start();
    }
    /* A recording that could not be written has ended by itself. */
    if (schedule.are_sources_on && (!has_lease_besides(0) || !recording_is_on()))
        stop();
    if (clock_now() >= schedule.start_at_ns && start())
        add_lease(settings.duration_ns);
    control_poll(handle_request);
    sources_tick();
    last_thread_check();
}

static void note_exit_status(int status, void *unused __attribute__((unused))) {
    process.has_failed = status != 0;
}

int schedule_start(void) {
    bool is_now = !settings.dormant && !settings.delay_ns;
    schedule = (__typeof__(schedule)){.is_from_the_start = is_now, .are_sources_on = is_now};
    schedule.start_at_ns = settings.delay_ns ? clock_now() + settings.delay_ns : NEVER;
    if (is_now)
        add_lease(settings.duration_ns);
    on_exit(note_exit_status, NULL);
    dormant = !is_now;
    resumed_ns = 0;
    control_open();
    sources_open();
    int error = writer_start(tick);
    if (error) {
        dormant = true;
        sources_stop(0);
    }
    return error;
}
