#include "report/charts/timeline_layout.h"

#include "base/alloc.h"
#include "report/charts/finding_masks.h"

enum { MAX_RANGE_DEPTH = 8, MAX_ROWS_A_SIDE = 64 };

static bool shows(struct interval time, int64_t start_ns, int64_t end_ns) {
    return start_ns < time.end_ns && (end_ns > time.start_ns || start_ns == time.start_ns);
}

/* Returns NULL unless the sample is drawn. */
static const struct sampled_thread *lane_of(const struct thread_lanes *lanes, struct interval time,
                                            const struct stack_sample *sample) {
    const struct sampled_thread *thread = thread_lanes_find(lanes, sample->child, sample->thread);
    return thread && thread->has_lane && shows(time, sample->start_ns, sample->end_ns) ? thread : NULL;
}

size_t timeline_layout_size(const struct window *window, struct interval time) {
    struct thread_lanes lanes = thread_lanes_of(window, time);
    size_t states = array_count_if(sample, &window->events.stack_samples, lane_of(&lanes, time, sample));
    thread_lanes_free(&lanes);
    return states + array_count_if(call, &window->events.calls, shows(time, call->start_ns, call->end_ns)) +
           array_count_if(op, &window->events.ops, shows(time, op->start_ns, op->end_ns)) +
           array_count_if(range, &window->events.ranges, shows(time, range->start_ns, range->end_ns)) +
           array_count_if(idle, &window->kept_idle, shows(time, idle->time.start_ns, idle->time.end_ns));
}

static void add(struct timeline_layout *layout, int64_t start_ns, int64_t end_ns, struct layout_span span) {
    if (!shows(layout->time, start_ns, end_ns))
        return;
    span.start_ns = start_ns - layout->time.start_ns;
    span.duration_ns = span.covered_ns = end_ns - start_ns;
    span.count = 1;
    array_push(&layout->spans, span);
}

static void add_step(struct report *report, struct timeline_layout *layout, struct row row, uint32_t index,
                     struct interval time) {
    add(layout, time.start_ns, time.end_ns,
        (struct layout_span){row, .name = report_printf(report, "Step %u", index), .style = "step", .step = index});
}

static void add_steps(struct report *report, struct timeline_layout *layout, const struct plotted_process *plotted,
                      const struct window *window) {
    array_each(entry, &window->steps) {
        add_step(report, layout, (struct row){ROW_OF_HOST, .kind = ROW_STEPS}, entry->step.index,
                 (struct interval){entry->step.start_ns, entry->step.end_ns});
    }
    array_each(timeline, &plotted->run->summary.timing.timelines) {
        if (timeline->process != plotted->process || timeline->device == UNKNOWN)
            continue;
        array_each(step, &timeline->steps) {
            struct interval time = {step->start_ns, step->start_ns + step->duration_ns};
            if (shows(layout->time, time.start_ns, time.end_ns))
                add_step(report, layout, (struct row){ROW_OF_DEVICE, timeline->device, .kind = ROW_STEPS}, step->index,
                         time);
        }
    }
}

static void add_host(struct timeline_layout *layout, const struct window *window, const struct finding_masks *masks) {
    array_each(range, &window->events.ranges) {
        add(layout, range->start_ns, range->end_ns,
            (struct layout_span){{ROW_OF_THREAD, range->thread, .kind = ROW_RANGES},
                                 .name = trace_text(window->trace, range->name),
                                 .style = range->kind == RANGE_OPERATOR ? "operator" : "range"});
    }
    array_each(call, &window->events.calls) {
        size_t index = (size_t)(call - window->events.calls.items);
        const struct call_facts *facts = &window->call_facts[index];
        add(layout, call->start_ns, call->end_ns,
            (struct layout_span){{ROW_OF_THREAD, call->thread, .kind = ROW_CALLS},
                                 .name = trace_text(window->trace, call->name),
                                 .style = call->kind == CALL_SYNC ? "sync" : "call",
                                 .site = facts->site,
                                 .link = facts->op_count ? (uint32_t)index + 1 : 0,
                                 .findings = findings_of_call(masks, index)});
    }
}

const char *timeline_thread_label(struct report *report, const struct timeline_layout *layout, uint32_t child,
                                  uint32_t thread) {
    const struct sampled_thread *sampled = thread_lanes_find(&layout->lanes, child, thread);
    if (!sampled || !*sampled->name)
        return report_printf(report, "Thread %u", thread);
    return report_printf(report, "%s (thread %u)", sampled->name, thread);
}

static struct row row_of_states(const struct sampled_thread *thread) {
    if (thread->has_calls)
        return (struct row){ROW_OF_THREAD, thread->thread, ROW_STATES, thread->thread};
    return (struct row){thread->child ? ROW_OF_WORKER : ROW_OF_OTHER_THREADS, thread->child, ROW_STATES,
                        thread->thread};
}

/* A thread's samples are joined for as long as all that is shown of them stays the same. */
struct joined_samples {
    struct stack_sample sample;
    const struct site *site; /* NULL until there is a sample */
};

static void add_state(struct report *report, struct timeline_layout *layout, const struct joined_samples *joined,
                      const struct finding_masks *masks) {
    const struct stack_sample *sample = &joined->sample;
    if (!joined->site)
        return;
    add(layout, sample->start_ns, sample->end_ns,
        (struct layout_span){
            row_of_states(thread_lanes_find(&layout->lanes, sample->child, sample->thread)),
            .name = thread_state_in_words(sample->state), .style = thread_state_name(sample->state),
            .site = joined->site,
            .gil_holder =
                sample->gil_holder ? timeline_thread_label(report, layout, sample->child, sample->gil_holder) : NULL,
            .findings = findings_of_sample(masks, joined->site)});
}

static void add_states(struct report *report, struct timeline_layout *layout, const struct window *window,
                       const struct finding_masks *masks) {
    struct joined_samples *latest = xcalloc(layout->lanes.threads.count + 1, sizeof *latest); /* by thread */
    array_each(sample, &window->events.stack_samples) {
        const struct sampled_thread *thread = lane_of(&layout->lanes, layout->time, sample);
        if (!thread)
            continue;
        const struct site *site = window->sample_sites[sample - window->events.stack_samples.items];
        struct joined_samples *last = &latest[thread - layout->lanes.threads.items];
        if (last->site == site && last->sample.end_ns == sample->start_ns && last->sample.state == sample->state &&
            last->sample.gil_holder == sample->gil_holder) {
            last->sample.end_ns = sample->end_ns;
        } else {
            add_state(report, layout, last, masks);
            *last = (struct joined_samples){*sample, site};
        }
    }
    for (size_t i = 0; i < layout->lanes.threads.count; i++)
        add_state(report, layout, &latest[i], masks);
    free(latest);
}

static void name_op(struct report *report, struct layout_span *span, const struct op *op,
                    const struct kernel_facts *kernel) {
    if (kernel) {
        span->name = kernel->short_name;
        span->full_name = kernel->name;
        span->style = category_name(kernel->category);
        return;
    }
    span->name = op->kind == OP_COPY ? report_printf(report, "Memcpy %s", direction_name(op->direction)) : "Memset";
    span->full_name = report_printf(report, "%s%s", units_bytes(op->bytes).text,
                                    op->host_memory == HOST_MEMORY_PAGEABLE ? ", pageable" : "");
    span->style = "transfer";
}

static void add_devices(struct report *report, struct timeline_layout *layout, const struct window *window,
                        const struct finding_masks *masks) {
    array_each(op, &window->events.ops) {
        size_t index = (size_t)(op - window->events.ops.items);
        const struct op_facts *facts = &window->op_facts[index];
        struct layout_span span = {{ROW_OF_DEVICE, op->device, ROW_STREAM, op->stream},
                                   .site = facts->site,
                                   .link = facts->call == NO_INDEX ? 0 : facts->call + 1,
                                   .findings = findings_of_op(masks, index)};
        if (shows(layout->time, op->start_ns, op->end_ns))
            name_op(report, &span, op, facts->kernel);
        add(layout, op->start_ns, op->end_ns, span);
    }
    array_each(stretch, &window->kept_idle) {
        add(layout, stretch->time.start_ns, stretch->time.end_ns,
            (struct layout_span){{ROW_OF_DEVICE, stretch->device, .kind = ROW_IDLE},
                                 .name = time_category_in_words(stretch->cause),
                                 .style = time_category_name(stretch->cause),
                                 .site = stretch->site,
                                 .findings = findings_of_idle(masks, stretch)});
    }
}

int row_compare(const struct row *a, const struct row *b) {
    return COMPARE(a->owner, b->owner) ?: COMPARE(a->owner_id, b->owner_id) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->number, b->number);
}

static int by_row_and_time(const void *left, const void *right) {
    const struct layout_span *a = left, *b = right;
    return row_compare(&a->row, &b->row) ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(b->duration_ns, a->duration_ns) ?: strcmp(a->name, b->name);
}

/* Moves each range to the first row that is free, which for nested ones is their depth. */
static void stack_ranges(struct timeline_layout *layout) {
    int64_t ends_ns[MAX_RANGE_DEPTH + 1], thread = UNKNOWN;
    array_each(span, &layout->spans) {
        if (span->row.kind != ROW_RANGES)
            continue;
        for (size_t depth = 0; thread != span->row.owner_id && depth < COUNT_OF(ends_ns); depth++)
            ends_ns[depth] = INT64_MIN;
        thread = span->row.owner_id;
        while (span->row.number < MAX_RANGE_DEPTH && ends_ns[span->row.number] > span->start_ns)
            span->row.number++;
        ends_ns[span->row.number] = span->start_ns + span->duration_ns;
    }
}

/* A row of states goes with its thread's calls, and the other such rows have a limit of their own. */
static void drop_surplus_rows(struct timeline_layout *layout) {
    size_t kept = 0, rows[ROW_OWNER_COUNT] = {0};
    struct row last = {.owner_id = UNKNOWN};
    array_each(span, &layout->spans) {
        rows[span->row.owner] += span->row.kind != ROW_STATES && row_compare(&span->row, &last) != 0;
        last = span->row;
        if (rows[last.owner] > MAX_ROWS_A_SIDE || (last.kind == ROW_RANGES && last.number == MAX_RANGE_DEPTH))
            layout->lacks_rows = true;
        else
            layout->spans.items[kept++] = *span;
    }
    layout->spans.count = kept;
}

struct timeline_layout timeline_layout_of(struct report *report, const struct plotted_process *plotted,
                                          enum window_kind kind, struct interval time) {
    const struct window *window = &plotted->process->kept.windows[kind];
    struct timeline_layout layout = {.time = time, .lanes = thread_lanes_of(window, time)};
    struct finding_masks masks = finding_masks_of(plotted->run, plotted->process, kind);
    add_steps(report, &layout, plotted, window);
    add_host(&layout, window, &masks);
    add_states(report, &layout, window, &masks);
    add_devices(report, &layout, window, &masks);
    finding_masks_free(&masks);

    array_sort(&layout.spans, by_row_and_time);
    stack_ranges(&layout);
    array_sort(&layout.spans, by_row_and_time);
    drop_surplus_rows(&layout);
    return layout;
}

void timeline_layout_free(struct timeline_layout *layout) {
    array_free(&layout->spans);
    thread_lanes_free(&layout->lanes);
}

static bool merges(const struct layout_span *a, const struct layout_span *b, int shift) {
    return !(a->duration_ns >> shift) && !(b->duration_ns >> shift) &&
           MAX(a->start_ns, 0) >> shift == MAX(b->start_ns, 0) >> shift && row_compare(&a->row, &b->row) == 0;
}

static size_t count_at(const struct timeline_layout *layout, int shift) {
    size_t count = layout->spans.count;
    for (size_t i = 1; i < layout->spans.count; i++)
        count -= merges(&layout->spans.items[i - 1], &layout->spans.items[i], shift);
    return count;
}

static struct layout_span merge(const struct layout_span *first, const struct layout_span *end) {
    const struct layout_span *longest = first;
    int64_t end_ns = INT64_MIN, covered_ns = 0;
    uint32_t findings = 0;
    for (const struct layout_span *span = first; span < end; span++) {
        longest = span->duration_ns > longest->duration_ns ? span : longest;
        end_ns = MAX(end_ns, span->start_ns + span->duration_ns);
        accumulate(&covered_ns, span->duration_ns);
        findings |= span->findings;
    }
    return (struct layout_span){first->row,           first->start_ns,         end_ns - first->start_ns,
                                longest->name,        .style = longest->style, .findings = findings,
                                .count = end - first, .covered_ns = covered_ns};
}

void timeline_layout_coarsen(struct timeline_layout *layout, size_t most) {
    enum { MAX_SHIFT = 62 }; /* Any time is below 2 to this power. */

    if (layout->spans.count <= most)
        return;
    int shift = 0;
    while (shift < MAX_SHIFT && count_at(layout, shift) > most)
        shift++;
    struct layout_span *kept = layout->spans.items, *last = array_last(&layout->spans);
    for (const struct layout_span *first = kept, *end; first <= last; first = end) {
        for (end = first + 1; end <= last && merges(end - 1, end, shift);)
            end++;
        *kept++ = end - first > 1 ? merge(first, end) : *first;
    }
    layout->spans.count = (size_t)(kept - layout->spans.items);
    layout->merged_below_ns = INT64_C(1) << shift;
}
