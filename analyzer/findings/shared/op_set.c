#include "findings/shared/op_set.h"

enum { MAX_SYNC_GAP_NS = 100000, MAX_CALLS_BETWEEN = 8 };

struct op_set op_set_of(const struct rule_context *context, op_filter *belongs) {
    const struct window *window = context->window;
    struct op_set set = {0};
    int64_t compute_end_ns = 0, either_end_ns = 0;
    struct site_tally sites = {0};
    for (size_t i = 0; context->platform.device && i < window->events.ops.count; i++) {
        const struct op *op = &window->events.ops.items[i];
        const struct op_facts *facts = &window->op_facts[i];
        if (op->device != context->platform.device->id)
            continue;
        if (facts->kernel && facts->kernel->category != CATEGORY_COMMUNICATION) {
            set.exposed_ns += op_extend_union(&either_end_ns, op) - op_extend_union(&compute_end_ns, op);
        } else if (facts->counted && belongs(op, facts)) {
            set.exposed_ns += op_extend_union(&either_end_ns, op);
            set.count++;
            accumulate(&set.bytes, op->bytes);
            accumulate(&set.total_ns, op->end_ns - op->start_ns);
            site_tally_add(&sites, facts->site, op->end_ns - op->start_ns);
        }
    }
    set.site = site_tally_finish(&sites);
    return set;
}

/* PyTorch's blocking copy is a copy and then a sync. This finds the sync right after a call, or gives NO_INDEX. */
static uint32_t sync_after(const struct rule_context *context, uint32_t call) {
    const struct window *window = context->window;
    const struct call *calls = window->events.calls.items;
    for (uint32_t next = call + 1; next < window->events.calls.count && next - call <= MAX_CALLS_BETWEEN; next++) {
        if (calls[next].thread != calls[call].thread)
            continue;
        bool same_line = window->call_facts[next].site == window->call_facts[call].site;
        bool at_once = calls[next].start_ns - calls[call].end_ns <= MAX_SYNC_GAP_NS;
        return calls[next].kind == CALL_SYNC && same_line && at_once ? next : NO_INDEX;
    }
    return NO_INDEX;
}

void unblock_copy(const struct rule_context *context, uint32_t op, struct edits *edits) {
    uint32_t call = context->window->op_facts[op].call;
    if (call == NO_INDEX)
        return;
    edit(edits, EDIT_UNBLOCK, call);
    uint32_t sync = sync_after(context, call);
    if (sync != NO_INDEX)
        edit(edits, EDIT_DROP_CALL, sync);
}

void drop_with_sync(const struct rule_context *context, uint32_t call, struct edits *edits) {
    edit(edits, EDIT_DROP_CALL, call);
    uint32_t sync = sync_after(context, call);
    if (sync == NO_INDEX)
        return;
    edit(edits, EDIT_DROP_CALL, sync);
    edit_scale(edits, EDIT_SCALE_GAP, sync, EXACTLY(0));
}
