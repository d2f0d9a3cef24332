/* Records what this process can know of the other processes of its run. If a segment is later copied away alone, the
 * report can then say what is missing. */
#ifndef ZERNEL_RECORD_PEERS_H
#define ZERNEL_RECORD_PEERS_H

#include "../format/trace_tables.h"

/* Notes that the process is about to take this rank of an NCCL communicator. Any thread may call it. */
void peers_join(uint64_t communicator, int rank, int size);

/* Fills in the row's columns on communicators. */
void peers_describe(struct trace_status *status);

/* The process's rank, from its launcher or its communicator; -1 if it has none. */
long peers_own_rank(void);

/* Counts the processes of this run that have used a GPU on this host, by reading their segments. Returns 0 if the
 * launcher gave a world size, or if there are no others. For the writer thread only. */
uint64_t peers_count(void);

/* In a forked child. */
void peers_reset(void);

#endif
