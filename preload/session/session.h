/* The shim's life cycle within a process. It does nothing until CUDA is in use, and then has a session open until the
 * process ends. A forked child starts again with no session. */
#ifndef ZERNEL_SESSION_SESSION_H
#define ZERNEL_SESSION_SESSION_H

#include "../record/session_state.h"

extern HIDDEN atomic_bool session_has_gpu_work;
extern THREAD_LOCAL bool session_is_opening_here;

/* Call it when a CUDA call has succeeded. The first thread to do so opens the session, and runs `prepare_hooks` before
 * it opens the sources. Other threads wait for it, so that CUPTI sees their work too. */
void session_open(void (*prepare_hooks)(void));

/* Calls that the shim makes while it opens the session are not the job's, and a closed session records no calls. */
static inline bool session_ignores_calls(void) {
    return !session_is_open() && (session_is_opening_here || LOAD(session_state) == SESSION_CLOSED);
}

/* Call it when the process first allocates or launches, which shows that it is not just a launcher that counted the
 * GPUs. It sets session_has_gpu_work. */
void session_note_gpu_work(void);

/* Whether this process was not forked, and has never opened a session. */
bool session_is_unused(void);

/* Flushes the sources before a context is destroyed, which would lose CUPTI's records of it. */
void session_before_teardown(void);

/* Waits until the queued rows are written, because the job may be about to abort. All these waits together take at most
 * a second, plus a hundredth of the time since the first. */
void session_save(void);

/* Finishes the trace, and closes the session permanently. The shim then makes no system calls except to sleep. */
void session_before_sandbox(void);

/* For exit and quick_exit: finishes the trace if another thread is ending the process already. */
void session_before_exit(void);

/* For _exit and exec: finishes the trace, within a second. It takes no lock, and does nothing in a
 * child of vfork. */
void session_before_abrupt_exit(void);
void session_resume(void);

#endif
