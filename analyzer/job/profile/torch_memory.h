/* PyTorch's own memory statistics, which no trace holds. A start-up hook writes them, and this reads them. */
#pragma once

#include "report/profile/profile_run.h"

/* Returns the hook for `struct launch_options`. */
const char *torch_memory_hook(void);

/* Adds what the summary's processes left in the run's folder. */
void torch_memory_read(const char *folder, const struct summary *summary, torch_memory_list *list);
