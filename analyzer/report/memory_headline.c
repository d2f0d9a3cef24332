/* Adds the headline's sentences on memory: running out or else the peak, and any growth or retries. */
#include "findings/shared/allocator.h"
#include "report/memory.h"

/* Returns "GPU 0" or "the host", with its process where the run has several. */
static const char *pool_in_words(struct report *report, const struct summary *summary,
                                 const struct memory_summary *memory) {
    if (memory->kind != POOL_PINNED)
        return gpu_in_words(report, summary, memory->process, memory->device);
    const char *process = process_brief(report, summary, memory->process);
    return process ? report_printf(report, "the host of %s", process) : "the host";
}

static const char *subject_of(const struct memory_summary *memory) {
    return memory->kind == POOL_TENSORS ? "Tensor memory" : memory->kind == POOL_PINNED ? "Pinned memory" : "Memory";
}

/* Gives the item with the largest positive value of an expression in `item`, or NULL. */
#define LARGEST(item, list, value) array_max_by(item, list, (value) > 0, value)

static void headline_out_of_memory(struct report *report, const struct summary *summary,
                                   const struct memory_summary *memory) {
    const struct memory_failure *failure = &memory->last_failure;
    const struct holder_summary *top = LARGEST(holder, &memory->holders, holder->at_failure_bytes);
    const char *capacity = memory->capacity_bytes == UNKNOWN
                               ? ""
                               : report_printf(report, " of %s", units_bytes(memory->capacity_bytes).text);
    const char *holder = top ? report_printf(report, ", %s of it by %s", units_bytes(top->at_failure_bytes).text,
                                             top->site == failure->site ? "that same site" : top->site->brief)
                             : "";
    HEADLINE(report, "%s ran out on %s: %s asked for %s%s while %s%s was held%s.", subject_of(memory),
             pool_in_words(report, summary, memory), failure->site->brief, failure->is_partial ? "at least " : "",
             units_bytes(failure->request_bytes).text, units_bytes(failure->held_bytes).text, capacity, holder);
}

static void headline_growth(struct report *report, const struct summary *summary, const struct memory_summary *memory) {
    const struct holder_summary *top = LARGEST(holder, &memory->holders, holder->grown_bytes);
    if (top)
        HEADLINE(report, "%s on %s grows by %s a step, most of all at %s.%s", subject_of(memory),
                 pool_in_words(report, summary, memory), units_bytes(memory_significant_growth(memory)).text,
                 top->site->brief, pool_forecast(&report->arena, memory));
}

void headline_memory(struct report *report, const struct summary *summary) {
    const struct memory_summary *failed = LARGEST(pool, &summary->memory, pool->out_of_memory);
    const struct memory_summary *growing = LARGEST(pool, &summary->memory, memory_significant_growth(pool));
    const struct memory_summary *retried = LARGEST(pool, &summary->memory, pool->retries);
    const struct memory_summary *fullest =
        LARGEST(pool, &summary->memory, pool->kind == POOL_PINNED ? 0 : pool->peak_bytes);
    if (failed)
        headline_out_of_memory(report, summary, failed);
    else if (fullest)
        HEADLINE(report, "%s peaked at %s on %s.", subject_of(fullest), units_bytes(fullest->peak_bytes).text,
                 pool_in_words(report, summary, fullest));
    if (growing)
        headline_growth(report, summary, growing);
    if (retried && !failed)
        HEADLINE(report, "On %s, allocations that failed and were tried again: %s, taking %s.",
                 pool_in_words(report, summary, retried), units_count(retried->retries).text,
                 units_duration(retried->retry_ns).text);
}
