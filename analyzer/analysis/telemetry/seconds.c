#include "analysis/telemetry/seconds.h"

#include "base/clock.h"

struct state {
    gpu_seconds_list sampled, derived; /* from NVML's samples, and from ops */
    size_t limit;
    bool is_cut;
};

static struct gpu_seconds *gpu_in(gpu_seconds_list *list, int64_t device, int64_t time_ns) {
    return array_find(gpu, list, gpu->device == device)
               ?: array_push(list, (struct gpu_seconds){.device = device, .start_ns = time_ns, .end_ns = time_ns});
}

/* The readings hold from a time, or from the end of the last ones if that is later, until another. */
static void extend(struct state *state, struct gpu_seconds *gpu, struct interval time, double utilization,
                   double used_bytes, double power_w) {
    for (int64_t at_ns = MAX(time.start_ns, gpu->end_ns); at_ns < time.end_ns; at_ns = gpu->end_ns) {
        int64_t index = (at_ns - gpu->start_ns) / SECOND;
        if ((size_t)index >= state->limit) {
            state->is_cut = true;
            return;
        }
        gpu->end_ns = MIN(time.end_ns, gpu->start_ns + (index + 1) * SECOND);
        struct second *second = array_at(&gpu->seconds, index);
        mean_add(&second->utilization, utilization, gpu->end_ns - at_ns);
        mean_add(&second->used_bytes, used_bytes, gpu->end_ns - at_ns);
        mean_add(&second->power_w, power_w, gpu->end_ns - at_ns);
    }
}

static void take_slice(void *user_data, struct analysis_context *context, const struct slice *slice) {
    struct state *state = user_data;
    state->limit = ((const struct seconds *)context->optional_result)->limit;
    array_each(sample, &slice->telemetry) {
        if (sample->kind != SAMPLE_GPU)
            continue;
        const double *readings = sample->readings;
        struct gpu_seconds *gpu = gpu_in(&state->sampled, sample->source, sample->start_ns);
        gpu->is_sampled |= !isnan(readings[GPU_UTILIZATION]);
        extend(state, gpu, (struct interval){sample->start_ns, sample->end_ns}, readings[GPU_UTILIZATION],
               readings[GPU_USED_BYTES], readings[GPU_POWER_W]);
    }
    array_each(op, &slice->ops) {
        if (op->flags & OP_UNTIMED)
            continue;
        struct gpu_seconds *gpu = gpu_in(&state->derived, op->device, op->start_ns);
        extend(state, gpu, (struct interval){op->unobserved_until_ns, op->start_ns}, 0, NAN, NAN);
        extend(state, gpu, (struct interval){op->start_ns, op->end_ns}, 1, NAN, NAN);
    }
}

static void free_list(gpu_seconds_list *list) {
    array_free_each(gpu, list, array_free(&gpu->seconds));
}

static int64_t peak_between(const struct usage_curve *curve, int64_t start_ns, int64_t end_ns) {
    int64_t bin = MAX(start_ns - curve->start_ns, 0) >> curve->shift, peak = bin < curve->count ? 0 : curve->level;
    for (; bin < curve->count && bin << curve->shift < end_ns - curve->start_ns; bin++)
        peak = MAX(peak, curve->peaks[bin]);
    return peak;
}

/* What was taken from CUDA, or failing that, tensors. */
static void add_memory(struct gpu_seconds *gpu, const struct summary *summary) {
    const struct memory_summary *best =
        array_max_by(memory, &summary->memory,
                     memory->process == gpu->process && memory->kind != POOL_PINNED && memory->device == gpu->device,
                     memory->kind == POOL_DEVICE);
    for (size_t i = 0; best && i < gpu->seconds.count; i++) {
        struct second *second = &gpu->seconds.items[i];
        int64_t start_ns = gpu->start_ns + (int64_t)i * SECOND;
        mean_add(&second->used_bytes, (double)peak_between(&best->usage, start_ns, start_ns + SECOND),
                 (int64_t)second->utilization.weight);
    }
}

static void keep(struct analysis_context *context, struct gpu_seconds *gpu) {
    /* A last sliver of a second would make a minimum or maximum out of next to nothing. */
    if (gpu->seconds.count > 1 && array_last(&gpu->seconds)->utilization.weight < (double)SECOND / 10)
        gpu->seconds.count--;
    gpu->process = context->process;
    gpu->name = context_text(context, trace_device(context->trace, (int32_t)gpu->device)->name);
    if (!gpu->is_sampled)
        add_memory(gpu, context->summary);
    array_push(&((struct seconds *)context->optional_result)->gpus, *gpu);
    *gpu = (struct gpu_seconds){.device = gpu->device, .is_sampled = gpu->is_sampled};
}

static void finish(void *user_data, struct analysis_context *context) {
    struct state *state = user_data;
    ((struct seconds *)context->optional_result)->is_cut |= state->is_cut;
    array_each(gpu, &state->sampled) {
        if (gpu->is_sampled)
            keep(context, gpu);
    }
    array_each(gpu, &state->derived) {
        if (!gpu_in(&state->sampled, gpu->device, 0)->is_sampled)
            keep(context, gpu);
    }
}

static void release(void *user_data) {
    struct state *state = user_data;
    free_list(&state->sampled);
    free_list(&state->derived);
}

const struct analysis seconds_analysis = {sizeof(struct state), take_slice, finish, release};

static int by_rank(const void *left, const void *right) {
    const struct gpu_seconds *a = left, *b = right;
    return COMPARE(a->process->rank, b->process->rank) ?: COMPARE(a->process->pid, b->process->pid) ?: COMPARE(a->device, b->device) ?: COMPARE(a->start_ns, b->start_ns);
}

void seconds_sort(struct seconds *seconds) {
    array_sort(&seconds->gpus, by_rank);
}

void seconds_free(struct seconds *seconds) {
    free_list(&seconds->gpus);
}
