/* Hooks on the functions that end or replace a program. Most run no exit handlers, and may be called in a signal
 * handler or a child of vfork. glibc's exec functions call each other directly, so each needs its own hook. */
#include "../session/session.h"
#include "glibc_hook.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#define EXIT_HOOK(name, before)    \
    GLIBC_HOOK(name);              \
    EXPORT void name(int status) { \
        before();                  \
        REAL(name)(status);        \
        __builtin_unreachable();   \
    }

#define EXEC_HOOK(name, params, args)                   \
    EXPORT int name params;                             \
    GLIBC_HOOK(name);                                   \
    int name params {                                   \
        session_before_abrupt_exit();                   \
        errno = ENOSYS;                                 \
        int result = REAL(name) ? REAL(name) args : -1; \
        session_resume();                               \
        return result;                                  \
    }

/* clang-format off */
EXIT_HOOK(exit, session_before_exit)
EXIT_HOOK(quick_exit, session_before_exit)
EXIT_HOOK(_exit, session_before_abrupt_exit)
EXIT_HOOK(_Exit, session_before_abrupt_exit)

EXEC_HOOK(execv, (const char *path, char *const argv[]), (path, argv))
EXEC_HOOK(execvp, (const char *file, char *const argv[]), (file, argv))
EXEC_HOOK(execve, (const char *path, char *const argv[], char *const envp[]), (path, argv, envp))
EXEC_HOOK(execvpe, (const char *file, char *const argv[], char *const envp[]), (file, argv, envp))
EXEC_HOOK(fexecve, (int fd, char *const argv[], char *const envp[]), (fd, argv, envp))
EXEC_HOOK(execveat, (int fd, const char *path, char *const argv[], char *const envp[], int flags),
    (fd, path, argv, envp, flags))
/* clang-format on */

/* Declares `argv`, and leaves `list` open just past its NULL. */
#define GATHER_ARGV(first)              \
    va_list list;                       \
    size_t count = 1;                   \
    va_start(list, first);              \
    while (va_arg(list, char *))        \
        count++;                        \
    va_end(list);                       \
    char *argv[count + 1];              \
    argv[0] = (char *)(first);          \
    va_start(list, first);              \
    for (size_t i = 1; i <= count; i++) \
    argv[i] = va_arg(list, char *)

EXPORT int execl(const char *path, const char *arg, ...) {
    GATHER_ARGV(arg);
    va_end(list);
    return execv(path, argv);
}

EXPORT int execlp(const char *file, const char *arg, ...) {
    GATHER_ARGV(arg);
    va_end(list);
    return execvp(file, argv);
}

EXPORT int execle(const char *path, const char *arg, ...) {
    GATHER_ARGV(arg);
    char *const *envp = va_arg(list, char *const *);
    va_end(list);
    return execve(path, argv, envp);
}
