#include "machine.h"

#include <err.h>
#include <stdio.h>
#include <sys/param.h>

#include "format/trace_chunk.h"
#include "record/batch.h"
#include "record/common.h"
#include "record/intern.h"

enum { QUEUE_DEPTH = 1024, FIRST_PID = 4000, BYTES_PER_NS = 12 };

static const int64_t BOOTED_NS = 1760000000 * SECOND, STARTED_NS = 1000 * SECOND;

static struct {
    FILE *file, *meetings;
    bool leads;
    struct trace_collective collective; /* the last */
    uint64_t seed, pid, correlation, allocations;
    int64_t now_ns, append_ns, appended_ns, sample_ns, samples, slow_percent, stream_free_ns[STREAM_COUNT];
    struct trace_op queue[QUEUE_DEPTH]; /* a ring of the ops that are not yet written */
    uint64_t submitted, written;
} machine;

uint64_t machine_random(uint64_t bound) {
    return (uint64_t)((__uint128_t)hash_add(machine.seed++, 0x9E3779B97F4A7C15u * machine.correlation) * bound >> 64);
}

/* A bell around the typical value, with a long tail on its right. */
static int64_t vary(int64_t typical_ns, int percent) {
    int64_t spread_ns = typical_ns * percent / 100;
    int64_t ns = typical_ns - spread_ns + (int64_t)(machine_random(spread_ns + 1) + machine_random(spread_ns + 1));
    return machine_random(50) ? ns : ns + (int64_t)machine_random(8 * spread_ns + 1);
}

static void append(uint32_t flags) {
    batch_add(TRACE_STATUS,
              &(struct trace_status){.time_ns = machine.now_ns, .realtime_ns = BOOTED_NS + machine.now_ns});
    const struct buffer *chunks = batch_encode(flags);
    if (!chunks || fwrite(chunks->bytes, 1, chunks->size, machine.file) != chunks->size)
        err(1, "cannot write the trace");
    machine.appended_ns = machine.now_ns;
}

static void write_finished_ops(void) {
    for (; machine.written < machine.submitted; machine.written++) {
        const struct trace_op *op = &machine.queue[machine.written % QUEUE_DEPTH];
        if ((int64_t)(op->start_ns + op->duration_ns) > machine.now_ns)
            break;
        batch_add(TRACE_OPS, op);
    }
}

static void write_due_samples(void) {
    uint64_t period_ns = machine.sample_ns;
    while (period_ns && STARTED_NS + (machine.samples + 1) * machine.sample_ns <= machine.now_ns) {
        uint64_t count = ++machine.samples, time_ns = STARTED_NS + count * period_ns;
        batch_add(TRACE_GPU_SAMPLES,
                  &(struct trace_gpu_sample){time_ns, period_ns, .clock_mhz = 1400 - count % 7 * 50,
                                             .clock_reasons = 1 + (count % 3 ? 0 : TRACE_CLOCK_SOFTWARE_THERMAL)});
        for (uint64_t thread = machine.pid; thread <= machine.pid + 1; thread++)
            batch_add(TRACE_THREAD_SAMPLES, &(struct trace_thread_sample){time_ns, period_ns, thread, period_ns / 3,
                                                                          period_ns / (4 + count % 5)});
        batch_add(TRACE_HOST_SAMPLES, &(struct trace_host_sample){time_ns, period_ns, .cpu_ns = period_ns});
    }
}

/* Finishes the row, and moves the host to the end of the call, which is no sooner than `until_ns`. */
static void call(struct place place, const char *api, int64_t typical_ns, int64_t until_ns, struct trace_call row) {
    int64_t start_ns = machine.now_ns + vary(place.host_ns, 40), duration_ns = vary(typical_ns, 30);
    machine.now_ns = MAX(start_ns, until_ns) + duration_ns;
    row.start_ns = start_ns;
    row.duration_ns = machine.now_ns - start_ns;
    row.thread = machine.pid + place.thread;
    row.api = string_intern(api);
    row.flags |= TRACE_CALL_CORRELATED | TRACE_CALL_RUNTIME | (place.thread ? TRACE_CALL_INHERITED : 0);
    row.correlation = (uint32_t)(machine.correlation += 2 + place.native % 7); /* unrecorded calls take ids too */
    row.device = 1;
    row.python_stack = place.python;
    row.native_stack = place.native;
    batch_add(TRACE_CALLS, &row);

    write_finished_ops();
    write_due_samples();
    if (batch_is_full() || machine.now_ns - machine.appended_ns >= machine.append_ns)
        append(0);
}

static uint64_t handle_of(enum stream stream) {
    return stream == STREAM_COMPUTE ? TRACE_STREAM_LEGACY : 0x55d0c0de0000 + UINT64_C(0x1230) * stream;
}

static void submit(struct place place, const char *api, enum stream stream, struct trace_call row, struct trace_op op) {
    struct trace_op *slot = &machine.queue[machine.submitted % QUEUE_DEPTH];
    row.stream = handle_of(stream);
    call(place, api, 5000, (int64_t)(slot->start_ns + slot->duration_ns), row);

    int64_t launched_ns = machine.now_ns + vary(1500, 50), queued_ns = machine.stream_free_ns[stream] + vary(1200, 25);
    op.start_ns = MAX(launched_ns, queued_ns);
    op.duration_ns = vary((int64_t)op.duration_ns * (100 + machine.slow_percent) / 100, 7);
    op.correlation = (uint32_t)machine.correlation;
    op.context = 1;
    op.stream = 7 + 6 * stream;
    machine.stream_free_ns[stream] = (int64_t)(op.start_ns + op.duration_ns);
    *slot = op;
    machine.submitted++;
}

static void launch(struct place place, enum stream stream, struct kernel kernel, uint64_t flags) {
    submit(place, "cudaLaunchKernel", stream,
           (struct trace_call){.kind = TRACE_CALL_LAUNCH, .flags = flags, .kernel = kernel.name, .size = kernel.blocks},
           (struct trace_op){
               .kind = TRACE_OP_KERNEL,
               .duration_ns = kernel.duration_ns,
               .kernel = kernel.name,
               .grid = {kernel.blocks, 1, 1},
               .block = {64u << kernel.name % 4, 1, 1},
               .registers = 16 + kernel.name * 8 % 200,
               .dynamic_shared_bytes = kernel.name % 3 ? 0 : kernel.name % 48 * 1024,
           });
}

void machine_launch(struct place place, enum stream stream, struct kernel kernel) {
    launch(place, stream, kernel, 0);
}

static void meet(struct trace_op *op) {
    uint64_t end_ns = op->start_ns + op->duration_ns;
    if (machine.leads ? !fwrite(&end_ns, sizeof end_ns, 1, machine.meetings)
                      : !fread(&end_ns, sizeof end_ns, 1, machine.meetings))
        errx(1, "cannot meet the other ranks");
    if (end_ns > op->start_ns)
        op->duration_ns = end_ns - op->start_ns;
}

void machine_all_reduce(struct place place, enum stream stream, struct kernel kernel, uint64_t bytes) {
    int64_t start_ns = machine.now_ns;
    launch(place, stream, kernel, machine.meetings ? TRACE_CALL_IN_NCCL : 0);
    if (!machine.meetings)
        return;
    struct trace_op *op = &machine.queue[(machine.submitted - 1) % QUEUE_DEPTH];
    meet(op);
    machine.stream_free_ns[stream] = (int64_t)(op->start_ns + op->duration_ns);

    struct trace_collective *row = &machine.collective;
    row->start_ns = start_ns;
    row->duration_ns = machine.now_ns - start_ns;
    row->thread = machine.pid + place.thread;
    row->sequence++;
    row->bytes = bytes + 1;
    row->type = string_intern("fp32");
    row->stream = handle_of(stream);
    row->correlation = op->correlation + 1;
    row->python_stack = place.python;
    row->native_stack = place.native;
    batch_add(TRACE_COLLECTIVES, row);
}

void machine_copy(struct place place, enum stream stream, enum trace_direction direction, uint64_t bytes) {
    uint64_t from = direction == TRACE_HTOD ? TRACE_PLACE_PINNED : TRACE_PLACE_DEVICE;
    uint64_t to = direction == TRACE_HTOD ? TRACE_PLACE_DEVICE : TRACE_PLACE_PINNED;
    submit(place, "cudaMemcpyAsync", stream,
           (struct trace_call){.kind = TRACE_CALL_COPY, .size = bytes, .source = from, .destination = to},
           (struct trace_op){
               .kind = TRACE_OP_COPY,
               .duration_ns = 2000 + bytes / BYTES_PER_NS,
               .bytes = bytes,
               .direction = direction,
               .source = from,
               .destination = to,
           });
}

void machine_wait(struct place place, enum stream waiter, enum stream awaited) {
    uint64_t event = handle_of(awaited) + 0x100;
    call(place, "cudaEventRecord", 1500, 0,
         (struct trace_call){.kind = TRACE_CALL_EVENT_RECORD, .stream = handle_of(awaited), .object = event});
    call(place, "cudaStreamWaitEvent", 1000, 0,
         (struct trace_call){.kind = TRACE_CALL_STREAM_WAIT, .stream = handle_of(waiter), .object = event});
    machine.stream_free_ns[waiter] = MAX(machine.stream_free_ns[waiter], machine.stream_free_ns[awaited]);
}

void machine_sync(struct place place, enum stream stream) {
    call(place, "cudaStreamSynchronize", 4000, machine.stream_free_ns[stream],
         (struct trace_call){.kind = TRACE_CALL_STREAM_SYNC, .stream = handle_of(stream)});
}

static void add_memory(struct place place, enum trace_memory_action action, uint64_t id, uint64_t bytes) {
    batch_add(TRACE_MEMORY, &(struct trace_memory){machine.now_ns, action, TRACE_MEMORY_DEVICE, id, 1, id << 32, bytes,
                                                   0, machine.pid + place.thread, place.python, place.native});
}

uint64_t machine_allocate(struct place place, uint64_t bytes) {
    call(place, "cudaMalloc", 150000, 0, (struct trace_call){.kind = TRACE_CALL_ALLOCATE, .size = bytes});
    add_memory(place, TRACE_MEMORY_ALLOCATE, ++machine.allocations, bytes);
    return machine.allocations;
}

void machine_free(struct place place, uint64_t id, uint64_t bytes) {
    add_memory(place, TRACE_MEMORY_FREE, id, bytes);
    call(place, "cudaFree", 100000, machine.stream_free_ns[STREAM_COMPUTE],
         (struct trace_call){.kind = TRACE_CALL_FREE});
}

static void add_range(enum trace_range_action action, const char *name) {
    struct {
        struct trace_range row;
        char text[64];
    } range = {.row = {.time_ns = machine.now_ns += vary(800, 30), .action = action, .thread = machine.pid}};
    range.row.text_bytes = (uint64_t)snprintf(range.text, sizeof range.text, "%.63s", name);
    batch_add(TRACE_RANGES, &range);
}

void machine_push(const char *name) {
    add_range(TRACE_RANGE_PUSH, name);
}

void machine_pop(void) {
    add_range(TRACE_RANGE_POP, "");
}

static void add_fact(const char *key, const char *value) {
    batch_add(TRACE_FACTS, &(struct trace_fact){machine.now_ns, string_intern(key), string_intern(value)});
}

static void add_number(const char *key, int64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%ld", value);
    add_fact(key, text);
}

void machine_start(const char *path, struct machine_options options) {
    if (!(machine.file = fopen(path, "we")))
        err(1, "%s", path);
    machine.seed = hash_add(options.seed, options.rank);
    machine.append_ns = options.append_ms * MILLISECOND;
    machine.sample_ns = options.sample_ms * MILLISECOND;
    machine.slow_percent = options.slow_percent;
    machine.pid = FIRST_PID + 10 * options.rank;
    machine.now_ns = STARTED_NS;
    machine.leads = options.lead;
    const char *meetings = options.lead ?: options.follow;
    if (meetings && !(machine.meetings = fopen(meetings, machine.leads ? "w" : "r")))
        err(1, "%s", meetings);
    machine.collective = (struct trace_collective){.kind = TRACE_COLLECTIVE_ALL_REDUCE,
                                                   .communicator = 1,
                                                   .rank = options.rank + 1,
                                                   .size = options.world_size + 1,
                                                   .device = 1};

    batch_reset();
    char host[32];
    snprintf(host, sizeof host, options.host ? "node%ld" : "node", options.host);
    add_fact("host", host);
    add_fact("output", TRACE_DEFAULT_NAME);
    add_fact("job", "synthetic");
    add_fact("script", "train.py");
    add_number("pid", (int64_t)machine.pid);
    add_number("started_ns", BOOTED_NS + STARTED_NS);
    add_number("segment", 0);
    add_number("rank", options.rank);
    add_number("world_size", options.world_size);
    batch_add(TRACE_DEVICES, &(struct trace_device){.name = string_intern("Simulated A100"),
                                                    .memory_bytes = UINT64_C(80) << 30,
                                                    .capability_major = 8,
                                                    .multiprocessors = 108});
    append(0);
}

void machine_stop(void) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        machine.now_ns = MAX(machine.now_ns, machine.stream_free_ns[stream]);
    write_finished_ops();
    append(TRACE_CHUNK_FINAL);
    if (fclose(machine.file) != 0)
        err(1, "cannot write the trace");
}
