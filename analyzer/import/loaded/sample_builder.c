#include "import/loaded/sample_builder.h"

#include "base/hash.h"
#include "base/time_sort.h"

enum { MIN_SILENCE_NS = 1000000, CELL_NS = 100000 };

static struct loaded_thread *thread_of(struct sample_builder *builder, uint32_t thread) {
    return array_at(&builder->threads, idmap_row(&builder->thread_ids, thread, builder->threads.count));
}

static void end_silence(const struct sample_builder *builder, struct loaded_thread *thread, int64_t end_ns) {
    int64_t start_ns = MAX(thread->last_call_end_ns, builder->extent.start_ns);
    if (end_ns - start_ns >= MIN_SILENCE_NS)
        interval_set_add(&thread->silences, (struct interval){start_ns, end_ns});
}

void sample_builder_start(struct sample_builder *builder, struct recording *recording) {
    *builder = (struct sample_builder){.recording = recording, .extent = recording_extent(recording)};
    array_each(call, &recording->events.calls) {
        struct loaded_thread *thread = thread_of(builder, call->thread);
        end_silence(builder, thread, call->start_ns);
        thread->last_call_end_ns = MAX(thread->last_call_end_ns, call->end_ns);
        thread->submits_work |= call_submits_work(call);
    }

    ARRAY(struct interval) all = {0};
    array_each(thread, &builder->threads) {
        end_silence(builder, thread, builder->extent.end_ns);
        if (!thread->submits_work)
            thread->silences.count = 0;
        array_append(&all, &thread->silences);
    }
    array_sort_by_time(&all, end_ns);
    array_each(silence, &all) {
        interval_set_add(&builder->silences, *silence);
    }
    array_free(&all);
}

bool sample_builder_thread_submits(struct sample_builder *builder, uint32_t thread) {
    return thread_of(builder, thread)->submits_work;
}

static struct interval stretch_at(const interval_set *silences, int64_t time_ns) {
    size_t ended = array_count_until(silences, end_ns, time_ns);
    if (ended < silences->count && silences->items[ended].start_ns <= time_ns)
        return silences->items[ended];
    return (struct interval){ended ? silences->items[ended - 1].end_ns : INT64_MIN,
                             ended < silences->count ? silences->items[ended].start_ns : INT64_MAX};
}

struct interval sample_builder_stretch_at(struct sample_builder *builder, uint32_t thread, int64_t time_ns) {
    return stretch_at(&thread_of(builder, thread)->silences, time_ns);
}

/* A sample is trimmed to the silences that it meets. Splitting it at each would make threads times silences of them. */
static void keep_if_in_silence(struct sample_builder *builder, struct loaded_thread *thread,
                               struct stack_sample sample) {
    const interval_set *silences = &builder->silences;
    const struct interval *first = interval_set_next(silences, sample.start_ns);
    if (!first || first->start_ns >= sample.end_ns)
        return;
    const struct interval *last = &silences->items[array_count_until(silences, start_ns, sample.end_ns - 1) - 1];
    sample.start_ns = MAX(sample.start_ns, first->start_ns);
    sample.end_ns = MIN(sample.end_ns, last->end_ns);
    thread->shows_anything |= sample.state || sample.origin.python || sample.origin.native;
    sample.name = idmap_get(&builder->recording->thread_names, sample.thread);
    array_push(&builder->recording->events.stack_samples, sample);
}

static void flush(struct sample_builder *builder, struct loaded_thread *thread) {
    for (struct stack_sample part = thread->pending; part.start_ns < thread->pending.end_ns;
         part.start_ns = part.end_ns) {
        part.end_ns = MIN(thread->pending.end_ns, stretch_at(&thread->silences, part.start_ns).end_ns);
        keep_if_in_silence(builder, thread, part);
    }
}

/* A cell goes to whatever the thread did at one instant in it. That instant varies from cell to cell, so that a loop
 * whose period is a multiple of the cell is not always seen at the same point. */
static int64_t round_to_grid(const struct sample_builder *builder, int64_t time_ns) {
    int64_t origin_ns = builder->extent.start_ns, offset_ns = MAX(time_ns, origin_ns) - origin_ns;
    int64_t cell = offset_ns / CELL_NS, instant_ns = (int64_t)(XXH3_64bits(&cell, sizeof cell) % CELL_NS);
    return origin_ns + (cell + (offset_ns % CELL_NS > instant_ns)) * CELL_NS;
}

static bool continues(const struct stack_sample *a, const struct stack_sample *b) {
    return a->end_ns == b->start_ns && a->thread == b->thread && a->state == b->state &&
           a->gil_holder == b->gil_holder && a->origin.python == b->origin.python &&
           a->origin.native == b->origin.native;
}

void sample_builder_add(struct sample_builder *builder, struct stack_sample sample) {
    if (!builder->silences.count)
        return;
    sample.start_ns = round_to_grid(builder, sample.start_ns);
    sample.end_ns = round_to_grid(builder, sample.end_ns);
    if (sample.start_ns >= sample.end_ns)
        return;
    struct loaded_thread *thread = thread_of(builder, sample.thread);
    if (continues(&thread->pending, &sample))
        sample.start_ns = thread->pending.start_ns;
    else
        flush(builder, thread);
    thread->pending = sample;
}

static int by_start(const void *left, const void *right) {
    const struct stack_sample *a = left, *b = right;
    return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->thread, b->thread);
}

void sample_builder_finish(struct sample_builder *builder) {
    array_each(thread, &builder->threads) {
        flush(builder, thread);
        array_free(&thread->silences);
    }
    __auto_type samples = &builder->recording->events.stack_samples;
    array_keep_if(sample, samples, thread_of(builder, sample->thread)->shows_anything);
    array_sort(samples, by_start);
    array_free(&builder->threads);
    array_free(&builder->silences);
    idmap_free(&builder->thread_ids);
}
