#include "analysis/kernels/kernel_mix.h"

#include <math.h>
#include <zlib.h>

/* Each name goes to one cell, with a sign, so names that share a cell cancel on average, and the angle between two
 * mixes is about that between the full counts. The square root keeps the most frequent kernels, which every model has,
 * from deciding the angle. */
struct kernel_mix kernel_mix_of(const struct trace *trace, const kernel_counts *counts) {
    struct kernel_mix mix = {0};
    for (uint32_t id = 0; id < counts->count; id++) {
        if (!counts->items[id])
            continue;
        const char *name = trace_text(trace, id);
        uint64_t hash = crc32_z(0, (const Bytef *)name, strlen(name)) * UINT64_C(0x9E3779B97F4A7C15) >> 32;
        int64_t weight = lround(4 * sqrt((double)counts->items[id]));
        mix.cells[hash / 2 % MIX_CELLS] += hash % 2 ? weight : -weight;
    }
    return mix;
}
