#include "import/nsys/loader.h"
#include "model/bounds.h"

/* From ENUM_CUDA_MEM_KIND. Each is one less than CUPTI's own. */
enum { PAGEABLE, PINNED, DEVICE, CUDA_ARRAY, MANAGED, DEVICE_STATIC, MANAGED_STATIC };

/* From ENUM_CUDA_DEV_MEM_EVENT_OPER. */
enum { ALLOCATION, DEALLOCATION };

static bool check_work(struct nsys_loader *loader, struct cell start, struct cell end, struct cell device,
                       int64_t bytes) {
    bool is_valid = device.number >= 0 && device.number <= MAX_DEVICE_ID && bytes >= 0 && bytes <= EVENT_VALUE_MAX;
    loader->recording->malformed_events += !is_valid;
    return is_valid && nsys_check_times(loader, start, end);
}

#define OP_COLUMNS start, end, deviceId, streamId, correlationId, graphId, graphNodeId, bytes

struct op_cells {
    struct cell OP_COLUMNS;
};

/* Takes a row that starts with OP_COLUMNS. Returns the op for the caller to complete, or NULL if it is malformed. */
static struct op *add_op(struct nsys_loader *loader, enum op_kind kind, const void *cells) {
    struct op_cells row;
    memcpy(&row, cells, sizeof row);
    int64_t bytes = cell_or(row.bytes, 0);
    if (!check_work(loader, row.start, row.end, row.deviceId, bytes))
        return NULL;
    int64_t graph = cell_or(row.graphId, cell_or(row.graphNodeId, 0) >> 32); /* a node's id starts with its graph's */
    array_push(&loader->recording->events.ops, (struct op){
                                                   .start_ns = row.start.number,
                                                   .end_ns = row.end.number,
                                                   .correlation = cell_correlation(row.correlationId),
                                                   .bytes = bytes,
                                                   .device = (int32_t)row.deviceId.number,
                                                   .stream = (uint32_t)cell_or(row.streamId, 0),
                                                   .graph = (uint32_t)graph,
                                                   .kind = (uint8_t)kind,
                                               });
    return array_last(&loader->recording->events.ops);
}

static void read_kernels(struct nsys_loader *loader) {
    nsys_each(loader, KERNEL_TABLE, "globalPid", row, OP_COLUMNS, demangledName, shortName, gridX, gridY, gridZ, blockX,
              blockY, blockZ, registersPerThread, staticSharedMemory, dynamicSharedMemory) {
        struct op *op = add_op(loader, OP_KERNEL, &row);
        if (!op)
            continue;
        op->name = nsys_name(loader, row.demangledName) ?: nsys_name(loader, row.shortName);
        const struct cell grid[] = {row.gridX, row.gridY, row.gridZ}, block[] = {row.blockX, row.blockY, row.blockZ};
        for (int axis = 0; axis < 3; axis++) {
            op->grid[axis] = (uint32_t)cell_or(grid[axis], 0);
            op->block[axis] = (uint16_t)cell_or(block[axis], 0);
        }
        op->registers = (uint16_t)cell_or(row.registersPerThread, 0);
        op->shared_bytes = (uint32_t)cell_or(row.staticSharedMemory, 0) + (uint32_t)cell_or(row.dynamicSharedMemory, 0);
    }
}

static void read_copies(struct nsys_loader *loader) {
    /* By ENUM_CUDA_MEMCPY_OPER. */
    static const uint8_t directions[] = {
        DIRECTION_UNKNOWN, DIRECTION_HTOD,     DIRECTION_DTOH,     DIRECTION_HTOA,     DIRECTION_ATOH,
        DIRECTION_ATOA,    DIRECTION_ATOD,     DIRECTION_DTOA,     DIRECTION_DTOD,     DIRECTION_HTOH,
        DIRECTION_PTOP,    DIRECTION_UVM_HTOD, DIRECTION_UVM_DTOH, DIRECTION_UVM_DTOD,
    };
    nsys_each(loader, COPY_TABLE, "globalPid", row, OP_COLUMNS, copyKind, srcKind, dstKind) {
        struct op *op = add_op(loader, OP_COPY, &row);
        if (!op)
            continue;
        if ((uint64_t)row.copyKind.number < COUNT_OF(directions))
            op->direction = directions[row.copyKind.number];
        op->host_memory = row.srcKind.number == PAGEABLE || row.dstKind.number == PAGEABLE ? HOST_MEMORY_PAGEABLE
                          : row.srcKind.number == PINNED || row.dstKind.number == PINNED   ? HOST_MEMORY_PINNED
                                                                                           : HOST_MEMORY_UNKNOWN;
    }
}

static void read_memsets(struct nsys_loader *loader) {
    nsys_each(loader, MEMSET_TABLE, "globalPid", row, OP_COLUMNS) {
        add_op(loader, OP_MEMSET, &row);
    }
}

/* By default Nsight times a graph as a whole. Its time would look idle if it were left out. */
static void read_graphs(struct nsys_loader *loader) {
    size_t others = loader->recording->events.ops.count;
    nsys_each(loader, GRAPH_TABLE, "globalPid", row, OP_COLUMNS) {
        struct op *op = add_op(loader, OP_KERNEL, &row);
        if (op)
            op->name = strtab_id(&loader->trace->strings, "(CUDA graph)");
    }
    if (loader->recording->events.ops.count > others)
        trace_note(loader->trace, NOTE_INFO,
                   "Each CUDA graph was timed as a whole, and counts as one kernel with no gaps. "
                   "To see inside, record with `nsys profile --cuda-graph-trace=node`.");
}

/* Frees go first, so that an address that is reused at once stays live. */
static int by_time(const void *left, const void *right) {
    const struct memory_event *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(b->action, a->action) ?: COMPARE(a->id, b->id) ?: COMPARE(a->bytes, b->bytes);
}

/* Nsight records these only with --cuda-memory-usage=true. */
static void read_memory(struct nsys_loader *loader) {
    nsys_each(loader, "CUDA_GPU_MEMORY_USAGE_EVENTS", "globalPid", row, start, deviceId, address, bytes, memKind,
              memoryOperationType, correlationId) {
        int64_t kind = row.memKind.number, operation = row.memoryOperationType.number;
        if (kind < PINNED || kind > MANAGED_STATIC || (operation != ALLOCATION && operation != DEALLOCATION))
            continue;
        struct cell device = kind == PINNED ? (struct cell){0} : row.deviceId;
        if (!check_work(loader, row.start, row.start, device, row.bytes.number))
            continue;

        struct memory_event event = {
            .time_ns = row.start.number,
            .id = (uint64_t)row.address.number,
            .bytes = row.bytes.number,
            .device = (int32_t)device.number,
            .action = operation == ALLOCATION ? MEMORY_ALLOCATE : MEMORY_FREE,
            .kind = kind == PINNED                              ? MEMORY_PINNED
                    : kind == MANAGED || kind == MANAGED_STATIC ? MEMORY_MANAGED
                                                                : MEMORY_DEVICE,
        };
        struct call *call = nsys_call(loader, row.correlationId);
        if (call) {
            event.thread = call->thread;
            event.origin = call->origin;
            call->bytes = call->kind == CALL_ALLOCATE ? event.bytes : call->bytes;
        }
        array_push(&loader->recording->events.memory, event);
    }
    array_sort(&loader->recording->events.memory, by_time);
}

void nsys_read_device(struct nsys_loader *loader) {
    read_kernels(loader);
    read_copies(loader);
    read_memsets(loader);
    read_graphs(loader);
    read_memory(loader);
}
