#include "tune/checkpoint/forward_pass.h"

#include "analysis/memory/holders.h"
#include "base/alloc.h"

enum { MAX_KEPT = 1 << 20 }; /* a job that goes this long without a backward pass is not training */

struct pass_watch {
    struct analysis_context *context;
    struct memory_holders memory;
    ARRAY(struct memory_event) events;
    ARRAY(struct heavy_launch {
        int64_t time_ns;
        uint64_t key;
    })
    launches;
    struct idmap counts; /* by key */
    size_t step_cursor;
    int64_t backward_ns; /* or UNKNOWN */
};

static void begin(void *user_data, struct analysis_context *context) {
    struct forward_passes *passes = user_data;
    passes->watch = xcalloc(1, sizeof *passes->watch);
    *passes->watch = (struct pass_watch){.context = context, .backward_ns = UNKNOWN};
}

/* The same in every block: the kernel, its grid, and the lines that led to it. Never 0. */
static uint64_t key_of(const struct op *op) {
    const uint32_t parts[] = {op->name, op->grid[0], op->grid[1], op->grid[2], op->call.origin.python};
    uint64_t key = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = hash_step(key, parts[i]);
    return key ?: 1;
}

static void follow_op(struct pass_watch *watch, const struct op *op) {
    struct analysis_context *context = watch->context;
    const struct step *step = steps_at(context->steps, op_submitted_ns(op), &watch->step_cursor);
    uint32_t roles = roles_of_op(&context->roles, context->trace, op);
    if (step && step->kind == STEP_EVAL)
        return;
    if (roles & ROLE_BACKWARD) {
        watch->backward_ns = watch->launches.count ? op_submitted_ns(op) : UNKNOWN;
    } else if (roles & ROLE_MODEL && watch->launches.count < MAX_KEPT) {
        array_push(&watch->launches, (struct heavy_launch){op_submitted_ns(op), key_of(op)});
        ++*idmap_slot(&watch->counts, key_of(op));
    }
}

static void take(void *user_data, const struct slice *slice) {
    struct pass_watch *watch = ((struct forward_passes *)user_data)->watch;
    if (watch->backward_ns != UNKNOWN || watch->events.count >= MAX_KEPT)
        return;
    array_append(&watch->events, &slice->memory);
    for (size_t i = 0; i < slice->ops.count && watch->backward_ns == UNKNOWN; i++)
        follow_op(watch, &slice->ops.items[i]);
}

/* Brings the accounts up to this time. */
static void advance(struct pass_watch *watch, size_t *next, int64_t time_ns) {
    for (; *next < watch->events.count && watch->events.items[*next].time_ns <= time_ns; ++*next) {
        const struct memory_event *event = &watch->events.items[*next];
        if (event->action == MEMORY_ALLOCATE)
            holders_allocate(&watch->memory, holders_find(&watch->memory, event), event);
        else if (event->action == MEMORY_FREE)
            holders_release(&watch->memory, event);
    }
}

static void measure(struct pass_watch *watch, struct forward_passes *passes) {
    int64_t blocks = 0, blocks_end_ns = 0;
    array_each(launch, &watch->launches) {
        int64_t count = (int64_t)idmap_get(&watch->counts, launch->key);
        blocks = count > 1 ? MIN(blocks ?: count, count) : blocks;
        blocks_end_ns = count > 1 ? launch->time_ns : blocks_end_ns;
    }
    if (!blocks)
        return;

    bool ended = watch->backward_ns != UNKNOWN;
    const int64_t times_ns[] = {watch->launches.items->time_ns, blocks_end_ns, ended ? watch->backward_ns : INT64_MAX};
    size_t first = passes->list.count, next = 0;
    for (size_t point = 0; point < COUNT_OF(times_ns); point++) {
        advance(watch, &next, times_ns[point]);
        for (size_t i = 0; i < watch->memory.pools.count; i++) {
            const struct memory_summary *pool = &watch->memory.pools.items[i].totals;
            struct forward_pass *pass = array_at(&passes->list, first + i);
            pass->process = watch->context->process, pass->kind = pool->kind, pass->device = pool->device;
            pass->blocks = blocks, pass->ended = ended;
            *(int64_t *[]){&pass->start_bytes, &pass->blocks_end_bytes, &pass->end_bytes}[point] = pool->live_bytes;
        }
    }
}

static void free_watch(struct forward_passes *passes) {
    struct pass_watch *watch = passes->watch;
    if (!watch)
        return;
    holders_free(&watch->memory);
    array_free(&watch->events);
    array_free(&watch->launches);
    idmap_free(&watch->counts);
    free(watch);
    passes->watch = NULL;
}

static void end(void *user_data) {
    struct forward_passes *passes = user_data;
    measure(passes->watch, passes);
    free_watch(passes);
}

struct visitor forward_passes_visitor(struct forward_passes *passes) {
    return (struct visitor){begin, take, end, passes};
}

const struct forward_pass *forward_pass_of(const struct forward_passes *passes, const struct memory_summary *memory) {
    array_each(pass, &passes->list) {
        if (pass->process == memory->process && pass->kind == memory->kind && pass->device == memory->device)
            return pass;
    }
    return NULL;
}

void forward_passes_free(struct forward_passes *passes) {
    free_watch(passes);
    array_free(&passes->list);
}
