/* A hash map from 64-bit keys to 32-bit ids, where id 0 means absent. A zeroed map is empty. Not thread-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct idmap {
    struct kh_ids_s *table;
};

uint32_t idmap_get(const struct idmap *map, uint64_t key);

/* The key's id, to read or assign; 0 if the key is new. The pointer is good until the map next changes. */
uint32_t *idmap_slot(struct idmap *map, uint64_t key);

/* For a map from keys to the rows of a list: the key's row, which for a new key is `count`, the next to be added. */
static inline uint32_t idmap_row(struct idmap *map, uint64_t key, size_t count) {
    uint32_t *id = idmap_slot(map, key);
    return (*id = *id ?: (uint32_t)count + 1) - 1;
}

/* Removes the key, and returns the id that it had. */
uint32_t idmap_take(struct idmap *map, uint64_t key);

void idmap_free(struct idmap *map);

static inline uint64_t idmap_pair(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}
