#include "job/topology.h"

#include <stdio.h>

#include "base/number_list.h"
#include "job/text_file.h"
#include "runs/identity.h"

enum { MAX_NODES = 1024 };

static char *read_after(struct arena *arena, const char *path, const char *key) {
    return line_after(arena, text_file_read(arena, AT_FDCWD, path), key);
}

/* Returns a file's first line, or "". */
static char *read_line(struct arena *arena, const char *folder, const char *name) {
    return read_after(arena, arena_printf(arena, "%s/%s", folder, name), "");
}

static const char *if_list(const char *text) {
    return text && *text && number_list_is_valid(text) ? text : NULL;
}

/* In cgroup v2, cpu.max is "QUOTA PERIOD". No quota is written as "max" there, and as -1 in v1. */
static double quota_in(struct arena *arena, const char *folder) {
    char *max = read_line(arena, folder, "cpu.max"), *rest;
    double quota = strtod(*max ? max : read_line(arena, folder, "cpu.cfs_quota_us"), &rest);
    double period = strtod(*max ? rest : read_line(arena, folder, "cpu.cfs_period_us"), NULL);
    return quota > 0 && period > 0 ? quota / period : NAN;
}

/* Returns the smallest quota of the cgroup and its ancestors, since a pod's or a job's is set some levels up. */
static double quota_under(struct arena *arena, const char *mount, const char *key) {
    char *group = read_after(arena, "/proc/self/cgroup", key);
    double tightest = quota_in(arena, mount);
    for (char *slash; group && (slash = strrchr(group, '/')); *slash = '\0')
        tightest = fmin(tightest, quota_in(arena, arena_printf(arena, "%s%s", mount, group)));
    return tightest;
}

void topology_read(struct environment *environment) {
    struct arena *arena = &environment->arena;
    environment->allowed_cpus = if_list(read_after(arena, "/proc/self/status", "Cpus_allowed_list:"));
    environment->quota_cpus = fmin(quota_under(arena, "/sys/fs/cgroup", "0::"),
                                   fmin(quota_under(arena, "/sys/fs/cgroup/cpu", ":cpu,cpuacct:"),
                                        quota_under(arena, "/sys/fs/cgroup/cpu", ":cpu:")));

    const char *online = if_list(read_line(arena, "/sys/devices/system/node", "online"));
    for (int id = 0; online && id < MAX_NODES; id++) {
        if (!number_list_holds(online, id))
            continue;
        const char *folder = arena_printf(arena, "/sys/devices/system/node/node%d", id);
        const char *kib = read_after(arena, arena_printf(arena, "%s/meminfo", folder), "MemTotal:");
        array_push(&environment->nodes, (struct numa_node){id, kib ? strtoll(kib, NULL, 10) * 1024 : UNKNOWN,
                                                           if_list(read_line(arena, folder, "cpulist"))});
    }
}

void topology_locate_gpu(struct arena *arena, const char *address, struct environment_gpu *gpu) {
    unsigned domain, bus, slot, function;
    if (sscanf(address, "%x:%x:%x.%x", &domain, &bus, &slot, &function) != 4)
        return;
    gpu->pci_address = arena_printf(arena, "%04x:%02x:%02x.%x", domain, bus, slot, function);
    const char *folder = arena_printf(arena, "/sys/bus/pci/devices/%s", gpu->pci_address);
    int64_t node = fact_number(read_line(arena, folder, "numa_node"), -1);
    gpu->local_cpus = node >= 0 ? if_list(read_line(arena, folder, "local_cpulist")) : NULL;
    gpu->numa_node = gpu->local_cpus ? node : UNKNOWN;
}
