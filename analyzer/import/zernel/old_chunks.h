/* Lets a reader that follows a growing trace forget its old chunks, and still know what they allocated. */
#pragma once

#include "import/zernel/allocations.h"
#include "import/zernel/chunk_index.h"

/* Drops the places outside the `keep_ns` before the last event and before the last write, which are far apart in a
 * job that hangs. `carried` gains their memory rows, and loses the allocations that have met their frees. */
int drop_old_chunks(struct chunk_index *index, const struct input *input, int64_t keep_ns, memory_list *old_memory,
                    struct error *err);
