/* Preloaded beside the shim, this lets a job keep the sampler's thread asleep for a while. The thread is held at the
 * end of its wait between two wake-ups, where it has no lock. */
#include <dlfcn.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic uint32_t is_held;

static bool is_sampler(void) {
    static __thread char name[16];
    if (!*name)
        prctl(PR_GET_NAME, name);
    return strcmp(name, "zernel-sampler") == 0;
}

long syscall(long number, ...) {
    static __typeof__(&syscall) _Atomic real;
    long a[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(list, long);
    va_end(list);
    if (!real)
        real = dlsym(RTLD_NEXT, "syscall");
    long result = real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    while (is_held && number == SYS_futex && (int)a[1] == FUTEX_WAIT_PRIVATE && is_sampler())
        real(SYS_futex, &is_held, FUTEX_WAIT_PRIVATE, 1, NULL);
    return result;
}

void hold_sampler(int should_hold) {
    is_held = should_hold;
    syscall(SYS_futex, &is_held, FUTEX_WAKE_PRIVATE, 1);
}
