/* These formats hold NCCL's kernels and not its calls, so each kernel gives one collective. The rest comes from the
 * details that the importer found, and from the range that PyTorch opens around the launch. */
#include "import/loaded/recording.h"
#include "knowledge/nccl_name.h"

static int by_thread_and_start(const void *left, const void *right) {
    const struct collective_details *a = left, *b = right;
    return COMPARE(a->known.thread, b->known.thread)
               ?: COMPARE(a->known.start_ns, b->known.start_ns) ?: COMPARE(a->known.correlation, b->known.correlation);
}

/* Returns the details of the operator within which the launch was made, or NULL. */
static const struct collective_details *details_around(const struct recording *recording,
                                                       const struct submission *call) {
    struct collective_details key = {
        .known = {.thread = call->thread, .start_ns = call->start_ns, .correlation = UINT64_MAX}};
    const struct collective_details *all = recording->collective_details.items;
    size_t before = partition_point(i, recording->collective_details.count, by_thread_and_start(&all[i], &key) <= 0);
    const struct collective_details *last = before ? &all[before - 1] : NULL;
    return last && last->known.thread == call->thread && call->start_ns < last->known.end_ns ? last : NULL;
}

/* Returns the position of a rank in a list such as "[0, 2, 4]". It is UNKNOWN after the "..." of a shortened list. */
static int64_t position_among(const char *ranks, int64_t rank) {
    ranks += strspn(ranks, "[ ");
    for (int64_t position = 0; *ranks >= '0' && *ranks <= '9'; position++) {
        char *end;
        if (strtoll(ranks, &end, 10) == rank)
            return position;
        ranks = end + strspn(end, ", ");
    }
    return UNKNOWN;
}

static void apply_details(struct collective *collective, const struct collective_details *details,
                          const struct trace *trace) {
    const struct collective *known = &details->known;
    collective->communicator = known->communicator;
    collective->bytes = known->bytes;
    collective->type = known->type;
    collective->size = known->size;
    collective->rank =
        known->rank != UNKNOWN ? known->rank : position_among(trace_text(trace, details->ranks), trace->rank);
    collective->kind = known->kind ?: collective->kind;
    collective->flags &= ~COLLECTIVE_INFERRED;
}

/* An all-to-all runs as sends and receives, so only a range such as "nccl:all_to_all" identifies it. */
static enum collective_kind kind_by_scope(const struct trace *trace, uint32_t scope) {
    enum { MAX_DEPTH = 8 };
    for (int depth = 0; scope && depth < MAX_DEPTH; depth++, scope = stacks_parent(&trace->stacks, scope)) {
        const char *name = trace_text(trace, stacks_location(&trace->stacks, scope)->function);
        if (collective_is_range(name))
            return collective_kind_of(name);
    }
    return COLLECTIVE_UNKNOWN;
}

static struct collective collective_of_kernel(const struct trace *trace, const struct op *op,
                                              enum collective_kind kind) {
    bool has_call = op->flags & OP_HAS_CALL;
    enum collective_kind around =
        has_call && kind == COLLECTIVE_SEND_RECEIVE ? kind_by_scope(trace, op->call.origin.scope) : COLLECTIVE_UNKNOWN;
    struct collective collective = collective_inferred(around && !collective_is_point_to_point(around) ? around : kind);
    collective.start_ns = has_call ? MIN(op->call.start_ns, op->start_ns) : op->start_ns;
    collective.end_ns = has_call ? op->call.end_ns : op->start_ns;
    collective.correlation = op->correlation;
    collective.stream = op->stream;
    collective.origin = op->call.origin;
    collective.thread = op->call.thread;
    collective.device = (uint16_t)(op->device + 1);
    collective.flags |= op->call.kind == CALL_GRAPH_LAUNCH ? COLLECTIVE_REPLAYED : 0;
    return collective;
}

static int by_start(const void *left, const void *right) {
    const struct collective *a = left, *b = right;
    return COMPARE(a->start_ns, b->start_ns)
               ?: COMPARE(a->correlation, b->correlation) ?: COMPARE(a->kernel_index, b->kernel_index);
}

void recording_find_collectives(struct recording *recording) {
    const struct trace *trace = recording->trace;
    struct idmap described = {0}, kernels_seen = {0}; /* by correlation: the index + 1, and a count */
    ARRAY(uint8_t) kinds = {0}; /* by name: 0 if not yet seen, 1 if not NCCL's, else the kind + 2 */
    array_sort(&recording->collective_details, by_thread_and_start);
    for (size_t i = 0; i < recording->collective_details.count; i++)
        *idmap_slot(&described, recording->collective_details.items[i].known.correlation) = (uint32_t)i + 1;

    array_each(op, &recording->events.ops) {
        uint8_t *kind = array_at(&kinds, op->name);
        const char *name = trace_text(trace, op->name);
        *kind = *kind ?: collective_is_kernel(name) ? collective_kind_of(name) + 2 : 1;
        if (*kind == 1)
            continue;
        struct collective collective = collective_of_kernel(trace, op, *kind - 2);
        collective.kernel_index = op->correlation ? (*idmap_slot(&kernels_seen, op->correlation))++ : 0;
        uint32_t position = op->correlation ? idmap_get(&described, op->correlation) : 0;
        const struct collective_details *details = position ? &recording->collective_details.items[position - 1]
                                                   : op->flags & OP_HAS_CALL ? details_around(recording, &op->call)
                                                                             : NULL;
        if (details)
            apply_details(&collective, details, trace);
        array_push(&recording->events.collectives, collective);
    }
    array_sort(&recording->events.collectives, by_start);
    array_free(&recording->collective_details);
    array_free(&kinds);
    idmap_free(&described);
    idmap_free(&kernels_seen);
}
