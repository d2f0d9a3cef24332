#include "collective_graphs.h"

#include "../record/buffer.h"
#include "../record/lock.h"
#include "../record/map.h"
#include "../sources/driver.h"
#include "call.h"
#include "communicators.h"

/* Destroying a graph is not hooked, so an entry lasts until its handle is used again. */
enum { MAX_KEPT_BYTES = 64 << 20 };

struct graph {
    uint64_t handle; /* of a graph or an executable; or, for a capture under way, its device */
    struct buffer calls;
    uint64_t kernels;
};

atomic_bool graphs_hold_collectives;

static struct map graphs;
static size_t kept_bytes;

static struct graph *find_or_add(uint64_t handle) {
    return map_find(&graphs, handle) ?: map_put(&graphs, &(struct graph){.handle = handle}, sizeof(struct graph));
}

static void keep(uint64_t handle, const void *calls, size_t size_bytes) {
    struct graph *graph = find_or_add(handle);
    if (graph && kept_bytes < MAX_KEPT_BYTES && buffer_append(&graph->calls, calls, size_bytes))
        kept_bytes += size_bytes;
    else
        health.dropped_rows++;
}

static void forget(uint64_t handle) {
    struct graph *graph = map_find(&graphs, handle);
    if (!graph)
        return;
    kept_bytes -= graph->calls.size;
    free(graph->calls.bytes);
    map_remove(&graphs, handle);
}

static void copy(uint64_t to, uint64_t from) {
    forget(to);
    const struct graph *source = map_find(&graphs, from);
    if (source && source->calls.size)
        keep(to, source->calls.bytes, source->calls.size);
}

uint64_t graphs_count_kernel(uint64_t device) {
    graphs_hold_collectives = true;
    lock_tables();
    struct graph *graph = find_or_add(device);
    uint64_t index = graph ? graph->kernels++ : 0;
    unlock_tables();
    return index;
}

void graphs_capture(const struct collective *calls, size_t count) {
    for (const struct collective *call = calls; call < calls + count; call++) {
        if (!collective_is_captured(call))
            continue;
        lock_tables();
        keep(call->row.device, call, sizeof *call);
        unlock_tables();
    }
}

void graphs_end_capture(uint64_t graph) {
    uint64_t device = driver_current_device();
    lock_tables();
    if (graph)
        copy(graph, device);
    forget(device);
    unlock_tables();
}

void graphs_instantiate(uint64_t executable, uint64_t graph) {
    lock_tables();
    copy(executable, graph);
    unlock_tables();
}

void graphs_replay(const struct trace_call *launch) {
    struct buffer calls = {0};
    lock_tables();
    const struct graph *graph = map_find(&graphs, launch->object);
    if (graph && graph->calls.size && !buffer_append(&calls, graph->calls.bytes, graph->calls.size))
        health.dropped_rows++;
    unlock_tables();
    for (size_t at = 0; at < calls.size; at += sizeof(struct collective)) {
        struct collective *call = (struct collective *)(calls.bytes + at);
        struct trace_collective *row = &call->row;
        row->start_ns = launch->start_ns;
        row->duration_ns = quick_clock_now() - launch->start_ns;
        row->thread = launch->thread;
        row->flags ^= TRACE_COLLECTIVE_CAPTURED | TRACE_COLLECTIVE_REPLAYED;
        row->sequence = communicator_count(call->handle, row, 1);
        row->correlation = launch->flags & TRACE_CALL_CORRELATED ? launch->correlation + 1 : 0;
        row->stream = launch->stream;
        row->python_stack = launch->python_stack;
        row->native_stack = launch->native_stack;
        collective_write(TRACE_COLLECTIVES, row);
    }
    free(calls.bytes);
}
