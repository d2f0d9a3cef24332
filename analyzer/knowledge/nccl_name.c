#include "knowledge/nccl_name.h"

#include <string.h>

#include "base/text.h"

/* NCCL has used the first prefix since 2.19, and used the second from 2.8. */
bool collective_is_kernel(const char *name) {
    if (text_starts_with(name, "_Z"))
        name += 2 + strspn(name + 2, "0123456789");
    return text_starts_with_any(name, "ncclDevKernel ncclKernel ncclSymk ncclSymDev ncclAllReduce ncclAllGather "
                                      "ncclBroadcast ncclReduce ncclSendRecv");
}

enum collective_kind collective_kind_of(const char *name) {
    /* The first word that is found wins, so "allreduce" comes before "reduce". */
    static const struct {
        const char *word;
        enum collective_kind kind;
    } words[] = {
        {"allreduce", COLLECTIVE_ALL_REDUCE},
        {"barrier", COLLECTIVE_ALL_REDUCE},
        {"allgather", COLLECTIVE_ALL_GATHER},
        {"all_gather", COLLECTIVE_ALL_GATHER},
        {"all_reduce", COLLECTIVE_ALL_REDUCE},
        {"reducescatter", COLLECTIVE_REDUCE_SCATTER},
        {"reduce_scatter", COLLECTIVE_REDUCE_SCATTER},
        {"alltoall", COLLECTIVE_ALL_TO_ALL},
        {"all_to_all", COLLECTIVE_ALL_TO_ALL},
        {"broadcast", COLLECTIVE_BROADCAST},
        {"bcast", COLLECTIVE_BROADCAST},
        {"sendrecv", COLLECTIVE_SEND_RECEIVE},
        {"reduce", COLLECTIVE_REDUCE},
        {"gather", COLLECTIVE_GATHER},
        {"scatter", COLLECTIVE_SCATTER},
        {"send", COLLECTIVE_SEND},
        {"recv", COLLECTIVE_RECEIVE},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasestr(name, words[i].word))
            return words[i].kind;
    }
    return COLLECTIVE_UNKNOWN;
}

bool collective_is_range(const char *name) {
    return text_starts_with(name, "nccl:");
}
