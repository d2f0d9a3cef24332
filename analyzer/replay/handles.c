#include "replay/handles.h"

#include "base/numbers.h"

static const struct frontier *find(const struct handles *handles, const struct idmap *map, uint64_t identity) {
    uint32_t id = idmap_get(map, identity);
    return id ? &handles->frontiers.items[id - 1] : NULL;
}

static struct frontier *add(struct handles *handles, struct idmap *map, uint64_t identity) {
    uint32_t *id = idmap_slot(map, identity);
    *id = *id ?: (uint32_t)handles->frontiers.count + 1;
    return array_at(&handles->frontiers, *id - 1);
}

void handles_launch(struct handles *handles, const struct call *call, uint32_t op) {
    if (call->stream)
        *add(handles, &handles->streams, call->stream) = (struct frontier){{op}, 1};
}

void handles_record(struct handles *handles, const struct call *call) {
    if (!call->stream) /* an earlier record no longer says what the event stands for */
        idmap_take(&handles->events, call->object);
    if (!call->stream || !call->object)
        return;
    struct frontier now = *add(handles, &handles->streams, call->stream);
    *add(handles, &handles->events, call->object) = now;
}

static void include(struct frontier *frontier, uint32_t op) {
    for (uint32_t i = 0; i < frontier->count; i++)
        if (frontier->ops[i] == op)
            return;
    if (frontier->count == COUNT_OF(frontier->ops))
        memmove(frontier->ops, frontier->ops + 1, --frontier->count * sizeof *frontier->ops);
    frontier->ops[frontier->count++] = op;
}

bool handles_wait(struct handles *handles, const struct call *call) {
    const struct frontier *recorded = find(handles, &handles->events, call->object);
    if (!recorded || !call->stream)
        return false;
    struct frontier event = *recorded, *stream = add(handles, &handles->streams, call->stream);
    for (uint32_t i = 0; i < event.count; i++)
        include(stream, event.ops[i]);
    return true;
}

const struct frontier *handles_frontier(const struct handles *handles, const struct call *call) {
    return call->kind == CALL_SYNC && call->object ? find(handles, &handles->events, call->object)
                                                   : find(handles, &handles->streams, call->stream);
}

void handles_free(struct handles *handles) {
    idmap_free(&handles->streams);
    idmap_free(&handles->events);
    array_free(&handles->frontiers);
}
