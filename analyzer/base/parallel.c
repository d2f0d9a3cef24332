#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/numbers.h"

/* The lock guards all that follows it. */
struct thread_pool {
    const struct ordered_work *work;
    pthread_mutex_t lock;
    pthread_cond_t can_begin, item_ready;
    size_t begun, prepared, used, end;
    bool *ready; /* by slot */
};

/* Releases the lock while it prepares an item. Returns false if no item can be begun now. */
static bool prepare_next(struct thread_pool *pool) {
    const struct ordered_work *work = pool->work;
    if (pool->begun >= MIN(pool->end, pool->used + work->slots) ||
        (work->one_at_a_time && pool->prepared < pool->begun))
        return false;
    size_t item = pool->begun++;
    pthread_mutex_unlock(&pool->lock);
    work->prepare(work->user_data, item);
    pthread_mutex_lock(&pool->lock);
    pool->ready[item % work->slots] = true;
    pool->prepared++;
    pthread_cond_signal(&pool->item_ready);
    if (work->one_at_a_time)
        pthread_cond_signal(&pool->can_begin);
    return true;
}

static void *run_worker(void *user_data) {
    struct thread_pool *pool = user_data;
    pthread_mutex_lock(&pool->lock);
    while (pool->begun < pool->end)
        if (!prepare_next(pool))
            pthread_cond_wait(&pool->can_begin, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static int run_caller(struct thread_pool *pool) {
    const struct ordered_work *work = pool->work;
    int rc = 0;
    pthread_mutex_lock(&pool->lock);
    while (rc == 0 && pool->used < work->items) {
        size_t item = pool->used;
        while (!pool->ready[item % work->slots])
            if (!prepare_next(pool))
                pthread_cond_wait(&pool->item_ready, &pool->lock);
        pthread_mutex_unlock(&pool->lock);
        rc = work->use(work->user_data, item);
        pthread_mutex_lock(&pool->lock);
        pool->ready[item % work->slots] = false;
        pool->used++;
        pthread_cond_signal(&pool->can_begin);
    }
    pool->end = 0;
    pthread_cond_broadcast(&pool->can_begin);
    pthread_mutex_unlock(&pool->lock);
    return rc;
}

int parallel_in_order(const struct ordered_work *work) {
    struct thread_pool pool = {
        .work = work,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .can_begin = PTHREAD_COND_INITIALIZER,
        .item_ready = PTHREAD_COND_INITIALIZER,
        .end = work->items,
        .ready = xcalloc(work->slots, sizeof *pool.ready),
    };
    size_t threads = MIN(work->threads, work->items), started = 0;
    pthread_t *workers = xcalloc(threads + 1, sizeof *workers);
    while (started + 1 < threads && pthread_create(&workers[started], NULL, run_worker, &pool) == 0)
        started++;
    int rc = run_caller(&pool);
    while (started)
        pthread_join(workers[--started], NULL);
    free(workers);
    free(pool.ready);
    return rc;
}

size_t parallel_cores(void) {
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&allowed);
    return (size_t)MAX(cores, 1);
}
