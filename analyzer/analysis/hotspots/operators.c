/* Device work by PyTorch operator. A profiler's events name them outright. In a native stack, every call through the
 * dispatcher passes at::_ops::NAME::call, and every backward node its NAME::apply; both get the profiler's names. */
#include <ctype.h>

#include "analysis/hotspots/hotspots.h"
#include "analysis/sites/frames.h"
#include "base/symbol_name.h"
#include "base/text.h"

/* Between nodes, autograd sums the gradients that meet. */
static const char ENGINE[] = "autograd::engine";
static const char ENGINE_EVENT[] = "autograd::engine::evaluate_function: ";

/* The common overloads whose names are in lower case, from PyTorch's native_functions.yaml. */
static const char *const OVERLOADS[] = {
    "out",          "grad_input", "int",   "dim",        "dims",          "dimname",   "vec",    "dtype",
    "dtype_layout", "device",     "other", "self",       "src",           "value",     "stable", "correction",
    "generator",    "low",        "start", "start_step", "memory_format", "tensor_lr",
};

static bool drop_suffix(char *name, const char *word) {
    size_t length = strlen(name), size = strlen(word) + 1;
    if (length <= size || name[length - size] != '_' || strcmp(name + length - size + 1, word) != 0)
        return false;
    name[length - size] = '\0';
    return true;
}

/* "sum.dim_IntList" is spelled sum_dim_IntList in C++, and "add_.Tensor" add__Tensor. */
static void drop_overload(char *name) {
    for (char *at = name + strspn(name, "_"); *at; at++) {
        bool ends_in_place = at[0] == '_' && at[-1] == '_' && islower((unsigned char)at[1]);
        if (ends_in_place || (at[0] == '_' && isupper((unsigned char)at[1]))) {
            *at = '\0';
            break;
        }
    }
    for (size_t i = 0; i < COUNT_OF(OVERLOADS);)
        i = drop_suffix(name, OVERLOADS[i]) ? 0 : i + 1;
}

/* What lies between a prefix and the last part of a qualified name, if that part is among `functions`. */
static char *class_of(struct arena *arena, const char *name, const char *prefix, const char *functions) {
    if (!text_starts_with(name, prefix))
        return NULL;
    const char *start = name + strlen(prefix), *colon = strrchr(start, ':');
    if (!colon || colon - 1 <= start || !text_is_among(colon + 1, strlen(colon + 1), functions))
        return NULL;
    return arena_strndup(arena, start, (size_t)(colon - 1 - start));
}

static const char *operator_of_symbol(struct arena *arena, const char *symbol) {
    const char *name = symbol_qualified_name(arena, symbol_demangle(arena, symbol));
    char *found = class_of(arena, name, "at::_ops::", "call redispatch");
    if (found) {
        drop_overload(found);
        return arena_printf(arena, "aten::%s", found);
    }
    if ((found = class_of(arena, name, "torch::autograd::generated::", "apply")))
        return found;
    if ((found = class_of(arena, name, "torch::autograd::", "apply")))
        return arena_printf(arena, "torch::autograd::%s", found);
    return strcmp(name, "torch::autograd::Engine::evaluate_function") == 0 ? ENGINE : "";
}

/* "" if the frame is not an operator's. */
static const char *operator_at(struct analysis_context *context, uint32_t frame) {
    struct trace *trace = context->trace;
    const struct location *location = stacks_location(&trace->stacks, frame);
    if (location->kind == LOCATION_NATIVE) {
        if (!text_starts_with_any(basename(trace_text(trace, location->module)), "libtorch_cpu libtorch_python"))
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

/* Takes the operators of a stack from the inside out. */
static void enclose(struct operator_summary *found, const char *name) {
    if (text_starts_with(name, ENGINE_EVENT)) {
        name += strlen(ENGINE_EVENT);
        found->backward = true;
    }
    if ((name == ENGINE && found->backward) || strcmp(name, "record_param_comms") == 0)
        return;
    found->backward |= text_contains_any(name, "Backward autograd::");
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
            enclose(&found, *name);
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
