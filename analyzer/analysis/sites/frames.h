/* Walks a stack from the inside out, and tells whose code each function is. Inlined functions come one by one.
 * Libraries are told by their file's name, which spares symbolizing them. Only for finishing, since it makes strings.
 *
 *     for (struct frame_walk walk = frame_walk(context, stack); frame_walk_next(&walk);)
 */
#pragma once

#include "analysis/analysis.h"
#include "knowledge/code_owner.h"

struct frame_walk {
    uint32_t frame;
    const struct location *location; /* a native one has names only if its module may hold the user's code */
    enum owner owner;

    struct analysis_context *context;
    uint32_t next_frame;
    struct named_locations inlined; /* those of this frame that are still to come */
    int depth;
};

static inline struct frame_walk frame_walk(struct analysis_context *context, uint32_t stack) {
    return (struct frame_walk){.context = context, .next_frame = stack};
}

bool frame_walk_next(struct frame_walk *walk);

/* nvcc gives each kernel a host function of the same name, which only launches it and so is not the user's. */
void frames_ignore_kernel(struct analysis_context *context, const char *kernel);
