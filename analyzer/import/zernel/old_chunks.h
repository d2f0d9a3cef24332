/* Lets a reader that follows a growing trace forget its old chunks, and still know what they allocated. */
#pragma once

#include "import/zernel/allocations.h"
#include "import/zernel/chunk_index.h"

/* Keeps only the chunks within `keep_ns` of the last event or of the last write, which are far apart in a hung job. The
 * memory rows of the others go to `old_memory`, except for allocations that have been freed. */
int drop_old_chunks(struct chunk_index *index, const struct input *input, int64_t keep_ns, memory_list *old_memory,
                    struct error *err);
