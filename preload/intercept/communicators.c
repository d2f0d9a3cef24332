#include "communicators.h"

#include "../record/common.h"
#include "../record/lock.h"
#include "../record/map.h"
#include "../record/peers.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct communicator {
    uint64_t handle;
    uint64_t id;
    trace_reading rank, size, device; /* queried at the first call, when NCCL has finished making it */
    uint64_t splits;
    struct map counts;
};

struct count {
    uint64_t key, value;
};

static struct map communicators, unique_id_uses;

static uint64_t add_to_count(struct map *counts, uint64_t key, int step) {
    struct count *count = map_find(counts, key) ?: map_put(counts, &(struct count){key, 0}, sizeof *count);
    return count ? count->value += step : 0;
}

static struct communicator *find(ncclComm_t handle) {
    return map_find(&communicators, (uintptr_t)handle);
}

/* With NCCL_COMM_ID set, every communicator of a job has the same unique id. Their order tells them apart. */
uint64_t communicator_id_of_unique(const ncclUniqueId *unique, int rank, int size) {
    uint64_t words[sizeof *unique / sizeof(uint64_t)], id = 0;
    memcpy(words, unique, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        id = hash_add(id, words[i]);
    lock_tables();
    id = hash_add(id, add_to_count(&unique_id_uses, hash_add(id, rank), 1));
    unlock_tables();
    peers_join(id, rank, size);
    return id;
}

uint64_t communicator_id_of_own(void) {
    return hash_add(hash_add(clock_read(CLOCK_REALTIME), getpid()), syscall(SYS_gettid));
}

/* Every rank of the parent takes part in each split, even one that joins no result, so all count the same splits. */
uint64_t communicator_id_of_split(ncclComm_t parent, int color) {
    lock_tables();
    struct communicator *known = find(parent);
    uint64_t id = known && known->id ? hash_add(hash_add(known->id, ++known->splits), color) : 0;
    unlock_tables();
    return id;
}

/* The id comes from the parent, whose ranks need not be given the unique id. The ranks that join have no parent, so
 * they get no id. */
uint64_t communicator_id_of_grown(ncclComm_t parent, int size) {
    return communicator_id_of_split(parent, size);
}

uint64_t communicator_id_of_shrunk(ncclComm_t parent, const int *excluded, int count) {
    uint64_t set = 0;
    for (int i = 0; excluded && i < count; i++)
        set += hash_add(0, excluded[i]);
    lock_tables();
    const struct communicator *known = find(parent);
    uint64_t id = known && known->id ? hash_add(known->id, set) : 0;
    unlock_tables();
    return id;
}

void communicator_remove(ncclComm_t handle) {
    lock_tables();
    struct communicator *known = find(handle);
    if (known) {
        map_clear(&known->counts);
        map_remove(&communicators, known->handle);
    }
    unlock_tables();
}

void communicator_add(ncclComm_t handle, uint64_t id) {
    if (!handle)
        return;
    communicator_remove(handle);
    lock_tables();
    map_put(&communicators, &(struct communicator){.handle = (uintptr_t)handle, .id = id}, sizeof(struct communicator));
    unlock_tables();
}

static trace_reading ask(void *library, const char *question, ncclComm_t handle) {
    ncclResult_t (*function)(ncclComm_t, int *) = dlsym(library, question);
    int answer;
    return function && function(handle, &answer) == ncclSuccess ? answer + 1 : 0;
}

static void ask_nccl(ncclComm_t handle, const void *function, struct communicator *answers) {
    Dl_info where;
    void *library = dladdr(function, &where) ? dlopen(where.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (library) {
        answers->size = ask(library, "ncclCommCount", handle);
        answers->rank = ask(library, "ncclCommUserRank", handle);
        answers->device = ask(library, "ncclCommCuDevice", handle);
        dlclose(library);
    }
    dlerror();
}

void communicator_describe(ncclComm_t handle, const void *function, struct trace_collective *row) {
    lock_tables();
    const struct communicator *known = find(handle);
    struct communicator copy = known ? *known : (struct communicator){.handle = (uintptr_t)handle};
    unlock_tables();
    if (handle && !copy.size) {
        ask_nccl(handle, function, &copy);
        lock_tables();
        struct communicator *kept = find(handle) ?: map_put(&communicators, &copy, sizeof copy);
        if (kept) {
            kept->rank = copy.rank;
            kept->size = copy.size;
            kept->device = copy.device;
        }
        unlock_tables();
    }
    row->communicator = copy.id;
    row->rank = copy.rank;
    row->size = copy.size;
    row->device = copy.device;
}

uint64_t communicator_count(ncclComm_t handle, const struct trace_collective *row, int step) {
    bool is_point_to_point = row->kind == TRACE_COLLECTIVE_SEND || row->kind == TRACE_COLLECTIVE_RECEIVE;
    lock_tables();
    struct communicator *known = find(handle);
    uint64_t key = is_point_to_point ? row->peer << 8 | row->kind : 0;
    uint64_t count = known && known->id ? add_to_count(&known->counts, key, step) : 0;
    unlock_tables();
    return count;
}
