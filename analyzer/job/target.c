#include "job/target.h"

#include <dirent.h>
#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/text.h"
#include "job/text_file.h"

/* The last pid on the NStgid line is that of the innermost namespace, and the second Uid is the effective one. */
static void read_status(struct target *target) {
    struct arena *arena = &target->arena;
    const char *status = text_file_read(arena, target->folder, "status");
    target->pid = (pid_t)strtol(line_after(arena, status, "\nTgid:") ?: "", NULL, 10);
    const char *inner_pid = strrchr(line_after(arena, status, "\nNStgid:") ?: "", '\t');
    target->inner_pid = inner_pid ? (pid_t)strtol(inner_pid, NULL, 10) : target->pid;
    target->user = (uid_t)strtoul(strchrnul(line_after(arena, status, "\nUid:") ?: "", '\t'), NULL, 10);
}

static void read_command(struct target *target) {
    char text[1024];
    size_t length = text_file_read_start(target->folder, "cmdline", text, sizeof text);
    while (length && !text[length - 1])
        length--;
    for (size_t i = 0; i < length; i++)
        text[i] = text[i] && text[i] != '\n' ? text[i] : ' ';
    target->command = arena_strdup(&target->arena, text);
}

static pid_t find_writer(const struct target *target) {
    struct dirent **threads = NULL;
    pid_t writer = 0;
    for (int count = scandirat(target->folder, "task", &threads, NULL, NULL); count-- > 0; free(threads[count])) {
        char path[sizeof "task//comm" + sizeof threads[count]->d_name], name[32];
        snprintf(path, sizeof path, "task/%s/comm", threads[count]->d_name);
        if (!writer && text_file_read_start(target->folder, path, name, sizeof name) &&
            strcmp(name, CONTROL_THREAD_NAME "\n") == 0)
            writer = (pid_t)strtol(threads[count]->d_name, NULL, 10);
    }
    free(threads);
    return writer;
}

/* Lists the files that the process has mapped as executable. */
static void list_binaries(const struct target *target, struct strtab *paths) {
    for (char *rest = text_file_read(&paths->arena, target->folder, "maps"), *line; (line = strsep(&rest, "\n"));) {
        const char *path = strchr(line, '/');
        if (path && text_starts_with(strchr(line, ' '), " r-x"))
            strtab_id(paths, path);
    }
}

static bool maps_shim(const struct target *target) {
    struct strtab paths = {0};
    list_binaries(target, &paths);
    bool found = array_find(path, &paths.texts, text_starts_with(basename(*path), "libzernel_trace.so"));
    strtab_free(&paths);
    return found;
}

const char *user_name(struct arena *arena, uid_t user) {
    const struct passwd *entry = getpwuid(user);
    return entry ? arena_strdup(arena, entry->pw_name) : arena_printf(arena, "%u", user);
}

static int target_open(struct target *target, pid_t pid, struct error *err) {
    *target = (struct target){.root = -1, .segments_folder = -1};
    target->folder = open(arena_printf(&target->arena, "/proc/%d", pid), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    read_status(target);
    if (!target->pid)
        return error_set(err, "there is no process %d; `zernel ps` lists those that can be traced", pid);
    if (geteuid() != 0 && geteuid() != target->user)
        return error_set(err, "process %d belongs to user %s, and only that user and root may control it", pid,
                         user_name(&target->arena, target->user));

    struct stat pid_namespace;
    target->root = openat(target->folder, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (target->root < 0 || fstatat(target->folder, "ns/pid", &pid_namespace, 0) < 0)
        return errno == ENOENT ? error_set(err, "process %d has ended", pid)
                               : error_set(err,
                                           "cannot look into /proc/%d: %m; run as the user and group that "
                                           "started it, or as root with CAP_SYS_PTRACE",
                                           pid);
    target->pid_namespace = pid_namespace.st_ino;
    read_command(target);
    target->writer = find_writer(target);
    target->has_shim = target->writer || maps_shim(target);
    return 0;
}

static void target_close(struct target *target) {
    const int descriptors[] = {target->folder, target->root, target->segments_folder};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    arena_free(&target->arena);
}

int targets_add(target_list *targets, pid_t pid, struct error *err) {
    struct target target;
    int rc = target_open(&target, pid, err);
    if (rc == 0 && !array_find(other, targets, other->pid == target.pid))
        array_push(targets, target);
    else
        target_close(&target);
    return rc;
}

void targets_add_preloaded(target_list *targets, bool must_use_cuda) {
    struct dirent **entries = NULL;
    int count = scandir("/proc", &entries, NULL, versionsort);
    for (int i = 0; i < count; free(entries[i++])) {
        pid_t pid = (pid_t)strtol(entries[i]->d_name, NULL, 10);
        struct target target;
        struct error ignored;
        if (pid <= 0 || pid == getpid())
            continue;
        if (target_open(&target, pid, &ignored) == 0 && (must_use_cuda ? target.writer : target.has_shim))
            array_push(targets, target);
        else
            target_close(&target);
    }
    free(entries);
}

void targets_free(target_list *targets) {
    array_free_each(target, targets, target_close(target));
}

int target_check_shim(const struct target *target, struct error *err) {
    if (!target->has_shim)
        return error_set(err,
                         "process %d was started without the shim, which cannot be added later; start it as "
                         "`" HOW_TO_PRELOAD "`",
                         target->pid);
    if (!target->writer)
        return error_set(err,
                         "process %d has the shim, but has not used CUDA yet; try again when it has, or, if it is "
                         "a launcher, find its workers with `zernel ps`",
                         target->pid);
    return 0;
}

/* Returns the state letter that ps shows, or 0 if the thread has gone. */
static char writer_state(const struct target *target) {
    char path[32], text[128];
    snprintf(path, sizeof path, "task/%d/stat", target->writer);
    text_file_read_start(target->folder, path, text, sizeof text);
    const char *name_end = strrchr(text, ')');
    return name_end && name_end[1] ? name_end[2] : '\0';
}

bool target_is_alive(const struct target *target) {
    return !strchr("ZX", writer_state(target));
}

bool target_is_suspended(const struct target *target) {
    char state = writer_state(target);
    return state == 'T' || state == 't';
}

void target_find_binaries(const struct target *target, struct symbol_files *symbols) {
    struct strtab paths = {0};
    list_binaries(target, &paths);
    array_each(path, &paths.texts) {
        const char *theirs = arena_printf(&paths.arena, "/proc/self/fd/%d%s", target->root, *path);
        struct stat here, there;
        if (stat(theirs, &there) == 0 && S_ISREG(there.st_mode) &&
            (stat(*path, &here) < 0 || here.st_dev != there.st_dev || here.st_ino != there.st_ino))
            symbol_files_add(symbols, theirs);
    }
    strtab_free(&paths);
}
