/* Kernels by the needs of their blocks and by their computations, for occupancy and the roofline. */
#include "analysis/analysis.h"

/* Interned as bytes, so it has no padding. */
struct variant {
    uint32_t computation, name;
    int32_t device;
    struct block_needs needs;
};

struct tally {
    struct variant variant;
    int64_t count, total_ns, calls_begun;
    double blocks;
};

struct state {
    ARRAY(struct tally) tallies;
    struct strtab variants;
    uint32_t recent[1 << 12]; /* the ids of tallies, by a cheap hash, which spares most ops the table */
};

static struct tally *tally_of(struct state *state, const struct op *op) {
    uint32_t threads = (uint32_t)MIN((uint64_t)op->block[0] * op->block[1] * op->block[2], UINT32_MAX);
    struct variant variant = {op->computation, op->name, op->device, {threads, op->registers, op->shared_bytes}};
    uint32_t hash = op->name + 61 * op->computation + 509 * (uint32_t)op->device + 7 * threads + op->shared_bytes / 64;
    uint32_t *id = &state->recent[hash % COUNT_OF(state->recent)];
    if (!*id || memcmp(&state->tallies.items[*id - 1].variant, &variant, sizeof variant) != 0) {
        *id = strtab_intern(&state->variants, (const char *)&variant, sizeof variant);
        array_at(&state->tallies, *id - 1)->variant = variant;
    }
    return &state->tallies.items[*id - 1];
}

static void fold(void *context, struct subject *subject __attribute__((unused)), const struct slice *slice) {
    array_each(op, &slice->ops) {
        if (op->kind != OP_KERNEL || op->flags & OP_UNTIMED)
            continue;
        struct tally *tally = tally_of(context, op);
        tally->count++;
        tally->calls_begun += !!(op->call.flags & CALL_BEGINS_COMPUTATION);
        tally->blocks += (double)op->grid[0] * op->grid[1] * op->grid[2];
        accumulate(&tally->total_ns, op->end_ns - op->start_ns);
    }
}

static const struct gpu_model *gpu_of(struct subject *subject, int32_t id) {
    struct summary *summary = subject->summary;
    const struct device *device = trace_device(subject->trace, id);
    bool is_sound = device->compute_major > 0 && device->compute_major < 100 && device->compute_minor >= 0 &&
                    device->compute_minor < 10;
    struct gpu_model gpu = {
        .name = trace_text(subject->trace, device->name),
        .capability = is_sound ? device->compute_major * 10 + device->compute_minor : 0,
        .sm_count = MAX(device->sm_count, 0),
        .memory_bytes = MAX(device->memory_bytes, 0),
        .clock_hz = device->clock_hz,
        .memory_bytes_per_second = device->memory_bytes_per_second,
    };
    const char *key = arena_printf(&subject->scratch, "%d %d %ld %ld %s", gpu.capability, gpu.sm_count, gpu.clock_hz,
                                   gpu.memory_bytes_per_second, gpu.name);
    struct gpu_model **kept = array_at(&summary->efficiency.gpus, strtab_id(&summary->efficiency.gpu_keys, key) - 1);
    if (!*kept) {
        gpu.name = summary_keep(summary, gpu.name);
        *kept = memcpy(arena_alloc(&summary->arena, sizeof gpu), &gpu, sizeof gpu);
    }
    return *kept;
}

/* The summary keeps one copy of each kernel's name, so its address stands for it. */
static void add_blocks(struct subject *subject, const struct gpu_model *gpu, const struct tally *tally) {
    struct efficiency_summary *efficiency = &subject->summary->efficiency;
    const struct kernel_facts *kernel = subject_kernel(subject, tally->variant.name);
    struct block_needs needs = tally->variant.needs;
    const uintptr_t key[] = {(uintptr_t)gpu, (uintptr_t)kernel->name, needs.threads, needs.registers,
                             needs.shared_bytes};
    struct block_summary *row =
        array_at(&efficiency->blocks, strtab_intern(&efficiency->block_keys, (const char *)key, sizeof key) - 1);
    row->gpu = gpu;
    row->kernel = kernel;
    row->needs = needs;
    row->count += tally->count;
    row->blocks += tally->blocks;
    accumulate(&row->total_ns, tally->total_ns);
    accumulate(&row->unknown_ns, tally->variant.computation ? 0 : tally->total_ns);
}

static bool does_arithmetic(struct subject *subject, const struct tally *tally) {
    enum category category = subject_category(subject, tally->variant.name);
    return category == CATEGORY_MATMUL || category == CATEGORY_CONVOLUTION || category == CATEGORY_ATTENTION;
}

/* Takes the tallies of one computation on one device. A call whose arithmetic the trace lacks must not count, or the
 * rate would be too high. */
static void add_computation(struct subject *subject, const struct gpu_model *gpu, const struct tally *first,
                            const struct tally *end) {
    struct summary *summary = subject->summary;
    const struct tally *main = first;
    int64_t calls = 0, main_launches = 0, total_ns = 0;
    for (const struct tally *tally = first; tally < end; tally++) {
        if ((COMPARE(does_arithmetic(subject, tally), does_arithmetic(subject, main))
                 ?: COMPARE(tally->total_ns, main->total_ns)) > 0)
            main = tally;
        calls += tally->calls_begun;
        main_launches += does_arithmetic(subject, tally) ? tally->count : 0;
        accumulate(&total_ns, tally->total_ns);
    }
    calls = main_launches ? MIN(calls, main_launches) : calls;
    if (!calls)
        return;

    const struct kernel_facts *kernel = subject_kernel(subject, main->variant.name);
    const char *name = strtab_text(&subject->trace->computations.keys, first->variant.computation);
    const char *key = arena_printf(&subject->scratch, "%p %p %s", (const void *)gpu, (const void *)kernel->name, name);
    struct computation_summary *row =
        array_at(&summary->efficiency.computations, strtab_id(&summary->efficiency.computation_keys, key) - 1);
    if (!row->gpu) {
        *row = (struct computation_summary){
            gpu, kernel, .computation = *computations_get(&subject->trace->computations, first->variant.computation)};
        row->computation.shape = summary_keep(summary, row->computation.shape);
    }
    row->count += calls;
    accumulate(&row->total_ns, total_ns);
}

static int by_device_and_computation(const void *left, const void *right) {
    const struct variant *a = left, *b = right;
    return COMPARE(a->device, b->device) ?: COMPARE(a->computation, b->computation) ?: memcmp(a, b, sizeof *a);
}

static void finish(void *context, struct subject *subject) {
    struct state *state = context;
    array_sort(&state->tallies, by_device_and_computation);
    const struct gpu_model *gpu = NULL;
    for (size_t i = 0, first = 0; i < state->tallies.count; i++) {
        const struct tally *tally = &state->tallies.items[i];
        if (!i || tally->variant.device != tally[-1].variant.device)
            gpu = gpu_of(subject, tally->variant.device);
        add_blocks(subject, gpu, tally);
        if (i + 1 < state->tallies.count && tally[1].variant.device == tally->variant.device &&
            tally[1].variant.computation == tally->variant.computation)
            continue;
        if (tally->variant.computation)
            add_computation(subject, gpu, &state->tallies.items[first], tally + 1);
        first = i + 1;
    }
}

static void release(void *context) {
    struct state *state = context;
    array_free(&state->tallies);
    strtab_free(&state->variants);
}

const struct analysis efficiency_analysis = {sizeof(struct state), fold, finish, release};

static int blocks_by_time(const void *left, const void *right) {
    const struct block_summary *a = left, *b = right;
    return COMPARE(b->total_ns, a->total_ns)
               ?: strcmp(a->kernel->name, b->kernel->name) ?: memcmp(&a->needs, &b->needs, sizeof a->needs);
}

static int computations_by_time(const void *left, const void *right) {
    const struct computation_summary *a = left, *b = right;
    return COMPARE(b->total_ns, a->total_ns)
               ?: strcmp(a->computation.shape, b->computation.shape) ?: strcmp(a->kernel->name, b->kernel->name);
}

void efficiency_summary_sort(struct efficiency_summary *efficiency) {
    array_sort(&efficiency->blocks, blocks_by_time);
    array_sort(&efficiency->computations, computations_by_time);
}

void efficiency_summary_free(struct efficiency_summary *efficiency) {
    array_free(&efficiency->gpus);
    array_free(&efficiency->blocks);
    array_free(&efficiency->computations);
    strtab_free(&efficiency->gpu_keys);
    strtab_free(&efficiency->block_keys);
    strtab_free(&efficiency->computation_keys);
}
