/* The names that PyTorch gives to its operators and ranges. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

/* The profiler's name for the operator that a native function runs, or "". Only some binaries hold such functions. */
const char *operator_of_symbol(struct arena *arena, const char *symbol);
bool module_has_operators(const char *path);

bool operator_is_backward(const char *name);

/* Whether an operator adds nothing to the name of the one that it encloses. */
bool operator_is_wrapper(const char *name, bool encloses_backward);

/* "MmBackward0" for "autograd::engine::evaluate_function: MmBackward0". */
const char *operator_without_engine(const char *name);

/* Whether an NVTX range only stands for an operator. */
bool range_is_operator(const char *name);

/* torch.profiler marks each step with a range of this name and a number. */
#define PROFILER_STEP_RANGE "ProfilerStep"

/* torch.profiler marks the time that the job spends in a DataLoader. */
enum loader_range { LOADER_NONE, LOADER_IN_PROCESS, LOADER_WITH_WORKERS };
enum loader_range loader_range_of(const char *range);
