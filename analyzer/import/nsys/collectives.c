/* Reads the details of NCCL's calls. Each is an NVTX range, and its arguments are a binary payload whose layout the
 * export lists. The fields' names are those of NCCL's nvtx_payload_schemas.h. */
#include "base/text.h"
#include "import/nsys/loader.h"
#include "knowledge/nccl_name.h"

enum field { COMMUNICATOR, MESSAGE_BYTES, RANK, SIZE, FIELD_COUNT };

static const struct {
    const char *name;
    size_t size_bytes;
} fields[FIELD_COUNT] = {
    [COMMUNICATOR] = {"NCCL communicator ID", 8},
    [MESSAGE_BYTES] = {"Message size [bytes]", 8},
    [RANK] = {"Rank", 4},
    [SIZE] = {"No. of ranks", 4},
};

struct nccl_call {
    struct collective known;
    int depth_change; /* 1 for ncclGroupStart and -1 for ncclGroupEnd, which have no message */
};

struct reading {
    struct idmap offsets;      /* by key_of: the field's offset + 1 */
    struct idmap ranks, sizes; /* by communicator: the value + 1 */
    ARRAY(struct nccl_call) calls;
};

static uint64_t key_of(uint64_t domain, uint64_t schema, enum field field) {
    return idmap_pair((uint32_t)domain * FIELD_COUNT + field, (uint32_t)schema);
}

static bool read_layouts(struct nsys_loader *loader, struct reading *reading) {
    bool has_messages = false;
    database_each(loader->database, "NVTX_PAYLOAD_SCHEMA_ENTRIES", row, domainId, schemaId, name, offset) {
        int64_t offset = cell_or(row.offset, 0);
        for (enum field field = 0; field < FIELD_COUNT; field++) {
            if (strcmp(row.name.text, fields[field].name) != 0 || offset < 0 || offset >= INT32_MAX)
                continue;
            *idmap_slot(&reading->offsets, key_of(row.domainId.number, row.schemaId.number, field)) = offset + 1;
            has_messages |= field == MESSAGE_BYTES;
        }
    }
    return has_messages;
}

static uint64_t field_or(const struct reading *reading, struct cell payload, enum field field, uint64_t otherwise) {
    struct payload_header header;
    if (payload.blob_bytes < sizeof header)
        return otherwise;
    memcpy(&header, payload.blob, sizeof header);
    size_t position = idmap_get(&reading->offsets, key_of(header.domain, header.schema, field));
    if (!position || position - 1 + fields[field].size_bytes > payload.blob_bytes - sizeof header)
        return otherwise;
    uint64_t value = 0;
    memcpy(&value, payload.blob + sizeof header + position - 1, fields[field].size_bytes);
    return value;
}

/* A communicator's size and rank are only in the calls that create and destroy it. */
static void read_calls(struct nsys_loader *loader, struct reading *reading) {
    nsys_each(loader, NVTX_TABLE, "globalTid", row, start, end, globalTid, text, textId, binaryData) {
        const char *name = *row.text.text ? row.text.text : nsys_text(loader, row.textId);
        if (!text_starts_with(name, "nccl") || row.start.number < loader->earliest_ns ||
            row.end.number < row.start.number || row.end.number > EVENT_VALUE_MAX)
            continue;
        uint64_t communicator = field_or(reading, row.binaryData, COMMUNICATOR, 0);
        uint64_t rank = field_or(reading, row.binaryData, RANK, UINT64_MAX);
        uint64_t size = field_or(reading, row.binaryData, SIZE, 0);
        if (communicator && rank < size && size < INT32_MAX) {
            uint32_t *known = idmap_slot(&reading->ranks, communicator);
            *known = !*known || *known == rank + 1 ? rank + 1 : UINT32_MAX; /* a process may hold several ranks */
            *idmap_slot(&reading->sizes, communicator) = size + 1;
        }

        uint64_t bytes = field_or(reading, row.binaryData, MESSAGE_BYTES, UINT64_MAX);
        struct nccl_call call = {collective_inferred(collective_kind_of(name)),
                                 !strcmp(name, "ncclGroupStart") - !strcmp(name, "ncclGroupEnd")};
        call.known.start_ns = row.start.number;
        call.known.end_ns = row.end.number;
        call.known.thread = global_low_bits(row.globalTid.number);
        call.known.communicator = communicator;
        call.known.bytes = (int64_t)MIN(bytes, EVENT_VALUE_MAX);
        if (call.depth_change || bytes <= EVENT_VALUE_MAX)
            array_push(&reading->calls, call);
    }
}

static int by_thread_and_start(const void *left, const void *right) {
    const struct collective *a = left, *b = right;
    return COMPARE(a->thread, b->thread) ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->end_ns, b->end_ns);
}

static int64_t number_of(const struct idmap *numbers, uint64_t communicator) {
    uint32_t number = idmap_get(numbers, communicator);
    return number && number != UINT32_MAX ? (int64_t)number - 1 : UNKNOWN;
}

/* For these kinds, the payload's size is what is sent to or received from each rank. */
static bool counts_per_rank(enum collective_kind kind) {
    return kind == COLLECTIVE_ALL_GATHER || kind == COLLECTIVE_REDUCE_SCATTER || kind == COLLECTIVE_ALL_TO_ALL ||
           kind == COLLECTIVE_GATHER || kind == COLLECTIVE_SCATTER;
}

/* A group launches its kernels when it ends. If it used several communicators, they cannot be told apart. */
static void describe_group(struct nsys_loader *loader, const struct reading *reading, const struct nccl_call *first,
                           const struct nccl_call *last) {
    struct collective group = {0};
    int64_t messages = 0, in_bytes = 0, out_bytes = 0;
    bool knows_bytes = true;
    for (const struct nccl_call *call = first; call <= last; call++) {
        if (call->depth_change)
            continue;
        if (!messages++)
            group = call->known;
        if (call->known.communicator != group.communicator)
            return;
        enum collective_kind kind = call->known.kind;
        group.kind = kind == group.kind && !collective_is_point_to_point(kind) ? kind : COLLECTIVE_UNKNOWN;
        group.size = number_of(&reading->sizes, group.communicator);
        int64_t parts = counts_per_rank(kind) ? group.size : 1;
        knows_bytes &= parts != UNKNOWN && call->known.bytes <= EVENT_VALUE_MAX / parts;
        accumulate(kind == COLLECTIVE_RECEIVE ? &in_bytes : &out_bytes, knows_bytes ? call->known.bytes * parts : 0);
    }
    group.start_ns = last->known.start_ns;
    group.end_ns = last->known.end_ns;
    group.rank = number_of(&reading->ranks, group.communicator);
    group.bytes = knows_bytes ? MIN(MAX(in_bytes, out_bytes), EVENT_VALUE_MAX) : UNKNOWN;
    if (messages)
        array_push(&loader->recording->collective_details, (struct collective_details){.known = group});
}

void nsys_read_collectives(struct nsys_loader *loader) {
    struct reading reading = {0};
    if (read_layouts(loader, &reading))
        read_calls(loader, &reading);
    array_sort(&reading.calls, by_thread_and_start);
    const struct nccl_call *first = NULL;
    int64_t depth = 0;
    array_each(call, &reading.calls) {
        if (depth <= 0 || call->known.thread != first->known.thread)
            first = call, depth = 0;
        depth += call->depth_change;
        if (depth == 0)
            describe_group(loader, &reading, first, call);
    }
    idmap_free(&reading.offsets);
    idmap_free(&reading.ranks);
    idmap_free(&reading.sizes);
    array_free(&reading.calls);
}
