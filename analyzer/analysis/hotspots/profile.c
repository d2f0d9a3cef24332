#include "analysis/hotspots/profile.h"

#include "analysis/time/part_log.h"
#include "base/symbol_name.h"

const char *weight_name(enum weight weight) {
    static const char *const names[] = {
        [WEIGHT_GPU_NS] = "gpu", [WEIGHT_OPS] = "ops", [WEIGHT_IDLE_NS] = "idle", [WEIGHT_PEAK_BYTES] = "memory"};
    return names[weight];
}

const char *location_name(struct analysis_context *context, const struct location *location) {
    struct arena *scratch = &context->scratch;
    const char *function = trace_text(context->trace, location->function);
    if (location->kind != LOCATION_NATIVE)
        return function;
    if (location->function)
        return symbol_qualified_name(scratch, symbol_demangle(scratch, function));
    return arena_printf(scratch, "%s+0x%lx", basename(trace_text(context->trace, location->module)), location->offset);
}

static uint32_t add_frame(struct profile *profile, uint32_t parent, struct location location) {
    return stacks_add_frame(&profile->stacks, parent, stacks_add_location(&profile->stacks, location));
}

static uint32_t copy_frame(struct analysis_context *context, uint32_t frame, uint32_t parent) {
    struct profile *profile = &context->summary->profile;
    struct named_locations named = stacks_named_locations(&context->trace->stacks, frame);
    for (const struct location *from = named.items + named.count; from-- > named.items;) {
        struct location location = {
            .kind = from->kind,
            .function = strtab_id(&profile->strings, location_name(context, from)),
            .file = strtab_id(&profile->strings, trace_text(context->trace, from->file)),
            .line = from->line,
        };
        parent = add_frame(profile, parent, location);
    }
    return parent;
}

/* Frames beyond MAX_FRAMES from the innermost are left out. */
static uint32_t copy_stack(struct analysis_context *context, uint32_t stack, int depth) {
    if (!stack || depth == MAX_FRAMES)
        return 0;
    if (!*array_at(&context->profile_frames, stack)) {
        uint32_t parent = copy_stack(context, stacks_parent(&context->trace->stacks, stack), depth + 1);
        context->profile_frames.items[stack] = copy_frame(context, stack, parent);
    }
    return context->profile_frames.items[stack];
}

void profile_add(struct analysis_context *context, uint32_t stack, const char *label, enum weight weight,
                 int64_t amount) {
    if (!context->wants_profile || !amount)
        return;
    struct profile *profile = &context->summary->profile;
    struct location leaf = {.kind = LOCATION_OPERATOR, .function = strtab_id(&profile->strings, label)};
    uint32_t frame = add_frame(profile, copy_stack(context, stack, 0), leaf);
    accumulate(&array_at(&profile->weights, frame)->of[weight], amount);
}

void profile_free(struct profile *profile) {
    strtab_free(&profile->strings);
    stacks_free(&profile->stacks);
    array_free(&profile->weights);
}

/* This analysis adds device work by stack and name. Other analyses add idle time and memory as they finish. */
struct op_tally {
    uint32_t stack;
    struct op op; /* the first */
    int64_t count, total_ns;
};

struct state {
    struct idmap tally_ids;
    ARRAY(struct op_tally) tallies;
};

static void take_slice(void *user_data, struct analysis_context *context, const struct slice *slice) {
    struct state *state = user_data;
    if (!context->wants_profile)
        return;
    array_each(op, &slice->ops) {
        uint32_t stack = op->flags & OP_HAS_CALL ? site_stack(op->call.origin) : 0;
        uint64_t key = idmap_pair(stack, 2 * part_op_id(op) + (op->kind == OP_KERNEL));
        struct op_tally *tally = array_at(&state->tallies, idmap_row(&state->tally_ids, key, state->tallies.count));
        if (!tally->count++)
            *tally = (struct op_tally){stack, *op, .count = 1};
        accumulate(&tally->total_ns, op->end_ns - op->start_ns);
    }
}

static void finish(void *user_data, struct analysis_context *context) {
    const struct state *state = user_data;
    array_each(tally, &state->tallies) {
        const char *label = context_op(context, &tally->op)->short_name;
        profile_add(context, tally->stack, label, WEIGHT_GPU_NS, tally->total_ns);
        profile_add(context, tally->stack, label, WEIGHT_OPS, tally->count);
    }
}

static void release(void *user_data) {
    struct state *state = user_data;
    idmap_free(&state->tally_ids);
    array_free(&state->tallies);
}

const struct analysis profile_analysis = {sizeof(struct state), take_slice, finish, release};
