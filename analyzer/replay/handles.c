#include "replay/handles.h"

#include "base/numbers.h"

static const struct pending_ops *find(const struct handles *handles, const struct idmap *map, uint64_t identity) {
    uint32_t id = idmap_get(map, identity);
    return id ? &handles->pending.items[id - 1] : NULL;
}

static struct pending_ops *add(struct handles *handles, struct idmap *map, uint64_t identity) {
    return array_at(&handles->pending, idmap_row(map, identity, handles->pending.count));
}

void handles_launch(struct handles *handles, const struct call *call, uint32_t op) {
    if (call->stream)
        *add(handles, &handles->streams, call->stream) = (struct pending_ops){{op}, 1};
}

void handles_record(struct handles *handles, const struct call *call) {
    if (!call->stream) /* the event's earlier record is out of date */
        idmap_take(&handles->events, call->object);
    if (!call->stream || !call->object)
        return;
    struct pending_ops now = *add(handles, &handles->streams, call->stream);
    *add(handles, &handles->events, call->object) = now;
}

static void include(struct pending_ops *pending, uint32_t op) {
    for (uint32_t i = 0; i < pending->count; i++)
        if (pending->ops[i] == op)
            return;
    if (pending->count == COUNT_OF(pending->ops))
        memmove(pending->ops, pending->ops + 1, --pending->count * sizeof *pending->ops);
    pending->ops[pending->count++] = op;
}

bool handles_wait(struct handles *handles, const struct call *call) {
    const struct pending_ops *recorded = find(handles, &handles->events, call->object);
    if (!recorded || !call->stream)
        return false;
    struct pending_ops event = *recorded, *stream = add(handles, &handles->streams, call->stream);
    for (uint32_t i = 0; i < event.count; i++)
        include(stream, event.ops[i]);
    return true;
}

const struct pending_ops *handles_pending_ops(const struct handles *handles, const struct call *call) {
    return call->kind == CALL_SYNC && call->object ? find(handles, &handles->events, call->object)
                                                   : find(handles, &handles->streams, call->stream);
}

void handles_free(struct handles *handles) {
    idmap_free(&handles->streams);
    idmap_free(&handles->events);
    array_free(&handles->pending);
}
