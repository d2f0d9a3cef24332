/* Records the process's identity, how long it was recorded for, and the health of its recording. */
#include "analysis/analysis.h"
#include "knowledge/gpu.h"

struct state {
    bool started;
    int64_t start_ns, end_ns;
    int64_t calls, ops;
};

static void extend(struct state *state, int64_t start_ns, int64_t end_ns) {
    state->start_ns = state->started ? MIN(state->start_ns, start_ns) : start_ns;
    state->end_ns = MAX(state->end_ns, end_ns);
    state->started = true;
}

static void take_slice(void *user_data, struct analysis_context *context __attribute__((unused)),
                       const struct slice *slice) {
    struct state *state = user_data;
    array_each(call, &slice->calls) {
        state->calls += !(call->flags & CALL_NESTED) && call->kind != CALL_HOST_RUN;
        extend(state, call->start_ns, call->end_ns);
    }
    array_each(op, &slice->ops) {
        state->ops++;
        if (!(op->flags & OP_UNTIMED))
            extend(state, op->start_ns, op->end_ns);
    }
    array_each(range, &slice->ranges) {
        extend(state, range->start_ns, range->end_ns);
    }
}

static struct named_text keep_property(const struct analysis_context *context, const struct property *property) {
    return (struct named_text){context_text(context, property->name), context_text(context, property->value) ?: ""};
}

static void finish_identity(const struct analysis_context *context, struct process_summary *process) {
    const struct trace *trace = context->trace;
    process->host = context_text(context, trace->host);
    process->program = context_text(context, trace->program);
    process->pid = trace->pid;
    process->rank = trace->rank;
    process->world_size = trace->world_size;
    process->simulated = array_find(device, &trace->devices, gpu_is_simulated(trace_text(trace, device->name)));
    array_each(version, &trace->versions) {
        array_push(&process->versions, keep_property(context, version));
    }
    array_each(variable, &trace->environment) {
        array_push(&process->environment, keep_property(context, variable));
    }
}

static void finish_health(struct analysis_context *context, struct process_summary *process) {
    const struct trace *trace = context->trace;
    process->no_device_times = context_text(context, trace->health.no_device_times);
    process->dropped_records = trace->health.dropped_records;
    process->tracer_cpu_ns = trace->health.tracer_cpu_ns;
    process->sampler = trace->health.sampler;
    array_each(note, &trace->health.notes) {
        array_push(&process->notes, (struct process_note){note->level, context_text(context, note->text) ?: ""});
    }
    array_each(call, &trace->unfinished_calls) {
        array_push(&process->unfinished_calls, (struct unfinished_call){
                                                   .name = context_text(context, call->name),
                                                   .thread = call->thread,
                                                   .elapsed_ns = call->end_ns - call->start_ns,
                                                   .site = site_of(context, site_stack(call->origin)),
                                               });
    }
}

static void finish(void *user_data, struct analysis_context *context) {
    struct state *state = user_data;
    struct process_summary *process = context->process;
    array_each(call, &context->trace->unfinished_calls) {
        extend(state, call->start_ns, call->end_ns);
    }
    process->span_ns = state->started ? state->end_ns - state->start_ns : UNKNOWN;
    process->calls = state->calls;
    process->ops = context->trace->health.no_device_times ? UNKNOWN : state->ops;
    finish_identity(context, process);
    finish_health(context, process);
}

const struct analysis process_analysis = {sizeof(struct state), take_slice, finish, NULL};
