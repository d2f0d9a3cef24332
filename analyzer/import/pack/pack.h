/* What `zernel pack` writes: a run's segments as they were, with the names of their native frames. */
#pragma once

#include "import/importer.h"

typedef ARRAY(struct file_region) region_list;

/* Adds where the segments of one of its processes lie. They borrow the path. */
int pack_list_segments(const char *path, int64_t part, region_list *regions, struct error *err);
