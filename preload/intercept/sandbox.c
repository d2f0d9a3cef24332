/* A job may lock itself down once it has started, with a seccomp filter that kills it for opening a file. The shim then
 * finishes the trace first, and does no more. libseccomp and its like go through one of these two functions. */
#include "../session/session.h"
#include "glibc_hook.h"
#include "seccomp_filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 6, MAX_ERRNO = 4095 };

GLIBC_HOOK(syscall);
GLIBC_HOOK(prctl);

/* Makes the system call directly. Allocators make system calls as they start, when dlsym could call back into them. */
RUNS_EARLY static long call_kernel(long number, const long *arguments) {
#ifdef __x86_64__
    register long fourth __asm__("r10") = arguments[3], fifth __asm__("r8") = arguments[4],
                         sixth __asm__("r9") = arguments[5];
    long result = number;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
#else
    register long which __asm__("x8") = number, result __asm__("x0") = arguments[0],
                        second __asm__("x1") = arguments[1];
    register long third __asm__("x2") = arguments[2], fourth __asm__("x3") = arguments[3];
    register long fifth __asm__("x4") = arguments[4], sixth __asm__("x5") = arguments[5];
    __asm__ volatile("svc 0"
                     : "+r"(result)
                     : "r"(which), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "memory");
#endif
    long answer = result;
    if (answer >= 0 || answer < -MAX_ERRNO)
        return answer;
    errno = (int)-answer;
    return -1;
}

/* Libraries probe for seccomp with requests that must fail: no program, or flags for the strict mode. */
RUNS_EARLY static void check_for_seccomp(long number, const long *arguments) {
    bool is_prctl = number == SYS_prctl && (int)arguments[0] == PR_SET_SECCOMP;
    if (number != SYS_seccomp && !is_prctl)
        return;
    int saved_errno = errno;
    unsigned first = arguments[0], second = arguments[1];
    bool is_strict = is_prctl ? second == SECCOMP_MODE_STRICT : first == SECCOMP_SET_MODE_STRICT && !second;
    bool is_filter = is_prctl ? second == SECCOMP_MODE_FILTER : first == SECCOMP_SET_MODE_FILTER;
    const struct sock_fprog *program = is_filter ? (const void *)arguments[2] : NULL;
    if (is_strict || (program && program->filter && seccomp_filter_may_kill(program->filter, program->len)))
        session_before_sandbox();
    errno = saved_errno;
}

RUNS_EARLY EXPORT long syscall(long number, ...) {
    long a[MAX_ARGUMENTS];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < MAX_ARGUMENTS; i++)
        a[i] = va_arg(list, long);
    va_end(list);
    check_for_seccomp(number, a);
    __typeof__(&syscall) real = LOAD(hook_syscall.real);
    return real ? real(number, a[0], a[1], a[2], a[3], a[4], a[5]) : call_kernel(number, a);
}

RUNS_EARLY EXPORT int prctl(int option, ...) {
    long a[MAX_ARGUMENTS] = {option};
    va_list list;
    va_start(list, option);
    for (int i = 1; i < MAX_ARGUMENTS - 1; i++)
        a[i] = va_arg(list, long);
    va_end(list);
    check_for_seccomp(SYS_prctl, a);
    __typeof__(&prctl) real = LOAD(hook_prctl.real);
    return real ? real(option, a[1], a[2], a[3], a[4]) : (int)call_kernel(SYS_prctl, a);
}
