/* The trace's name, such as trace.zst: a link to the newest segment of one of the processes that write into its
 * folder. It never replaces a file that is not a trace. For the writer thread only. */
#ifndef ZERNEL_RECORD_LINK_H
#define ZERNEL_RECORD_LINK_H

#include <stdint.h>

/* How far a process goes to have the name. Each includes those before it. */
enum link_policy {
    LINK_IF_OWN,  /* follows on from one of its own segments */
    LINK_IF_FREE, /* there is no such name */
    LINK_IF_OLD,  /* it leads to a segment that was last written before the recording began */
    LINK_ALWAYS,
};

/* Points the name at the current segment. Failing that, the segment is still a good trace. */
void link_update(enum link_policy policy, int64_t started_ns);

#endif
