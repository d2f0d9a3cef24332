#include "analysis/sites/site.h"

#include "analysis/sites/frames.h"
#include "base/symbol_name.h"

struct place {
    const struct location *own;
    const struct location *library; /* the innermost telling frame of a package that `own` called, or NULL */
};

static bool tells(const struct trace *trace, const struct frame_walk *walk) {
    return walk->owner == OWNER_PACKAGE && !function_is_wrapper(trace_text(trace, walk->location->function));
}

/* The innermost frame among those that are most the user's own. */
static struct place python_place(struct analysis_context *context, uint32_t stack) {
    const struct location *best = stacks_location(&context->trace->stacks, stack), *library = NULL;
    enum owner best_owner = OWNER_SYSTEM;
    for (struct frame_walk walk = frame_walk(context, stack); frame_walk_next(&walk);) {
        if (walk.owner == OWNER_USER)
            return (struct place){walk.location, library};
        if (!library && tells(context->trace, &walk))
            library = walk.location;
        if (walk.owner > best_owner) {
            best = walk.location;
            best_owner = walk.owner;
        }
    }
    return (struct place){.own = library ?: best};
}

/* The first frame past CUDA. A frame with no name may be inside a static cudart, so it wins only if no frame of
 * CUDA's lies beyond it. */
static struct place native_place(struct analysis_context *context, uint32_t stack) {
    const struct location *nameless = NULL, *library = NULL;
    uint32_t last_framework = stack;
    for (struct frame_walk walk = frame_walk(context, stack); frame_walk_next(&walk);) {
        if (walk.owner == OWNER_FRAMEWORK) {
            last_framework = walk.frame;
            nameless = NULL;
        } else if (walk.owner == OWNER_PACKAGE) {
            library = library ?: walk.location;
        } else if (walk.owner == OWNER_USER && walk.location->function) {
            return (struct place){nameless ?: walk.location, library};
        } else if (walk.owner == OWNER_USER) {
            nameless = nameless ?: walk.location;
        }
    }
    return (struct place){
        .own = library ?: nameless ?: stacks_named_locations(&context->trace->stacks, last_framework).items};
}

static struct site describe(struct analysis_context *context, const struct location *location) {
    static const char *const kinds[] = {
        [LOCATION_PYTHON] = "python",
        [LOCATION_NATIVE] = "native",
        [LOCATION_OPERATOR] = "operator",
        [LOCATION_RANGE] = "range",
    };
    struct trace *trace = context->trace;
    struct arena *scratch = &context->scratch;
    struct site site = {
        .kind = kinds[location->kind],
        .function = trace_text(trace, location->function),
        .file = trace_text(trace, location->file),
        .module = trace_text(trace, location->module),
        .line = location->line ? location->line : UNKNOWN,
    };
    if (location->kind == LOCATION_NATIVE)
        site.function = symbol_demangle(scratch, site.function);
    if (location->file && !location->line)
        site.label = arena_printf(scratch, "%s in %s", site.function, site.file);
    else if (location->file)
        site.label = arena_printf(scratch, "%s:%u in %s", site.file, location->line, site.function);
    else if (location->kind != LOCATION_NATIVE)
        site.label = site.function;
    else if (location->function)
        site.label = arena_printf(scratch, "%s in %s", site.function, basename(site.module));
    else
        site.label = arena_printf(scratch, "%s+0x%lx", basename(site.module), location->offset);
    return site;
}

const char *location_label(struct analysis_context *context, const struct location *location) {
    return describe(context, location).label;
}

static const struct site *keep(struct analysis_context *context, struct site site) {
    return summary_site(context->summary, &site)->site;
}

static const struct site *find_site(struct analysis_context *context, uint32_t stack) {
    if (!stack)
        return keep(context, (struct site){.label = "(no stack recorded)", .kind = "none", .line = UNKNOWN});

    struct place place = {.own = stacks_location(&context->trace->stacks, stack)};
    if (place.own->kind == LOCATION_PYTHON)
        place = python_place(context, stack);
    else if (place.own->kind == LOCATION_NATIVE)
        place = native_place(context, stack);

    struct site site = describe(context, place.own);
    if (place.library) {
        site.library = keep(context, describe(context, place.library));
        site.label = arena_printf(&context->scratch, "%s > %s", site.label, site.library->label);
    }
    return keep(context, site);
}

const struct site *site_of_function(struct analysis_context *context, const struct location *location) {
    struct location whole = *location;
    whole.line = 0;
    return keep(context, describe(context, &whole));
}

const struct site *site_of(struct analysis_context *context, uint32_t stack) {
    const struct site **site = array_at(&context->site_of_frame, stack);
    if (!*site)
        *site = find_site(context, stack);
    return *site;
}
