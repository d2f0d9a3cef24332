/* An index of the chunks in a process's segments. Building it reads every chunk header and every state chunk, so names,
 * devices and the clock are all known before any event is. It lists the chunks that hold events by their earliest time.
 * Reading them in that order, rather than the file's, keeps few events waiting: a call that blocked for an hour delays
 * the one chunk that it was written in, and not the hour of chunks before it.
 *
 * It keeps 40 bytes a chunk, about 7 MB for a day's trace. What a running job appends afterwards is not seen until
 * chunk_index_update is called. */
#pragma once

#include "import/importer.h"
#include "import/zernel/devices.h"
#include "import/zernel/facts.h"
#include "import/zernel/segment.h"

enum entry_kind {
    INDEXED_EVENTS,   /* an events chunk */
    INDEXED_STATE,    /* a state chunk's events, apart from restated allocations */
    INDEXED_RESTATED, /* a state chunk's allocations from earlier segments that are live at first_ns */
    INDEXED_GAP,      /* no chunk: nothing is known of the allocations from before first_ns */
};

/* A chunk that each pass reads. Its times are on the file's clock, and to_epoch_ns converts them. */
struct index_entry {
    int64_t first_ns, last_ns;
    int64_t offset;
    uint32_t segment; /* an index into the input's paths */
    uint32_t stored_bytes;
    enum entry_kind kind;
    bool has_ranges; /* set once a pass has found a range in it */
};

struct chunk_index {
    struct names names;
    struct facts facts;
    struct device_map devices;
    ARRAY(struct index_entry) entries; /* by first_ns */
    struct trace_status status;        /* the last one */
    bool has_status;
    int64_t started_ns;              /* on the epoch clock; 0 if unknown */
    struct interval plausible_times; /* on the epoch clock; an op outside it counts as untimed */
    int64_t epoch_offset_ns;         /* added to every time */
    uint32_t last_segment;           /* the last that was scanned */
    struct chunk last_chunk;
    int64_t first_status_ns;     /* on the epoch clock */
    ARRAY(uint32_t) gaps_before; /* by segment: the number of gaps in the recording before it */
};

/* Also fills in every part of the trace that does not depend on events. Free the index even if this fails. */
int chunk_index_build(struct chunk_index *index, const struct input *input, struct trace *trace, struct error *err);

/* Adds the chunks that a live input has gained, and any new segments that follow on without a gap. */
int chunk_index_update(struct chunk_index *index, const struct input *input, struct trace *trace, struct error *err);

void chunk_index_free(struct chunk_index *index);

/* Returns the time that the event chunks' headers cover. The start is past the end if there are none. */
struct interval chunk_index_extent(const struct chunk_index *index);

/* Converts a time from the file's clock to the epoch's, and clamps it to the model's range. Order is kept. */
static inline int64_t to_epoch_ns(const struct chunk_index *index, int64_t time_ns) {
    int64_t epoch_ns = MIN(MAX(time_ns, -EVENT_VALUE_MAX), EVENT_VALUE_MAX) + index->epoch_offset_ns;
    return MIN(MAX(epoch_ns, 0), EVENT_VALUE_MAX);
}
