/* A stable sort for events that begin with an int64_t time. Events arrive as a few runs that are already in order, one
 * to a thread or stream, so it merges those: one scan if there is a single run, and O(n log runs) otherwise. */
#pragma once

#include <stddef.h>

void time_sort(void *events, size_t count, size_t event_size);
