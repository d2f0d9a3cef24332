#include "symbols/frames.h"

#include "base/symbol_name.h"

void frames_ignore_kernel(struct site_finder *finder, const char *kernel) {
    *idmap_slot(&finder->kernel_functions,
                strtab_id(&finder->trace->strings, symbol_qualified_name(&finder->scratch, kernel))) = true;
}

static enum owner owner_of_function(struct site_finder *finder, const struct location *location) {
    struct trace *trace = finder->trace;
    struct arena *scratch = &finder->scratch;
    const char *name = symbol_qualified_name(scratch, symbol_demangle(scratch, trace_text(trace, location->function)));
    if (location->function && idmap_get(&finder->kernel_functions, strtab_id(&trace->strings, name)))
        return OWNER_FRAMEWORK;
    return owner_of_native_function(name, trace_text(trace, location->file));
}

static enum owner find_owner(struct site_finder *finder, const struct location *location) {
    if (location->kind == LOCATION_PYTHON)
        return owner_of_python_function(trace_text(finder->trace, location->function),
                                        trace_text(finder->trace, location->file));
    if (location->kind != LOCATION_NATIVE)
        return OWNER_FRAMEWORK;
    enum owner owner = owner_of_module(trace_text(finder->trace, location->module));
    return owner == OWNER_USER && location->function ? owner_of_function(finder, location) : owner;
}

/* No frames are added after the last slice, so a location's address identifies it. */
static enum owner owner_of(struct site_finder *finder, const struct location *location) {
    uint32_t *owner = idmap_slot(&finder->owner_of_location, (uintptr_t)location);
    if (!*owner)
        *owner = find_owner(finder, location);
    return *owner;
}

bool frame_walk_next(struct frame_walk *walk) {
    struct stacks *stacks = &walk->finder->trace->stacks;
    if (!walk->inlined.count) {
        if (!walk->next_frame || walk->depth++ == MAX_FRAMES)
            return false;
        walk->frame = walk->next_frame;
        walk->next_frame = stacks_parent(stacks, walk->frame);
        const struct location *location = stacks_location(stacks, walk->frame);
        bool symbolize = location->kind == LOCATION_NATIVE && owner_of(walk->finder, location) > OWNER_FRAMEWORK;
        walk->inlined = symbolize ? stacks_named_locations(stacks, walk->frame) : (struct named_locations){location, 1};
    }
    walk->location = walk->inlined.items++;
    walk->inlined.count--;
    walk->owner = owner_of(walk->finder, walk->location);
    return true;
}
