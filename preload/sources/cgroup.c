#include "cgroup.h"

#include "../record/proc_file.h"

#include <limits.h>
#include <stdio.h>

static struct {
    int version; /* 0 if it was not found */
    char folder[PATH_MAX];
    int mount_length; /* the length of the mount point in `folder`; no cgroup above it is visible */
    struct buffer text;
} cgroup;

static bool lists_cpu(char *list) {
    for (const char *item; (item = strsep(&list, ","));)
        if (strcmp(item, "cpu") == 0)
            return true;
    return false;
}

/* Lines are ID:CONTROLLERS:PATH. Where both versions are mounted, version 1 is used if it has the cpu controller. */
static int find_membership(char path[PATH_MAX]) {
    int version = 0;
    char *text = proc_file_read(&cgroup.text, "/proc/self/cgroup");
    for (char *line; version != 1 && (line = strsep(&text, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        int found = !line ? 0 : !*controllers ? 2 : lists_cpu(controllers);
        if (found) {
            version = found;
            snprintf(path, PATH_MAX, "%s", line);
        }
    }
    return version;
}

static char *word_after(char **line, int skipped) {
    while (skipped--)
        strsep(line, " ");
    return strsep(line, " ");
}

/* A container may be given just its own part of the hierarchy, whose root is then not "/". */
static const char *path_below(const char *root, const char *path) {
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    bool is_below = strncmp(path, root, length) == 0 && path[length] == '/' && path[length + 1];
    return is_below && !strstr(path, "/..") ? path + length : "";
}

/* Lines are ID PARENT DEVICE ROOT MOUNT ... - TYPE SOURCE OPTIONS. A later mount may hide an earlier one. */
void cgroup_locate(void) {
    char path[PATH_MAX];
    int version = find_membership(path);
    cgroup.version = 0;
    char *text = proc_file_read(&cgroup.text, "/proc/self/mountinfo");
    for (char *line; version && (line = strsep(&text, "\n"));) {
        char *tail = strstr(line, version == 1 ? " - cgroup " : " - cgroup2 ");
        if (!tail || (version == 1 && !lists_cpu(strrchr(tail, ' ') + 1)))
            continue;
        const char *root = word_after(&line, 3), *mount = word_after(&line, 0);
        if (mount && snprintf(cgroup.folder, PATH_MAX, "%s%s", mount, path_below(root, path)) < PATH_MAX) {
            cgroup.version = version;
            cgroup.mount_length = (int)strlen(mount);
        }
    }
}

static const char *read_file(int folder_length, const char *name) {
    return proc_file_read(&cgroup.text, "%.*s/%s", folder_length, cgroup.folder, name);
}

/* Returns 0 if there is no quota, which the files spell "max" or "-1". */
static uint64_t quota_millicpus(int folder_length) {
    const char *text = read_file(folder_length, cgroup.version == 1 ? "cpu.cfs_quota_us" : "cpu.max");
    trace_reading quota = reading_at(text, 0);
    if (!quota)
        return 0;
    trace_reading period =
        cgroup.version == 1 ? reading_at(read_file(folder_length, "cpu.cfs_period_us"), 0) : reading_at(text, 1);
    return period > 1 ? (quota - 1) * 1000 / (period - 1) : 0;
}

static void read_counters(int folder_length, struct cgroup_reading *reading) {
    const char *stat = read_file(folder_length, "cpu.stat");
    trace_reading throttled_us = reading_named(stat, "throttled_usec");
    reading->periods = reading_named(stat, "nr_periods");
    reading->throttled_periods = reading_named(stat, "nr_throttled");
    reading->throttled_ns = throttled_us ? (throttled_us - 1) * 1000 + 1 : reading_named(stat, "throttled_time");
}

/* Kubernetes and Slurm may set the quota on a pod or a job, some levels up, and throttling is counted there. */
struct cgroup_reading cgroup_read(void) {
    struct cgroup_reading reading = {0};
    if (!cgroup.version)
        return reading;
    uint64_t tightest = 0;
    int tightest_length = 0, length = (int)strlen(cgroup.folder);
    for (int level = 0; length >= cgroup.mount_length; level++) {
        uint64_t quota = quota_millicpus(length);
        if (quota && (!tightest || quota < tightest)) {
            tightest = quota;
            tightest_length = length;
            reading.level = level;
        }
        while (--length > 0 && cgroup.folder[length] != '/')
            continue;
    }
    reading.quota_millicpus = tightest + 1;
    if (tightest)
        read_counters(tightest_length, &reading);
    return reading;
}
