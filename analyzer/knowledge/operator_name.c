#include "knowledge/operator_name.h"

#include <ctype.h>
#include <string.h>

#include "base/numbers.h"
#include "base/symbol_name.h"
#include "base/text.h"

/* Autograd's engine runs each backward node, and sums gradients between them. */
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
    if (!colon || colon - 1 <= start || !name_is_among(colon + 1, functions))
        return NULL;
    return arena_strndup(arena, start, (size_t)(colon - 1 - start));
}

/* Every call through the dispatcher passes at::_ops::NAME::call, and every backward node passes its NAME::apply. */
const char *operator_of_symbol(struct arena *arena, const char *symbol) {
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

bool module_has_operators(const char *path) {
    return text_starts_with_any(basename(path), "libtorch_cpu libtorch_python");
}

bool operator_is_backward(const char *name) {
    return text_contains_any(name, "Backward autograd:: AccumulateGrad");
}

bool operator_is_wrapper(const char *name, bool encloses_backward) {
    return (encloses_backward && strcmp(name, ENGINE) == 0) || strcmp(name, "record_param_comms") == 0;
}

const char *operator_without_engine(const char *name) {
    return text_starts_with(name, ENGINE_EVENT) ? name + strlen(ENGINE_EVENT) : name;
}

/* torch.autograd.profiler.emit_nvtx makes ranges like "aten::mm, seq = 12, op_id = 345", for annotations too. */
bool range_is_operator(const char *name) {
    const char *details = strstr(name, ", seq = ") ?: strstr(name, ", op_id = ");
    const char *sign = strstr(name, "::") ?: strstr(name, "Backward");
    return details && sign && sign < details;
}

enum loader_range loader_range_of(const char *range) {
    if (!text_starts_with(range, "enumerate(DataLoader)"))
        return LOADER_NONE;
    return strstr(range, "MultiProcessing") ? LOADER_WITH_WORKERS : LOADER_IN_PROCESS;
}
