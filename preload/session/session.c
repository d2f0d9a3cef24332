#include "session.h"

#include "../record/allocations.h"
#include "../record/descriptors.h"
#include "../record/exit_order.h"
#include "../record/facts.h"
#include "../record/health.h"
#include "../record/large_stack.h"
#include "../record/lock.h"
#include "../record/process.h"
#include "../record/queue.h"
#include "../record/quick_clock.h"
#include "../record/settings.h"
#include "../record/writer.h"
#include "../sources/driver.h"
#include "../stack/native.h"
#include "../stack/python.h"
#include "schedule.h"
#include "sources.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* A job that calls _exit or exec expects no delay, or is in a signal handler, so it waits less. A job that calls exit
 * has CUDA to tear down anyway, and if it was short, nearly all of its trace is still to be written. */
static const int64_t ABRUPT_WAIT_NS = SECOND, ABRUPT_SOURCE_WAIT_NS = 600 * MILLISECOND;
static const int64_t EXIT_WAIT_NS = 2 * SECOND; /* for each source, and as long again for the writer */

static const char SANDBOX_WARNING[] =
    "tracing stopped: the job set a seccomp filter that could kill it for writing the trace";

atomic_bool session_has_gpu_work;
THREAD_LOCAL bool session_is_opening_here;

static bool was_forked, has_threads;
static atomic_bool is_exit_imminent; /* several threads are exiting, so the process may end at any moment */

/* This calls getpid each time, since a child of vfork runs no fork handlers. */
static bool is_open_in_this_process(void) {
    return session_is_open() && has_threads && getpid() == process.pid;
}

static void finish_quickly(void) {
    if (is_exit_imminent)
        return;
    int64_t deadline_ns = clock_now() + ABRUPT_WAIT_NS;
    sources_flush(SOURCE_FLUSH_EVERYTHING, ABRUPT_SOURCE_WAIT_NS);
    writer_finish(deadline_ns - clock_now());
}

void session_before_abrupt_exit(void) {
    if (is_open_in_this_process())
        exit_order_run(finish_quickly);
}

void session_save(void) {
    static _Atomic int64_t first_ns, waited_ns;
    if (!is_open_in_this_process() || dormant)
        return;
    int saved_errno = errno;
    int64_t start_ns = clock_now();
    first_ns = first_ns ?: start_ns;
    int64_t allowed_ns = ABRUPT_WAIT_NS + (start_ns - first_ns) / 100 - waited_ns;
    if (allowed_ns > 0) {
        writer_save(allowed_ns < ABRUPT_WAIT_NS ? allowed_ns : ABRUPT_WAIT_NS);
        waited_ns += clock_now() - start_ns;
    }
    errno = saved_errno;
}

/* This runs several times in one exit, and all those calls share one timeout for the writer. */
static void finish(int64_t source_timeout_ns) {
    static _Atomic int64_t waited_ns;
    if (!is_open_in_this_process() || is_exit_imminent)
        return;
    sources_close(source_timeout_ns);
    int64_t start_ns = clock_now();
    writer_finish(EXIT_WAIT_NS - waited_ns);
    waited_ns += clock_now() - start_ns;
}

static void finish_for_concurrent_exit(void) {
    finish(EXIT_WAIT_NS);
    is_exit_imminent = true;
}

void session_before_exit(void) {
    if (is_open_in_this_process() && exit_order_begin())
        exit_order_run(finish_for_concurrent_exit);
}

void session_before_sandbox(void) {
    if (is_open_in_this_process()) {
        if (!atomic_exchange(&dormant, true)) {
            fact_set("stopped", "yes");
            fact_set("loss.sandbox", "%s", SANDBOX_WARNING);
            print_warning("%s", SANDBOX_WARNING);
        }
        sources_stop(EXIT_WAIT_NS);
        finish(EXIT_WAIT_NS);
    }
    /* A child of vfork shares this memory, and its filter is not its parent's. */
    if (!process.is_sandboxed && (!process.pid || getpid() == process.pid)) {
        session_state = SESSION_CLOSED;
        process.is_sandboxed = true;
    }
}

void session_resume(void) {
    if (!is_open_in_this_process() || is_exit_imminent)
        return;
    writer_resume();
    exit_order_reset();
}

/* Destructors may still call CUDA after this, so the writer goes on. */
static void at_exit(void) {
    static atomic_bool has_run;
    if (!is_open_in_this_process() || is_exit_imminent || atomic_exchange(&has_run, true))
        return;
    finish(EXIT_WAIT_NS);
    writer_resume();
}

static void prepare(void);

static void open_here(void (*prepare_hooks)(void)) {
    prepare();
    prepare_hooks();
    settings_read();
    process_describe();
    descriptors_prepare();
    quick_clock_start();
    python_stacks_start();
    native_stacks_start();
    int error = schedule_start();
    if (error) {
        print_warning("not tracing: cannot start a thread: %s", strerror(error));
        return;
    }
    has_threads = true;
    /* Exit handlers run in reverse order, so this one runs before CUDA and CUPTI shut down. */
    exit_order_at_exit(at_exit);
    at_quick_exit(session_before_abrupt_exit);
}

/* This polls, with one time limit for all threads, because a lock could deadlock: the opening thread loads libraries,
 * and this one may be in a constructor and hold the loader's lock. A call that gives up is counted as lost. */
static void wait_for_opener(void) {
    static atomic_int milliseconds_left = 2000;
    while (session_state == SESSION_OPENING && milliseconds_left > 0) {
        int left = milliseconds_left;
        usleep(1000);
        atomic_compare_exchange_strong(&milliseconds_left, &left, left - 1);
    }
    health.dropped_rows += session_state == SESSION_OPENING;
}

struct opening {
    void (*prepare_hooks)(void);
    bool is_cuda_in_use;
};

static void open_if_in_use(void *argument) {
    struct opening *opening = argument;
    opening->is_cuda_in_use = driver_open() == CUDA_SUCCESS;
    if (opening->is_cuda_in_use)
        open_here(opening->prepare_hooks);
}

void session_open(void (*prepare_hooks)(void)) {
    enum session_state expected = SESSION_WAITING;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (atomic_compare_exchange_strong(&session_state, &expected, SESSION_OPENING)) {
        session_is_opening_here = true;
        struct opening opening = {.prepare_hooks = prepare_hooks};
        with_large_stack(open_if_in_use, &opening);
        dlerror(); /* Triton would mistake an error left by the shim's searches for its own */
        session_is_opening_here = false;
        session_state = opening.is_cuda_in_use ? SESSION_OPENED : SESSION_WAITING;
    } else {
        wait_for_opener();
    }
    pthread_setcancelstate(cancel_state, NULL);
}

void session_note_gpu_work(void) {
    if (atomic_exchange(&session_has_gpu_work, true))
        return;
    writer_note_gpu_work();
    /* The handler is added again, since CUDA and CUPTI may have added their own with the first context. */
    exit_order_at_exit(at_exit);
}

void session_before_teardown(void) {
    if (is_open_in_this_process())
        sources_flush(SOURCE_FLUSH_FINISHED, SECOND);
}

/* The queued rows are dropped, since the parent will write them. */
static void reset_inherited_session(void) {
    session_state = SESSION_WAITING;
    dormant = session_has_gpu_work = is_exit_imminent = has_threads = false;
    health_reset();
    queues_reset();
    allocations_reset();
    sources_fork();
    native_stacks_disable_after_fork();
}

static void after_fork_in_child(void) {
    int saved_errno = errno;
    unlock_in_child();
    if (process.is_sandboxed)
        return;
    exit_order_reset();
    was_forked = true;
    process_forked();
    facts_reset();
    if (session_state != SESSION_WAITING)
        reset_inherited_session();
    errno = saved_errno;
}

/* The program's own libraries are initialised before a preload is, and may use CUDA there. */
static void prepare(void) {
    if (process.pid)
        return;
    process_begin();
    descriptors_note_stderr();
    /* The shim allocates under its locks, so a fork must take those before the allocator's. Fork handlers that were
     * added later run sooner, and a preloaded allocator adds its own when it is first used. So it is used here
     * first. */
    void *volatile first_use = malloc(1);
    free(first_use);
    pthread_atfork(lock_for_fork, unlock_after_fork, after_fork_in_child);
}

bool session_is_unused(void) {
    return !was_forked && session_state == SESSION_WAITING;
}

__attribute__((constructor)) static void at_load(int argc, char **argv) {
    int saved_errno = errno;
    prepare();
    process_note_arguments(argc, argv);
    if (session_is_open())
        fact_set("script", "%s", process.script);
    errno = saved_errno;
}

static void finish_at_unload(void) {
    finish(0);
}

__attribute__((destructor)) static void at_unload(void) {
    if (is_open_in_this_process())
        exit_order_run(finish_at_unload);
}
