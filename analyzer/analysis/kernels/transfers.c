/* Copies by direction and kind of host memory, and memsets. The calls stand in where device work was not recorded,
 * but give no times: an asynchronous call returns long before its copy is done. */
#include "analysis/analysis.h"

struct tallies {
    struct transfer_summary copies[DIRECTION_COUNT][HOST_MEMORY_COUNT], memsets;
};

struct state {
    struct tallies of_ops, of_calls;
};

void transfer_summary_add(struct transfer_summary *into, const struct transfer_summary *from) {
    accumulate(&into->count, from->count);
    accumulate(&into->timed_count, from->timed_count);
    accumulate(&into->bytes, from->bytes);
    accumulate(&into->timed_bytes, from->timed_bytes);
    accumulate(&into->total_ns, from->total_ns);
}

static void take_slice(void *user_data, struct analysis_context *context __attribute__((unused)),
                       const struct slice *slice) {
    struct state *state = user_data;
    array_each(op, &slice->ops) {
        if (op->kind == OP_KERNEL)
            continue;
        bool timed = !(op->flags & OP_UNTIMED);
        transfer_summary_add(op->kind == OP_COPY ? &state->of_ops.copies[op->direction][op->host_memory]
                                                 : &state->of_ops.memsets,
                             &(struct transfer_summary){.count = 1,
                                                        .bytes = op->bytes,
                                                        .timed_count = timed,
                                                        .timed_bytes = timed ? op->bytes : 0,
                                                        .total_ns = op->end_ns - op->start_ns});
    }
    array_each(call, &slice->calls) {
        if ((call->kind != CALL_COPY && call->kind != CALL_MEMSET) || !call_submits_work(call))
            continue;
        struct tallies *tallies = &state->of_calls;
        transfer_summary_add(call->kind == CALL_COPY ? &tallies->copies[call->direction][call->host_memory]
                                                     : &tallies->memsets,
                             &(struct transfer_summary){.count = 1, .bytes = call->bytes});
    }
}

static void finish(void *user_data, struct analysis_context *context) {
    const struct state *state = user_data;
    const struct tallies *tallies = context->trace->health.no_device_times ? &state->of_calls : &state->of_ops;
    for (int direction = 0; direction < DIRECTION_COUNT; direction++)
        for (int memory = 0; memory < HOST_MEMORY_COUNT; memory++)
            transfer_summary_add(&context->summary->transfers[direction][memory], &tallies->copies[direction][memory]);
    transfer_summary_add(&context->summary->memsets, &tallies->memsets);
}

const struct analysis transfers_analysis = {sizeof(struct state), take_slice, finish, NULL};
