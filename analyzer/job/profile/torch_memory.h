/* PyTorch's own account of its memory, which no trace holds: a start-up hook writes it, and this reads it. */
#pragma once

#include "report/profile/profile_run.h"

/* For struct launch_options. */
const char *torch_memory_hook(void);

/* Adds what the summary's processes left in the run's folder. */
void torch_memory_read(const char *folder, const struct summary *summary, torch_memory_list *list);
