/* The shim's life within a process: nothing until CUDA is in use, then open until the process ends.
 * A forked child starts again from nothing. */
#ifndef ZERNEL_SESSION_SESSION_H
#define ZERNEL_SESSION_SESSION_H

#include "../record/session_state.h"

extern HIDDEN atomic_bool session_has_gpu_work;
extern THREAD_LOCAL bool session_is_opening_here;

/* Call it when a CUDA call has succeeded. The first thread to do so opens the session, and runs `prepare_hooks` before
 * it opens the sources. Other threads wait for it, so that CUPTI sees their work too. */
void session_open(void (*prepare_hooks)(void));

/* The calls that opening makes are not the job's, and a closed session follows none. */
static inline bool session_ignores_calls(void) {
    return !session_is_open() && (session_is_opening_here || LOAD(session_state) == SESSION_CLOSED);
}

/* The process has allocated or launched, so it is more than a launcher that counted the GPUs. This sets
 * session_has_gpu_work. */
void session_note_gpu_work(void);

/* Whether this process was not forked, and has never opened a session. */
bool session_is_unused(void);

/* A context may be about to go, and CUPTI's records of it. */
void session_before_teardown(void);

/* The job may be about to abort, which would lose the trace's last half second. This waits until that is written,
 * but in all for no longer than a second and a hundredth of the time since the first call. */
void session_save(void);

/* Finishes the trace, and closes the session for good: the shim makes no more system calls but to sleep. */
void session_before_sandbox(void);

/* For exit and quick_exit: finishes the trace if another thread is ending the process already. */
void session_before_exit(void);

/* For _exit and exec: finishes the trace, within a second. It takes no lock, and does nothing in a
 * child of vfork. */
void session_before_abrupt_exit(void);
void session_resume(void);

#endif
