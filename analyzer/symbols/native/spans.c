#include "symbols/native/spans.h"

#include "base/numbers.h"

void spans_add(code_spans *spans, uint64_t start, uint64_t end, uint64_t value) {
    if (start && start < end)
        array_push(spans, (struct code_span){start, end, value});
}

static int compare_spans(const void *left, const void *right) {
    const struct code_span *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end) ?: COMPARE(b->value, a->value);
}

void spans_sort(code_spans *spans) {
    array_sort(spans, compare_spans);
}

const struct code_span *spans_find(const code_spans *spans, uint64_t address) {
    size_t begun = partition_point(i, spans->count, spans->items[i].start <= address);
    return begun && address < spans->items[begun - 1].end ? &spans->items[begun - 1] : NULL;
}
