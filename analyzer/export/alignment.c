#include "export/alignment.h"

#include "base/hash.h"
#include "run/discover.h"

/* Ranks that share a clock can end a collective this far apart, so shifting by less would only add error. */
enum { MIN_OFFSET_NS = 100000, MIN_OFFSET_PER_ERROR = 3 };

static int64_t significant_offset_ns(struct clock_summary clock) {
    bool is_significant = clock.offset_ns != UNKNOWN && llabs(clock.offset_ns) > MIN_OFFSET_NS &&
                          llabs(clock.offset_ns) / MIN_OFFSET_PER_ERROR > clock.error_ns &&
                          llabs(clock.offset_ns) < EVENT_VALUE_MAX / 2;
    return is_significant ? clock.offset_ns : 0;
}

static uint64_t key_of(const struct process_summary *process) {
    return XXH3_64bits_withSeed(process->path, strlen(process->path), (uint64_t)process->pid);
}

/* Every rank is put on the clock that is furthest ahead, so that no time becomes negative. */
static void align(struct alignment *alignment, const struct run_result *run) {
    const struct clock_summary *clocks = run->ranks.matching.clocks;
    int64_t furthest_ns = 0;
    array_each(process, &run->summary.processes) {
        furthest_ns = MAX(furthest_ns, significant_offset_ns(clocks[(*process)->index]));
    }
    array_each(process, &run->summary.processes) {
        array_push(&alignment->shifts_ns, furthest_ns - significant_offset_ns(clocks[(*process)->index]));
        *idmap_slot(&alignment->positions, key_of(*process)) = (uint32_t)alignment->shifts_ns.count;
        alignment->largest_ns = MAX(alignment->largest_ns, *array_last(&alignment->shifts_ns));
    }
}

int alignment_find(struct alignment *alignment, const char *const *paths, size_t path_count,
                   const struct run_options *options, struct error *err) {
    struct discovery discovery = {0};
    struct run_result run = {0};
    int rc = discover(&discovery, paths, path_count, err);
    if (rc == 0 && discovery.processes.count > 1)
        rc = run_analyze(paths, path_count, options, &run, err);
    if (rc == 0)
        align(alignment, &run);
    run_result_free(&run);
    discovery_free(&discovery);
    return rc;
}

int64_t alignment_shift_ns(const struct alignment *alignment, const struct process_summary *process) {
    uint32_t position = idmap_get(&alignment->positions, key_of(process));
    return position ? alignment->shifts_ns.items[position - 1] : 0;
}

void alignment_free(struct alignment *alignment) {
    idmap_free(&alignment->positions);
    array_free(&alignment->shifts_ns);
}
