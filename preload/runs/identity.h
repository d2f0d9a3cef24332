/* Reads which process wrote a segment, when, and in which job. That is enough to tell which run it belongs to. It
 * decodes two small chunks, the first and the last, however long the file is. A segment of release 0.1.0 is also read
 * as far as its first GPU work.
 *
 * This folder is built into both the shim and the analyzer, so that they agree on what a run is. Its code never exits,
 * and treats the files that it reads as untrusted. */
#ifndef ZERNEL_RUNS_IDENTITY_H
#define ZERNEL_RUNS_IDENTITY_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_ANCESTRY = 8 };

/* A key is a hash of facts, which is 0 where they are absent. docs/trace-format.md says what the facts mean. */
typedef uint64_t identity_key;

struct identity {
    char host[HOST_NAME_MAX + 1];
    char program[64]; /* the name of its script, or else of its executable */
    int64_t pid, start_ticks, segment;
    int64_t rank, world_size; /* from its launcher; -1 and 0 where absent */

    /* These times are since the epoch. */
    int64_t started_ns, last_seen_ns;
    int64_t gpu_work_ns; /* when it last launched; 0 if it has neither launched nor allocated */
    bool has_ended;      /* it finished its trace, and was not killed */
    bool is_torchrun, has_opened_ipc;

    identity_key output, process, pid_space, job, run;
    identity_key ancestry[MAX_ANCESTRY]; /* the process itself, its parent, and so on */
    identity_key worker_pool;            /* the fact `family`, which the workers of one program share */
    identity_key own_worker_pool;        /* the `worker_pool` of this process's own workers */

    uint64_t communicator, last_communicator;
    int64_t communicator_size;
    int64_t run_processes; /* the processes of its run that it saw at its end, or 0 */
};

/* Reads the first `size_bytes` of an open segment. Returns NULL, or what is wrong with its first chunk. */
const char *identity_read(struct identity *identity, int descriptor, int64_t size_bytes);

/* Fills in the identity of a segment that is not yet written. `value_of` gives "" for a fact that is absent. Returns
 * false if memory ran out. */
bool identity_from_facts(struct identity *identity, const char *(*value_of)(const char *key));

/* Fills in what the file name <host>.<pid>.<start>.<segment>.zst gives. Returns false for any other name. */
bool identity_from_name(struct identity *identity, const char *name);

/* Orders recordings by their start. It returns 0 for two segments of the same recording. */
int identity_compare_recordings(const struct identity *a, const struct identity *b);

/* The key of one fact's value. */
identity_key identity_key_of(const char *text);

/* Extends a key, or 0, by more bytes. */
identity_key identity_key_add(identity_key key, const void *bytes, size_t size);

/* The value of a fact that is a count, or `otherwise` if it is not one. */
int64_t fact_number(const char *text, int64_t otherwise);

#endif
