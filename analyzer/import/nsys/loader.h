/* The state of loading one process of an Nsight export into a recording, and the stages of loading, in the order that
 * they run. They report failure through the database. */
#pragma once

#include "import/loaded/recording.h"
#include "import/nsys/database.h"
#include "import/nsys/observations.h"

#define KERNEL_TABLE "CUPTI_ACTIVITY_KIND_KERNEL"
#define COPY_TABLE "CUPTI_ACTIVITY_KIND_MEMCPY"
#define MEMSET_TABLE "CUPTI_ACTIVITY_KIND_MEMSET"
#define GRAPH_TABLE "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
#define CALL_TABLE "CUPTI_ACTIVITY_KIND_RUNTIME" /* driver calls too */
#define NVTX_TABLE "NVTX_EVENTS"

/* An NVTX event's binaryData begins with this. */
struct payload_header {
    uint64_t domain, schema, size_bytes, next_offset;
};

struct nsys_loader {
    struct database *database;
    int64_t process;
    struct trace *trace;
    struct recording *recording;

    struct strtab strings;             /* StringIds, of which the trace gets only those that it uses */
    struct idmap string_ids, names;    /* by the export's id: the id in `strings`, and in the trace */
    struct idmap labels, python_names; /* likewise, in the trace */
    struct idmap stack_ids;            /* by call chain */
    struct idmap call_positions;       /* by correlation: the index + 1, until the calls are sorted */
    int64_t earliest_ns;               /* at most 0 */

    observation_list observations;
    struct idmap python_domains; /* the NVTX domains of Python samples */
    bool knows_python_layout, lacks_python_payloads;
};

/* Loops over the process's rows of a table, where `owner` is the column of its global id. */
#define nsys_each(loader, table, owner, row, ...) \
    database_each_of((loader)->database, table, owner, (loader)->process, row, __VA_ARGS__)

/* cells.c: converts cells to the model's values. */
void nsys_read_strings(struct nsys_loader *loader);
const char *nsys_text(const struct nsys_loader *loader, struct cell string_id);
uint32_t nsys_intern(struct nsys_loader *loader, const char *text, size_t length);
uint32_t nsys_name(struct nsys_loader *loader, struct cell string_id);
uint32_t nsys_label(struct nsys_loader *loader, struct cell string_id);

/* Adds an observation, which is good until the next is added. One that is impossible gives NULL, and is no loss. */
struct observation *nsys_observe(struct nsys_loader *loader, enum source source, struct cell global_thread,
                                 struct cell start, struct cell end);

/* Whether these can be an event's times. If not, the event is counted as malformed. */
bool nsys_check_times(struct nsys_loader *loader, struct cell start, struct cell end);

static inline int64_t cell_or(struct cell cell, int64_t otherwise) {
    return cell.number == UNKNOWN ? otherwise : cell.number;
}

/* A correlation of 0 is a real one in an export, and "none" in the model. */
static inline uint64_t cell_correlation(struct cell cell) {
    return (uint64_t)cell_or(cell, -1) + 1;
}

void nsys_read_host(struct nsys_loader *loader);        /* host.c: calls, with their stacks, and NVTX */
void nsys_read_threads(struct nsys_loader *loader);     /* threads.c: CPU samples, OS calls and context switches */
void nsys_read_collectives(struct nsys_loader *loader); /* collectives.c: NCCL's payloads */
void nsys_read_device(struct nsys_loader *loader);      /* device.c: ops and memory */
void nsys_read_facts(struct nsys_loader *loader);       /* facts.c: the process, its devices, and Nsight's warnings */

/* chains.c: maps the ids of a table's call chains to stacks. If `only` is set, it has the ids that are wanted. */
void nsys_read_chains(struct nsys_loader *loader, const char *table, const struct idmap *only, struct idmap *stack_ids);

/* python.c: the first must run before the others. Those return whether the NVTX event is Nsight's, and not the job's.
 */
void nsys_find_python_samples(struct nsys_loader *loader);
bool nsys_take_python_sample(struct nsys_loader *loader, struct cell domain, struct cell thread, struct cell time,
                             struct cell payload);
bool nsys_take_gil_range(struct nsys_loader *loader, const char *name, struct cell thread, struct cell start,
                         struct cell end);

/* The call with this correlation, or NULL. */
struct call *nsys_call(const struct nsys_loader *loader, struct cell correlation);
