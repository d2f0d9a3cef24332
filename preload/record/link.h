/* Maintains the trace's name, such as trace.zst. It is a link to the newest segment of one of the processes that write
 * into its folder. It never replaces a file that is not a trace. For the writer thread only. */
#ifndef ZERNEL_RECORD_LINK_H
#define ZERNEL_RECORD_LINK_H

#include <stdint.h>

/* When a process may replace the link. Each policy includes the cases of those before it. */
enum link_policy {
    LINK_IF_OWN,  /* the link leads to one of this process's segments */
    LINK_IF_FREE, /* there is no link */
    LINK_IF_OLD,  /* the link's segment was last written before this recording began */
    LINK_ALWAYS,
};

/* Points the link at the current segment, if the policy allows. If that fails, the segment is still a good trace. */
void link_update(enum link_policy policy, int64_t started_ns);

#endif
