/* One file of a Zernel trace, as a series of checked chunks. docs/trace-format.md gives the format.
 * A zeroed segment is closed, and may be opened on one file after another, reusing its buffers. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"
#include "format/trace_chunk.h"
#include "import/importer.h"

struct segment {
    const char *path; /* NULL when closed */
    int fd;
    ino_t inode;
    int64_t base_offset; /* where the segment starts in a pack, or 0; all other offsets count from here */
    int64_t size_bytes;  /* when it was opened; a running job may have added more */
    struct ZSTD_DCtx_s *zstd;
    ARRAY(uint8_t) stored, content;
};

struct chunk {
    struct trace_chunk_header header;
    int64_t offset, end_offset;
};

enum chunk_status {
    CHUNK_BAD = -1, /* the error says why */
    CHUNK_WHOLE,
    CHUNK_TORN, /* the file ends inside it */
    CHUNK_NONE, /* the file ends before it */
};

/* Whether a file's first bytes, however few, are those of a segment. */
bool segment_recognizes(const unsigned char *head, size_t size);

/* The path must last until the next open or close. */
int segment_open(struct segment *segment, const char *path, struct error *err);
int segment_open_nth(struct segment *segment, const struct input *input, size_t index, struct error *err);
void segment_close(struct segment *segment);

int segment_read(const struct segment *segment, void *bytes, size_t size, int64_t offset, struct error *err);

/* Reads and checks the header at an offset. A segment whose first chunk is not whole is CHUNK_BAD. */
enum chunk_status segment_chunk_at(struct segment *segment, int64_t offset, struct chunk *chunk, struct error *err);

/* Decompresses a whole chunk into `segment->content`. */
int segment_load(struct segment *segment, const struct chunk *chunk, struct error *err);

/* Sets the error for a damaged chunk, and returns -1. */
int segment_damaged(const struct segment *segment, int64_t offset, const char *why, struct error *err);
