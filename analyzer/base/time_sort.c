#include "base/time_sort.h"

#include "base/alloc.h"
#include "base/array.h"

/* Events are large, so keys are sorted instead, and then each event moves once. */
struct key {
    int64_t time_ns;
    size_t index;
};

static int64_t time_at(const void *first_time, size_t index, size_t event_size) {
    return *(const int64_t *)((const char *)first_time + index * event_size);
}

static size_t run_end(const struct key *keys, size_t start, size_t count) {
    size_t end = start + (start < count);
    while (end < count && keys[end - 1].time_ns <= keys[end].time_ns)
        end++;
    return end;
}

/* Merges neighbouring runs in pairs, and returns how many that leaves. */
static size_t merge_pairs(struct key *out, const struct key *keys, size_t count) {
    size_t runs = 0;
    for (size_t start = 0, end; start < count; start = end, runs++) {
        size_t middle = run_end(keys, start, count), left = start, right = middle;
        end = run_end(keys, middle, count);
        while (left < middle || right < end)
            *out++ =
                keys[right == end || (left < middle && keys[left].time_ns <= keys[right].time_ns) ? left++ : right++];
    }
    return runs;
}

/* Follows each cycle of the permutation, marking the keys as it goes. */
static void permute(char *events, struct key *keys, size_t count, size_t event_size) {
    char *held = xcalloc(1, event_size);
    for (size_t first = 0; first < count; first++) {
        if (keys[first].index == first)
            continue;
        memcpy(held, events + first * event_size, event_size);
        for (size_t to = first, from; keys[to].index != to; to = from) {
            from = keys[to].index;
            memcpy(events + to * event_size, from == first ? held : events + from * event_size, event_size);
            keys[to].index = to;
        }
    }
    free(held);
}

void time_sort(void *events, size_t count, size_t event_size, size_t time_offset) {
    const char *times = count ? (const char *)events + time_offset : NULL;
    size_t sorted = 1;
    while (sorted < count && time_at(times, sorted - 1, event_size) <= time_at(times, sorted, event_size))
        sorted++;
    if (sorted >= count)
        return;

    struct key *both = xreallocarray(NULL, count, 2 * sizeof *both), *keys = both, *spare = both + count;
    for (size_t i = 0; i < count; i++)
        keys[i] = (struct key){time_at(times, i, event_size), i};
    for (size_t runs = count; runs > 1;) {
        runs = merge_pairs(spare, keys, count);
        struct key *merged = spare;
        spare = keys;
        keys = merged;
    }
    permute(events, keys, count, event_size);
    free(both);
}

size_t time_count_until(const int64_t *first_time, size_t count, size_t event_size, int64_t time_ns) {
    return partition_point(i, count, time_at(first_time, i, event_size) <= time_ns);
}
