/* Lets a test set up the kernel's files: a path that also exists under $OTHER_ROOT is opened there. */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_other(int folder, const char *path, int flags, va_list arguments) {
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
    char other[PATH_MAX];
    const char *root = getenv("OTHER_ROOT");
    snprintf(other, sizeof other, "%s%s", root ?: "", path);
    return (int)syscall(SYS_openat, folder, *path == '/' && access(other, F_OK) == 0 ? other : path, flags, mode);
}

int open(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int descriptor = open_other(AT_FDCWD, path, flags, arguments);
    va_end(arguments);
    return descriptor;
}

int openat(int folder, const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int descriptor = open_other(folder, path, flags, arguments);
    va_end(arguments);
    return descriptor;
}
