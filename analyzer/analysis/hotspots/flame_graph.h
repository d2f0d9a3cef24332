/* GPU time, idle time and memory by whole stack: one tree for the run, with every name resolved.
 * It costs a look-up for each op and symbolizes every native frame, so it is kept only if asked for. */
#pragma once

#include "model/stacks.h"

enum weight { WEIGHT_GPU_NS, WEIGHT_OPS, WEIGHT_IDLE_NS, WEIGHT_PEAK_BYTES, WEIGHT_COUNT };

struct weights {
    int64_t of[WEIGHT_COUNT];
};

/* Zeroed, it is empty. A stack's innermost frame is a label: a kernel, a cause of idle time or a pool of memory. */
struct flame_graph {
    struct strtab strings;
    struct stacks stacks;
    ARRAY(struct weights) weights; /* by frame, not counting its children; it may stop short of the last frames */
};

/* The name that users know it by, such as "gpu". */
const char *weight_name(enum weight weight);

struct analysis_context;

/* Only for finishing. Does nothing if no flame graph was asked for. */
void flame_graph_add(struct analysis_context *context, uint32_t stack, const char *label, enum weight weight,
                     int64_t amount);

/* Returns the frame of a process's stack in the run's tree, with one more for the label unless that is NULL. It is only
 * for finishing, and works even if no flame graph was asked for. */
uint32_t flame_graph_frame(struct analysis_context *context, uint32_t stack, const char *label);

/* Names a location by its function without parameters, or else by its binary and offset. */
const char *location_name(struct analysis_context *context, const struct location *location);

void flame_graph_free(struct flame_graph *flame_graph);
