/* Keeps a run's segments open while it is read. A running job deletes its oldest and points trace.zst at its newest,
 * and a descriptor outlasts both. Zeroed, it holds nothing. */
#pragma once

#include "run/catalog.h"

struct open_segments {
    ARRAY(int) descriptors;
    size_t capacity;
};

/* Raises the limit on descriptors if it is too low for so many, as far as it can go. */
void open_segments_reserve(struct open_segments *segments, size_t count);

/* False if the entry's file has gone since it was looked at. Where there is no room, the place goes by the path. */
bool open_segments_add(struct open_segments *segments, const struct catalog_entry *entry, struct file_region *region);

void open_segments_free(struct open_segments *segments);
