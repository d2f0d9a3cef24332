/* Fills in the process's struct rank_record. */
#include "analysis/ranks/collective_log.h"
#include "analysis/ranks/work_tracker.h"
#include "base/symbol_name.h"
#include "base/text.h"
#include "knowledge/kernel_name.h"
#include "symbols/frames.h"

enum { STACK_FRAMES = 16, MAX_TEXT_BYTES = 2048 };

struct state {
    struct collective_log log;
    struct work_tracker tracker;
};

#define NEXT_NS(event, view) ((event) < (view).count ? (view).items[event].start_ns : INT64_MAX)

static void take_slice(void *user_data, struct analysis_context *context, const struct slice *slice) {
    struct state *state = user_data;
    for (size_t collective = 0, call = 0, op = 0;;) {
        int64_t collective_ns = NEXT_NS(collective, slice->collectives), call_ns = NEXT_NS(call, slice->calls),
                op_ns = NEXT_NS(op, slice->ops);
        if (op_ns < MIN(collective_ns, call_ns)) {
            log_op(&state->log, context, &slice->ops.items[op]);
            tracker_add_op(&state->tracker, &slice->ops.items[op++]);
        } else if (call_ns < collective_ns) {
            tracker_add_call(&state->tracker, &slice->calls.items[call++]);
        } else if (collective_ns != INT64_MAX) {
            log_collective(&state->log, context, &slice->collectives.items[collective++]);
        } else {
            return;
        }
    }
}

struct writer {
    struct analysis_context *context;
    struct rank_record *record;
    struct idmap site_numbers; /* by address */
};

static uint32_t write_text(struct rank_record *record, const char *text) {
    if (!text || !*text)
        return 0;
    size_t offset = record->text.count ?: 1, length = strnlen(text, MAX_TEXT_BYTES);
    *array_at(&record->text, offset + length) = '\0';
    memcpy(record->text.items + offset, text, length);
    return (uint32_t)offset;
}

static uint16_t write_one_site(struct writer *writer, const struct site *site, uint32_t library) {
    struct rank_record *record = writer->record;
    uint32_t *number = idmap_slot(&writer->site_numbers, (uintptr_t)site);
    if (!*number && record->sites.count < RECORD_SITES) {
        struct rank_site kept = {.line = site->line, .library = library};
        kept.label = write_text(record, site->label);
        kept.kind = write_text(record, site->kind);
        kept.function = write_text(record, site->function);
        kept.file = write_text(record, site->file);
        kept.module = write_text(record, site->module);
        array_push(&record->sites, kept);
        *number = (uint32_t)record->sites.count;
    }
    return (uint16_t)*number;
}

static uint16_t write_site(struct writer *writer, uint32_t stack) {
    if (!stack)
        return 0;
    const struct site *site = site_of(writer->context, stack);
    return write_one_site(writer, site, site->library ? write_one_site(writer, site->library, 0) : 0);
}

static uint32_t write_stack(struct writer *writer, uint32_t stack) {
    struct analysis_context *context = writer->context;
    const char *lines = NULL;
    for (struct frame_walk walk = frame_walk(&context->sites, stack);
         walk.depth < STACK_FRAMES && frame_walk_next(&walk);) {
        text_append(&context->scratch, &lines, "\n", "%s", location_label(&context->sites, walk.location));
    }
    return write_text(writer->record, lines);
}

static struct rank_operation write_operation(struct writer *writer, const char *name, uint32_t stack) {
    struct rank_operation operation = {.name = write_text(writer->record, name)};
    operation.stack = write_stack(writer, stack);
    operation.site = write_site(writer, stack);
    return operation;
}

static struct rank_operation write_submitted(struct writer *writer, const struct submitted *submitted) {
    if (!submitted || !submitted->name)
        return (struct rank_operation){0};
    struct arena *scratch = &writer->context->scratch;
    const char *name = symbol_demangle(scratch, trace_text(writer->context->trace, submitted->name));
    return write_operation(writer, symbol_short_name(scratch, name), submitted->stack);
}

static const struct logged_collective *first_unfinished_collective(const struct collective_log *log) {
    return array_find(entry, &log->list,
                      entry->arrival.series &&
                          entry->arrival.sequence > log->series_list.items[entry->arrival.series - 1].finished);
}

/* Loading code can take minutes, and is no sign of a hang. A long host function is the cause of the waits for it. */
static const struct call *longest_in_progress(const struct trace *trace, int64_t least_ns) {
    const struct call *longest = NULL;
    array_each(call, &trace->unfinished_calls) {
        if (call->kind == CALL_HOST_RUN && call->end_ns - call->start_ns >= least_ns)
            return call;
        if (call->kind != CALL_MODULE_LOAD && (!longest || call->start_ns < longest->start_ns))
            longest = call;
    }
    return longest && longest->end_ns - longest->start_ns >= least_ns ? longest : NULL;
}

/* NCCL can block before it launches, as when it first connects to a peer. If a launch blocks, its collective is the
 * more useful name. */
static struct rank_operation write_blocked(struct writer *writer, int64_t stalled_ns) {
    const struct trace *trace = writer->context->trace;
    const struct collective *collective = trace->unfinished_collectives.items;
    if (trace->unfinished_collectives.count && trace->health.alive_until_ns - collective->start_ns >= stalled_ns / 2)
        return write_operation(writer, collective_kind_name(collective->kind), site_stack(collective->origin));
    const struct call *call = longest_in_progress(trace, stalled_ns / 2);
    if (call)
        return write_operation(writer, trace_text(trace, call->name), site_stack(call->origin));
    return (struct rank_operation){0};
}

static void write_ending(struct writer *writer, const struct state *state) {
    const struct trace *trace = writer->context->trace;
    struct rank_ending *ending = &writer->record->ending;
    int64_t alive_ns = trace->health.alive_until_ns;
    /* The events that a selection leaves out would look like a stall. */
    bool end_is_known =
        alive_ns && state->tracker.active_ns && !selection_filters_events(&writer->context->summary->selection);
    ending->is_open = alive_ns && !trace->health.has_exited;
    ending->stalled_ns = end_is_known ? MAX(alive_ns - state->tracker.active_ns, 0) : UNKNOWN;
    ending->step_ns = writer->context->main_steps ? writer->context->main_steps->p50_ns : UNKNOWN;
    if (!end_is_known)
        return;

    ending->last_finished = write_submitted(writer, &state->tracker.finished);
    const struct logged_collective *entry = first_unfinished_collective(&state->log);
    if (entry) {
        ending->first_unfinished = write_operation(writer, collective_kind_name(entry->arrival.kind), entry->stack);
        ending->first_unfinished.series = entry->arrival.series;
        ending->first_unfinished.sequence = entry->arrival.sequence;
    } else {
        ending->first_unfinished = write_submitted(writer, tracker_first_unfinished(&state->tracker));
    }
    ending->blocked_in = write_blocked(writer, ending->stalled_ns);
}

static struct arrival write_arrival(struct writer *writer, const struct logged_collective *entry) {
    const struct prior_work *prior_work = &entry->prior_work;
    struct arrival arrival = entry->arrival;
    arrival.queued_ns = arrival.start_ns > prior_work->done_ns ? arrival.start_ns - prior_work->done_ns : 0;
    arrival.busy_ns = prior_work->busy_ns;
    arrival.idle_ns = prior_work->idle_ns;
    arrival.blocks = prior_work->blocks;
    arrival.gap_ns = prior_work->gap_ns;
    arrival.site = write_site(writer, entry->stack);
    arrival.gap_site = write_site(writer, prior_work->gap_stack);
    arrival.flags |= prior_work->gap_ends_in_upload ? ARRIVAL_GAP_ENDS_IN_UPLOAD : 0;
    return arrival;
}

/* Completes each series with what the host's own waits and unfinished calls show. */
static void finish_series(struct state *state, struct analysis_context *context) {
    struct collective_log *log = &state->log;
    const struct trace *trace = context->trace;
    int64_t recorded_ns = log->list.count ? array_last(&log->list)->called_ns : 0;
    array_each(entry, &log->list) {
        if (entry->arrival.series && entry->called_ns < state->tracker.awaited_ns) {
            struct collective_series *series = &log->series_list.items[entry->arrival.series - 1];
            series->finished = MAX(series->finished, entry->arrival.sequence);
        }
    }
    array_each(collective, &trace->unfinished_collectives) {
        if (collective->start_ns > recorded_ns && !selection_filters_events(&context->summary->selection))
            log_collective(log, context, collective);
    }
    int64_t alive_ns = trace->health.alive_until_ns;
    for (size_t i = 0; i < log->series_list.count; i++)
        log->series_list.items[i].since_last_call_ns = alive_ns ? MAX(alive_ns - log->last_called_ns[i], 0) : UNKNOWN;
}

static void finish(void *user_data, struct analysis_context *context) {
    struct state *state = user_data;
    struct collective_log *log = &state->log;
    struct rank_record *record = &context->process->record;
    struct writer writer = {context, .record = record};
    finish_series(state, context);
    log_close(log);
    write_ending(&writer, state);

    size_t count = MIN(log->list.count, RECORD_COLLECTIVES);
    array_reserve(&record->arrivals, count);
    for (size_t i = log->list.count - count; i < log->list.count; i++)
        array_push(&record->arrivals, write_arrival(&writer, &log->list.items[i]));
    array_append(&record->series_list, &log->series_list);
    array_append(&record->sizes, &log->sizes);
    idmap_free(&writer.site_numbers);
}

static void release(void *user_data) {
    struct state *state = user_data;
    log_free(&state->log);
}

const struct analysis collectives_analysis = {sizeof(struct state), take_slice, finish, release};
