/* Makes openat fail for the paths that match the pattern FORBIDDEN_FILES, as Yama, gVisor or AppArmor would. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int openat(int folder, const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (fnmatch(getenv("FORBIDDEN_FILES") ?: "", path, FNM_EXTMATCH) != 0)
        return (int)syscall(SYS_openat, folder, path, flags, mode);
    errno = EACCES;
    return -1;
}
