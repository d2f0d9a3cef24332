/* Reads what the operating system shows of threads: their names, CPU samples, OS calls and context switches. */
#include "base/text.h"
#include "import/loaded/sample_builder.h"
#include "import/nsys/loader.h"
#include "knowledge/blocking_function.h"

/* The observations of one table, which wait for their chains. Those tables hold the chains of all processes. */
struct chained {
    size_t first;        /* the index of the first observation */
    ARRAY(uint64_t) ids; /* one for each observation */
    struct idmap wanted;
};

static void want_chain(struct chained *chained, struct cell id) {
    array_push(&chained->ids, (uint64_t)id.number);
    *idmap_slot(&chained->wanted, (uint64_t)id.number) = true;
}

static bool is_in_unknown_module(const struct trace *trace, uint32_t frame) {
    return strcmp(trace_text(trace, stacks_location(&trace->stacks, frame)->module), "[Unknown]") == 0;
}

/* An observation that has a stack already keeps it, if its chain is only addresses. */
static void attach_chains(struct nsys_loader *loader, const char *table, struct chained *chained) {
    struct idmap stack_ids = {0};
    if (chained->ids.count)
        nsys_read_chains(loader, table, &chained->wanted, &stack_ids);
    for (size_t i = 0; i < chained->ids.count; i++) {
        struct observation *seen = &loader->observations.items[chained->first + i];
        uint32_t stack = idmap_get(&stack_ids, chained->ids.items[i]);
        if (stack && !(seen->stack && is_in_unknown_module(loader->trace, stack)))
            seen->stack = stack;
    }
    idmap_free(&stack_ids);
    idmap_free(&chained->wanted);
    array_free(&chained->ids);
}

/* A row with no cycles is not a periodic sample, but a stack that was taken at some other event. */
static void read_cpu_samples(struct nsys_loader *loader) {
    struct chained chained = {.first = loader->observations.count};
    nsys_each(loader, "COMPOSITE_EVENTS", "globalTid", row, id, start, globalTid, cpuCycles) {
        if (row.cpuCycles.number != 0 && nsys_observe(loader, SOURCE_CPU_SAMPLE, row.globalTid, row.start, row.start))
            want_chain(&chained, row.id);
    }
    attach_chains(loader, "SAMPLING_CALLCHAINS", &chained);

    for (size_t i = chained.first, end = loader->observations.count; i < end; i++) {
        struct observation seen = loader->observations.items[i];
        seen.source = SOURCE_CPU_BACKTRACE;
        if (seen.stack && stacks_parent(&loader->trace->stacks, seen.stack))
            array_push(&loader->observations, seen);
    }
}

/* A call that has no chain gets its own name as a stack. */
static void read_os_calls(struct nsys_loader *loader) {
    struct stacks *stacks = &loader->trace->stacks;
    struct chained chained = {.first = loader->observations.count};
    struct idmap states = {0}; /* by name: the state + 1 */
    nsys_each(loader, "OSRT_API", "globalTid", row, start, end, globalTid, nameId, nestingLevel, callchainId) {
        if (cell_or(row.nestingLevel, 0) || (uint64_t)row.end.number - (uint64_t)row.start.number < MIN_WAIT_NS)
            continue;
        uint32_t name = nsys_label(loader, row.nameId), *state = idmap_slot(&states, name);
        struct observation *seen =
            name ? nsys_observe(loader, SOURCE_OS_CALL, row.globalTid, row.start, row.end) : NULL;
        if (!seen)
            continue;
        *state = *state ?: 1 + state_in_os_call(trace_text(loader->trace, name));
        seen->state = (uint8_t)(*state - 1);
        seen->stack = stacks_add_frame(
            stacks, 0, stacks_add_location(stacks, (struct location){LOCATION_NATIVE, .function = name}));
        want_chain(&chained, row.callchainId);
    }
    attach_chains(loader, "OSRT_CALLCHAINS", &chained);
    idmap_free(&states);
}

static bool is_nsights_thread(const struct nsys_loader *loader, uint32_t thread) {
    return text_starts_with_any(trace_text(loader->trace, idmap_get(&loader->recording->thread_names, thread)),
                                "[NSys NSys");
}

void nsys_read_threads(struct nsys_loader *loader) {
    nsys_each(loader, "ThreadNames", "globalTid", row, globalTid, nameId) {
        *idmap_slot(&loader->recording->thread_names, global_low_bits(row.globalTid.number)) =
            nsys_label(loader, row.nameId);
    }
    nsys_each(loader, "SCHED_EVENTS", "globalTid", row, start, isSchedIn, globalTid) {
        if (row.isSchedIn.number != UNKNOWN)
            nsys_observe(loader, row.isSchedIn.number ? SOURCE_ON_CPU : SOURCE_OFF_CPU, row.globalTid, row.start,
                         row.start);
    }
    read_cpu_samples(loader);
    read_os_calls(loader);
    array_keep_if(seen, &loader->observations, !is_nsights_thread(loader, seen->thread));
}
