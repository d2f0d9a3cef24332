/* All that one process contributes to the comparison of ranks: its last collectives, what came before each, totals for
 * the whole recording, and how it ended. The rules across ranks need only this and the process's identity, so a digest
 * that keeps this record gives the same tables and findings as the trace.
 *
 * It is plain data, with no pointers but its lists and no padding, and at most about 130 kB. Text is an offset into
 * `text`, and sites and series are indices + 1; 0 is none. Times are on the process's own clock. Every int64_t lies
 * in [0, EVENT_VALUE_MAX], or is UNKNOWN where its comment allows. A zeroed record is empty. */
#pragma once

#include "base/array.h"
#include "base/numbers.h"
#include "model/collective.h"

enum { RECORD_COLLECTIVES = 1000, RECORD_SERIES = 256, RECORD_SIZES = 256, RECORD_SITES = 128 };

/* Collectives that every member numbers in the same way: those of a communicator; the sends from one of its ranks to
 * another; or, where no sequence was recorded, those of one kind, in order. */
struct collective_series {
    uint64_t communicator;      /* or 0 */
    int64_t sender, receiver;   /* within the communicator; UNKNOWN unless it is a pair's */
    int64_t size;               /* how many members it has, or UNKNOWN */
    int64_t issued;             /* the last sequence that the host called */
    int64_t finished;           /* the last that is known to have ended, or 0 */
    int64_t since_last_call_ns; /* from its last call until the process was last seen alive; or UNKNOWN */
    int32_t device;             /* + 1, or 0 if unknown */
    uint16_t by_order;          /* 1 if sequences were counted from the start of the recording */
    uint16_t kind;              /* enum collective_kind, if by_order is set */
};

enum arrival_flag {
    ARRIVAL_WARM_UP = 1 << 0,
    ARRIVAL_GAP_ENDS_IN_UPLOAD = 1 << 1, /* any upload, so the gap need not be input wait */
    ARRIVAL_APART_FROM_GROUP = 1 << 2,   /* no kernel joins it to the rest of its group, so the bytes are its own */
};

/* One rank's part in one collective, or in a group of them that shared a kernel. */
struct arrival {
    int64_t sequence;
    int64_t bytes;            /* or UNKNOWN */
    int64_t start_ns, end_ns; /* of its kernel; UNKNOWN if that was not timed */
    int64_t queued_ns;        /* how long before its start the work that it follows had been done */
    int64_t exposed_ns;       /* how much of it had no compute beside it */

    /* The prior work: what the device did for the calls since the collective before. */
    int64_t busy_ns, idle_ns; /* time in other collectives is neither */
    int64_t blocks;           /* launched by those kernels: a measure of work that speed does not affect */
    int64_t gap_ns;           /* the longest time that the device waited for the host to submit an op */

    uint32_t step; /* its index + 1, or 0 if it is in none */
    uint16_t series;
    uint16_t site, gap_site; /* of the call, and of the call that ended the gap */
    uint16_t kind;           /* enum collective_kind */
    uint32_t flags;          /* enum arrival_flag */
};

/* All timed collectives of one kind, size of group and power of two of bytes. */
struct size_total {
    int64_t kind;         /* enum collective_kind */
    int64_t size;         /* of the group, or UNKNOWN */
    int64_t bucket_bytes; /* each had at most this many, and over half as many; or UNKNOWN */
    int64_t count, bytes, total_ns, exposed_ns;
};

/* The stored form of a struct site. */
struct rank_site {
    int64_t line; /* or UNKNOWN */
    uint32_t label, kind, function, file, module;
    uint32_t library; /* a site that comes earlier in the list */
};

/* A call or collective near the end of the recording. */
struct rank_operation {
    uint32_t name;  /* 0 if there is none */
    uint32_t stack; /* a frame to a line, innermost first */
    uint32_t site;
    uint32_t series; /* if it is a collective, with its sequence */
    int64_t sequence;
};

struct rank_ending {
    int64_t is_open;    /* 1 if the process was alive when last recorded: it still runs, or was killed */
    int64_t stalled_ns; /* from when it last submitted or finished work to when it was last seen alive; or UNKNOWN */
    int64_t step_ns;    /* the median of its main kind of step, or UNKNOWN */
    struct rank_operation last_finished, first_unfinished;
    struct rank_operation blocked_in; /* the call that had been in progress longest */
};

struct rank_record {
    struct rank_ending ending;
    ARRAY(struct collective_series) series_list;
    ARRAY(struct arrival) arrivals; /* the last ones, in the order of their calls */
    ARRAY(struct size_total) sizes;
    ARRAY(struct rank_site) sites;
    ARRAY(char) text; /* strings, each with its NUL; the one at offset 0 is empty */
};

#define RANK_RECORD_LISTS(X) X(series_list) X(arrivals) X(sizes) X(sites) X(text)

/* Digests hold these as they are, so a change to any needs a new version of that format. */
_Static_assert(sizeof(struct collective_series) == 64 && sizeof(struct arrival) == 96 &&
                   sizeof(struct size_total) == 56 && sizeof(struct rank_site) == 32 &&
                   sizeof(struct rank_ending) == 96,
               "the layout of a digest changed");

/* Adds to a sum in a record, and keeps it within the record's range. */
static inline void add_within_range(int64_t *total, int64_t value) {
    *total = MIN(*total + value, EVENT_VALUE_MAX);
}

/* Returns the `bucket_bytes` of struct size_total. */
static inline int64_t size_bucket(int64_t bytes) {
    return bytes <= 1 ? bytes : MIN(INT64_C(1) << (64 - __builtin_clzll((uint64_t)bytes - 1)), EVENT_VALUE_MAX);
}

/* Returns NULL for offset 0. */
static inline const char *rank_record_text(const struct rank_record *record, uint32_t offset) {
    return offset ? record->text.items + offset : NULL;
}

/* Whether a record from a file keeps every promise above. No other code checks them. */
bool rank_record_is_valid(const struct rank_record *record);

void rank_record_free(struct rank_record *record);
