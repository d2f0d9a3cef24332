/* Whether the shim is recording. The session sets these variables, and any thread may read them with one load. */
#ifndef ZERNEL_RECORD_SESSION_STATE_H
#define ZERNEL_RECORD_SESSION_STATE_H

#include "common.h"

/* A session opens when the process first uses CUDA. It is closed only if the job enters a sandbox. */
enum session_state { SESSION_WAITING, SESSION_OPENING, SESSION_OPENED, SESSION_CLOSED };

extern HIDDEN _Atomic enum session_state session_state;

/* Set when CUDA is in use but nothing is being recorded. Hooks then only keep what a later recording will need. */
extern HIDDEN atomic_bool dormant;

static inline bool session_is_open(void) {
    return LOAD(session_state) == SESSION_OPENED;
}

static inline bool session_is_recording(void) {
    return session_is_open() && !LOAD(dormant);
}

#endif
