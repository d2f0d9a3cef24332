/* Finds the processes that descend from this one, such as a DataLoader's workers, and looks at a few in turn. */
#ifndef ZERNEL_SAMPLER_DESCENDANTS_H
#define ZERNEL_SAMPLER_DESCENDANTS_H

#include "look.h"

enum { MAX_DESCENDANTS = 200 };

/* It starts as all zeros. */
struct descendants {
    size_t count, turn;
    struct descendant *items[MAX_DESCENDANTS];
    int64_t searched_ns, next_search_ns;
    uint64_t newest_pid; /* on the system, at that search */
    bool is_settled;     /* it was the same at the search before */
};

/* `parent` is this process, which has just been looked at. */
void descendants_look(struct descendants *descendants, struct sampled_process *parent, const struct look *look);

/* As threads_flush. */
void descendants_flush(struct descendants *descendants, int64_t before_ns);
void descendants_close(struct descendants *descendants);

#endif
