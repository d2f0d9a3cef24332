/* Device work by PyTorch operator, from a profiler's events or from native stacks. */
#include "analysis/hotspots/hotspots.h"
#include "knowledge/operator_name.h"

/* "" if the frame is not an operator's. */
static const char *operator_at(struct analysis_context *context, uint32_t frame) {
    struct trace *trace = context->trace;
    const struct location *location = stacks_location(&trace->stacks, frame);
    if (location->kind == LOCATION_NATIVE) {
        if (!module_has_operators(trace_text(trace, location->module)))
            return "";
        struct named_locations named = stacks_named_locations(&trace->stacks, frame);
        return operator_of_symbol(&context->scratch, trace_text(trace, array_last(&named)->function));
    }
    return location->kind == LOCATION_OPERATOR ? trace_text(trace, location->function) : "";
}

static void add(struct summary *summary, struct arena *scratch, const struct operator_summary *from) {
    struct hotspot_summary *hotspots = &summary->hotspots;
    const char *key = arena_printf(scratch, "%d %zu %s%s", from->backward, strlen(from->name), from->name, from->outer);
    struct operator_summary *row = array_at(&hotspots->operators, strtab_id(&hotspots->operator_keys, key) - 1);
    if (!row->name)
        *row = (struct operator_summary){arena_strdup(&summary->arena, from->name),
                                         arena_strdup(&summary->arena, from->outer), .backward = from->backward};
    work_add(&row->work, &from->work);
}

/* Adds the next operator of a stack, going from the inside out. */
static void add_outer_operator(struct operator_summary *found, const char *name) {
    if (operator_is_wrapper(name, found->backward))
        return;
    found->backward |= operator_is_backward(name);
    name = operator_without_engine(name);
    found->name = found->name ?: name;
    found->outer = name;
}

struct operator_summary operator_of_stack(struct analysis_context *context, operator_names *names, uint32_t stack) {
    const struct stacks *stacks = &context->trace->stacks;
    struct operator_summary found = {0};
    for (int depth = 0; stack && depth < MAX_FRAMES; depth++, stack = stacks_parent(stacks, stack)) {
        const char **name = array_at(names, stacks->frames.items[stack].location);
        *name = *name ?: operator_at(context, stack);
        if (**name)
            add_outer_operator(&found, *name);
    }
    return found;
}

bool operators_add(struct analysis_context *context, const work_list *by_stack) {
    operator_names names = {0};
    bool any = false;
    for (uint32_t stack = 1; stack < by_stack->count; stack++) {
        if (work_is_empty(&by_stack->items[stack]))
            continue;
        struct operator_summary found = operator_of_stack(context, &names, stack);
        found.work = by_stack->items[stack];
        if (found.name)
            add(context->summary, &context->scratch, &found);
        any |= found.name != NULL;
    }
    array_free(&names);
    return any;
}
