#include "analysis/time/step_log.h"

/* Every lane samples the same steps, and not at a stride, which could fall in with a rhythm of the job's. */
static bool is_sampled(const struct steps *steps, uint32_t index) {
    uint64_t scattered = (uint32_t)(index * 2654435769U);
    return steps->list.items[index].warm_up || scattered * steps->list.count >> 32 < SAMPLED_STEPS;
}

static int64_t duration_of(const struct book *book, const struct step_detail *detail) {
    return book->entries.items[detail->entry].summary.duration_ns;
}

static void keep_if_long(struct book *book, const struct step_detail *detail) {
    if (book->longest.count < LONGEST_STEPS) {
        array_push(&book->longest, *detail);
        return;
    }
    struct step_detail *shortest = book->longest.items;
    array_each(kept, &book->longest) {
        shortest = duration_of(book, kept) < duration_of(book, shortest) ? kept : shortest;
    }
    if (duration_of(book, detail) > duration_of(book, shortest))
        *shortest = *detail;
}

void book_add(struct book *book, const struct steps *steps, struct step_entry entry, struct step_detail *detail) {
    const struct step *step = &steps->list.items[entry.summary.index];
    entry.summary.kind = step->kind;
    entry.summary.warm_up = step->warm_up;
    entry.summary.launches = (uint32_t)MIN(detail->usage.launches, UINT32_MAX);
    detail->entry = book->entries.count;
    array_push(&book->entries, entry);
    if (is_sampled(steps, entry.summary.index))
        array_push(&book->sample, *detail);
    else
        keep_if_long(book, detail);
}

void book_free(struct book *book) {
    array_free(&book->entries);
    array_free(&book->sample);
    array_free(&book->longest);
}
