#include "system_calls.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_DESCRIPTORS = 8 }; /* that are looked up for one wait */

/* These calls are newer than some systems' headers, and have the same number on every architecture. */
enum { CALL_CLONE3 = 435, CALL_EPOLL_PWAIT2 = 441, CALL_FUTEX_WAITV = 449 };

/* A wait for several descriptors. */
struct wait {
    const struct target *target;
    pid_t thread;
    int count;
    enum trace_thread_state state;
};

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* This reads the link and does not call stat, which would wait for the very file system that the thread waits for. */
static enum trace_thread_state wait_for_descriptor(const struct target *target, pid_t thread, int descriptor) {
    char path[48], name[32] = "";
    snprintf(path, sizeof path, "task/%d/fd/%d", thread, descriptor);
    if (readlinkat(target->folder, path, name, sizeof name - 1) < 0)
        return TRACE_THREAD_BLOCKED;
    if (starts_with(name, "socket:"))
        return TRACE_THREAD_WAITS_FOR_SOCKET;
    if (starts_with(name, "pipe:"))
        return TRACE_THREAD_WAITS_FOR_PIPE;
    if (strstr(name, "pidfd"))
        return TRACE_THREAD_WAITS_FOR_CHILD;
    bool is_device = starts_with(name, "/dev/") && !starts_with(name, "/dev/shm/");
    return *name == '/' && !is_device ? TRACE_THREAD_WAITS_FOR_FILE : TRACE_THREAD_BLOCKED;
}

/* A socket comes before a pipe, since event loops keep a pipe only to wake themselves. */
static void add_descriptor(struct wait *wait, int descriptor) {
    if (descriptor < 0 || wait->count++ >= MAX_DESCRIPTORS || wait->state == TRACE_THREAD_WAITS_FOR_SOCKET)
        return;
    enum trace_thread_state state = wait_for_descriptor(wait->target, wait->thread, descriptor);
    if (wait->state == TRACE_THREAD_BLOCKED || state == TRACE_THREAD_WAITS_FOR_SOCKET)
        wait->state = state;
}

static enum trace_thread_state wait_in_poll(struct wait wait, uintptr_t address, uint64_t count) {
    struct pollfd entries[MAX_DESCRIPTORS];
    count = count < COUNT_OF(entries) ? count : COUNT_OF(entries);
    if (!count)
        return TRACE_THREAD_SLEEPING;
    if (target_read(wait.target, address, entries, count * sizeof *entries))
        for (size_t i = 0; i < count; i++)
            add_descriptor(&wait, entries[i].fd);
    return wait.state;
}

/* The arguments are the number of bits, and the sets for reading, writing and errors. */
static enum trace_thread_state wait_in_select(struct wait wait, const uint64_t *arguments) {
    uint8_t set[FD_SETSIZE / 8];
    unsigned bits = (unsigned)arguments[0] < FD_SETSIZE ? (unsigned)arguments[0] : FD_SETSIZE;
    for (int which = 1; which <= 3 && bits; which++) {
        if (!arguments[which])
            continue;
        if (!target_read(wait.target, arguments[which], set, (bits + 7) / 8))
            return TRACE_THREAD_BLOCKED;
        for (unsigned bit = 0; bit < bits; bit++)
            if (set[bit / 8] >> bit % 8 & 1)
                add_descriptor(&wait, (int)bit);
    }
    return wait.count ? wait.state : TRACE_THREAD_SLEEPING;
}

static enum trace_thread_state wait_in_epoll(struct wait wait, int descriptor) {
    char text[1024];
    file_read_and_close(target_open_file(wait.target, "task/%d/fdinfo/%d", wait.thread, descriptor), text, sizeof text);
    for (const char *line = text; (line = strstr(line, "\ntfd:")) && strchr(line + 1, '\n'); line++)
        add_descriptor(&wait, atoi(line + strlen("\ntfd:")));
    return wait.state;
}

enum trace_thread_state system_call_wait(const struct target *target, pid_t thread, const struct system_call *call) {
    struct wait wait = {target, thread, 0, TRACE_THREAD_BLOCKED};
    const uint64_t *arguments = call->arguments;
    /* clang-format off */
    switch (call->number) {
    case SYS_futex: case CALL_FUTEX_WAITV: case SYS_semop: case SYS_semtimedop: case SYS_flock: case SYS_fcntl:
        return TRACE_THREAD_WAITS_FOR_LOCK;
    case SYS_nanosleep: case SYS_clock_nanosleep:
        return TRACE_THREAD_SLEEPING;
    case SYS_wait4: case SYS_waitid: case SYS_clone: case CALL_CLONE3:
        return TRACE_THREAD_WAITS_FOR_CHILD;
    case SYS_accept: case SYS_accept4: case SYS_connect: case SYS_recvfrom: case SYS_recvmsg: case SYS_recvmmsg:
    case SYS_sendto: case SYS_sendmsg: case SYS_sendmmsg:
        return TRACE_THREAD_WAITS_FOR_SOCKET;
    case SYS_openat: case SYS_newfstatat: case SYS_fstat: case SYS_statx: case SYS_getdents64: case SYS_fsync:
    case SYS_fdatasync: case SYS_msync: case SYS_io_getevents:
        return TRACE_THREAD_WAITS_FOR_FILE;
    case SYS_read: case SYS_readv: case SYS_pread64: case SYS_preadv: case SYS_preadv2: case SYS_sendfile:
    case SYS_write: case SYS_writev: case SYS_pwrite64: case SYS_pwritev: case SYS_pwritev2:
        return wait_for_descriptor(target, thread, (int)arguments[0]);
    case SYS_ppoll:
        return wait_in_poll(wait, arguments[0], (unsigned)arguments[1]);
    case SYS_pselect6:
        return wait_in_select(wait, arguments);
    case SYS_epoll_pwait: case CALL_EPOLL_PWAIT2:
        return wait_in_epoll(wait, (int)arguments[0]);
    /* These often wait as uninterruptibly as a disk does, but for a driver or for the address space. */
    case SYS_ioctl: case SYS_mmap: case SYS_munmap: case SYS_mremap: case SYS_mprotect: case SYS_madvise: case SYS_brk:
        return TRACE_THREAD_BLOCKED;
#ifdef __x86_64__
    case SYS_vfork:
        return TRACE_THREAD_WAITS_FOR_CHILD;
    case SYS_open: case SYS_stat: case SYS_lstat:
        return TRACE_THREAD_WAITS_FOR_FILE;
    case SYS_poll:
        return wait_in_poll(wait, arguments[0], (unsigned)arguments[1]);
    case SYS_select:
        return wait_in_select(wait, arguments);
    case SYS_epoll_wait:
        return wait_in_epoll(wait, (int)arguments[0]);
#endif
    default:
        return TRACE_THREAD_UNKNOWN;
    }
    /* clang-format on */
}
