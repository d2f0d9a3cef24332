/* Memory over time: the peak and who held it, growth from step to step, retries, and running out. */
#include "analysis/memory/holders.h"
#include "analysis/sites/site.h"

enum { MIN_NEW_HIGHS = 3 };

/* A failure is a retry if its thread's next request in that pool is for the same size, as when PyTorch empties its
 * cache and asks again. Until then it is in doubt. */
struct doubt {
    struct memory_event event;
    uint32_t holder;
    int64_t held_bytes;
    bool open;
};

/* What is followed of one pool, beside the accounts. */
struct watch {
    struct doubt doubt;
    uint32_t failure_stack; /* of the last failure that was not retried */
    int64_t granted_ns;     /* of the first allocation since that failure; 0 if there is none */
    bool failure_is_b;      /* which of the two snapshots is that failure's */

    /* Of its level at the starts of steady steps */
    int64_t first_bytes, last_bytes, new_highs;
    struct usage_curve high; /* the highest so far; its clock counts steps */
};

struct state {
    struct memory_holders memory;
    ARRAY(struct watch) watches; /* by pool */
    size_t next_step;
    int64_t steady_steps;      /* that have begun */
    int64_t first_ns, last_ns; /* of the calls and memory events */
    int64_t last_launch_ns;
    bool begun;
};

static enum snapshot failure_snapshot(bool is_b) {
    return is_b ? SNAPSHOT_FAILURE_B : SNAPSHOT_FAILURE_A;
}

static void settle_as_out_of_memory(struct state *state, struct watch *watch) {
    const struct doubt *doubt = &watch->doubt;
    const struct holder *holder = &state->memory.holders.items[doubt->holder];
    struct memory_summary *totals = &state->memory.pools.items[holder->pool].totals;
    totals->out_of_memory++;
    totals->last_failure = (struct memory_failure){
        .time_ns = doubt->event.time_ns,
        .request_bytes = doubt->event.bytes,
        .held_bytes = doubt->held_bytes,
        .piecewise = doubt->event.kind == MEMORY_PHYSICAL,
    };
    watch->failure_stack = holder->stack;
    watch->granted_ns = 0;
    watch->failure_is_b = !watch->failure_is_b;
    watch->doubt.open = false;
}

static void settle_as_retry(struct state *state, struct watch *watch, int64_t time_ns) {
    struct holder *holder = &state->memory.holders.items[watch->doubt.holder];
    struct memory_summary *totals = &state->memory.pools.items[holder->pool].totals;
    holder->retries++;
    totals->retries++;
    accumulate(&totals->retry_ns, time_ns - watch->doubt.event.time_ns);
    watch->doubt.open = false;
}

static void follow_request(struct state *state, const struct memory_event *event) {
    uint32_t holder = holders_find(&state->memory, event), pool_index = state->memory.holders.items[holder].pool;
    struct watch *watch = array_at(&state->watches, pool_index);
    if (watch->doubt.open) {
        bool same_thread = event->thread == watch->doubt.event.thread;
        if (same_thread && event->bytes == watch->doubt.event.bytes)
            settle_as_retry(state, watch, event->time_ns);
        else if (same_thread || event->action == MEMORY_FAIL)
            settle_as_out_of_memory(state, watch);
    }
    if (event->action == MEMORY_ALLOCATE) {
        holders_allocate(&state->memory, holder, event);
        watch->granted_ns = watch->granted_ns ?: event->time_ns;
        return;
    }

    struct pool *pool = &state->memory.pools.items[pool_index];
    pool->totals.failures++;
    pool->totals.largest_failure_bytes = MAX(pool->totals.largest_failure_bytes, event->bytes);
    pool_take_snapshot(pool, failure_snapshot(!watch->failure_is_b));
    watch->doubt = (struct doubt){*event, holder, pool->totals.live_bytes, .open = true};
    if (event->kind == MEMORY_TENSOR) /* a framework reports a failure only once it has given up */
        settle_as_out_of_memory(state, watch);
}

static void begin_steady_step(struct state *state) {
    for (size_t index = 0; index < state->watches.count; index++) {
        struct pool *pool = &state->memory.pools.items[index];
        struct watch *watch = &state->watches.items[index];
        watch->last_bytes = pool->totals.live_bytes;
        pool_take_snapshot(pool, SNAPSHOT_LAST_STEP);
        if (!state->steady_steps) {
            watch->first_bytes = watch->last_bytes;
            pool_take_snapshot(pool, SNAPSHOT_FIRST_STEP);
        }
        watch->new_highs += state->steady_steps && watch->last_bytes > watch->high.level;
        usage_curve_set(&watch->high, state->steady_steps, MAX(watch->high.level, watch->last_bytes));
    }
    state->steady_steps++;
}

/* Steps that ended before the first event are outside the selection. */
static void pass_steps(struct state *state, const struct steps *steps, int64_t time_ns) {
    for (; state->next_step < steps->list.count; state->next_step++) {
        const struct step *step = &steps->list.items[state->next_step];
        if (step->start_ns > time_ns)
            return;
        if (!step->warm_up && step->end_ns > state->first_ns)
            begin_steady_step(state);
    }
}

static void note_time(struct state *state, int64_t time_ns) {
    state->first_ns = state->begun ? MIN(state->first_ns, time_ns) : time_ns;
    state->last_ns = MAX(state->last_ns, time_ns);
    state->begun = true;
}

static void fold(void *user_data, struct analysis_context *context, const struct slice *slice) {
    struct state *state = user_data;
    if (slice->calls.count) {
        note_time(state, slice->calls.items->start_ns);
        note_time(state, array_last(&slice->calls)->start_ns);
    }
    for (size_t i = slice->calls.count; i-- > 0;) {
        if (slice->calls.items[i].kind == CALL_LAUNCH || slice->calls.items[i].kind == CALL_GRAPH_LAUNCH) {
            state->last_launch_ns = slice->calls.items[i].start_ns;
            break;
        }
    }
    array_each(event, &slice->memory) {
        note_time(state, event->time_ns);
        if (!(event->flags & MEMORY_EARLIER)) /* what is restated was there when the step began */
            pass_steps(state, context->steps, event->time_ns);
        if (event->action == MEMORY_FREE)
            holders_release(&state->memory, event);
        else
            follow_request(state, event);
    }
}

static int by_site(const void *left, const void *right) {
    const struct holder_summary *a = left, *b = right;
    return strcmp(a->site->label, b->site->label);
}

static int largest_first(const void *left, const void *right) {
    const struct holder_summary *a = left, *b = right;
    return COMPARE(b->at_peak_bytes, a->at_peak_bytes) ?: COMPARE(b->live_bytes, a->live_bytes) ?: by_site(a, b);
}

/* Many stacks have the same site. */
static void merge_holders(struct memory_summary *memory) {
    array_sort(&memory->holders, by_site);
    size_t kept = 0;
    array_each(holder, &memory->holders) {
        struct holder_summary *last = kept ? &memory->holders.items[kept - 1] : NULL;
        if (!last || last->site != holder->site) {
            memory->holders.items[kept++] = *holder;
            continue;
        }
        accumulate(&last->at_peak_bytes, holder->at_peak_bytes);
        accumulate(&last->at_failure_bytes, holder->at_failure_bytes);
        accumulate(&last->grown_bytes, holder->grown_bytes);
        accumulate(&last->live_bytes, holder->live_bytes);
        last->live_allocations += holder->live_allocations;
        last->allocations += holder->allocations;
        last->retries += holder->retries;
    }
    memory->holders.count = kept;
    array_sort(&memory->holders, largest_first);
}

static const struct site *site_of_holder(struct analysis_context *context, uint32_t stack) {
    static const struct site earlier = {.label = "(allocated before the recording)", .kind = "none", .line = UNKNOWN};
    return stack == STACK_EARLIER ? &earlier : site_of(context, stack);
}

static void add_holder(struct state *state, struct analysis_context *context, struct holder *holder) {
    holder_update_snapshots(&state->memory, holder);
    struct memory_summary *totals = &state->memory.pools.items[holder->pool].totals;
    totals->allocations += holder->allocations;
    totals->live_allocations += holder->live_allocations;
    struct holder_summary row = {
        .site = site_of_holder(context, holder->stack),
        .at_peak_bytes = holder->bytes_at[SNAPSHOT_PEAK],
        .at_failure_bytes = holder->bytes_at[failure_snapshot(state->watches.items[holder->pool].failure_is_b)],
        .grown_bytes = holder->bytes_at[SNAPSHOT_LAST_STEP],
        .allocations = holder->allocations,
        .retries = holder->retries,
        .live_bytes = holder->live_bytes,
        .live_allocations = holder->live_allocations,
    };
    accumulate(&row.grown_bytes, -holder->bytes_at[SNAPSHOT_FIRST_STEP]);
    array_push(&totals->holders, row);
    if (totals->kind != POOL_PINNED)
        profile_add(context, holder->stack == STACK_EARLIER ? 0 : holder->stack,
                    totals->kind == POOL_TENSORS ? "tensors" : "device memory", WEIGHT_PEAK_BYTES, row.at_peak_bytes);
}

/* Whether the last third of the steps added at least half of its share. */
static bool rose_to_the_end(const struct watch *watch) {
    const struct usage_curve *high = &watch->high;
    int two_thirds = (high->count - 1) * 2 / 3;
    double late_bytes = (double)high->level - (double)high->peaks[two_thirds];
    return late_bytes >= ((double)high->level - (double)watch->first_bytes) / 6;
}

static struct memory_growth growth_of(const struct watch *watch, int64_t steady_steps) {
    struct memory_growth growth = {.steps = MAX(steady_steps - 1, 0), .bytes = watch->last_bytes};
    accumulate(&growth.bytes, -watch->first_bytes);
    growth.ongoing = growth.bytes > 0 && watch->new_highs >= MIN_NEW_HIGHS && rose_to_the_end(watch);
    return growth;
}

static void place_failure(const struct state *state, struct analysis_context *context, const struct watch *watch,
                          struct memory_failure *failure) {
    failure->site = site_of_holder(context, watch->failure_stack);
    failure->made_do = watch->granted_ns && watch->granted_ns < state->last_launch_ns;
    array_each(step, &context->steps->list) {
        failure->steps_before += !step->warm_up && step->start_ns <= failure->time_ns;
        failure->steps_after += !step->warm_up && step->start_ns > failure->time_ns;
    }
}

static void add_pool(const struct state *state, struct analysis_context *context, size_t index) {
    struct memory_summary memory = state->memory.pools.items[index].totals;
    const struct watch *watch = &state->watches.items[index];
    const struct device *device = memory.kind == POOL_PINNED ? NULL : trace_device(context->trace, memory.device);
    memory.process = context->process;
    memory.capacity_bytes = device ? device->memory_bytes : UNKNOWN;
    memory.peak_reserved_bytes = device ? device->peak_reserved_bytes : UNKNOWN;
    if (memory.kind == POOL_TENSORS)
        memory.retries = memory.retry_ns = UNKNOWN;
    if (memory.out_of_memory)
        place_failure(state, context, watch, &memory.last_failure);
    memory.growth = growth_of(watch, state->steady_steps);
    usage_curve_set(&memory.usage, state->last_ns, memory.live_bytes);
    merge_holders(&memory);
    array_push(&context->summary->memory, memory);
}

static void finish(void *user_data, struct analysis_context *context) {
    struct state *state = user_data;
    if (state->begun)
        pass_steps(state, context->steps, state->last_ns);
    array_each(watch, &state->watches) {
        if (watch->doubt.open)
            settle_as_out_of_memory(state, watch);
    }
    array_each(holder, &state->memory.holders) {
        add_holder(state, context, holder);
    }
    for (size_t pool = 0; pool < state->memory.pools.count; pool++)
        add_pool(state, context, pool);
}

static void release(void *user_data) {
    struct state *state = user_data;
    holders_free(&state->memory);
    array_free(&state->watches);
}

const struct analysis memory_analysis = {sizeof(struct state), fold, finish, release};
