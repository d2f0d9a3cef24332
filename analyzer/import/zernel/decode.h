/* Turns one chunk of a trace into events on the epoch clock. Decoding changes only its result, so many chunks can be
 * decoded at once. Naming ranges and numbering devices and streams need shared tables, so zernel.c does those when it
 * takes the chunks in order. A zeroed result is empty, and a result can be reused. */
#pragma once

#include "import/zernel/chunk_index.h"
#include "import/zernel/reorder_buffer.h"

struct nvtx_event_with_text {
    struct nvtx_event event;
    const char *text; /* in the chunk's file */
    size_t text_bytes;
};

struct decoded_chunk {
    struct event_lists events; /* an op's `stream` is an index into `streams` */
    ARRAY(struct cupti_stream) streams;
    ARRAY(struct correlation_alias) aliases;
    ARRAY(struct nvtx_event_with_text) nvtx_events; /* the reorder buffer makes ranges of these */
    memory_list memory_rows;                        /* and it makes memory events of these */
    int64_t unknown_rows;

    struct segment segment; /* the file that holds the chunk */
    struct chunk_table table;
};

enum chunk_part { PART_NONE, PART_RANGES, PART_HOST /* ranges and calls */, PART_ALL };

/* Replaces the decoded events with those of an indexed chunk. */
int decode_chunk(struct decoded_chunk *decoded, const struct chunk_index *index, const struct index_entry *entry,
                 const struct input *input, enum chunk_part part, struct error *err);

void decoded_chunk_free(struct decoded_chunk *decoded);
