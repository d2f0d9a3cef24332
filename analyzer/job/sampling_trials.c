#include "job/sampling_trials.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* As in the shim, close_range is called only if glibc has it. */
#if !__GLIBC_PREREQ(2, 34)
int close_range(unsigned first, unsigned last, int flags);
#endif
#pragma weak close_range
enum { UNSHARE_FIRST = 2 };

/* What a trial of a process's memory reads. A forked child has it at the same address. */
static const char MARK = 'z';

struct trial {
    int (*run)(void); /* returns 0 or an errno */
    const char *action, *fix;
};

static int try_own_descriptors(void) {
    return (close_range && close_range(0, ~0U, UNSHARE_FIRST) == 0) || unshare(CLONE_FILES) == 0 ? 0 : errno;
}

/* A /proc of another pid namespace has other numbers for the same threads. */
static int try_proc(void) {
    char number[16] = "";
    return readlink("/proc/self", number, sizeof number - 1) < 0 ? errno : atoi(number) == getpid() ? 0 : ESRCH;
}

/* The child ends after its trial, so it closes nothing. */
static int read_proc(pid_t pid, const char *path, const void *offset, char *out, size_t size_bytes) {
    char folder_path[32];
    snprintf(folder_path, sizeof folder_path, "/proc/%d", pid);
    int folder = open(folder_path, O_RDONLY | O_DIRECTORY), file = folder < 0 ? -1 : openat(folder, path, O_RDONLY);
    ssize_t got = file < 0 ? -1 : pread(file, out, size_bytes, (off_t)offset);
    return got < 0 ? errno : got ? 0 : ENODATA;
}

static int read_own_thread(const char *name, const void *offset, char *out, size_t size_bytes) {
    char path[64];
    snprintf(path, sizeof path, "task/%d/%s", getpid(), name);
    return read_proc(getpid(), path, offset, out, size_bytes);
}

static int try_own_memory(void) {
    char copy;
    return read_own_thread("mem", &MARK, &copy, 1);
}

/* The sampler cannot read a filter that it inherits, so under any filter it does not risk this call. */
static int try_process_vm_readv(void) {
    char copy;
    struct iovec local = {&copy, 1}, remote = {(void *)&MARK, 1};
    return prctl(PR_GET_SECCOMP) > 0 ? EPERM : process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == 1 ? 0 : errno;
}

static int try_syscall(void) {
    char text[256];
    return read_own_thread("syscall", NULL, text, sizeof text);
}

/* A kernel that keeps no such totals may still have the file, with zeros in it. */
static int try_schedstat(void) {
    char text[256] = "";
    int error = read_own_thread("schedstat", NULL, text, sizeof text - 1);
    return error ?: strpbrk(text, "123456789") ? 0 : ENODATA;
}

/* The child waits on a pipe, so it ends when this process does, even if that is killed. */
static int try_child_memory(void) {
    int ends[2];
    char copy;
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0)
        return errno;
    if (!child)
        _exit(close(ends[1]) || read(ends[0], &copy, 1));
    int error = read_proc(child, "mem", &MARK, &copy, 1);
    close(ends[1]);
    waitpid(child, NULL, 0);
    return error;
}

static const struct trial
    OWN_DESCRIPTORS = {try_own_descriptors, "give a thread its own table of descriptors",
                       "Allow close_range or unshare in the container's seccomp profile."},
    PROC = {try_proc, "find itself in /proc", "Mount a /proc that belongs to the job's pid namespace."},
    OWN_MEMORY = {try_own_memory, "read its own /proc/PID/task/TID/mem",
                  "Allow the job to read that file, or run it with no seccomp filter."},
    PROCESS_VM_READV = {try_process_vm_readv, "call process_vm_readv", ""},
    SYSCALL = {try_syscall, "read its own /proc/PID/task/TID/syscall",
               "gVisor does not have that file, so use a runtime such as runc. Elsewhere, allow the job to read it."},
    SCHEDSTAT = {try_schedstat, "read its own /proc/PID/task/TID/schedstat",
                 "That needs a Linux kernel with CONFIG_SCHED_INFO, and not gVisor."},
    CHILD_MEMORY = {try_child_memory, "read a child's /proc/PID/mem",
                    "Set kernel.yama.ptrace_scope to 0 or 1. If it is already, see whether AppArmor or SELinux "
                    "forbids ptrace."};

static struct obstacle try_in_child(const struct trial *trial, struct arena *arena) {
    /* A child's status is lost while SIGCHLD is ignored, which a program can inherit. */
    sighandler_t saved = signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (!child) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        _exit(trial->run());
    }
    int status = 0;
    int error = child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 ? errno : WEXITSTATUS(status);
    signal(SIGCHLD, saved);
    if (WIFSIGNALED(status))
        return (struct obstacle){arena_printf(arena, "a process is killed when it tries to %s (%s)", trial->action,
                                              strsignal(WTERMSIG(status))),
                                 "A job may be killed too. Have the seccomp filter refuse calls rather than kill."};
    if (!error)
        return (struct obstacle){0};
    return (struct obstacle){arena_printf(arena, "a process cannot %s (%s)", trial->action, strerror(error)),
                             trial->fix};
}

/* The sampler opens files only in a table of its own, and does without one beside a library that tracks descriptors. */
static struct obstacle try_files(struct arena *arena) {
    Dl_info closer, glibc;
    if (dladdr(dlsym(RTLD_DEFAULT, "close"), &closer) && dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &glibc) &&
        closer.dli_fbase != glibc.dli_fbase && !strstr(closer.dli_fname, "/libpthread"))
        return (struct obstacle){
            arena_printf(arena, "%s replaces close, so the sampler opens no file", closer.dli_fname),
            "Leave that library out of LD_PRELOAD."};
    struct obstacle obstacle = try_in_child(&OWN_DESCRIPTORS, arena);
    return obstacle.reason ? obstacle : try_in_child(&PROC, arena);
}

struct sampling_obstacles sampling_try(struct arena *arena) {
    struct obstacle files = try_files(arena);
    struct sampling_obstacles obstacles = {files, files, files, files};
    if (!files.reason) {
        obstacles.stacks = try_in_child(&OWN_MEMORY, arena);
        obstacles.states = try_in_child(&SYSCALL, arena);
        obstacles.cpu_waits = try_in_child(&SCHEDSTAT, arena);
        obstacles.children = try_in_child(&CHILD_MEMORY, arena);
    }
    if (obstacles.stacks.reason && !try_in_child(&PROCESS_VM_READV, arena).reason)
        obstacles.stacks = (struct obstacle){0};
    return obstacles;
}
