#include "descriptors.h"

#include "libraries.h"
#include "worker.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* close_range is called only if glibc has it. An older system may have a seccomp filter that does not know the call,
 * and would kill the job for it. */
#if !__GLIBC_PREREQ(2, 34)
int close_range(unsigned first, unsigned last, int flags);
#endif
#pragma weak close_range
enum { UNSHARE_FIRST = 2 };

enum { REQUEST_RUN = 2 };

static THREAD_LOCAL bool is_unshared;
static bool may_unshare;
static struct stat first_stderr;
static struct {
    void (*run)(void *argument);
    void *argument;
} request;

static void run_request(uint32_t requests) {
    if (requests & REQUEST_RUN)
        request.run(request.argument);
}

static struct worker proxy = {.name = "zernel-proxy", .period_ns = 3600 * SECOND, .iterate = run_request};

/* Closes this thread's copies of the job's descriptors, which would keep the job's pipes and sockets open. The job's
 * file locks are not affected. */
static void close_copies(void) {
    close(STDIN_FILENO); /* so that the folder can be opened, even at the limit */
    DIR *folder = opendir("/proc/thread-self/fd");
    if (!folder) {
        for (long number = sysconf(_SC_OPEN_MAX); number--;)
            close((int)number);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (*entry->d_name != '.' && atoi(entry->d_name) != dirfd(folder))
            close(atoi(entry->d_name));
    closedir(folder);
}

/* A preload that tracks the job's descriptors, as DAOS's and Darshan do, would mistake the shim's for the job's. */
void descriptors_prepare(void) {
    may_unshare = library_is_glibc(close);
}

bool descriptors_make_private(void) {
    if (!may_unshare)
        return false;
    /* close_range needs Linux 5.9, and containers often forbid unshare. */
    bool is_private = close_range && close_range(0, ~0U, UNSHARE_FIRST) == 0;
    if (!is_private && (is_private = unshare(CLONE_FILES) == 0))
        close_copies();
    /* Descriptors 0 to 2 are filled, so that what the C library prints on this thread cannot land in a trace. */
    for (int number = STDIN_FILENO; is_private && number <= STDERR_FILENO; number++)
        open("/", O_PATH);
    return is_private;
}

void descriptors_unshare(void) {
    is_unshared = may_unshare && worker_start(&proxy) == 0 && descriptors_make_private();
}

void with_job_descriptors(void (*run)(void *argument), void *argument) {
    if (!is_unshared) {
        run(argument);
        return;
    }
    request.run = run;
    request.argument = argument;
    worker_request(&proxy, REQUEST_RUN, INT64_MAX / 2);
}

void descriptors_note_stderr(void) {
    fstat(STDERR_FILENO, &first_stderr);
}

bool descriptors_is_stderr_unchanged(void) {
    struct stat now;
    return fstat(STDERR_FILENO, &now) == 0 && now.st_dev == first_stderr.st_dev && now.st_ino == first_stderr.st_ino;
}
