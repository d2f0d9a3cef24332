#include "analysis/time/step_log.h"

/* Every device samples the same steps. They are scattered, since a fixed stride could match a period in the job. */
static bool is_sampled(const struct steps *steps, uint32_t index) {
    uint64_t scattered = (uint32_t)(index * 2654435769U);
    return steps->list.items[index].warm_up || scattered * steps->list.count >> 32 < SAMPLED_STEPS;
}

static int64_t duration_of(const struct step_log *step_log, const struct step_detail *detail) {
    return step_log->entries.items[detail->entry].summary.duration_ns;
}

static void keep_if_long(struct step_log *step_log, const struct step_detail *detail) {
    if (step_log->longest.count < LONGEST_STEPS) {
        array_push(&step_log->longest, *detail);
        return;
    }
    struct step_detail *shortest = step_log->longest.items;
    array_each(kept, &step_log->longest) {
        shortest = duration_of(step_log, kept) < duration_of(step_log, shortest) ? kept : shortest;
    }
    if (duration_of(step_log, detail) > duration_of(step_log, shortest))
        *shortest = *detail;
}

void step_log_add(struct step_log *step_log, const struct steps *steps, struct step_entry entry,
                  struct step_detail *detail) {
    const struct step *step = &steps->list.items[entry.summary.index];
    entry.summary.kind = step->kind;
    entry.summary.warm_up = step->warm_up;
    entry.summary.launches = (uint32_t)MIN(detail->breakdown.launches, UINT32_MAX);
    detail->entry = step_log->entries.count;
    array_push(&step_log->entries, entry);
    if (is_sampled(steps, entry.summary.index))
        array_push(&step_log->sample, *detail);
    else
        keep_if_long(step_log, detail);
}

void step_log_free(struct step_log *step_log) {
    array_free(&step_log->entries);
    array_free(&step_log->sample);
    array_free(&step_log->longest);
}
