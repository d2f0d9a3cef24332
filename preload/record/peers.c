#include "peers.h"

#include "../format/ranks.h"
#include "../runs/store.h"
#include "destination.h"
#include "facts.h"
#include "lock.h"
#include "process.h"

#include <string.h>
#include <unistd.h>

/* The count is bounded, as the job is waiting to exit and each segment takes a few reads. */
enum { MAX_SEGMENTS_READ = 256 };

static struct {
    uint64_t largest, last;
    int rank, size; /* in the largest communicator; the rank is -1 if the process has several */
} joined;

void peers_join(uint64_t communicator, int rank, int size) {
    if (size < 2)
        return;
    lock_tables();
    if (size > joined.size)
        joined = (__typeof__(joined)){.largest = communicator, .rank = rank, .size = size};
    else if (communicator == joined.largest)
        joined.rank = -1;
    joined.last = communicator;
    unlock_tables();
}

void peers_describe(struct trace_status *status) {
    lock_tables();
    status->communicator = joined.largest;
    status->communicator_rank = joined.size ? joined.rank + 1 : 0;
    status->communicator_size = joined.size;
    status->last_communicator = joined.last;
    unlock_tables();
}

long peers_own_rank(void) {
    struct trace_status status;
    peers_describe(&status);
    bool is_worker = *fact_get("family");
    return trace_takes_communicator_rank(&status, process.world_size, is_worker) ? (long)status.communicator_rank - 1
                                                                                 : process.rank;
}

static struct {
    struct identity own;
    size_t segments;
} search;

static bool may_be_of_peer(const char *name, const struct stat *status) {
    struct identity named;
    if (strcmp(name, basename(destination.segment)) == 0)
        return true;
    return identity_from_name(&named, name) && strcmp(named.host, search.own.host) == 0 &&
           identity_compare_recordings(&named, &search.own) != 0 &&
           status->st_mtim.tv_sec >= search.own.started_ns / SECOND && search.segments++ < MAX_SEGMENTS_READ;
}

static uint64_t count_run(const struct store *store) {
    for (size_t i = 0; i < store->member_count; i++)
        if (identity_compare_recordings(&store->members[i]->identity, &search.own) == 0)
            store->members[i]->recording->group->is_marked = true;
    runs_mark_helpers(store->members, store->member_count);
    uint64_t count = 0;
    for (size_t i = 0; i < store->member_count; i++)
        count += store->members[i]->is_marked && store->members[i]->identity.gpu_work_ns;
    return count;
}

uint64_t peers_count(void) {
    search.segments = 0;
    if (process.world_size > 1 || !identity_from_name(&search.own, basename(destination.segment)))
        return 0;
    int folder = destination_open();
    if (folder < 0)
        return 0;
    struct store store = {.trace = destination.trace, .wants = may_be_of_peer};
    uint64_t count = store_open(&store, folder, ".") ? count_run(&store) : 0;
    store_close(&store);
    close(folder);
    return count > 1 ? count : 0;
}

void peers_reset(void) {
    memset(&joined, 0, sizeof joined);
}
