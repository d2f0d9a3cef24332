#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/draft.h"
#include "base/idmap.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/selection_options.h"
#include "digest/digest.h"
#include "job/task.h"
#include "run/discover.h"

#define DEFAULT_FOLDER "digests"

struct request {
    struct run_options run;
    const char *folder;
    bool is_local, wants_help;
};

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "Options"},
    {"output", "DIR", "the folder to write to (default " DEFAULT_FOLDER ")", option_file, FIELD(folder), 'o'},
    {"local", NULL, "each node sees only its own traces, though\nthey name several hosts, as containers do",
     option_flag, FIELD(is_local)},
    {"symbols", "DIR", SYMBOLS_HELP, option_symbols, FIELD(run.symbols)},
    {"threads", "N", "how many cores to keep busy (default: all)", option_count, FIELD(run.threads)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
    STEP_OPTIONS,
    TOKEN_OPTIONS,
};

static const struct option_table options = {"digest", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel digest [OPTION]... TRACE...\n\n"
         "Reduces each process of a run to a small file, so that a large run can be read\n"
         "where it lies and reported on elsewhere. Under mpirun or srun, each task takes\n"
         "its own share of the processes.\n\n"
         "  srun zernel digest /scratch/job -o ~/digests\n"
         "  zernel analyze ~/digests");
    options_print_help(&options);
    return 0;
}

/* "rank3.node7.4242.1760000000.zdigest". A restarted container has the host and pid that it had before, so the last
 * part is when it began. An import may say nothing of itself, and has a hash of its path there. */
static const char *name_of(struct arena *arena, const struct process_summary *process, int64_t started_ns) {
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

static const char *folder_of(const struct request *request) {
    return request->folder ?: DEFAULT_FOLDER;
}

struct tally {
    size_t written;
    int64_t bytes;
};

static int save(const struct request *request, struct summary *summary, int64_t started_ns, struct tally *tally,
                struct error *err) {
    const char *folder = folder_of(request);
    if (mkdir(folder, 0777) < 0 && errno != EEXIST)
        return error_set(err, "cannot make the folder %s: %m", folder);
    const char *name = name_of(&summary->arena, summary->processes.items[0], started_ns);
    const char *path = arena_printf(&summary->arena, "%s/%s", folder, name);
    if (!request->folder && access(path, F_OK) == 0)
        return error_set(err, "%s exists; give `-o " DEFAULT_FOLDER "` to replace it, or name another folder", path);
    struct draft draft;
    if (draft_open(&draft, path, request->folder != NULL, err) < 0)
        return -1;
    int rc = digest_write(summary, draft.file, err);
    tally->bytes += ftello(draft.file);
    tally->written++;
    return draft_close(&draft, rc, err);
}

/* A process that was only found is passed over if it cannot be read: a task that fails makes the launcher end all. */
static int digest_process(const struct request *request, struct discovery *run, size_t index, struct tally *tally,
                          struct error *err) {
    struct summary summary = {0};
    int rc = run_analyze_alone(run, index, &request->run, &summary, err);
    if (rc == 0) {
        const struct identity *identity = run->processes.items[index].identity;
        rc = save(request, &summary, identity ? identity->started_ns : 0, tally, err);
    } else if (!run->processes.items[index].named && run->processes.count > 1) {
        fprintf(stderr, "zernel: left out %s\n", text_printable(&run->arena, err->message));
        rc = 0;
    }
    summary_free(&summary);
    return rc;
}

static uint64_t start_key(long pid, long started_s) {
    return idmap_pair((uint32_t)pid, (uint32_t)started_s);
}

/* Whether a digest, by its name, has the place of one of the run's processes and is none of them. Those of other
 * nodes may be there too, so a place is a rank, or for a process with none a host. */
static bool is_of_other_run(const char *name, const struct idmap *starts, const struct strtab *places) {
    const char *host = strchr(name, '.'), *numbers = name + strlen(name);
    for (int dots = 0; numbers && dots < 3; dots++)
        numbers = memrchr(name, '.', (size_t)(numbers - name));
    long pid, started_s;
    return numbers && numbers > host && text_ends_with(name, DIGEST_SUFFIX) &&
           sscanf(numbers, ".%ld.%ld", &pid, &started_s) == 2 && !idmap_get(starts, start_key(pid, started_s)) &&
           (strtab_find(places, name, (size_t)(host - name)) || strtab_find(places, host, (size_t)(numbers - host)));
}

/* The digests in a folder make one report, and cannot say which run they are from. */
static int check_folder(const char *folder, struct discovery *run, struct error *err) {
    struct idmap starts = {0};
    struct strtab places = {0};
    array_each(process, &run->processes) {
        const struct identity *identity = process->identity;
        if (!identity)
            continue;
        *idmap_slot(&starts, start_key(identity->pid, identity->started_ns / SECOND)) = true;
        strtab_id(&places, identity->rank < 0 ? arena_printf(&run->arena, ".%s", identity->host)
                                              : arena_printf(&run->arena, "rank%ld", identity->rank));
    }
    int rc = 0;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; rc == 0 && listing && (entry = readdir(listing));)
        if (is_of_other_run(entry->d_name, &starts, &places))
            rc = error_set(err, "%s holds %s, which is from another run; give -o a folder for this one", folder,
                           entry->d_name);
    if (listing)
        closedir(listing);
    idmap_free(&starts);
    strtab_free(&places);
    return rc;
}

static int digest_share(const struct request *request, struct discovery *run, struct error *err) {
    /* Traces from one host may lie on that node's own disk, where the tasks of other nodes cannot take their share. */
    struct task task = task_find(request->is_local || !run->has_several_hosts);
    array_append(&run->notes, &run->losses);
    for (size_t i = 0; task.index == 0 && i < run->notes.count; i++)
        fprintf(stderr, "zernel: %s\n", text_printable(&run->arena, run->notes.items[i]));

    struct tally tally = {0};
    int rc = 0;
    for (size_t i = task.index; i < run->processes.count && rc == 0; i += task.count)
        rc = digest_process(request, run, i, &tally, err);
    if (rc < 0)
        return -1;
    if (!tally.written && task.count == 1)
        return error_set(err, "no process could be read, so there are no digests");
    if (task.count > 1)
        printf("Task %zu of %zu: ", task.index, task.count);
    printf("Digested %zu of %zu process%s into %s (%s).\n", tally.written, run->processes.count,
           run->processes.count == 1 ? "" : "es", text_printable(&run->arena, folder_of(request)),
           units_bytes(tally.bytes).text);
    return 0;
}

static int serve(struct request *request, int argc, char **argv, struct error *err) {
    int first = options_parse(&options, request, argc, argv, err);
    if (first < 0)
        return -1;
    if (request->wants_help)
        return print_help();
    if (first == argc)
        return error_set(err, "no trace given; try `zernel digest trace.zst` or `zernel digest --help`");
    if (selection_check(&request->run, err) < 0)
        return -1;

    struct discovery run = {0};
    int rc = discover(&run, (const char *const *)argv + first, (size_t)(argc - first), err);
    rc = rc ?: check_folder(folder_of(request), &run, err);
    rc = rc ?: digest_share(request, &run, err);
    discovery_free(&run);
    return rc;
}

static int digest(int argc, char **argv, struct error *err) {
    struct request request = {0};
    int rc = serve(&request, argc, argv, err);
    symbol_files_free(&request.run.symbols);
    return rc;
}

const struct command digest_command = {"digest", "reduce each rank's trace to a small file, to merge elsewhere",
                                       digest};
