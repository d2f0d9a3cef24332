/* Walks a stack from the inside out, and tells whose code each function is. Inlined functions come one by one.
 * A library is recognized by its file's name, so it is not symbolized. Use this only after the last slice.
 *
 *     for (struct frame_walk walk = frame_walk(finder, stack); frame_walk_next(&walk);)
 */
#pragma once

#include "knowledge/code_owner.h"
#include "symbols/site_finder.h"

struct frame_walk {
    uint32_t frame;
    const struct location *location; /* a native one has names only if its module may hold the user's code */
    enum owner owner;

    struct site_finder *finder;
    uint32_t next_frame;
    struct named_locations inlined; /* those of this frame that are still to come */
    int depth;
};

static inline struct frame_walk frame_walk(struct site_finder *finder, uint32_t stack) {
    return (struct frame_walk){.finder = finder, .next_frame = stack};
}

bool frame_walk_next(struct frame_walk *walk);

/* nvcc gives each kernel a host function of the same name, which only launches it and so is not the user's. */
void frames_ignore_kernel(struct site_finder *finder, const char *kernel);
