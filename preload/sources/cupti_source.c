#include "cupti_source.h"

#include "../format/requirements.h"
#include "../record/ending.h"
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
    STUCK_TICKS = 50, /* ticks and not time, which also passes while a job is suspended */
    SETTLING_ROUNDS = 20,
    SETTLING_ROUND_US = 50000,
};

static const int64_t START_WAIT_NS = 5 * SECOND, HAND_OVER_NS = 5 * SECOND;

enum collector_wish {
    COLLECT_START = 2,
    COLLECT_FINISHED = 4,           /* flushes what the devices have finished */
    COLLECT_EVERYTHING = 8,         /* flushes unfinished work too, without its times */
    COLLECT_STOP = 16,              /* gives running work a moment to finish, and releases CUPTI if that is safe */
    COLLECT_FOR_THE_LAST_TIME = 32, /* flushes everything, as CUPTI is about to shut down */
};

static struct {
    CUpti_CallbackFunc observer;
    bool (*is_wanted)(const char *function);
    atomic_bool has_thread, is_holding, is_stuck, is_exiting;
    bool has_used_cupti, was_forked;
    bool was_started_by_open;
    bool is_paused, is_silent; /* holding CUPTI between recordings, and getting no records from it */
    const char *_Atomic rival;
    _Atomic uint32_t turn_edges; /* odd during a turn */
    _Atomic uint32_t late_edges; /* when a wait for it last ran out */
} collector;

/* With another layer's dlsym in between, our own look-ups could pass for a rival's. */
static THREAD_LOCAL bool is_opening_here;

#define NOTE(...) fact_set("note.device_times", "no GPU times: " __VA_ARGS__)

static bool note_rival(void) {
    if (collector.rival)
        NOTE("CUPTI was left to another profiler (%s)", collector.rival);
    return collector.rival;
}

static void collector_ask(enum collector_wish wish, int64_t timeout_ns);

static void at_exit(void) {
    if (!process.is_sandboxed && getpid() == process.pid)
        collector_ask(COLLECT_FOR_THE_LAST_TIME, 2 * SECOND);
}

static bool open_library(void) {
    is_opening_here = collector.has_used_cupti = true;
    bool is_open = cupti_library_open();
    is_opening_here = false;
    return is_open;
}

static void subscribe(void) {
    if (note_rival() || !open_library())
        return;
    watchdog_reset();
    collector.is_paused = collector.is_silent = false;
    /* Raised before the second look, so that either we see a rival or it waits for us. */
    collector.is_holding = true;
    if (note_rival() || !subscription_begin(collector.observer, collector.is_wanted)) {
        collector.is_holding = false;
        return;
    }
    /* A start that was only slow is forgiven, along with the watchdog's note on it. */
    collector.is_stuck = false;
    if (!note_rival())
        fact_set("note.device_times", "%s", "");
    /* CUPTI may just have added an exit handler, after which it must not be called. This one runs before that. */
    static bool has_handler;
    if (!has_handler)
        ending_at_exit(at_exit);
    has_handler = true;
}

static void subscribe_between_forks(void) {
    hold_forks();
    sigset_t saved = worker_block_signals();
    subscribe();
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    release_forks();
}

static void collect_the_rest(int settling_rounds) {
    for (; settling_rounds && !collector.rival && !collector.is_exiting; settling_rounds--) {
        subscription_flush(FLUSH_FINISHED);
        if (!cupti_traffic.buffers_lent)
            break;
        usleep(SETTLING_ROUND_US);
    }
    /* A rival that tired of waiting may be recording by now, and a forced flush would spoil its times. */
    if (collector.is_holding)
        subscription_flush(FLUSH_EVERYTHING);
}

static void unsubscribe(int settling_rounds) {
    subscription_disable();
    collect_the_rest(settling_rounds);
    subscription_end();
    collector.is_holding = false;
}

static void pause_recording(void) {
    subscription_begin_pause();
    collect_the_rest(SETTLING_ROUNDS);
    collector.is_paused = true;
    collector.is_silent = !collector.is_holding || !subscription_pause();
    if (!collector.is_silent)
        fact_set("note.cupti_stays_on", "CUPTI goes on timing the job's kernels between recordings, which costs each "
                                        "launch some time: before 13.0 Update 1, turning that off can deadlock");
}

static void resume_recording(void) {
    collector.is_paused = collector.is_silent = false;
    if (!subscription_resume())
        collector.is_holding = false;
}

static void flush_and_judge(enum flush_extent extent) {
    int64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool ok = subscription_flush(extent);
    const char *fault = watchdog_judge(ok, clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
    if (fault && collector.is_holding) {
        fact_warn("device_times", "no GPU times: the watchdog turned CUPTI off, as %s", fault);
        unsubscribe(0);
    }
}

static void serve(uint32_t wishes) {
    if (wishes & COLLECT_START && !collector.is_exiting) {
        if (!collector.is_holding)
            subscribe_between_forks();
        else if (collector.is_paused && !collector.rival)
            resume_recording();
    }
    if (!collector.is_holding)
        return;
    bool can_let_go = !cupti_has(CUPTI_DISABLING_DEADLOCKS) && !cupti_has(CUPTI_LATER_GRAPH_IDS_ARE_WRONG);
    if (wishes & COLLECT_FOR_THE_LAST_TIME) {
        if (!collector.is_paused)
            subscription_flush(FLUSH_EVERYTHING);
        collector.is_holding = false;
    } else if (note_rival()) {
        unsubscribe(0);
    } else if (collector.is_stuck || (wishes & COLLECT_STOP && can_let_go)) {
        unsubscribe(SETTLING_ROUNDS);
    } else if (collector.is_paused) {
        if (!collector.is_silent)
            flush_and_judge(FLUSH_UNLESS_RISKY);
    } else if (wishes & COLLECT_STOP) {
        pause_recording();
    } else if (wishes & COLLECT_EVERYTHING) {
        subscription_flush(FLUSH_EVERYTHING);
    } else {
        flush_and_judge(wishes & COLLECT_FINISHED ? FLUSH_FINISHED : FLUSH_UNLESS_RISKY);
    }
}

static void turn(uint32_t wishes) {
    collector.turn_edges++;
    serve(wishes);
    collector.turn_edges++;
    if (!collector.is_holding)
        collector.is_stuck = false;
}

static struct worker worker = {.name = "zernel-cupti", .period_ns = 250 * MILLISECOND, .turn = turn};

/* Nsight and its like bring a CUPTI of their own, which no hook sees, and may start it at any time. */
static const char *injected_tool(void) {
    static const char *const VARIABLES[] = {INJECTED_TOOL_VARIABLES};
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++)
        if (environment_get(VARIABLES[i]))
            return VARIABLES[i];
    return NULL;
}

void cupti_source_set_callback(CUpti_CallbackFunc observer, bool (*is_wanted)(const char *function)) {
    collector.observer = observer;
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
        subscribe_between_forks();
    int error = worker_start(&worker);
    collector.has_thread = !error;
    if (error)
        fact_warn("device_times", "no GPU times: cannot start a thread: %s", strerror(error));
    if (error && collector.is_holding)
        unsubscribe(0);
}

/* The job waits once for a turn that is late, and not at all once it has been kept from exiting. */
static void collector_ask(enum collector_wish wish, int64_t timeout_ns) {
    static const struct constant_fact LATE = {"note.device_times",
                                              "no GPU times: CUPTI did not hand over its last records in time"};
    bool was_exiting =
        wish == COLLECT_FOR_THE_LAST_TIME ? atomic_exchange(&collector.is_exiting, true) : collector.is_exiting;
    if (!collector.has_thread || was_exiting)
        return;
    uint32_t edges = collector.turn_edges;
    bool is_late = edges % 2 && edges == collector.late_edges;
    if (worker_ask(&worker, wish, is_late || collector.is_stuck ? 0 : timeout_ns) || !timeout_ns)
        return;
    collector.late_edges = collector.turn_edges;
    if (wish != COLLECT_START && wish != COLLECT_FINISHED && collector.is_holding && !collector.is_stuck)
        fact_set_later(&LATE);
    if (wish == COLLECT_FOR_THE_LAST_TIME) {
        collector.is_holding = false;
        subscription_abandon();
    }
}

static void name_rival(const char *library, const char *sign) {
    char *text;
    if (collector.rival)
        return;
    bool has_text =
        (library ? asprintf(&text, "%s asked for %s", library, sign) : asprintf(&text, "%s is set", sign)) > 0;
    if (!atomic_compare_exchange_strong(&collector.rival, &(const char *){NULL}, has_text ? text : sign) && has_text)
        free(text);
}

void cupti_source_yield(const char *library, const char *sign) {
    if (is_opening_here)
        return;
    name_rival(library, sign);
    if (!collector.is_holding)
        return;
    collector_ask(COLLECT_STOP, 0);
    for (int64_t deadline_ns = clock_now() + HAND_OVER_NS;
         collector.is_holding && !collector.is_stuck && clock_now() < deadline_ns;)
        usleep(500);
    /* The collector is held up in a flush. This thread is about to call CUPTI anyway, so it can let go for us. */
    if (atomic_exchange(&collector.is_holding, false)) {
        note_rival();
        subscription_disable();
        subscription_end();
    }
}

static void start(void) {
    if (!collector.was_started_by_open)
        collector_ask(COLLECT_START, START_WAIT_NS);
    collector.was_started_by_open = false;
}

static void flush(enum source_flush extent, int64_t timeout_ns) {
    collector_ask(extent == SOURCE_FLUSH_EVERYTHING ? COLLECT_EVERYTHING : COLLECT_FINISHED, timeout_ns);
}

static void stop(int64_t timeout_ns) {
    collector_ask(COLLECT_STOP, timeout_ns);
}

static void close_source(int64_t timeout_ns) {
    collector_ask(COLLECT_FOR_THE_LAST_TIME, timeout_ns);
}

static void check_if_stuck(void) {
    static uint32_t seen_edges, ticks;
    uint32_t edges = collector.turn_edges;
    ticks = edges % 2 && edges == seen_edges ? ticks + 1 : 0;
    seen_edges = edges;
    if (ticks != STUCK_TICKS)
        return;
    collector.is_stuck = true;
    cupti_traffic.is_wanted = false;
    fact_warn("device_times", "no GPU times: the watchdog gave up on CUPTI, which was stuck in a call");
}

/* A forked child inherits CUPTI's locks but not its threads. */
static void after_fork(void) {
    collector.was_forked = collector.has_used_cupti;
    collector.has_thread = collector.is_holding = false;
    collector.turn_edges = collector.late_edges = 0;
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
