#include "base/text.h"
#include "import/nsys/loader.h"
#include "model/bounds.h"

/* From ENUM_NSYS_EVENT_TYPE, which older exports lack. The NVTXT ones were merged in from a text file. */
enum {
    NVTX_MARK = 34,
    NVTX_PUSH_POP = 59,
    NVTX_START_END = 60,
    NVTXT_MARK = 65,
    NVTXT_PUSH_POP = 70,
    NVTXT_START_END = 71
};

/* Removes the CUDA version from a name like "cudaLaunchKernel_v7000", but keeps the "_v2" of "cuMemAlloc_v2". */
static struct call call_named(struct nsys_loader *loader, struct cell string_id) {
    const char *name = trace_text(loader->trace, nsys_name(loader, string_id)), *suffix = strrchr(name, '_');
    size_t digits = suffix && suffix[1] == 'v' ? strspn(suffix + 2, "0123456789") : 0;
    struct call call = {0};
    recording_name_call(loader->recording, &call, name,
                        digits >= 4 && !suffix[2 + digits] ? (size_t)(suffix - name) : strlen(name));
    return call;
}

static void read_calls(struct nsys_loader *loader) {
    struct recording *recording = loader->recording;
    struct idmap first_of_name = {0}; /* the index + 1 */
    nsys_each(loader, CALL_TABLE, "globalTid", row, start, end, globalTid, correlationId, nameId, returnValue,
              callchainId) {
        if (!nsys_check_times(loader, row.start, row.end))
            continue;
        uint32_t *first = idmap_slot(&first_of_name, (uint64_t)row.nameId.number);
        struct call call = *first ? recording->events.calls.items[*first - 1] : call_named(loader, row.nameId);
        call.start_ns = row.start.number;
        call.end_ns = row.end.number;
        call.correlation = cell_correlation(row.correlationId);
        call.origin.native = idmap_get(&loader->stack_ids, (uint64_t)row.callchainId.number);
        call.thread = global_low_bits(row.globalTid.number);
        call.status = (int32_t)cell_or(row.returnValue, 0);
        array_push(&recording->events.calls, call);
        *first = *first ?: (uint32_t)recording->events.calls.count;

        uint32_t *position = idmap_slot(&loader->call_positions, call.correlation);
        if (!*position || call.start_ns < recording->events.calls.items[*position - 1].start_ns)
            *position = (uint32_t)recording->events.calls.count;
    }
    idmap_free(&first_of_name);
}

/* CUPTI has all ones where a record names no stream or event. */
static uint64_t identity_of(struct cell id) {
    return id.number == UNKNOWN || id.number == UINT32_MAX ? 0 : (uint64_t)id.number;
}

/* Adds what other tables say about the calls. */
static void describe_calls(struct nsys_loader *loader) {
    static const char *const waits[] = {"CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", "CUPTI_ACTIVITY_KIND_CUDA_EVENT"};
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        nsys_each(loader, waits[i], "globalPid", row, correlationId, streamId, eventId) {
            struct call *call = nsys_call(loader, row.correlationId);
            if (call) {
                call->stream = identity_of(row.streamId);
                call->object = identity_of(row.eventId);
            }
        }
    }
    nsys_each(loader, "CUPTI_ACTIVITY_KIND_OVERHEAD", "globalTid", row, correlationId, nameId) {
        struct call *call = nsys_call(loader, row.correlationId);
        if (call && strstr(nsys_text(loader, row.nameId), "Loading"))
            call->flags |= CALL_LOADED_MODULE;
    }
}

static bool starts_pytorch_suffix(const char *text) {
    return text_starts_with(text, ", seq = ") || text_starts_with(text, ", op_id = ") ||
           text_starts_with(text, ", sizes = ");
}

/* PyTorch's emit_nvtx writes "aten::mm, seq = 12, op_id = 345, sizes = ...", so that no two names are alike. It does so
 * for annotations too, but they have no `seq`, and no namespace in lower case. */
static void name_range(struct nsys_loader *loader, struct range *range, const char *text) {
    const char *end = text;
    while (*end && end - text < MAX_LABEL_BYTES && (*end != ',' || !starts_pytorch_suffix(end)))
        end++;
    range->name = label_intern(&loader->trace->strings, text, (size_t)(end - text));

    size_t namespace = strspn(trace_text(loader->trace, range->name), "abcdefghijklmnopqrstuvwxyz0123456789_");
    bool from_pytorch = starts_pytorch_suffix(end) || text_starts_with(text, "aten::");
    if (range->kind == RANGE_ANNOTATION && from_pytorch &&
        (text_starts_with(end, ", seq = ") || text_starts_with(text + namespace, "::")))
        range->kind = RANGE_OPERATOR;
}

/* As in Zernel's own traces, only pushed ranges give the calls inside them a scope. A range that was never closed does
 * only that, and is not reported. */
static void read_nvtx(struct nsys_loader *loader) {
    nsys_each(loader, NVTX_TABLE, "globalTid", row, start, end, eventType, globalTid, text, textId, domainId,
              binaryData) {
        const char *text = *row.text.text ? row.text.text : nsys_text(loader, row.textId);
        int64_t type = row.eventType.number;
        bool is_mark = type == NVTX_MARK || type == NVTXT_MARK,
             is_pushed = type == NVTX_PUSH_POP || type == NVTXT_PUSH_POP;
        if (is_mark ? !*text && nsys_take_python_sample(loader, row.domainId, row.globalTid, row.start, row.binaryData)
                    : nsys_take_gil_range(loader, text, row.globalTid, row.start, row.end))
            continue;
        bool is_open = !is_mark && row.end.number == UNKNOWN;
        struct cell end = is_mark || is_open ? row.start : row.end;
        if (!(is_mark || is_pushed || type == NVTX_START_END || type == NVTXT_START_END) ||
            !nsys_check_times(loader, row.start, end))
            continue;

        struct range range = {
            .start_ns = row.start.number,
            .end_ns = is_open ? EVENT_VALUE_MAX : end.number,
            .thread = global_low_bits(row.globalTid.number),
            .kind = is_mark ? RANGE_MARK : RANGE_ANNOTATION,
        };
        name_range(loader, &range, text);
        if (!is_open)
            array_push(&loader->recording->events.ranges, range);
        if (is_pushed)
            recording_add_scope(loader->recording, &range)->range =
                is_open ? 0 : (uint32_t)loader->recording->events.ranges.count;
    }
}

void nsys_read_host(struct nsys_loader *loader) {
    nsys_read_chains(loader, "CUDA_CALLCHAINS", NULL, &loader->stack_ids); /* only with --cudabacktrace */
    read_calls(loader);
    describe_calls(loader);
    nsys_find_python_samples(loader);
    read_nvtx(loader);
    if (loader->lacks_python_payloads)
        trace_note(
            loader->trace, NOTE_INFO,
            "Nsight Systems sampled Python stacks, but this export lacks them. Export the report again with `--include-blobs=true`.");
}
