#include "cupti_defects.h"

#include "cupti_library.h"

/* Each row gives the first API version without the defect, and its comment says what the shim does in older ones. The
 * versions are from NVIDIA's release notes unless a row says otherwise. No source says when a defect came in, so every
 * older version is assumed to have it. docs/tracing.md has this table for users. */
static const uint32_t FIXED_IN[] = {
    /* Graphs are timed node by node. The fix is in 12.4 Update 1, which has the same number as 12.4. */
    [CUPTI_GRAPH_TRACE_CRASHES] = 23,
    /* CUPTI is never refused a buffer. Kineto's authors found this defect, which 12.9 does not have. */
    [CUPTI_REFUSAL_CRASHES] = 27,
    /* Kernel records stay on between recordings, and are thrown away. */
    [CUPTI_DISABLING_DEADLOCKS] = 130001,
    /* There is no periodic flush while the job is busy enough to fill buffers. */
    [CUPTI_FLUSH_CRASHES] = 130001,
    /* The shim stays subscribed between recordings, so that there is no second session. */
    [CUPTI_LATER_GRAPH_IDS_ARE_WRONG] = 130101,
    /* The watchdog counts the time of CUPTI's own thread too. */
    [CUPTI_CPU_USE_GROWS] = 130401,
    /* Once a module has been unloaded, a kernel takes the name that its launch had. */
    [CUPTI_NAMES_GO_STALE] = 130401,
    /* CUPTI's pool of device buffers gets a low limit. Users of parcagpu saw this in 13.0.85, and no fix is known. */
    [CUPTI_DEVICE_MEMORY_GROWS] = UINT32_MAX,
};

bool cupti_has_defect(enum cupti_defect defect) {
    return cupti.version < FIXED_IN[defect];
}
