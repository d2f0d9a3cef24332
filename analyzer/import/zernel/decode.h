/* Turns one chunk into events on the epoch clock. It changes nothing but the batch, so many chunks can be decoded at
 * once. What needs the trace's tables, or the chunks before, is left for whoever takes the batches in order: the names
 * of ranges, and the numbers of devices and streams. A zeroed batch is empty, and one batch can serve for many chunks.
 */
#pragma once

#include "import/zernel/chunk_index.h"
#include "import/zernel/reorder_buffer.h"

struct unnamed_nvtx_event {
    struct nvtx_event event;
    const char *text; /* in the batch's file */
    size_t text_bytes;
};

struct batch {
    struct event_lists events; /* an op's `stream` is an index into `streams` */
    ARRAY(struct cupti_stream) streams;
    ARRAY(struct alias) aliases;
    ARRAY(struct unnamed_nvtx_event) nvtx_events; /* the reorder buffer makes ranges of these */
    memory_list memory_rows;                      /* and memory events of these */
    int64_t unknown_rows;

    struct segment file;
    struct chunk_table table;
};

enum chunk_part { PART_NONE, PART_RANGES, PART_HOST /* calls too */, PART_ALL };

/* Replaces the batch's events with those at a place. */
int batch_decode(struct batch *batch, const struct chunk_index *index, const struct index_entry *entry,
                 const struct input *input, enum chunk_part part, struct error *err);

void batch_free(struct batch *batch);
