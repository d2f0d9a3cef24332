#include "analysis/sites/frames.h"

#include "base/symbol_name.h"

void frames_ignore_kernel(struct analysis_context *context, const char *kernel) {
    *idmap_slot(&context->kernel_functions,
                strtab_id(&context->trace->strings, symbol_qualified_name(&context->scratch, kernel))) = true;
}

static enum owner owner_of_function(struct analysis_context *context, const struct location *location) {
    struct trace *trace = context->trace;
    struct arena *scratch = &context->scratch;
    const char *name = symbol_qualified_name(scratch, symbol_demangle(scratch, trace_text(trace, location->function)));
    if (location->function && idmap_get(&context->kernel_functions, strtab_id(&trace->strings, name)))
        return OWNER_FRAMEWORK;
    return owner_of_native_function(name, trace_text(trace, location->file));
}

static enum owner find_owner(struct analysis_context *context, const struct location *location) {
    if (location->kind == LOCATION_PYTHON)
        return owner_of_python_function(trace_text(context->trace, location->function),
                                        trace_text(context->trace, location->file));
    if (location->kind != LOCATION_NATIVE)
        return OWNER_FRAMEWORK;
    enum owner owner = owner_of_module(trace_text(context->trace, location->module));
    return owner == OWNER_USER && location->function ? owner_of_function(context, location) : owner;
}

/* Frames are not added while finishing, so a location's address names it. */
static enum owner owner_of(struct analysis_context *context, const struct location *location) {
    uint32_t *owner = idmap_slot(&context->owner_of_location, (uintptr_t)location);
    if (!*owner)
        *owner = find_owner(context, location);
    return *owner;
}

bool frame_walk_next(struct frame_walk *walk) {
    struct stacks *stacks = &walk->context->trace->stacks;
    if (!walk->inlined.count) {
        if (!walk->next_frame || walk->depth++ == MAX_FRAMES)
            return false;
        walk->frame = walk->next_frame;
        walk->next_frame = stacks_parent(stacks, walk->frame);
        const struct location *location = stacks_location(stacks, walk->frame);
        bool symbolize = location->kind == LOCATION_NATIVE && owner_of(walk->context, location) > OWNER_FRAMEWORK;
        walk->inlined = symbolize ? stacks_named_locations(stacks, walk->frame) : (struct named_locations){location, 1};
    }
    walk->location = walk->inlined.items++;
    walk->inlined.count--;
    walk->owner = owner_of(walk->context, walk->location);
    return true;
}
