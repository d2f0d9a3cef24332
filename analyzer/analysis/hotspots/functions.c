/* Device work by function, in Python or native code: what each launched itself, and with all that it called. */
#include "analysis/hotspots/hotspots.h"
#include "symbols/frames.h"

/* Returns the function's index in the summary. */
static uint32_t function_at(struct analysis_context *context, struct idmap *known, const struct location *location) {
    uint32_t *id = idmap_slot(known, (uintptr_t)location);
    if (!*id) {
        const struct site *site = site_of_function(&context->sites, location);
        array_at(&context->summary->hotspots.functions, site->id)->site = site;
        *id = site->id + 1;
    }
    return *id - 1;
}

void functions_add(struct analysis_context *context, const work_list *by_stack) {
    struct idmap known = {0};
    struct idmap last_stack = {0}; /* by function, so that recursion counts once */
    for (uint32_t stack = 1; stack < by_stack->count; stack++) {
        const struct work *work = &by_stack->items[stack];
        if (work_is_empty(work))
            continue;
        bool innermost = true;
        for (struct frame_walk walk = frame_walk(&context->sites, stack); frame_walk_next(&walk);) {
            if (walk.owner < OWNER_PACKAGE || !walk.location->function)
                continue;
            uint32_t index = function_at(context, &known, walk.location);
            struct function_summary *function = &context->summary->hotspots.functions.items[index];
            if (innermost)
                work_add(&function->self, work);
            uint32_t *counted = idmap_slot(&last_stack, index);
            if (*counted != stack)
                work_add(&function->total, work);
            *counted = stack;
            innermost = false;
        }
    }
    idmap_free(&known);
    idmap_free(&last_stack);
}
