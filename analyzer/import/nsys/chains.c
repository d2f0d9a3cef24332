/* Reads a table of call chains. Nsight gives each frame's name, or else its address in the process. */
#include "base/text.h"
#include "import/nsys/loader.h"

struct chain_frame {
    int64_t chain, depth;
    uint32_t location;
};

static int outermost_first(const void *left, const void *right) {
    const struct chain_frame *a = left, *b = right;
    return COMPARE(a->chain, b->chain) ?: COMPARE(b->depth, a->depth) ?: COMPARE(a->location, b->location);
}

/* Nsight ends a chain that it could not follow with a remark, and its own hooks are in the chains too. */
static bool is_from_nsight(const char *module) {
    return strcmp(module, "[Broken backtraces]") == 0 || strcmp(module, "[Max depth]") == 0 ||
           text_starts_with(basename(module), "libToolsInjection");
}

void nsys_read_chains(struct nsys_loader *loader, const char *table, const struct idmap *only,
                      struct idmap *stack_ids) {
    struct stacks *stacks = &loader->trace->stacks;
    ARRAY(struct chain_frame) frames = {0};
    database_each(loader->database, table, row, id, stackDepth, symbol, module, unresolved, originalIP, kernelMode) {
        if (row.id.number == UNKNOWN || (only && !idmap_get(only, (uint64_t)row.id.number)) ||
            cell_or(row.kernelMode, false))
            continue;
        struct location location = {.kind = LOCATION_NATIVE, .module = nsys_label(loader, row.module)};
        if (is_from_nsight(trace_text(loader->trace, location.module)))
            continue;
        if (cell_or(row.unresolved, false))
            location.offset = (uint64_t)cell_or(row.originalIP, 0);
        else
            location.function = nsys_label(loader, row.symbol);
        array_push(&frames,
                   (struct chain_frame){row.id.number, row.stackDepth.number, stacks_add_location(stacks, location)});
    }
    array_sort(&frames, outermost_first);
    array_each(frame, &frames) {
        uint32_t *stack = idmap_slot(stack_ids, (uint64_t)frame->chain);
        *stack = stacks_add_frame(stacks, *stack, frame->location);
    }
    array_free(&frames);
}
