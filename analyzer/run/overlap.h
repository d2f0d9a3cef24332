/* Detects the same run given twice under different names. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* Each path stands for one run. Fails if two of them have a segment in common, in whole or in part, packed or not and
 * under any name, or a file of another format. */
int runs_check_distinct(const char *const *paths, size_t count, struct error *err);
