#include "model/collective.h"

const char *collective_kind_name(enum collective_kind kind) {
    static const char *const names[COLLECTIVE_KIND_COUNT] = {
        "unknown",    "all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce",
        "all_to_all", "gather",     "scatter",    "send",           "receive",   "send_receive",
    };
    return names[kind];
}
