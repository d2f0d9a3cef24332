#include "python_frames.h"

enum {
    PAGE_BYTES = 4096,
    FRAME_BYTES = 112, /* covers the fields that are read, in every version */
    STATE_BYTES = 512,
    WINDOWS = 3,
    AGREEING_READINGS = 4,
    MAX_READINGS = 12,
    RECHECKED_FRAMES = 3, /* the innermost, which every reading covers */
};

/* From 3.11 a frame mostly lies just above its caller's, so one read takes the rest of the page below it too. */
struct windows {
    unsigned count;
    struct window {
        uintptr_t start, end;
        _Alignas(8) char bytes[PAGE_BYTES + FRAME_BYTES];
    } items[WINDOWS];
};

static const char *copy_of_frame(const struct target *target, struct windows *windows, uintptr_t frame) {
    const struct layout *layout = &python_build.frames;
    size_t size_bytes = (layout->frame_owner ?: layout->frame_instruction) / 8 * 8 + 8;
    if (frame % 8)
        return NULL;
    for (unsigned i = 0; i < windows->count && i < WINDOWS; i++)
        if (frame >= windows->items[i].start && frame < windows->items[i].end &&
            size_bytes <= windows->items[i].end - frame)
            return windows->items[i].bytes + (frame - windows->items[i].start);
    struct window *window = &windows->items[windows->count++ % WINDOWS];
    window->start = layout->instruction_scale ? frame : frame - frame % PAGE_BYTES;
    window->end = frame + size_bytes;
    return target_read(target, window->start, window->bytes, window->end - window->start)
               ? window->bytes + (frame - window->start)
               : NULL;
}

static bool read_innermost(const struct interpreter *interpreter, const struct python_thread *thread,
                           uintptr_t *frame) {
    _Alignas(8) char state[STATE_BYTES];
    size_t pthread = python_build.runtime.state_pthread;
    *frame = 0;
    if (!target_read(interpreter->target, thread->state, state, pthread + sizeof(uintptr_t)) ||
        FIELD(uintptr_t, state, pthread) != thread->pthread ||
        FIELD(uintptr_t, state, STATE_INTERPRETER) != interpreter->address)
        return true;
    *frame = FIELD(uintptr_t, state, python_build.frames.state_frame);
    return !*frame || !python_build.frames.has_cframe ||
           target_read(interpreter->target, *frame + python_build.frames.cframe_frame, frame, sizeof *frame);
}

/* Reads from the innermost frame outwards, as far as the one at `last`. */
static bool read_as_far_as(const struct interpreter *interpreter, const struct python_thread *thread, uintptr_t last,
                           struct frame_chain *chain) {
    static struct windows windows;
    const struct layout *layout = &python_build.frames;
    uintptr_t frame, earlier = 0;
    windows.count = 0;
    if (!read_innermost(interpreter, thread, &frame))
        return false;
    struct frame_copy *end = chain->frames + CPYTHON_MAX_DEPTH, *first = end;
    for (unsigned steps = 1; frame && first > chain->frames; steps++) {
        const char *copy = copy_of_frame(interpreter->target, &windows, frame);
        if (!copy || frame == earlier || steps > 4 * CPYTHON_MAX_DEPTH)
            return false;
        if (!frame_is_hidden(copy, layout))
            *--first =
                (struct frame_copy){frame, FIELD(uintptr_t, copy, layout->frame_code) & ~(uintptr_t)REFERENCE_TAG_BITS,
                                    frame_position(copy, layout)};
        earlier = steps & (steps - 1) ? earlier : frame; /* to notice a loop */
        frame = frame == last ? 0 : FIELD(uintptr_t, copy, layout->frame_previous);
    }
    chain->depth = (int)(end - first);
    memmove(chain->frames, first, chain->depth * sizeof *first);
    return true;
}

bool frame_chain_read(const struct interpreter *interpreter, const struct python_thread *thread,
                      struct frame_chain *chain) {
    return read_as_far_as(interpreter, thread, 0, chain);
}

/* Counts the frames that two readings share. A frame that has moved to another instruction is the last of them. */
static int count_shared(const struct frame_copy *a, int a_depth, const struct frame_copy *b, int b_depth) {
    int count = 0;
    while (count < a_depth && count < b_depth && a[count].address == b[count].address &&
           a[count].code == b[count].code) {
        count++;
        if (a[count - 1].position != b[count - 1].position)
            break;
    }
    return count;
}

bool frame_chain_confirm(const struct interpreter *interpreter, const struct python_thread *thread,
                         struct frame_chain *chain) {
    static struct frame_chain again;
    int agreeing = 0;
    for (int readings = 0; readings < MAX_READINGS && agreeing < AGREEING_READINGS && chain->depth; readings++) {
        int from = agreeing && chain->depth > RECHECKED_FRAMES ? chain->depth - RECHECKED_FRAMES : 0;
        if (!read_as_far_as(interpreter, thread, from ? chain->frames[from].address : 0, &again))
            continue;
        if (!again.depth || again.frames[0].address != chain->frames[from].address)
            from = 0;
        int depth = from + count_shared(chain->frames + from, chain->depth - from, again.frames, again.depth);
        agreeing = depth == chain->depth ? agreeing + 1 : 0;
        chain->depth = depth;
    }
    return agreeing == AGREEING_READINGS;
}
