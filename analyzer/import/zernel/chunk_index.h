/* The first look at a process's segments. It walks every chunk header and reads every state chunk, so that names,
 * devices and the clock are all known before any event is, and it lists the chunks that hold events by their earliest
 * time. Reading them in that order, rather than the file's, keeps few events waiting: a call that blocked for an hour
 * holds back the one chunk that it was written in, not the hour's worth before it.
 *
 * It keeps 40 bytes a chunk, about 7 MB for a day's trace. What a running job appends afterwards is not seen until
 * the survey is resumed. */
#pragma once

#include "import/importer.h"
#include "import/zernel/devices.h"
#include "import/zernel/facts.h"
#include "import/zernel/segment.h"

enum entry_kind {
    INDEXED_EVENTS,   /* an events chunk */
    INDEXED_STATE,    /* a state chunk's samples and memory rows, but not the restated ones */
    INDEXED_RESTATED, /* its restated allocations, as of first_ns */
    INDEXED_GAP,      /* no chunk: nothing is known of the allocations from before first_ns */
};

/* A chunk to come back to. Times here are the file's, before the move to the epoch clock. */
struct index_entry {
    int64_t first_ns, last_ns;
    int64_t offset;
    uint32_t segment; /* an index into the input's paths */
    uint32_t stored_bytes;
    enum entry_kind kind;
    bool has_ranges; /* as far as any pass has seen */
};

struct chunk_index {
    struct names names;
    struct facts facts;
    struct device_map devices;
    ARRAY(struct index_entry) entries; /* by first_ns */
    struct trace_status status;        /* the last one */
    bool has_status;
    int64_t started_ns;              /* on the epoch clock; 0 if unknown */
    struct interval plausible_times; /* likewise; an op outside it has no true times */
    int64_t epoch_offset_ns;         /* added to every time */
    uint32_t last_segment;           /* how far it has come */
    struct chunk last_chunk;
    int64_t first_status_ns;     /* on the epoch clock */
    ARRAY(uint32_t) gaps_before; /* for each segment: how often the recording had broken off by then */
};

/* Also fills in all of the trace that does not depend on events. Free the survey even if this fails. */
int chunk_index_build(struct chunk_index *index, const struct input *input, struct trace *trace, struct error *err);

/* Takes in what a live input has gained since: chunks, and segments that carry straight on. */
int chunk_index_update(struct chunk_index *index, const struct input *input, struct trace *trace, struct error *err);

void chunk_index_free(struct chunk_index *index);

/* From the first event to the last, by the headers. Its start is past its end if there are none. */
struct interval chunk_index_extent(const struct chunk_index *index);

/* Moves any time from the file's clock to the epoch's, and into the model's range. Order is kept. */
static inline int64_t to_epoch_ns(const struct chunk_index *index, int64_t time_ns) {
    int64_t epoch_ns = MIN(MAX(time_ns, -EVENT_VALUE_MAX), EVENT_VALUE_MAX) + index->epoch_offset_ns;
    return MIN(MAX(epoch_ns, 0), EVENT_VALUE_MAX);
}
