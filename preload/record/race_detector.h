/* In a job that is built with ThreadSanitizer, that tool sees the shim's calls to memcpy and strlen, but not the
 * atomics that order them. It would report races, and change the exit code. So it is paused around code that reads what
 * other threads of the shim wrote, unless the shim is itself built with it. */
#ifndef ZERNEL_RECORD_RACE_DETECTOR_H
#define ZERNEL_RECORD_RACE_DETECTOR_H

#include <stdbool.h>

#ifdef __SANITIZE_THREAD__
enum { IS_BUILT_FOR_RACE_DETECTOR = true };
#else
enum { IS_BUILT_FOR_RACE_DETECTOR = false };
#endif

/* Despite their names, these ignore writes too. */
__attribute__((weak)) void AnnotateIgnoreReadsBegin(const char *file, int line);
__attribute__((weak)) void AnnotateIgnoreReadsEnd(const char *file, int line);

static inline void race_detector_pause(void) {
    if (!IS_BUILT_FOR_RACE_DETECTOR && AnnotateIgnoreReadsBegin)
        AnnotateIgnoreReadsBegin("", 0);
}

static inline void race_detector_resume(void) {
    if (!IS_BUILT_FOR_RACE_DETECTOR && AnnotateIgnoreReadsEnd)
        AnnotateIgnoreReadsEnd("", 0);
}

#endif
