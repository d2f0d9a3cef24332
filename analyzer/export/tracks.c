#include "export/tracks.h"

#include "base/alloc.h"
#include "base/text.h"

enum { HOST = -1, MAX_RANGE_DEPTH = 255 };

struct stored_track {
    struct track track;
    uint64_t last_flow;
};

/* What is kept while one process is visited. */
struct visit {
    struct analysis_context *context;
    int64_t shift_ns;
    struct arena arena;
    struct idmap groups;                                 /* by device */
    struct idmap track_ids[TRACK_COUNTER + 1], text_ids; /* by group, depth and number; by address */
    ARRAY(struct stored_track *) tracks;
    ARRAY(const char *) texts;
    struct memory_holders memory;
    ARRAY(int64_t) levels; /* by pool, as last written */
};

struct layout {
    const struct track_format *format;
    void *user_data;
    const struct alignment *alignment;
    uint32_t processes, groups, tracks;
    struct visit visit;
};

/* Only for text that outlasts the visit, since it is known again by its address. */
static const char *valid(struct visit *visit, const char *text) {
    uint32_t *id = idmap_slot(&visit->text_ids, (uintptr_t)text);
    if (!*id) {
        array_push(&visit->texts, text_valid(&visit->arena, text));
        *id = (uint32_t)visit->texts.count;
    }
    return visit->texts.items[*id - 1];
}

static const char *group_name(struct visit *visit, int32_t device) {
    const struct process_summary *process = visit->context->process;
    struct trace *trace = visit->context->trace;
    const char *who = process->rank != UNKNOWN ? arena_printf(&visit->arena, "Rank %ld: ", process->rank) : "";
    if (device != HOST)
        return arena_printf(&visit->arena, "%sGPU %d %s", who, device,
                            trace_text(trace, trace_device(trace, device)->name));
    const char *pid = process->pid != UNKNOWN ? arena_printf(&visit->arena, " (pid %ld)", process->pid) : "";
    return arena_printf(&visit->arena, "%s%s%s", who, process->program ?: "Host", pid);
}

static uint32_t group_of(struct layout *layout, int32_t device) {
    uint32_t *group = idmap_slot(&layout->visit.groups, (uint32_t)device);
    if (!*group) {
        *group = ++layout->groups;
        layout->format->group(layout->user_data, *group, valid(&layout->visit, group_name(&layout->visit, device)));
    }
    return *group;
}

/* A track with no name gets one from its kind and number. */
static struct stored_track *track_of(struct layout *layout, int32_t device, struct track wanted) {

    struct visit *visit = &layout->visit;
    wanted.group = group_of(layout, device);
    uint32_t *id =
        idmap_slot(&visit->track_ids[wanted.kind], idmap_pair(wanted.group << 8 | wanted.depth, wanted.number));
    if (!*id) {
        struct stored_track *stored = arena_alloc(&visit->arena, sizeof *stored);
        stored->track = wanted;
        stored->track.id = ++layout->tracks;
        stored->track.name =
            wanted.name
                ?: arena_printf(&visit->arena, "%s %u%s", wanted.kind == TRACK_STREAM ? "Stream" : "Thread",
                                wanted.number, wanted.kind == TRACK_RANGES ? " ranges" : "");
        layout->format->track(layout->user_data, &stored->track);
        array_push(&visit->tracks, stored);
        *id = (uint32_t)visit->tracks.count;
    }
    return visit->tracks.items[*id - 1];
}

static void write_span(struct layout *layout, struct span *span) {
    span->start_ns += layout->visit.shift_ns;
    span->end_ns += layout->visit.shift_ns;
    layout->format->span(layout->user_data, span);
}

static void add_argument(struct span *span, struct argument argument) {
    struct argument *end = span->arguments;
    while (end->key)
        end++;
    *end = argument;
}

static void add_site(struct visit *visit, struct span *span, struct origin origin) {
    if (site_stack(origin))
        add_argument(
            span, (struct argument){"site", .text = valid(visit, site_of(visit->context, site_stack(origin))->label)});
}

/* Unique in the run, and small enough for JavaScript. */
static uint64_t flow_of(const struct layout *layout, uint64_t correlation) {
    return idmap_pair(layout->processes, (uint32_t)correlation);
}

static void take_call(struct layout *layout, const struct call *call) {
    struct visit *visit = &layout->visit;
    struct span span = {
        &track_of(layout, HOST, (struct track){.kind = TRACK_CALLS, .number = call->thread})->track,
        call->start_ns,
        call->end_ns,
        valid(visit, trace_text(visit->context->trace, call->name)),
        "cuda_runtime",
        .flow_out = call_submits_work(call) && call->correlation ? flow_of(layout, call->correlation) : 0,
    };
    if (call->correlation)
        add_argument(&span, (struct argument){"correlation", .number = (int64_t)flow_of(layout, call->correlation)});
    if (call->bytes)
        add_argument(&span, (struct argument){"bytes", .number = call->bytes});
    if (call->status)
        add_argument(&span, (struct argument){"status", .number = call->status});
    add_site(visit, &span, call->origin);
    write_span(layout, &span);
}

static void take_op(struct layout *layout, const struct op *op) {
    static const char *const categories[] = {
        [OP_KERNEL] = "kernel", [OP_COPY] = "gpu_memcpy", [OP_MEMSET] = "gpu_memset"};
    struct visit *visit = &layout->visit;
    struct stored_track *stream =
        track_of(layout, op->device, (struct track){.kind = TRACK_STREAM, .number = op->stream});
    struct span span = {
        &stream->track,
        op->start_ns,
        op->end_ns,
        valid(visit, context_op(visit->context, op)->name),
        categories[op->kind],
        op,
        .arguments = {{"device", .number = op->device}, {"stream", .number = op->stream}},
    };
    if (op->kind != OP_KERNEL)
        add_argument(&span, (struct argument){"bytes", .number = op->bytes});
    if (op->registers) {
        add_argument(&span, (struct argument){"registers per thread", .number = op->registers});
        add_argument(&span, (struct argument){"shared memory", .number = op->shared_bytes});
    }
    if (op->flags & OP_HAS_CALL) {
        uint64_t flow = flow_of(layout, op->correlation);
        span.flow_in = flow == stream->last_flow ? 0 : flow;
        stream->last_flow = flow;
        add_argument(&span, (struct argument){"correlation", .number = (int64_t)flow});
        add_site(visit, &span, op->call.origin);
    }
    write_span(layout, &span);
}

static void take_range(struct layout *layout, const struct range *range) {
    struct trace *trace = layout->visit.context->trace;
    struct track track = {.kind = TRACK_RANGES, .number = range->thread};
    for (uint32_t scope = range->scope; scope && track.depth < MAX_RANGE_DEPTH;
         scope = stacks_parent(&trace->stacks, scope))
        track.depth++;
    struct span span = {&track_of(layout, HOST, track)->track, range->start_ns, range->end_ns,
                        valid(&layout->visit, trace_text(trace, range->name)),
                        .category = range->kind == RANGE_OPERATOR ? "cpu_op" : "user_annotation"};
    write_span(layout, &span);
}

static void set_counter(struct layout *layout, int32_t device, uint32_t number, const char *name, int64_t time_ns,
                        double value) {
    struct track track = {.kind = TRACK_COUNTER, .number = number, .name = name};
    layout->format->counter(layout->user_data, &track_of(layout, device, track)->track,
                            time_ns + layout->visit.shift_ns, value);
}

static void take_memory(struct layout *layout, const struct memory_event *event) {
    static const char *const names[] = {
        [POOL_DEVICE] = "Memory (bytes)", [POOL_TENSORS] = "Tensors (bytes)", [POOL_PINNED] = "Pinned memory (bytes)"};
    struct memory_holders *memory = &layout->visit.memory;
    if (event->action == MEMORY_ALLOCATE)
        holders_allocate(memory, holders_find(memory, event), event);
    else if (event->action == MEMORY_FREE)
        holders_release(memory, event);
    for (size_t i = 0; i < memory->pools.count; i++) {
        const struct memory_summary *pool = &memory->pools.items[i].totals;
        int64_t *level = array_at(&layout->visit.levels, i);
        if (*level != pool->live_bytes)
            set_counter(layout, pool->kind == POOL_PINNED ? HOST : pool->device, pool->kind, names[pool->kind],
                        event->time_ns, (double)(*level = pool->live_bytes));
    }
}

static void take_sample(struct layout *layout, const struct sample *sample) {
    static const struct {
        enum sample_kind kind;
        int reading;
        const char *name;
        double scale;
    } shown[] = {
        {SAMPLE_GPU, GPU_UTILIZATION, "Utilisation (%)", 100}, {SAMPLE_GPU, GPU_POWER_W, "Power (W)", 1},
        {SAMPLE_GPU, GPU_CLOCK_MHZ, "Clock (MHz)", 1},         {SAMPLE_GPU, GPU_TEMPERATURE_C, "Temperature (°C)", 1},
        {SAMPLE_HOST, HOST_CPUS_USED, "CPUs used", 1},
    };
    for (uint32_t i = 0; i < COUNT_OF(shown); i++)
        if (sample->kind == shown[i].kind && isfinite(sample->readings[shown[i].reading]))
            set_counter(layout, sample->kind == SAMPLE_GPU ? (int32_t)sample->source : HOST, POOL_KIND_COUNT + i,
                        shown[i].name, sample->start_ns, sample->readings[shown[i].reading] * shown[i].scale);
}

static void fold(void *state __attribute__((unused)), struct analysis_context *context, const struct slice *slice) {
    struct layout *layout = context->optional_result;
    array_each(range, &slice->ranges) {
        take_range(layout, range);
    }
    array_each(call, &slice->calls) {
        take_call(layout, call);
    }
    array_each(op, &slice->ops) {
        if (!(op->flags & OP_UNTIMED))
            take_op(layout, op);
    }
    array_each(event, &slice->memory) {
        take_memory(layout, event);
    }
    array_each(sample, &slice->samples) {
        take_sample(layout, sample);
    }
}

static void add_steps(struct layout *layout, const struct device_timeline *timeline) {
    array_each(step, &timeline->steps) {
        struct track track = {.kind = TRACK_STEPS, .name = "Steps"};
        struct span span = {
            &track_of(layout, timeline->device == UNKNOWN ? HOST : (int32_t)timeline->device, track)->track,
            step->start_ns,
            step->start_ns + step->duration_ns,
            step->warm_up ? "warm-up" : step_kind_name(step->kind),
            "step",
            .arguments = {{"index", .number = step->index}, {"launches", .number = step->launches}},
        };
        write_span(layout, &span);
    }
}

static void begin_process(struct analysis_context *context) {
    struct layout *layout = context->optional_result;
    layout->visit.context = context;
    layout->visit.shift_ns = alignment_shift_ns(layout->alignment, context->process);
    group_of(layout, HOST);
    array_each(timeline, &context->summary->timing.timelines) {
        if (timeline->process == context->process)
            add_steps(layout, timeline);
    }
}

static void end_process(void *state __attribute__((unused)), struct analysis_context *context) {
    struct layout *layout = context->optional_result;
    struct visit *visit = &layout->visit;
    arena_free(&visit->arena);
    idmap_free(&visit->groups);
    idmap_free(&visit->text_ids);
    for (size_t i = 0; i < COUNT_OF(visit->track_ids); i++)
        idmap_free(&visit->track_ids[i]);
    array_free(&visit->tracks);
    array_free(&visit->texts);
    holders_free(&visit->memory);
    array_free(&visit->levels);
    *visit = (struct visit){0};
    layout->processes++;
}

struct layout *layout_new(const struct track_format *format, void *user_data, const struct alignment *alignment,
                          struct run_options *options) {
    struct layout *layout = xcalloc(1, sizeof *layout);
    *layout = (struct layout){format, user_data, alignment, .processes = 0};
    static const struct analysis analysis = {0, fold, end_process, NULL};
    options->optional = (struct optional_analysis){&analysis, layout, begin_process};
    return layout;
}

void layout_free(struct layout *layout) {
    free(layout);
}
