/* Lays a run's events out as a trace viewer shows them, for the formats that such viewers read: groups of tracks,
 * which hold spans and counters. A process is one group for its host and one for each of its GPUs. */
#pragma once

#include "analysis/memory/holders.h"
#include "export/alignment.h"

enum track_kind { TRACK_STEPS, TRACK_RANGES, TRACK_CALLS, TRACK_STREAM, TRACK_COUNTER };

struct track {
    uint32_t id;    /* counting from 1, over the whole run */
    uint32_t group; /* likewise */
    enum track_kind kind;
    uint32_t number; /* of the thread or stream */
    uint32_t depth;  /* of ranges within others */
    const char *name;
};

/* The text if it is set, else the number. A list of them ends at one with no key. */
struct argument {
    const char *key, *text;
    int64_t number;
};

enum { MAX_ARGUMENTS = 10 };

/* Spans on a track come in order of their starts or of their ends, and may overlap. */
struct span {
    const struct track *track;
    int64_t start_ns, end_ns;
    const char *name;
    const char *category;       /* as torch.profiler would have it */
    const struct op *op;        /* if it is one */
    uint64_t flow_out, flow_in; /* an arrow's id, at the call and at its first op; or 0 */
    struct argument arguments[MAX_ARGUMENTS + 1];
};

/* All text is valid UTF-8. A group and a track are announced before they are used. */
struct track_format {
    void (*group)(void *user_data, uint32_t group, const char *name);
    void (*track)(void *user_data, const struct track *track);
    void (*span)(void *user_data, const struct span *span);
    void (*counter)(void *user_data, const struct track *track, int64_t time_ns, double value);
};

struct layout;

/* Sets the options' optional analysis. The alignment outlives the layout. */
struct layout *layout_new(const struct track_format *format, void *user_data, const struct alignment *alignment,
                          struct run_options *options);
void layout_free(struct layout *layout);
