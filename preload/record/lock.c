#include "lock.h"

#include "common.h"

#include <pthread.h>

static const int64_t LIBRARY_WAIT_NS = 500 * MILLISECOND, LOADER_WAIT_NS = 200 * MILLISECOND;

static pthread_mutex_t tables = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t loader = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t forks = PTHREAD_RWLOCK_INITIALIZER;
static atomic_bool is_library_stuck;
static THREAD_LOCAL bool fork_holds_loader, fork_holds_rwlock;
static THREAD_LOCAL int blocks;
static THREAD_LOCAL int64_t blocked_ns;

void lock_tables(void) {
    pthread_mutex_lock(&tables);
}

void unlock_tables(void) {
    pthread_mutex_unlock(&tables);
}

void lock_loader(void) {
    pthread_mutex_lock(&loader);
}

void unlock_loader(void) {
    pthread_mutex_unlock(&loader);
}

void block_forks(void) {
    pthread_rwlock_rdlock(&forks);
    if (!blocks++)
        blocked_ns = clock_now();
}

void unblock_forks(void) {
    pthread_rwlock_unlock(&forks);
    if (!--blocks && clock_now() - blocked_ns >= LIBRARY_WAIT_NS) /* this was the call that a fork gave up on */
        is_library_stuck = false;
}

static struct timespec deadline_in(int64_t wait_ns) {
    int64_t deadline_ns = clock_read(CLOCK_REALTIME) + wait_ns;
    return (struct timespec){deadline_ns / SECOND, deadline_ns % SECOND};
}

/* If a library call never returns, only the first fork waits for it. */
static bool wait_for_libraries(void) {
    struct timespec deadline = deadline_in(is_library_stuck ? 0 : LIBRARY_WAIT_NS);
    bool is_free = pthread_rwlock_timedwrlock(&forks, &deadline) == 0;
    is_library_stuck = !is_free;
    return is_free;
}

/* The wait for the loader's mutex is limited, to avoid a deadlock. Its holder may be waiting for a thread of the job
 * that is inside dl_iterate_phdr, and that thread for the GIL, which the forking thread has. In that case the shim does
 * not hold glibc's lock, so the fork can safely go ahead. */
void lock_for_fork(void) {
    fork_holds_rwlock = wait_for_libraries();
    struct timespec deadline = deadline_in(LOADER_WAIT_NS);
    fork_holds_loader = pthread_mutex_timedlock(&loader, &deadline) == 0;
    lock_tables();
}

void unlock_after_fork(void) {
    unlock_tables();
    if (fork_holds_loader)
        unlock_loader();
    if (fork_holds_rwlock)
        pthread_rwlock_unlock(&forks);
}

void unlock_in_child(void) {
    pthread_mutex_init(&tables, NULL);
    pthread_mutex_init(&loader, NULL);
    pthread_rwlock_init(&forks, NULL);
}
