#include "job/process_tree.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "job/text_file.h"

static const int64_t GRACE_NS = 3 * SECOND, KILL_NS = 30 * SECOND, POLL_NS = 10 * MILLISECOND;

struct process_entry {
    pid_t pid, parent;
};

/* Returns 0 if the process has gone. The line is "PID (NAME) STATE PARENT ...", and a name may hold anything. */
static pid_t parent_of(pid_t pid) {
    char path[32], line[256];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    text_file_read_start(AT_FDCWD, path, line, sizeof line);
    const char *name_end = strrchr(line, ')');
    return name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

static void list_descendants(pid_t root, pid_list *pids) {
    ARRAY(struct process_entry) all = {0};
    DIR *proc = opendir("/proc");
    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            array_push(&all, (struct process_entry){pid, parent_of(pid)});
    }
    if (proc)
        closedir(proc);
    for (size_t next = pids->count;; root = pids->items[next++]) {
        array_each(process, &all) {
            if (process->parent == root)
                array_push(pids, process->pid);
        }
        if (next == pids->count)
            break;
    }
    array_free(&all);
}

static void signal_descendants(int number) {
    pid_list pids = {0};
    list_descendants(getpid(), &pids);
    array_each(pid, &pids) {
        kill(*pid, number);
    }
    array_free(&pids);
}

/* Returns whether any child is left. */
static bool reap(pid_t command, int status_pipe) {
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
        if (pid == command && write(status_pipe, &status, sizeof status) < 0)
            break;
    return pid >= 0;
}

/* All the processes are stopped first, so that none sees another die and complains of it or restarts it. */
static void end_descendants(void) {
    signal_descendants(SIGSTOP);
    signal_descendants(SIGTERM);
    signal_descendants(SIGCONT);
    for (int64_t waited_ns = 0; reap(0, -1) && waited_ns < KILL_NS; waited_ns += POLL_NS) {
        if (waited_ns >= GRACE_NS)
            signal_descendants(SIGKILL);
        clock_sleep(POLL_NS);
    }
}

static _Noreturn void execute(const char *const *command, const char *const *settings, const int streams[3]) {
    for (int i = 0; i < 3; i++)
        dup2(streams[i], i);
    for (; *settings; settings++)
        putenv((char *)*settings); /* glibc removes a name that has no value */
    execvp(command[0], (char *const *)command);
    dprintf(STDERR_FILENO, "zernel: cannot run %s: %m\n", command[0]);
    _exit(127);
}

/* The supervisor ends the tree on SIGTERM, which this program sends and which its death sends too. It blocks every
 * other signal except SIGCHLD. */
static _Noreturn void supervise(pid_t program, int status_pipe, const sigset_t *mask, const char *const *command,
                                const char *const *settings, const int streams[3]) {
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGCHLD, SIG_DFL);
    pid_t child = getppid() == program ? fork() : -1;
    if (child == 0) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        execute(command, settings, streams);
    }
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    while (reap(child, status_pipe) && sigwaitinfo(&awaited, NULL) != SIGTERM) {
    }
    end_descendants();
    _exit(0);
}

int process_tree_start(struct process_tree *tree, const char *const *command, const char *const *settings,
                       const int streams[3], struct error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, "cannot start the job: %m");
    sigset_t all, mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    pid_t program = getpid();
    *tree = (struct process_tree){.supervisor = fork(), .status_pipe = ends[0]};
    if (tree->supervisor == 0)
        supervise(program, ends[1], &mask, command, settings, streams);
    int rc = tree->supervisor < 0 ? error_set(err, "cannot start the job: %m") : 0;
    sigprocmask(SIG_SETMASK, &mask, NULL);
    close(ends[1]);
    if (rc < 0)
        close(ends[0]);
    return rc;
}

bool process_tree_wait(struct process_tree *tree, int64_t ns) {
    if (!tree->has_ended && poll(&(struct pollfd){tree->status_pipe, POLLIN, 0}, 1, (int)(ns / MILLISECOND)) > 0) {
        tree->has_ended = true;
        if (read(tree->status_pipe, &tree->status, sizeof tree->status) != sizeof tree->status)
            tree->status = W_EXITCODE(0, SIGKILL); /* the supervisor itself must have been killed */
    }
    return tree->has_ended;
}

void process_tree_list(const struct process_tree *tree, pid_list *pids) {
    list_descendants(tree->supervisor, pids);
}

void process_tree_end(struct process_tree *tree) {
    kill(tree->supervisor, SIGTERM);
    TEMP_FAILURE_RETRY(waitpid(tree->supervisor, NULL, 0));
    close(tree->status_pipe);
}
