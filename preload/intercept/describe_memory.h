/* Like describe.h, for the calls that change what memory is held. These also keep the live allocations up to date.
 * Devices are given as in the trace: the ordinal + 1. */
#ifndef ZERNEL_INTERCEPT_DESCRIBE_MEMORY_H
#define ZERNEL_INTERCEPT_DESCRIBE_MEMORY_H

#include "describe.h"

/* A device of 0 is the current one. */
void describe_allocation(struct call *call, enum trace_memory_kind kind, uint64_t address, uint64_t bytes,
                         uint64_t device);
void describe_pool_allocation(struct call *call, uint64_t address, uint64_t bytes, CUstream stream);

/* Describe the stream first, if there is one. */
void describe_free(struct call *call, uint64_t address);

void describe_create(struct call *call, uint64_t handle, size_t bytes, const CUmemAllocationProp *properties);
void describe_release(struct call *call, uint64_t handle);
void describe_unmap(struct call *call, uint64_t address, size_t bytes);

void describe_ipc_open(const struct call *call);

/* These track contexts, since destroying one frees its memory. */
void describe_context_begin(struct call *call, const CUcontext *context);
void describe_context_end(struct call *call, CUcontext context);
void describe_primary_end(struct call *call, uint64_t device);

#endif
