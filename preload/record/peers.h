/* The other processes of this one's run, as far as it can know of them. A segment that is copied away alone can then
 * say what it lacks. */
#ifndef ZERNEL_RECORD_PEERS_H
#define ZERNEL_RECORD_PEERS_H

#include "../format/trace_tables.h"

/* For any thread: the process is about to take this rank of an NCCL communicator. */
void peers_join(uint64_t communicator, int rank, int size);

/* Fills in the row's columns on communicators. */
void peers_describe(struct trace_status *status);

/* The process's rank, from its launcher or its communicator; -1 if it has none. */
long peers_own_rank(void);

/* For the writer thread: how many processes on this host have worked in the current recording's run, going by their
 * segments. It is 0 where a world size says that already, or the recording is alone. */
uint64_t peers_count(void);

/* In a forked child. */
void peers_reset(void);

#endif
