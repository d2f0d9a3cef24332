/* Finds which of many address ranges holds an address. Add them all, sort once, then look up in O(log n). */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct code_span {
    uint64_t start, end;
    uint64_t value;
};

typedef ARRAY(struct code_span) code_spans;

/* Leaves out empty spans, and those at 0, which is where linkers put the code that they discard. */
void spans_add(code_spans *spans, uint64_t start, uint64_t end, uint64_t value);
void spans_sort(code_spans *spans);

/* Returns NULL if there is none. Of several with the same start, the longest wins, and then the least value. */
const struct code_span *spans_find(const code_spans *spans, uint64_t address);
