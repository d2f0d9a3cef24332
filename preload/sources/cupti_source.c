#include "cupti_source.h"

#include "../format/requirements.h"
#include "../record/exit_order.h"
#include "../record/facts.h"
#include "../record/lock.h"
#include "../record/process.h"
#include "../record/settings.h"
#include "../record/worker.h"
#include "cupti_buffers.h"
#include "cupti_defects.h"
#include "cupti_library.h"
#include "cupti_subscription.h"
#include "cupti_watchdog.h"
#include "source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STUCK_TICKS = 50, /* counted in ticks, since time also passes while a job is suspended */
    DRAIN_ATTEMPTS = 20,
    DRAIN_INTERVAL_US = 50000,
};

static const int64_t START_WAIT_NS = 5 * SECOND, HAND_OVER_NS = 5 * SECOND;

enum collector_request {
    COLLECT_START = 2,
    COLLECT_FINISHED = 4,   /* flushes what the devices have finished */
    COLLECT_EVERYTHING = 8, /* flushes unfinished work too, without its times */
    COLLECT_STOP = 16,      /* gives running work a moment to finish, and releases CUPTI if that is safe */
    COLLECT_AND_CLOSE = 32, /* flushes everything, as CUPTI is about to shut down */
};

static struct {
    CUpti_CallbackFunc callback;
    bool (*is_wanted)(const char *function);
    atomic_bool has_thread, owns_cupti, is_stuck, is_exiting;
    bool has_used_cupti, was_forked;
    bool was_started_by_open;
    bool is_paused, gets_no_records; /* between recordings: still subscribed, and also getting no records */
    const char *_Atomic other_client;
    _Atomic uint32_t iteration_sequence; /* odd during an iteration */
    _Atomic uint32_t timed_out_sequence; /* its value when a wait last timed out */
} collector;

/* If another preload's dlsym is in between, the shim's own look-ups could be mistaken for another client's. */
static THREAD_LOCAL bool is_opening_here;

#define NOTE(...) fact_set("note.device_times", "no GPU times: " __VA_ARGS__)

static bool note_other_client(void) {
    if (collector.other_client)
        NOTE("CUPTI was left to another profiler (%s)", collector.other_client);
    return collector.other_client;
}

static void collector_send(enum collector_request request, int64_t timeout_ns);

static void at_exit(void) {
    if (!process.is_sandboxed && getpid() == process.pid)
        collector_send(COLLECT_AND_CLOSE, 2 * SECOND);
}

static bool open_library(void) {
    is_opening_here = collector.has_used_cupti = true;
    bool is_open = cupti_library_open();
    is_opening_here = false;
    return is_open;
}

static void subscribe(void) {
    if (note_other_client() || !open_library())
        return;
    watchdog_reset();
    collector.is_paused = collector.gets_no_records = false;
    /* This is set before the second check, so that either this thread sees another client or that client waits. */
    collector.owns_cupti = true;
    if (note_other_client() || !subscription_begin(collector.callback, collector.is_wanted)) {
        collector.owns_cupti = false;
        return;
    }
    /* The start has succeeded, so any report that it was stuck is withdrawn. */
    collector.is_stuck = false;
    if (!note_other_client())
        fact_set("note.device_times", "%s", "");
    /* CUPTI may just have added an exit handler, after which it must not be called. A handler added now runs before
     * it. */
    static bool has_handler;
    if (!has_handler)
        exit_order_at_exit(at_exit);
    has_handler = true;
}

static void subscribe_with_forks_blocked(void) {
    block_forks();
    sigset_t saved = worker_block_signals();
    subscribe();
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    unblock_forks();
}

static void drain_records(int drain_attempts) {
    for (; drain_attempts && !collector.other_client && !collector.is_exiting; drain_attempts--) {
        subscription_flush(FLUSH_FINISHED);
        if (!cupti_buffer_state.buffers_lent)
            break;
        usleep(DRAIN_INTERVAL_US);
    }
    /* Another client may have stopped waiting and begun to record, and a forced flush would spoil its times. */
    if (collector.owns_cupti)
        subscription_flush(FLUSH_EVERYTHING);
}

static void unsubscribe(int drain_attempts) {
    subscription_disable();
    drain_records(drain_attempts);
    subscription_end();
    collector.owns_cupti = false;
}

static void pause_recording(void) {
    subscription_begin_pause();
    drain_records(DRAIN_ATTEMPTS);
    collector.is_paused = true;
    collector.gets_no_records = !collector.owns_cupti || !subscription_pause();
    if (!collector.gets_no_records)
        fact_set("note.cupti_stays_on", "CUPTI goes on timing the job's kernels between recordings, which costs each "
                                        "launch some time: before 13.0 Update 1, turning that off can deadlock");
}

static void resume_recording(void) {
    collector.is_paused = collector.gets_no_records = false;
    if (!subscription_resume())
        collector.owns_cupti = false;
}

static void flush_and_check(enum flush_extent extent) {
    int64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool ok = subscription_flush(extent);
    const char *fault = watchdog_check_flush(ok, clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
    if (fault && collector.owns_cupti) {
        fact_warn("device_times", "no GPU times: the watchdog turned CUPTI off, as %s", fault);
        unsubscribe(0);
    }
}

static void handle_requests(uint32_t requests) {
    if (requests & COLLECT_START && !collector.is_exiting) {
        if (!collector.owns_cupti)
            subscribe_with_forks_blocked();
        else if (collector.is_paused && !collector.other_client)
            resume_recording();
    }
    if (!collector.owns_cupti)
        return;
    bool can_unsubscribe =
        !cupti_has_defect(CUPTI_DISABLING_DEADLOCKS) && !cupti_has_defect(CUPTI_LATER_GRAPH_IDS_ARE_WRONG);
    if (requests & COLLECT_AND_CLOSE) {
        if (!collector.is_paused)
            subscription_flush(FLUSH_EVERYTHING);
        collector.owns_cupti = false;
    } else if (note_other_client()) {
        unsubscribe(0);
    } else if (collector.is_stuck || (requests & COLLECT_STOP && can_unsubscribe)) {
        unsubscribe(DRAIN_ATTEMPTS);
    } else if (collector.is_paused) {
        if (!collector.gets_no_records)
            flush_and_check(FLUSH_UNLESS_RISKY);
    } else if (requests & COLLECT_STOP) {
        pause_recording();
    } else if (requests & COLLECT_EVERYTHING) {
        subscription_flush(FLUSH_EVERYTHING);
    } else {
        flush_and_check(requests & COLLECT_FINISHED ? FLUSH_FINISHED : FLUSH_UNLESS_RISKY);
    }
}

static void iterate(uint32_t requests) {
    collector.iteration_sequence++;
    handle_requests(requests);
    collector.iteration_sequence++;
    if (!collector.owns_cupti)
        collector.is_stuck = false;
}

static struct worker worker = {.name = "zernel-cupti", .period_ns = 250 * MILLISECOND, .iterate = iterate};

/* Nsight and similar tools bring a CUPTI of their own, which no hook sees, and may start it at any time. */
static const char *injected_tool(void) {
    static const char *const VARIABLES[] = {INJECTED_TOOL_VARIABLES};
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++)
        if (environment_get(VARIABLES[i]))
            return VARIABLES[i];
    return NULL;
}

void cupti_source_set_callback(CUpti_CallbackFunc callback, bool (*is_wanted)(const char *function)) {
    collector.callback = callback;
    collector.is_wanted = is_wanted;
}

/* A recording that begins at once starts CUPTI here, on the job's thread, so that it precedes the first context. */
static void open_source(void) {
    if (!settings.cupti || collector.was_forked) {
        NOTE("%s", collector.was_forked ? "the process was forked after its parent had started CUPTI"
                                        : TRACE_CUPTI_TURNED_OFF);
        return;
    }
    if (injected_tool())
        cupti_source_yield(NULL, injected_tool());
    collector.was_started_by_open = !dormant;
    if (collector.was_started_by_open)
        subscribe_with_forks_blocked();
    int error = worker_start(&worker);
    collector.has_thread = !error;
    if (error)
        fact_warn("device_times", "no GPU times: cannot start a thread: %s", strerror(error));
    if (error && collector.owns_cupti)
        unsubscribe(0);
}

/* Sends a request to the collector's thread, without taking a lock. The job waits only once for an iteration that is
 * overdue, and sends nothing more after the request to close. */
static void collector_send(enum collector_request request, int64_t timeout_ns) {
    static const struct constant_fact LATE = {"note.device_times",
                                              "no GPU times: CUPTI did not hand over its last records in time"};
    bool was_exiting =
        request == COLLECT_AND_CLOSE ? atomic_exchange(&collector.is_exiting, true) : collector.is_exiting;
    if (!collector.has_thread || was_exiting)
        return;
    uint32_t sequence = collector.iteration_sequence;
    bool is_late = sequence % 2 && sequence == collector.timed_out_sequence;
    if (worker_request(&worker, request, is_late || collector.is_stuck ? 0 : timeout_ns) || !timeout_ns)
        return;
    collector.timed_out_sequence = collector.iteration_sequence;
    if (request != COLLECT_START && request != COLLECT_FINISHED && collector.owns_cupti && !collector.is_stuck)
        fact_set_later(&LATE);
    if (request == COLLECT_AND_CLOSE) {
        collector.owns_cupti = false;
        subscription_abandon();
    }
}

static void set_other_client(const char *library, const char *trigger) {
    char *text;
    if (collector.other_client)
        return;
    bool has_text =
        (library ? asprintf(&text, "%s asked for %s", library, trigger) : asprintf(&text, "%s is set", trigger)) > 0;
    if (!atomic_compare_exchange_strong(&collector.other_client, &(const char *){NULL}, has_text ? text : trigger) &&
        has_text)
        free(text);
}

void cupti_source_yield(const char *library, const char *trigger) {
    if (is_opening_here)
        return;
    set_other_client(library, trigger);
    if (!collector.owns_cupti)
        return;
    collector_send(COLLECT_STOP, 0);
    for (int64_t deadline_ns = clock_now() + HAND_OVER_NS;
         collector.owns_cupti && !collector.is_stuck && clock_now() < deadline_ns;)
        usleep(500);
    /* The collector may be stuck in a flush. This thread is about to call CUPTI anyway, so it unsubscribes instead. */
    if (atomic_exchange(&collector.owns_cupti, false)) {
        note_other_client();
        subscription_disable();
        subscription_end();
    }
}

static void start(void) {
    if (!collector.was_started_by_open)
        collector_send(COLLECT_START, START_WAIT_NS);
    collector.was_started_by_open = false;
}

static void flush(enum source_flush extent, int64_t timeout_ns) {
    collector_send(extent == SOURCE_FLUSH_EVERYTHING ? COLLECT_EVERYTHING : COLLECT_FINISHED, timeout_ns);
}

static void stop(int64_t timeout_ns) {
    collector_send(COLLECT_STOP, timeout_ns);
}

static void close_source(int64_t timeout_ns) {
    collector_send(COLLECT_AND_CLOSE, timeout_ns);
}

static void check_if_stuck(void) {
    static uint32_t seen_sequence, ticks;
    uint32_t sequence = collector.iteration_sequence;
    ticks = sequence % 2 && sequence == seen_sequence ? ticks + 1 : 0;
    seen_sequence = sequence;
    if (ticks != STUCK_TICKS)
        return;
    collector.is_stuck = true;
    cupti_buffer_state.is_wanted = false;
    fact_warn("device_times", "no GPU times: the watchdog gave up on CUPTI, which was stuck in a call");
}

/* A forked child inherits CUPTI's locks but not its threads. */
static void after_fork(void) {
    collector.was_forked = collector.has_used_cupti;
    collector.has_thread = collector.owns_cupti = false;
    collector.iteration_sequence = collector.timed_out_sequence = 0;
}

const struct source cupti_source = {
    .open = open_source,
    .start = start,
    .tick = check_if_stuck,
    .flush = flush,
    .stop = stop,
    .close = close_source,
    .fork = after_fork,
};
