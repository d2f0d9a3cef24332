/* The names that PyTorch gives to its operators and ranges. */
#pragma once

#include <stdbool.h>

/* torch.profiler marks each step with a range of this name and a number. */
#define PROFILER_STEP_RANGE "ProfilerStep"

/* torch.profiler marks the time that the job spends in a DataLoader. */
enum loader_range { LOADER_NONE, LOADER_IN_PROCESS, LOADER_WITH_WORKERS };
enum loader_range loader_range_of(const char *range);
