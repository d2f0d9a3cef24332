/* Relates the samples of the GPUs and the host to the work of their periods. It costs nothing without samples. */
#include "analysis/analysis.h"
#include "analysis/telemetry/gpu_log.h"
#include "analysis/telemetry/host_log.h"
#include "base/number_list.h"

struct state {
    ARRAY(struct gpu_log *) gpus; /* by device; NULL until it is seen */
    struct host_log host;
    size_t step_cursor;
};

static struct gpu_log *log_of(struct state *state, struct analysis_context *context, size_t device) {
    struct gpu_log **log = array_at(&state->gpus, device);
    return *log ?: (*log = arena_alloc(&context->scratch, sizeof **log));
}

static void add_op(struct state *state, struct analysis_context *context, const struct op *op) {
    if (op->flags & OP_UNTIMED)
        return;
    const struct step *step = steps_at(context->steps, op_submitted_ns(op), &state->step_cursor);
    bool is_steady = step ? !step->warm_up : !context->steps->list.count;
    gpu_log_op(log_of(state, context, (size_t)op->device), op, is_steady, op_communicates(context, op));
}

static void add_host_sample(struct state *state, const struct telemetry_sample *sample) {
    int64_t span_ns = 0, late_ns = 0;
    array_each(entry, &state->gpus) {
        struct gpu_log *log = *entry;
        if (!log)
            continue;
        /* The busiest GPU sets the job's speed. */
        if (log->span_ns && (!span_ns || log->span_ns - log->late_ns > span_ns - late_ns)) {
            span_ns = log->span_ns;
            late_ns = log->late_ns;
        }
        log->span_ns = log->late_ns = 0;
    }
    host_log_sample(&state->host, *sample, span_ns, late_ns);
}

static void take_slice(void *user_data, struct analysis_context *context, const struct slice *slice) {
    struct state *state = user_data;
    size_t next_call = 0, next_op = 0;
    for (size_t i = 0; context->trace->has_telemetry && i <= slice->telemetry.count; i++) {
        const struct telemetry_sample *sample = i < slice->telemetry.count ? &slice->telemetry.items[i] : NULL;
        int64_t until_ns = sample ? sample->end_ns : INT64_MAX;
        for (; next_call < slice->calls.count && slice->calls.items[next_call].start_ns < until_ns; next_call++) {
            const struct call *call = &slice->calls.items[next_call];
            if (call->thread != state->host.last_launcher && call_submits_work(call))
                host_log_launcher(&state->host, call->thread);
        }
        for (; next_op < slice->ops.count && slice->ops.items[next_op].start_ns < until_ns; next_op++)
            add_op(state, context, &slice->ops.items[next_op]);

        if (sample && sample->kind == SAMPLE_GPU)
            gpu_log_sample(log_of(state, context, sample->source), sample);
        else if (sample && sample->kind == SAMPLE_THREAD)
            host_log_thread(&state->host, sample);
        else if (sample)
            add_host_sample(state, sample);
    }
}

/* Returns a copy of a list of CPUs, or NULL if the text is not a valid list. */
static const char *keep_cpus(const struct analysis_context *context, uint32_t id) {
    enum { MAX_LIST_BYTES = 1 << 15 }; /* a list of every other one of 8,192 CPUs is shorter */
    const char *list = trace_text(context->trace, id);
    bool is_list = strnlen(list, MAX_LIST_BYTES) < MAX_LIST_BYTES && number_list_is_valid(list);
    return is_list ? summary_keep(context->summary, list) : NULL;
}

static void finish_gpu(struct analysis_context *context, struct gpu_log *log, int32_t id, const char *allowed_cpus) {
    const struct device *device = trace_device(context->trace, id);
    struct gpu_telemetry *gpu = &log->totals;
    gpu_log_finish(log);
    gpu->process = context->process;
    gpu->device = id;
    gpu->local_cpus = keep_cpus(context, device->local_cpus);
    gpu->numa_node = gpu->local_cpus ? device->numa_node : UNKNOWN;
    gpu->is_remote = gpu->local_cpus && allowed_cpus && !number_lists_meet(gpu->local_cpus, allowed_cpus);
    array_push(&context->summary->telemetry.gpus, *gpu);
    gpu->stats = (struct sample_stats){0};
}

static void finish(void *user_data, struct analysis_context *context) {
    struct state *state = user_data;
    struct host_telemetry *host = &state->host.totals;
    host->process = context->process;
    host->allowed_cpus = keep_cpus(context, state->host.allowed_cpus);
    for (size_t id = 0; id < state->gpus.count; id++)
        if (state->gpus.items[id])
            finish_gpu(context, state->gpus.items[id], (int32_t)id, host->allowed_cpus);
    if (host->stats.samples)
        array_push(&context->summary->telemetry.hosts, *host);
    host->stats = (struct sample_stats){0};
}

static void release(void *user_data) {
    struct state *state = user_data;
    array_each(log, &state->gpus) {
        if (*log)
            array_free(&(*log)->totals.stats.series);
    }
    array_free(&state->gpus);
    array_free(&state->host.totals.stats.series);
    idmap_free(&state->host.launchers);
}

const struct analysis telemetry_analysis = {sizeof(struct state), take_slice, finish, release};
