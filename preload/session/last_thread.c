#include "last_thread.h"

#include "../record/descriptors.h"
#include "../record/proc_file.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>

/* Fields of /proc/PID/stat, counted from the state. */
enum { STAT_THREADS = 17 };

enum { TICKS_PER_LOOK = 3 };

static struct buffer text;

static const char *read_state(void) {
    const char *name_end = strrchr(proc_file_read(&text, "/proc/self/stat"), ')');
    return name_end && name_end[1] ? name_end + 2 : "";
}

/* Returns a thread's signal mask, or 0 if it cannot be read. */
static uint64_t blocked_signals(const char *folder, const char *thread) {
    return blocked_signals_in(proc_file_read(&text, "%s/%s/status", folder, thread));
}

/* The shim's threads are recognised by their signal mask: see worker_block_signals. */
static uint64_t count_own_threads(void) {
    uint64_t own_mask = blocked_signals("/proc", "thread-self"), count = 0;
    DIR *folder = own_mask ? opendir("/proc/self/task") : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count += *entry->d_name != '.' && blocked_signals("/proc/self/task", entry->d_name) == own_mask;
    if (folder)
        closedir(folder);
    return count;
}

/* A listing of the threads can miss one that comes and goes, so it is compared with the count that Linux keeps. That
 * count includes the main thread, even after it has ended. */
static bool are_only_ours_left(void) {
    if (*read_state() != 'Z')
        return false;
    uint64_t own = count_own_threads();
    return reading_at(read_state(), STAT_THREADS) - 1 == own + 1;
}

static void *exit_as_last(void *unused) {
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    exit(0);
}

/* The exit runs on a new thread, since its handlers need the job's descriptors and wait for the shim's threads. */
static void start_exit(void *has_started) {
    pthread_t thread;
    *(bool *)has_started = pthread_create(&thread, NULL, exit_as_last, NULL) == 0;
}

void last_thread_check(void) {
    static unsigned ticks;
    static bool is_exiting;
    if (!is_exiting && ++ticks % TICKS_PER_LOOK == 0 && are_only_ours_left())
        with_job_descriptors(start_exit, &is_exiting);
}
