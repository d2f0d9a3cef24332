/* Keeps a run's segments open while it is read, because a running job deletes its oldest segment and moves trace.zst
 * to its newest. Zeroed, it has none. */
#pragma once

#include "run/catalog.h"

struct open_segments {
    ARRAY(int) descriptors;
    size_t capacity;
};

/* Raises the limit on descriptors, as far as it can go, if it is too low for the segments that are wanted. */
void open_segments_reserve(struct open_segments *segments, const struct catalog *catalog);

/* Returns false if the file has gone since it was found. With no descriptor to spare, `region` names it by path. */
bool open_segments_add(struct open_segments *segments, const struct catalog_entry *entry, struct file_region *region);

void open_segments_free(struct open_segments *segments);
