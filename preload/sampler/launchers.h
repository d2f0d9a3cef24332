/* Finds the launching threads that are silent: not inside a CUDA call, and without one for a quarter of a millisecond.
 * Queries do not count as calls. The calls of PyTorch's autograd threads count as those of the thread that waits for
 * them. Until some thread launches, all that call CUDA count as one launcher. */
#ifndef ZERNEL_SAMPLER_LAUNCHERS_H
#define ZERNEL_SAMPLER_LAUNCHERS_H

#include "../record/common.h"

#include <sys/types.h>

enum { MAX_LAUNCHERS = 64 };

struct launchers {
    int64_t silent_since_ns; /* of the silence that began last, or 0 if there is none */
    bool is_any_active;
    size_t count;
    struct launcher {
        pid_t thread;
        uint32_t device;
        int64_t silent_since_ns; /* or 0 */
    } items[MAX_LAUNCHERS];      /* if there are more, those that called last */
};

/* No silence is taken to have begun before `started_ns`. It takes the tables' lock. */
void launchers_read(struct launchers *launchers, int64_t started_ns, int64_t now_ns);

/* Whether any that was silent has made a call since it was read. */
bool launchers_have_called(const struct launchers *launchers);

#endif
