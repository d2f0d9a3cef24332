/* The framing of a trace segment: chunks that hold tables that hold columns. docs/trace-format.md describes it.
 * Everything is little-endian. Fields are only ever appended; the version rises when that is not enough. */
#ifndef ZERNEL_FORMAT_TRACE_CHUNK_H
#define ZERNEL_FORMAT_TRACE_CHUNK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are read and written in place");

#define TRACE_VERSION 1
#define TRACE_CHUNK_MAGIC 0x184D2A5Au     /* one of zstd's skippable frames */
#define TRACE_CHUNK_SIGNATURE 0x4C4E525Au /* "ZRNL" */
#define TRACE_FOLDER "trace.d"
#define TRACE_DEFAULT_NAME "trace.zst"

/* An idle process still writes this often, since grouping processes into runs needs to know when each was alive. */
#define TRACE_HEARTBEAT_NS INT64_C(10000000000)

/* A reader may refuse anything larger. */
#define TRACE_MAX_CHUNK_BYTES (64u << 20)
#define TRACE_MAX_TABLE_ROWS (1u << 16)
#define TRACE_MAX_ID (1u << 22) /* of a string, frame or module */

enum trace_chunk_kind {
    TRACE_CHUNK_STATE = 1,  /* what later chunks refer to; every reader needs all of these */
    TRACE_CHUNK_EVENTS = 2, /* calls, device ops and ranges; may be skipped by time */
};

enum trace_chunk_flag {
    TRACE_CHUNK_FINAL = 1,     /* the process was ending, and had written all it held */
    TRACE_CHUNK_CONTINUED = 2, /* the process goes on in its next segment */
};

/* A skippable frame, followed by one ordinary zstd frame with a content checksum. */
struct trace_chunk_header {
    uint32_t magic;
    uint32_t frame_bytes; /* of this header, less its first 8 bytes */
    uint32_t signature;
    uint32_t checksum; /* trace_chunk_checksum() */
    uint16_t version;
    uint16_t kind;
    uint32_t flags;
    uint32_t stored_bytes; /* of the zstd frame */
    uint32_t raw_bytes;    /* of its content */
    int64_t first_ns;      /* the earliest start of an event in the chunk */
    int64_t last_ns;       /* the latest end; below first_ns if no event has a time */
};
_Static_assert(sizeof(struct trace_chunk_header) == 48, "on-disk layout changed");

/* Whether an open file begins as a segment does. A pack begins with a chunk of another kind. */
static inline bool trace_is_segment(int descriptor) {
    struct trace_chunk_header header;
    return pread(descriptor, &header, sizeof header, 0) == sizeof header && header.magic == TRACE_CHUNK_MAGIC &&
           header.signature == TRACE_CHUNK_SIGNATURE && header.kind == TRACE_CHUNK_STATE;
}

/* FNV-1a over all of a header that follows its checksum. */
static inline uint32_t trace_chunk_checksum(const void *header, size_t header_bytes) {
    uint32_t hash = 2166136261u;
    for (size_t i = offsetof(struct trace_chunk_header, version); i < header_bytes; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it cannot follow a struct's bytes */
        hash = (hash ^ ((const uint8_t *)header)[i]) * 16777619u;
    return hash;
}

/* Followed by the columns, then by the rows' texts end to end. */
struct trace_table_header {
    uint16_t type; /* enum trace_table */
    uint16_t columns;
    uint32_t rows;
    uint32_t size_bytes; /* includes this header */
};
_Static_assert(sizeof(struct trace_table_header) == 12, "on-disk layout changed");

/* How a column's cells give its values. Sums wrap at 2^64. */
enum trace_coding {
    TRACE_CODING_PLAIN = 0, /* base + cell */
    TRACE_CODING_DELTA = 1, /* the previous value (at first, base) + unzigzag(cell) */
    TRACE_CODING_GAP = 2,   /* as DELTA, plus the previous row's value in the next column: a start after an end */
};

/* Followed by `width` planes of one byte a row: the cells' lowest bytes first. */
struct __attribute__((packed)) trace_column_header {
    uint8_t coding;
    uint8_t width; /* 0 to 8 */
    uint64_t base;
};
_Static_assert(sizeof(struct trace_column_header) == 10, "on-disk layout changed");

static inline uint64_t trace_zigzag(uint64_t delta) {
    return (delta << 1) ^ (0 - (delta >> 63));
}

static inline uint64_t trace_unzigzag(uint64_t cell) {
    return (cell >> 1) ^ (0 - (cell & 1));
}

#endif
