/* Reads what `zernel pack` writes: a run's segments unchanged, with the names of their native frames. */
#pragma once

#include "import/importer.h"

typedef ARRAY(struct file_region) region_list;

/* Appends the regions of one process's segments. They borrow the path. */
int pack_list_segments(const char *path, int64_t part, region_list *regions, struct error *err);
