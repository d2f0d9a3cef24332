/* A feature hash of how often each kernel ran. The angle between two says how alike the work is, without its names. */
#pragma once

#include "model/trace.h"

enum { MIX_CELLS = 128 };

struct kernel_mix {
    int64_t cells[MIX_CELLS];
};

typedef ARRAY(int64_t) kernel_counts; /* by the id of the kernel's name */

struct kernel_mix kernel_mix_of(const struct trace *trace, const kernel_counts *counts);
