/* Changes to a window, for replay to try. Ops and calls are named by their index in the window's events. Edit the
 * events of every step, counted or not, so that the replay reaches a steady state. A zeroed list is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

/* A factor for a time, in the best, the likely and the worst case. These give a saving its range. */
struct scale {
    float best, likely, worst;
};

#define SCALE(best, likely, worst) ((struct scale){(float)(best), (float)(likely), (float)(worst)})
#define EXACTLY(factor) SCALE(factor, factor, factor)

enum edit_kind {
    EDIT_SCALE_OP,    /* its duration */
    EDIT_SCALE_CALL,  /* the time in it, less any wait for the device */
    EDIT_SCALE_GAP,   /* the host's own time before the call, since its predecessor returned */
    EDIT_CUT_GAP,     /* one piece of work in that time, whose share of it is the factor; cuts add up */
    EDIT_BATCH_READY, /* the call no longer waits for a loader's workers */
    EDIT_SCALE_HOST,  /* every call and gap; the index is not used */
    EDIT_DROP_OP,     /* it does not run, and leaves no gap on its stream; its call stays */
    EDIT_DROP_CALL,   /* it takes no time and waits for nothing, and its ops are dropped; the gap before it stays */
    EDIT_UNBLOCK,     /* a sync, blocking copy or blocking launch returns as soon as an ordinary launch would */
    EDIT_OVERLAP_OP,  /* it moves to a side stream, so later ops no longer wait for it, though its step's end does.
                         It still waits for the ops before it, unless it is an upload. */
};

struct edit {
    enum edit_kind kind;
    uint32_t index;
    struct scale scale;
};

struct edits {
    ARRAY(struct edit) list;
    bool compounds; /* if two lists scale one event, multiply the scales, rather than take the smaller */
};

static inline void edit_scale(struct edits *edits, enum edit_kind kind, size_t index, struct scale scale) {
    array_push(&edits->list, (struct edit){kind, (uint32_t)index, scale});
}

/* Adds an edit of a kind that has no scale. */
static inline void edit(struct edits *edits, enum edit_kind kind, size_t index) {
    edit_scale(edits, kind, index, EXACTLY(1));
}

static inline void edits_free(struct edits *edits) {
    array_free(&edits->list);
}
