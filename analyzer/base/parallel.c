#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/numbers.h"

/* The lock guards all that follows it. */
struct crew {
    const struct ordered_work *work;
    pthread_mutex_t lock;
    pthread_cond_t can_begin, item_ready;
    size_t begun, prepared, used, end;
    bool *ready; /* by slot */
};

/* Lets go of the lock meanwhile. Returns false if no item can be begun now. */
static bool prepare_next(struct crew *crew) {
    const struct ordered_work *work = crew->work;
    if (crew->begun >= MIN(crew->end, crew->used + work->slots) ||
        (work->one_at_a_time && crew->prepared < crew->begun))
        return false;
    size_t item = crew->begun++;
    pthread_mutex_unlock(&crew->lock);
    work->prepare(work->user_data, item);
    pthread_mutex_lock(&crew->lock);
    crew->ready[item % work->slots] = true;
    crew->prepared++;
    pthread_cond_signal(&crew->item_ready);
    if (work->one_at_a_time)
        pthread_cond_signal(&crew->can_begin);
    return true;
}

static void *help(void *user_data) {
    struct crew *crew = user_data;
    pthread_mutex_lock(&crew->lock);
    while (crew->begun < crew->end)
        if (!prepare_next(crew))
            pthread_cond_wait(&crew->can_begin, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static int lead(struct crew *crew) {
    const struct ordered_work *work = crew->work;
    int rc = 0;
    pthread_mutex_lock(&crew->lock);
    while (rc == 0 && crew->used < work->items) {
        size_t item = crew->used;
        while (!crew->ready[item % work->slots])
            if (!prepare_next(crew))
                pthread_cond_wait(&crew->item_ready, &crew->lock);
        pthread_mutex_unlock(&crew->lock);
        rc = work->use(work->user_data, item);
        pthread_mutex_lock(&crew->lock);
        crew->ready[item % work->slots] = false;
        crew->used++;
        pthread_cond_signal(&crew->can_begin);
    }
    crew->end = 0;
    pthread_cond_broadcast(&crew->can_begin);
    pthread_mutex_unlock(&crew->lock);
    return rc;
}

int parallel_in_order(const struct ordered_work *work) {
    struct crew crew = {
        .work = work,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .can_begin = PTHREAD_COND_INITIALIZER,
        .item_ready = PTHREAD_COND_INITIALIZER,
        .end = work->items,
        .ready = xcalloc(work->slots, sizeof *crew.ready),
    };
    size_t threads = MIN(work->threads, work->items), started = 0;
    pthread_t *helpers = xcalloc(threads + 1, sizeof *helpers);
    while (started + 1 < threads && pthread_create(&helpers[started], NULL, help, &crew) == 0)
        started++;
    int rc = lead(&crew);
    while (started)
        pthread_join(helpers[--started], NULL);
    free(helpers);
    free(crew.ready);
    return rc;
}

size_t parallel_cores(void) {
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&allowed);
    return (size_t)MAX(cores, 1);
}
