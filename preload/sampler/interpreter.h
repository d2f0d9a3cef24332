/* Finds CPython's main interpreter in a target, and reads its threads and its GIL from copies of its memory. A
 * descendant is understood if it runs the same binary of Python as this process. */
#ifndef ZERNEL_SAMPLER_INTERPRETER_H
#define ZERNEL_SAMPLER_INTERPRETER_H

#include "python_layout.h"
#include "target.h"

/* This process's Python, with the published offsets filled in. `minor` is 0 if it has none that can be read. */
extern struct python_build {
    unsigned minor;
    struct layout frames;
    struct runtime_layout runtime;
} python_build;

struct interpreter {
    const struct target *target;
    uint64_t identity; /* differs for any two that were opened */
    uintptr_t runtime; /* 0 if the target is not Python */
    uintptr_t code_type, str_type, bytes_type;
    uintptr_t address, gil;
    uintptr_t newest_state, newest_pthread; /* when the threads were last listed */
};

struct python_thread {
    pid_t id;
    uintptr_t state, pthread;
};

struct gil {
    uintptr_t holder; /* the thread state that has it, or had it last */
    bool is_locked, is_collecting;
};

/* On the job's thread, after the stacks have been started. */
void python_build_find(void);

/* On the sampler's thread, before any interpreter is opened. */
void python_build_prepare(void);

/* Returns whether the target runs this Python. `target` must outlive the result. */
bool interpreter_open(struct interpreter *interpreter, const struct target *target);

/* Whether a thread state has been made since the last listing. */
bool interpreter_has_new_thread(const struct interpreter *interpreter);

/* Visits the threads, newest first. A state that is not yet bound to its thread has the id 0, or that of its maker. */
void interpreter_list_threads(struct interpreter *interpreter,
                              void (*visit)(struct python_thread thread, void *context), void *context);

struct gil interpreter_read_gil(const struct interpreter *interpreter);
bool interpreter_is_gil(const struct interpreter *interpreter, uintptr_t futex);

#endif
