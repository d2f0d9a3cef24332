/* Lists the files that this program reads or runs, so that base/output_file.h overwrites none of them. Thread-safe. */
#pragma once

#include <stdbool.h>

/* The path is copied. It need not exist. */
void inputs_add(const char *path);

/* The path by which this file is an input, or NULL. */
const char *inputs_find(const char *path);

bool is_regular_file(const char *path);
bool is_same_file(const char *path, const char *other);
