#include "worker.h"

#include "health.h"
#include "process.h"
#include "race_detector.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static THREAD_LOCAL bool is_worker;

static void wait_for_change(_Atomic uint32_t *word, uint32_t seen, int64_t timeout_ns) {
    struct timespec timeout = {timeout_ns / SECOND, timeout_ns % SECOND};
    if (timeout_ns > 0)
        syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, &timeout);
}

static void wake_all(_Atomic uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void *run(void *argument) {
    struct worker *worker = argument;
    is_worker = true;
    prctl(PR_SET_NAME, worker->name);
    worker->has_name = true;
    wake_all(&worker->has_name);
    worker->cpu_ns = 0;
    for (int64_t began_ns = 0;;) {
        while (process.is_sandboxed)
            wait_for_change(&worker->has_name, true, 3600 * SECOND);
        uint32_t request_count = worker->request_count;
        uint32_t requests = atomic_exchange(&worker->requests, 0);
        int64_t now_ns = clock_now();
        if (!began_ns || now_ns >= began_ns + worker->period_ns) {
            requests |= WORKER_PERIOD_ELAPSED;
            began_ns = now_ns;
        }
        race_detector_pause();
        worker->iterate(requests);
        race_detector_resume();

        int64_t spent_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - worker->cpu_ns;
        worker->cpu_ns += spent_ns;
        health.threads_cpu_ns += spent_ns;
        if (atomic_exchange(&worker->completed_count, request_count) != request_count)
            wake_all(&worker->completed_count);
        wait_for_change(&worker->request_count, request_count, began_ns + worker->period_ns - clock_now());
    }
    return NULL;
}

/* SIGSTKFLT is left unblocked as a marker. Linux never sends it, and no job would block every signal but that one. */
sigset_t worker_block_signals(void) {
    sigset_t mask, saved;
    sigfillset(&mask);
    sigdelset(&mask, SIGSTKFLT);
    pthread_sigmask(SIG_SETMASK, &mask, &saved);
    return saved;
}

bool worker_is_this_thread(void) {
    return is_worker;
}

bool worker_is_library_thread(void) {
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    uint64_t blocked_signals;
    memcpy(&blocked_signals, &mask, sizeof blocked_signals);
    return !is_worker && worker_has_mask(blocked_signals);
}

bool worker_has_mask(uint64_t blocked_signals) {
    uint64_t marker = UINT64_C(1) << (SIGSTKFLT - 1);
    uint64_t others = UINT64_C(1) << (SIGSEGV - 1) | UINT64_C(1) << (SIGRTMAX - 1);
    return (blocked_signals & (marker | others)) == others;
}

int worker_start(struct worker *worker) {
    worker->requests = worker->request_count = worker->completed_count = worker->has_name = 0;
    sigset_t saved = worker_block_signals();
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, worker);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (error)
        return error;
    /* `zernel` finds the shim by its thread's name, and may look as soon as the job has used CUDA. */
    wait_for_change(&worker->has_name, false, SECOND);
    return pthread_detach(thread);
}

bool worker_request(struct worker *worker, uint32_t requests, int64_t timeout_ns) {
    worker->requests |= requests;
    uint32_t sequence = ++worker->request_count;
    wake_all(&worker->request_count);
    for (int64_t deadline_ns = clock_now() + timeout_ns;; timeout_ns = deadline_ns - clock_now()) {
        uint32_t completed_count = worker->completed_count;
        if ((int32_t)(completed_count - sequence) >= 0)
            return true;
        if (timeout_ns <= 0)
            return false;
        wait_for_change(&worker->completed_count, completed_count, timeout_ns);
    }
}
