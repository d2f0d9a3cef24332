/* Tells what a thread waits for from the system call in which it blocks, and from that call's descriptors. */
#ifndef ZERNEL_SAMPLER_SYSTEM_CALLS_H
#define ZERNEL_SAMPLER_SYSTEM_CALLS_H

#include "../format/trace_tables.h"
#include "target.h"

struct system_call {
    long number;
    uint64_t arguments[6];
};

/* TRACE_THREAD_UNKNOWN if the call does not tell. */
enum trace_thread_state system_call_wait(const struct target *target, pid_t thread, const struct system_call *call);

#endif
