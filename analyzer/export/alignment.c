#include "export/alignment.h"

#include "run/discover.h"

/* Ranks that share a clock can end a collective this far apart, so shifting by less would only add error. */
enum { MIN_OFFSET_NS = 100000, MIN_OFFSET_PER_ERROR = 3 };

static int64_t significant_offset_ns(struct clock_summary clock) {
    bool is_significant = clock.offset_ns != UNKNOWN && llabs(clock.offset_ns) > MIN_OFFSET_NS &&
                          llabs(clock.offset_ns) / MIN_OFFSET_PER_ERROR > clock.error_ns &&
                          llabs(clock.offset_ns) < EVENT_VALUE_MAX / 2;
    return is_significant ? clock.offset_ns : 0;
}

static const char *key_of(struct arena *arena, const struct process_summary *process) {
    return arena_printf(arena, "%ld %s", process->pid, process->path);
}

/* Every rank is put on the clock that is furthest ahead, so that no time becomes negative. */
static void align(struct alignment *alignment, struct run_result *run) {
    struct arena arena = {0};
    int64_t furthest_ns = 0;
    bool differ = false;
    array_each(process, &run->summary.processes) {
        furthest_ns = MAX(furthest_ns, significant_offset_ns(run->ranks.matching.clocks[(*process)->index]));
        differ |= significant_offset_ns(run->ranks.matching.clocks[(*process)->index]) != 0;
    }
    for (size_t i = 0; differ && i < run->summary.processes.count; i++) {
        const struct process_summary *process = run->summary.processes.items[i];
        uint32_t id = strtab_id(&alignment->processes, key_of(&arena, process));
        *array_at(&alignment->shifts_ns, id) = furthest_ns - significant_offset_ns(run->ranks.matching.clocks[i]);
        alignment->most_ns = MAX(alignment->most_ns, alignment->shifts_ns.items[id]);
    }
    arena_free(&arena);
}

int alignment_find(struct alignment *alignment, const char *const *paths, size_t path_count, struct run_options options,
                   struct error *err) {
    struct discovery discovery = {0};
    struct run_result run = {0};
    int rc = discover(&discovery, paths, path_count, err);
    if (rc == 0 && discovery.processes.count > 1)
        rc = run_analyze(paths, path_count, &options, &run, err);
    if (rc == 0)
        align(alignment, &run);
    run_result_free(&run);
    discovery_free(&discovery);
    return rc;
}

int64_t alignment_shift_ns(const struct alignment *alignment, const struct process_summary *process) {
    struct arena arena = {0};
    const char *key = key_of(&arena, process);
    uint32_t id = strtab_find(&alignment->processes, key, strlen(key));
    arena_free(&arena);
    return id ? alignment->shifts_ns.items[id] : 0;
}

void alignment_free(struct alignment *alignment) {
    strtab_free(&alignment->processes);
    array_free(&alignment->shifts_ns);
}
