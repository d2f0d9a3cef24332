/* Sorts and searches arrays of any type by an int64_t time in each item. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A stable sort. Events arrive as a few runs that are already in order, one to a thread or CUDA stream, so it merges
 * those: one scan if there is a single run, and O(n log runs) otherwise. */
void time_sort(void *events, size_t count, size_t event_size, size_t time_offset);

#define array_sort_by_time(array, time) \
    time_sort((array)->items, (array)->count, sizeof *(array)->items, offsetof(__typeof__(*(array)->items), time))

/* Counts the sorted events that are at or before a time. `first_time` points into the first event. O(log n). */
size_t time_count_until(const int64_t *first_time, size_t count, size_t event_size, int64_t time_ns);

#define array_count_until(array, time, time_ns) \
    ((array)->count ? time_count_until(&(array)->items->time, (array)->count, sizeof *(array)->items, time_ns) : 0)

static inline void sort_numbers(int64_t *values, size_t count) {
    time_sort(values, count, sizeof *values, 0);
}
