#include "job/digest_task.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/idmap.h"
#include "base/output_file.h"
#include "base/text.h"
#include "base/units.h"
#include "digest/digest.h"

/* The innermost launcher comes first, since mpirun may itself run under Slurm. A Slurm batch script is not a task. */
static const struct launcher {
    const char *index, *count;
    const char *node_index, *node_count;
    const char *node_list; /* the node's tasks, separated by commas, if no variable counts them */
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", NULL},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", NULL},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", NULL, "SLURM_GTIDS"},
};

static int64_t number_in(const char *variable) {
    return fact_number(getenv(variable) ?: "", -1);
}

static int64_t items_in(const char *variable) {
    int64_t count = 0;
    for (const char *comma = getenv(variable); comma && *comma; comma = strchr(comma + 1, ','))
        count++;
    return count;
}

struct task_index {
    size_t index, count;
};

/* Returns this process's index among the tasks that mpirun or srun started, or among only those on its node. If there
 * is no launcher, or it does not say, the result is 0 of 1. */
static struct task_index task_index_find(bool on_node) {
    for (const struct launcher *launcher = launchers; launcher < launchers + COUNT_OF(launchers); launcher++) {
        int64_t index = number_in(on_node ? launcher->node_index : launcher->index);
        int64_t count = number_in(launcher->count);
        if (on_node && count > 0)
            count = launcher->node_list ? items_in(launcher->node_list) : number_in(launcher->node_count);
        if (index >= 0 && index < count)
            return (struct task_index){(size_t)index, (size_t)count};
    }
    return (struct task_index){0, 1};
}

/* A name is like "rank3.node7.4242.1760000000.zdigest". A restarted container keeps its host and pid, so the last
 * number is the start time. An imported trace may lack one, and gets a hash of its path instead. */
static const char *digest_name(struct arena *arena, const struct process_summary *process, int64_t started_ns) {
    char *name = arena_printf(arena, "%s%s%s.%lu" DIGEST_SUFFIX,
                              process->rank == UNKNOWN ? "unranked" : arena_printf(arena, "rank%ld", process->rank),
                              process->host ? arena_printf(arena, ".%.64s", process->host) : "",
                              process->pid == UNKNOWN ? "" : arena_printf(arena, ".%ld", process->pid),
                              started_ns ? (uLong)started_ns / 1000000000
                                         : crc32_z(0, (const Bytef *)process->path, strlen(process->path)));
    for (char *letter = name; *letter; letter++)
        *letter = isalnum((unsigned char)*letter) || strchr(".-", *letter) ? *letter : '_';
    return name;
}

static const char *folder_of(const struct digest_task *task) {
    return task->folder ?: DEFAULT_DIGEST_FOLDER;
}

static int save(struct digest_task *task, struct run_result *run, int64_t started_ns, struct error *err) {
    const char *folder = folder_of(task);
    if (mkdir(folder, 0777) < 0 && errno != EEXIST)
        return error_set(err, "cannot make the folder %s: %m", folder);
    const char *name = digest_name(&run->summary.arena, run->summary.processes.items[0], started_ns);
    const char *path = arena_printf(&run->summary.arena, "%s/%s", folder, name);
    if (!task->folder && access(path, F_OK) == 0)
        return error_set(err, "%s exists; give `-o " DEFAULT_DIGEST_FOLDER "` to replace it, or name another folder",
                         path);
    struct output_file written;
    if (output_file_open(&written, path, task->folder != NULL, err) < 0)
        return -1;
    int rc = digest_write(run, written.file, err);
    task->written_bytes += ftello(written.file);
    task->written++;
    return output_file_close(&written, rc, err);
}

/* An unreadable process is skipped unless the user named it, because one failed task makes the launcher end them
 * all. */
static int digest_process(struct digest_task *task, struct discovery *run, size_t index,
                          const struct run_options *options, struct error *err) {
    struct run_result result = {0};
    int rc = run_analyze_alone(run, index, options, &result, err);
    if (rc == 0) {
        const struct identity *identity = run->processes.items[index].identity;
        rc = save(task, &result, identity ? identity->started_ns : 0, err);
    } else if (!run->processes.items[index].named && run->processes.count > 1) {
        fprintf(stderr, "zernel: left out %s\n", text_printable(&run->arena, err->message));
        rc = 0;
    }
    run_result_free(&result);
    return rc;
}

static uint64_t start_key(long pid, long started_s) {
    return idmap_pair((uint32_t)pid, (uint32_t)started_s);
}

/* Returns whether a digest's name has the rank of one of this run's processes, but another pid or start time. For a
 * process with no rank, the host is compared instead. Other nodes' digests may rightly be in the folder. */
static bool is_of_other_run(const char *name, const struct idmap *starts, const struct strtab *ranks_and_hosts) {
    const char *host = strchr(name, '.'), *numbers = name + strlen(name);
    for (int dots = 0; numbers && dots < 3; dots++)
        numbers = memrchr(name, '.', (size_t)(numbers - name));
    long pid, started_s;
    return numbers && numbers > host && text_ends_with(name, DIGEST_SUFFIX) &&
           sscanf(numbers, ".%ld.%ld", &pid, &started_s) == 2 && !idmap_get(starts, start_key(pid, started_s)) &&
           (strtab_find(ranks_and_hosts, name, (size_t)(host - name)) ||
            strtab_find(ranks_and_hosts, host, (size_t)(numbers - host)));
}

/* All the digests in a folder are merged into one report, so a folder with another run's digests is refused. */
static int check_folder(const char *folder, struct discovery *run, struct error *err) {
    struct idmap starts = {0};
    struct strtab ranks_and_hosts = {0};
    array_each(process, &run->processes) {
        const struct identity *identity = process->identity;
        if (!identity)
            continue;
        *idmap_slot(&starts, start_key(identity->pid, identity->started_ns / SECOND)) = true;
        strtab_id(&ranks_and_hosts, identity->rank < 0 ? arena_printf(&run->arena, ".%s", identity->host)
                                                       : arena_printf(&run->arena, "rank%ld", identity->rank));
    }
    int rc = 0;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; rc == 0 && listing && (entry = readdir(listing));)
        if (is_of_other_run(entry->d_name, &starts, &ranks_and_hosts))
            rc = error_set(err, "%s holds %s, which is from another run; give -o a folder for this one", folder,
                           entry->d_name);
    if (listing)
        closedir(listing);
    idmap_free(&starts);
    strtab_free(&ranks_and_hosts);
    return rc;
}

int digest_task_run(struct digest_task *task, struct discovery *run, const struct run_options *options,
                    struct error *err) {
    if (check_folder(folder_of(task), run, err) < 0)
        return -1;
    /* Traces from one host may lie on that node's own disk, where the tasks of other nodes cannot take their share. */
    struct task_index share = task_index_find(task->is_local || !run->has_several_hosts);
    if (share.index == 0)
        discovery_print_notes(run);

    for (size_t i = share.index; i < run->processes.count; i += share.count)
        if (digest_process(task, run, i, options, err) < 0)
            return -1;
    if (!task->written && share.count == 1)
        return error_set(err, "no process could be read, so there are no digests");
    if (share.count > 1)
        printf("Task %zu of %zu: ", share.index, share.count);
    printf("Digested %zu of %zu process%s into %s (%s).\n", task->written, run->processes.count,
           run->processes.count == 1 ? "" : "es", text_printable(&run->arena, folder_of(task)),
           units_bytes(task->written_bytes).text);
    return 0;
}
