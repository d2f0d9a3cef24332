/* Makes stack samples of Python spans: at any time, a thread has the stack and the state of its innermost open one. */
#include "import/loaded/sample_builder.h"

struct open_span {
    int64_t end_ns;
    uint32_t stack;
    uint8_t state;
};

struct thread {
    uint32_t id;
    int64_t sampled_until_ns;
    ARRAY(struct open_span) open;
};

static void sample_until(struct sample_builder *builder, struct thread *thread, struct open_span span) {
    if (span.end_ns <= thread->sampled_until_ns)
        return;
    sample_builder_add(builder,
                       (struct stack_sample){thread->sampled_until_ns, span.end_ns, .origin.python = span.stack,
                                             .thread = thread->id, .state = span.state});
    thread->sampled_until_ns = span.end_ns;
}

static void close_spans(struct sample_builder *builder, struct thread *thread, int64_t time_ns) {
    for (; thread->open.count && array_last(&thread->open)->end_ns <= time_ns; thread->open.count--)
        sample_until(builder, thread, *array_last(&thread->open));
}

/* Time outside any span gets a sample with no stack, so that the spans around it are not taken to stand for it. */
static void open_span(struct sample_builder *builder, struct thread *thread, const struct span *span) {
    close_spans(builder, thread, span->start_ns);
    struct open_span outer = thread->open.count ? *array_last(&thread->open) : (struct open_span){0};
    outer.end_ns = span->start_ns;
    sample_until(builder, thread, outer);
    uint8_t state = outer.state == STATE_COLLECTING ? outer.state : span->state; /* the collector runs finalizers */
    array_push(&thread->open, (struct open_span){span->end_ns, span->python, state});
}

void recording_sample_python(struct recording *recording) {
    if (!array_find(span, &recording->spans, span->kind == SPAN_PYTHON))
        return;
    struct sample_builder builder;
    sample_builder_start(&builder, recording);
    ARRAY(struct thread) threads = {0};
    struct idmap ids = {0};
    array_each(span, &recording->spans) {
        /* PyTorch files the frames of all the threads that it could not identify under thread 0. */
        if (span->kind != SPAN_PYTHON || !span->thread)
            continue;
        struct thread *thread = array_at(&threads, idmap_row(&ids, span->thread, threads.count));
        if (!thread->id)
            *thread = (struct thread){.id = span->thread, .sampled_until_ns = span->start_ns};
        open_span(&builder, thread, span);
    }
    array_each(thread, &threads) {
        close_spans(&builder, thread, INT64_MAX);
        array_free(&thread->open);
    }
    array_free(&threads);
    idmap_free(&ids);
    sample_builder_finish(&builder);
}
