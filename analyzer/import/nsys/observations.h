/* What an export says of a process's host threads, apart from their CUDA calls. Each table sees a part of the truth, so
 * the observations are gathered first, and combined into stack samples once the calls are known. */
#pragma once

#include "import/loaded/recording.h"

/* An observation replaces any earlier one of its thread from the same source. The first three are periodic. */
enum source {
    SOURCE_PYTHON_SAMPLE,
    SOURCE_CPU_BACKTRACE, /* a CPU sample with callers, which by default is one in four */
    SOURCE_CPU_SAMPLE,
    SOURCE_OS_CALL,
    SOURCE_ON_CPU, /* these two last until the thread's next context switch */
    SOURCE_OFF_CPU,
    SOURCE_GIL_WAIT,
    SOURCE_GIL_HOLD,
    SOURCE_COUNT,
};

struct observation {
    int64_t start_ns, end_ns; /* equal for a periodic sample or a context switch */
    uint32_t thread;
    uint32_t stack;
    uint8_t source; /* enum source */
    uint8_t state;  /* what an OS call's name tells */
};

typedef ARRAY(struct observation) observation_list;

/* Gives a finished recording its stack samples. It changes the observations. */
void observations_combine(observation_list *observations, struct recording *recording);
