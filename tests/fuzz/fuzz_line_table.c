/* The line table of a Python code object, in each of its three formats. */
#include "../../preload/sampler/line_table.h"

#include <assert.h>
#include <limits.h>

/* A table covers the instructions up to some offset, and none beyond. */
static void check(unsigned python_minor, struct line_table table) {
    bool has_ended = false;
    for (int64_t offset = -1; offset <= INT_MAX; offset = offset < 8 ? offset + 1 : offset * 2 + 1) {
        struct source_line line;
        bool is_found = line_table_find(python_minor, table, (int)offset, &line);
        assert(!(is_found && has_ended));
        has_ended = !is_found;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (unsigned python_minor = 9; python_minor <= 11; python_minor++)
        check(python_minor, (struct line_table){data, data + size, size % 2 ? INT_MAX : 1});
    return 0;
}
