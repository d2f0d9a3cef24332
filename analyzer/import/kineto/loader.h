/* What loading a Kineto file needs beside the recording that it fills, and the stages, in the order that they run. */
#pragma once

#include "import/kineto/parse.h"
#include "import/loaded/recording.h"

/* A `[memory]` or `[OutOfMemory]` event on a GPU. */
struct tensor_event {
    int64_t time_ns;
    int64_t bytes;                    /* negative for a free */
    int64_t address, total_allocated; /* UNKNOWN in 2021 */
    uint32_t thread;
    int32_t device;
    bool failed;
};

struct loader {
    struct trace *trace;
    struct recording *recording;
    ARRAY(struct tensor_event) tensors;
    struct strtab texts; /* what is parsed once however often it comes: thread names, frames and call stacks */
    ARRAY(uint32_t) location_of_text, stack_of_text;
    struct idmap program_of_pid;
    int64_t known_events;
};

/* collect.c: files one object of the JSON in the recording. An object_sink's `take`. */
void loader_collect(void *loader, enum object_kind kind, const struct object *object);

/* python.c: the location that "train.py(12): main" names, or 0 if it is no Python source; and the stack in a list of
 * those, innermost first, with semicolons between. */
uint32_t loader_python_location(struct loader *loader, const char *text, size_t length);
uint32_t loader_python_stack(struct loader *loader, const char *text);

/* shapes.c: what an operator's event says that it computes, or 0. */
uint32_t loader_op_cost(struct loader *loader, const struct object *object, const char *name);

/* collectives.c: files what an event says of a collective, if anything. `where` tells which kernels it is about. */
void loader_describe_collective(struct loader *loader, const struct object *object, struct collective where);

/* tensors.c: turns `tensors` into the recording's `memory`. */
void loader_pair_tensors(struct loader *loader);
