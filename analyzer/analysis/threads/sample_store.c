#include "analysis/threads/sample_store.h"

enum { MIN_PRUNED = 1024, MAX_KEPT = 1 << 17, BLOCK_THREADS = 128 };

static struct thread_samples *thread_of(struct sample_store *store, const struct stack_sample *sample) {
    return array_at(&store->threads,
                    idmap_row(&store->rows, idmap_pair(sample->child, sample->thread), store->threads.count));
}

/* Call it when a thread's list has grown. */
static void extend_span(struct sample_store *store, const struct thread_samples *thread) {
    struct interval *span = array_at(&store->spans, (size_t)(thread - store->threads.items) / BLOCK_THREADS);
    int64_t start_ns = thread->list.items->sample.start_ns;
    span->start_ns = span->end_ns ? MIN(span->start_ns, start_ns) : start_ns;
    span->end_ns = MAX(span->end_ns, array_last(&thread->list)->sample.end_ns);
}

void sample_store_add(struct sample_store *store, const struct stack_sample *sample) {
    struct thread_samples *thread = thread_of(store, sample);
    struct stored_sample last = thread->list.count ? *array_last(&thread->list) : (struct stored_sample){0};
    struct stored_sample stored = {*sample, sample->flags & STACK_SAMPLE_CONTINUES ? last.ran_ns : sample->start_ns};
    stored.sample.start_ns = MAX(sample->start_ns, last.sample.end_ns); /* a file may hold any times */
    if (stored.sample.start_ns >= sample->end_ns)
        return;
    array_push(&thread->list, stored);
    extend_span(store, thread);
    store->count++;
    store->has_python_stacks |= sample->origin.python != 0;
}

static void forget_before(struct sample_store *store, int64_t time_ns) {
    struct sample_store kept = {.has_python_stacks = store->has_python_stacks};
    array_each(thread, &store->threads) {
        array_keep_if(stored, &thread->list, stored->sample.end_ns > time_ns);
        kept.count += thread->list.count;
        if (thread->list.count) {
            *thread_of(&kept, &thread->list.items->sample) = *thread;
            extend_span(&kept, array_last(&kept.threads));
        } else {
            array_free(&thread->list);
        }
    }
    array_free(&store->spans);
    array_free(&store->threads);
    idmap_free(&store->rows);
    *store = kept;
}

static int64_t middle_ns(const struct sample_store *store) {
    struct interval ends = {INT64_MAX, 0};
    array_each(thread, &store->threads) {
        ends.start_ns = MIN(ends.start_ns, thread->list.items->sample.end_ns);
        ends.end_ns = MAX(ends.end_ns, array_last(&thread->list)->sample.end_ns);
    }
    return ends.start_ns + (ends.end_ns - ends.start_ns) / 2;
}

void sample_store_prune(struct sample_store *store, int64_t needed_from_ns) {
    if (store->count < 2 * store->count_after_pruning + MIN_PRUNED)
        return;
    forget_before(store, needed_from_ns);
    while (store->count > MAX_KEPT)
        forget_before(store, middle_ns(store));
    store->count_after_pruning = store->count;
}

static struct sample_run thread_samples_during(const struct thread_samples *thread, struct interval time) {
    const struct stored_sample *items = thread->list.items;
    size_t first = partition_point(i, thread->list.count, items[i].sample.end_ns <= time.start_ns);
    size_t end = partition_point(i, thread->list.count, items[i].sample.start_ns < time.end_ns);
    return first < end ? (struct sample_run){items + first, end - first} : (struct sample_run){0};
}

struct sample_run sample_store_find(const struct sample_store *store, uint32_t thread, struct interval time) {
    uint32_t row = idmap_get(&store->rows, idmap_pair(0, thread));
    return row ? thread_samples_during(&store->threads.items[row - 1], time) : (struct sample_run){0};
}

void sample_store_find_all(const struct sample_store *store, struct interval time, sample_pointer_list *found) {
    found->count = 0;
    array_each(span, &store->spans) {
        if (span->end_ns <= time.start_ns || span->start_ns >= time.end_ns)
            continue;
        size_t first = (size_t)(span - store->spans.items) * BLOCK_THREADS;
        for (size_t i = first; i < MIN(first + BLOCK_THREADS, store->threads.count); i++) {
            struct sample_run run = thread_samples_during(&store->threads.items[i], time);
            array_each(stored, &run) {
                array_push(found, stored);
            }
        }
    }
}

void sample_store_free(struct sample_store *store) {
    array_free(&store->spans);
    array_free_each(thread, &store->threads, array_free(&thread->list));
    idmap_free(&store->rows);
}
