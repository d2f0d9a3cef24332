#include "model/stacks.h"

_Static_assert(sizeof(struct location) == 6 * sizeof(uint32_t) + sizeof(uint64_t), "interned by its bytes: no padding");

uint32_t stacks_add_location(struct stacks *stacks, struct location location) {
    uint32_t id = strtab_intern(&stacks->location_ids, (const char *)&location, sizeof location);
    if (id >= stacks->locations.count)
        array_at(&stacks->locations, id)->location = location;
    return id;
}

uint32_t stacks_add_frame(struct stacks *stacks, uint32_t parent, uint32_t location) {
    uint32_t *id = idmap_slot(&stacks->frame_ids, idmap_pair(parent, location));
    if (!*id) {
        *id = stacks->frames.count ? (uint32_t)stacks->frames.count : 1;
        *array_at(&stacks->frames, *id) = (struct frame){.parent = parent, .location = location};
    }
    return *id;
}

struct named_locations stacks_named_locations(struct stacks *stacks, uint32_t frame) {
    struct stored_location *stored = &stacks->locations.items[stacks->frames.items[frame].location];
    if (!stored->named.count) {
        struct location found[MAX_INLINED_FRAMES] = {stored->location};
        bool symbolize = stored->location.kind == LOCATION_NATIVE && stacks->symbolizer.name;
        size_t count = symbolize ? stacks->symbolizer.name(stacks->symbolizer.user_data, found) : 1;
        stored->named = (struct named_locations){arena_copy(&stacks->named, found, count * sizeof *found), count};
    }
    return stored->named;
}

void stacks_free(struct stacks *stacks) {
    array_free(&stacks->frames);
    array_free(&stacks->locations);
    arena_free(&stacks->named);
    idmap_free(&stacks->frame_ids);
    strtab_free(&stacks->location_ids);
}
