/* All that is known of one process apart from its events: its identity, its devices, what the recording lost, and the
 * strings and stacks that the events refer to. An importer fills it in as it reads, so it is complete only after the
 * last slice. The uint32_t names are string ids, 0 where unknown. Not thread-safe. */
#pragma once

#include "base/numbers.h"
#include "model/collective.h"
#include "model/events.h"
#include "model/interval.h"
#include "model/op_cost.h"
#include "model/stacks.h"

struct device {
    int32_t id; /* as the process numbers it */
    uint32_t name, uuid;
    int32_t compute_major, compute_minor, sm_count; /* 0 where unknown */
    int64_t clock_hz, memory_bytes_per_second;      /* the peak rates; 0 where unknown */
    int64_t memory_bytes;                           /* or UNKNOWN */
    int64_t peak_reserved_bytes; /* by the framework's allocator, where memory events are tensors; or UNKNOWN */
    uint32_t local_cpus;         /* those of its NUMA node, as a list such as "0-15,32-47" */
    int32_t numa_node;           /* valid only if local_cpus is set */
};

/* A version ("pytorch", "2.11.0") or an environment variable. */
struct property {
    uint32_t name, value;
};

typedef ARRAY(struct property) property_list;

enum note_level {
    NOTE_INFO, /* worth knowing, though nothing that was recorded is missing */
    NOTE_LOSS, /* part of the recording is missing, as when a file is cut off */
};

struct note {
    enum note_level level;
    uint32_t text;
};

/* What the shim's stack sampler did in the whole recording. Each is UNKNOWN in another profiler's file. */
struct sampler_counts {
    int64_t samples, torn_samples, cpu_ns;
};

#define UNKNOWN_SAMPLER_COUNTS ((struct sampler_counts){UNKNOWN, UNKNOWN, UNKNOWN})

/* How complete a recording is. */
struct health {
    int64_t dropped_records;     /* UNKNOWN until the importer says: not every format counts them */
    int64_t tracer_cpu_ns;       /* or UNKNOWN */
    uint32_t no_device_times;    /* a phrase that says why no device work was recorded, or 0 */
    bool was_stopped;            /* the recording was stopped while the job ran on, so work may have been queued */
    bool has_exited;             /* the process recorded its own exit */
    int64_t alive_until_ns;      /* the time of the process's last write, busy or not; 0 if the format does not say */
    int64_t launches_minus_ops;  /* launches selected without their ops, minus ops without their launches */
    int64_t device_times_end_ns; /* if set, no device work was recorded after this; known before the first slice */
    struct sampler_counts sampler;
    ARRAY(struct note) notes;
    interval_set losses;            /* when calls may be missing along with their ops; known before the first slice */
    ARRAY(int64_t) segment_gaps_ns; /* the start of each gap between segments; known before the first slice */
};

struct trace {
    struct strtab strings;
    struct stacks stacks;
    struct op_costs costs;

    uint32_t host, program;
    int64_t pid, rank, world_size; /* or UNKNOWN */
    property_list versions, environment;
    property_list binaries; /* by path, for those with no build id: see TRACE_FILE_STAMP_FORMAT */
    ARRAY(struct device) devices;
    ARRAY(struct call) unfinished_calls; /* in progress at the end, and in no slice; end_ns is when last seen */
    ARRAY(struct collective) unfinished_collectives; /* calls to NCCL that were in progress, likewise */
    struct health health;
    bool has_telemetry; /* known before the first slice */
};

void trace_init(struct trace *trace);
void trace_free(struct trace *trace);

static inline const char *trace_text(const struct trace *trace, uint32_t id) {
    return strtab_text(&trace->strings, id);
}

/* The device with this id, added if it is new. The pointer is good until the next one is added. */
struct device *trace_device(struct trace *trace, int32_t id);

/* Sets a property in one of the trace's lists, replacing any of the same name. */
void trace_set_property(struct trace *trace, property_list *list, const char *name, const char *value);

/* Adds a sentence to the report's health section, unless it is already there. */
void trace_note(struct trace *trace, enum note_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Whether any loss overlaps this time. O(log n). */
bool trace_lost_between(const struct trace *trace, int64_t start_ns, int64_t end_ns);
