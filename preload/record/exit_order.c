#include "exit_order.h"

#include "common.h"

#include <stdlib.h>

/* When several threads are in exit(), each handler runs on only one of them, and a thread that finds none of the shim's
 * left ends the process. So the handler is registered many times. The hook on exit sees any number of threads, but not
 * a return from main or the exits inside err() and error(). */
enum { HANDLER_COPIES = 16 };

/* Later threads wait a little longer, since the first thread may be slow to wake. */
static const int64_t MAX_WORK_NS = 5 * SECOND, LATER_THREAD_DELAY_NS = 30 * MILLISECOND;

static THREAD_LOCAL struct exiting_thread {
    int64_t delayed_ns;
    bool is_running_work;
} self;

static struct exiting_thread *_Atomic first_exiting;
static _Atomic int64_t lock_expires_ns, all_work_ns;

static void sleep_for(int64_t duration_ns) {
    if (duration_ns > 0)
        nanosleep(&(struct timespec){duration_ns / SECOND, duration_ns % SECOND}, NULL);
}

bool exit_order_begin(void) {
    struct exiting_thread *found = NULL;
    return !atomic_compare_exchange_strong(&first_exiting, &found, &self) && found != &self;
}

static void acquire_work_lock(void) {
    for (;; sleep_for(MILLISECOND)) {
        int64_t ends_ns = lock_expires_ns, now_ns = clock_now();
        if (now_ns >= ends_ns && atomic_compare_exchange_strong(&lock_expires_ns, &ends_ns, now_ns + MAX_WORK_NS))
            return;
    }
}

void exit_order_run(void (*work)(void)) {
    bool is_late = exit_order_begin(), is_interrupting = self.is_running_work;
    int64_t arrived_ns = clock_now();
    self.is_running_work = true;
    if (!is_interrupting)
        acquire_work_lock();
    int64_t began_ns = clock_now();
    work();
    all_work_ns += clock_now() - began_ns;
    lock_expires_ns = 0;
    self.is_running_work = false;
    sleep_for(all_work_ns + (is_late ? LATER_THREAD_DELAY_NS : 0) - self.delayed_ns - (clock_now() - arrived_ns));
    self.delayed_ns += clock_now() - arrived_ns;
}

void exit_order_reset(void) {
    first_exiting = NULL;
    lock_expires_ns = all_work_ns = self.delayed_ns = 0;
}

static void on_process_exit(int status, void *work) {
    (void)status;
    exit_order_run(work);
}

void exit_order_at_exit(void (*work)(void)) {
    for (int i = 0; i < HANDLER_COPIES; i++)
        on_exit(on_process_exit, work);
}
