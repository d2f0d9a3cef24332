#include "job/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/temporary.h"
#include "base/text.h"
#include "base/units.h"
#include "job/notes.h"
#include "job/patches.h"
#include "job/request.h"
#include "job/stage.h"
#include "job/steady.h"
#include "job/tree.h"

/* Looks take no more than a fifth of one core, so that they hardly disturb the job that they measure. */
static const int64_t LOOK_NS = 250 * MILLISECOND, REST_PER_LOOK = 4;
/* A rank with no steps may be late, or on another machine, or one that never makes any. */
static const int64_t LATE_RANK_NS = 10 * SECOND;
/* The shim writes twice a second. */
static const int64_t TRACE_LAG_NS = 2 * SECOND;
static const int64_t WHOLE_TRACE_NS = SECOND * 3600 * 24 * 365;

typedef ARRAY(const char *) setting_list;

static int gather_settings(setting_list *settings, const struct launch *launch, const char *shim,
                           struct launched *launched, struct error *err) {
    struct arena *arena = &launched->arena;
    char folder[PATH_MAX]; /* in full, as the job may change its own */
    if (!realpath(launched->folder, folder))
        return error_set(err, "cannot use the folder %s: %s", launched->folder, strerror(errno));
    array_push(settings, stage_put_first(arena, "LD_PRELOAD", shim));
    array_push(settings, arena_printf(arena, "ZERNEL_OUTPUT=%s/" TRACE_DEFAULT_NAME, folder));
    array_push(settings, arena_printf(arena, "ZERNEL_JOB_FOLDER=%s", folder));
    array_push(settings, arena_printf(arena, "ZERNEL_RUN=%s", folder));
    array_push(settings, "ZERNEL_START");
    array_push(settings, "ZERNEL_DELAY");
    array_push(settings, "ZERNEL_DURATION");
    if (launch->steps || launch->watch) /* or what it has printed may be lost when it is stopped */
        array_push(settings, "PYTHONUNBUFFERED=1");
    const char *hook = patches_join(arena, PATCH_WATCH_OPTIMIZERS | PATCH_WATCH_PRECISION | PATCH_AFTER_TORCH, "",
                                    "after_import_of_torch(lambda: (watch_optimizers(), watch_precision()))\n");
    if (launch->steps || launch->watch || launch->hook)
        array_push(settings, stage_hook(arena, folder, arena_printf(arena, "%s%s", launch->hook ?: "", hook), err));
    if (!*array_last(settings))
        return -1;
    for (const char *const *setting = launch->environment; setting && *setting; setting++)
        array_push(settings, *setting);
    array_push(settings, NULL);
    return 0;
}

static int start_quietly(struct tree *tree, const char *const *command, const char *const *settings,
                         struct launched *launched, struct error *err) {
    launched->log = arena_printf(&launched->arena, "%s/job.log", launched->folder);
    int log = open(launched->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (log < 0)
        return error_set(err, "cannot write %s: %s", launched->log, strerror(errno));
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int rc = tree_start(tree, command, settings, (int[]){nothing, log, log}, err);
    close(nothing);
    close(log);
    return rc;
}

static int start(struct tree *tree, const struct workload *workload, const struct launch *launch,
                 struct launched *launched, struct error *err) {
    struct arena *arena = &launched->arena;
    const char **command = workload_command(workload, arena, err);
    const char *shim = command ? stage_find_shim(arena, err) : NULL;
    /* A command may bring its own GPU, as srun does. */
    if (!shim || (workload->kind == WORKLOAD_SCRIPT && stage_check_gpu(err) < 0))
        return -1;
    const char *program = basename(workload->words[0]);
    launched->name = arena_strdup(arena, program);
    launched->folder =
        stage_make_folder(arena, launch->save, arena_strndup(arena, program, strcspn(program, ".")), err);
    setting_list settings = {0};
    int rc = launched->folder ? gather_settings(&settings, launch, shim, launched, err) : -1;
    if (rc == 0 && launch->is_quiet) {
        rc = start_quietly(tree, command, settings.items, launched, err);
    } else if (rc == 0) {
        fprintf(stderr, "zernel: tracing %s\n", text_printable(arena, workload_in_words(workload, arena)));
        rc = tree_start(tree, command, settings.items, (int[]){STDIN_FILENO, STDERR_FILENO, STDERR_FILENO}, err);
    }
    array_free(&settings);
    return rc;
}

/* When things happened, from the job's start; 0 if they have not. */
struct milestones {
    int64_t stepped_ns;    /* the latest step that counts, or of the optimizer's first two */
    int64_t updated_ns[2]; /* those two */
};

static enum optimizer_seen optimizer_of(const char *folder, bool is_in_trace) {
    if (notes_have(folder, "optimizer 0"))
        return notes_have(folder, "optimizer 1") ? OPTIMIZER_STEPPED : OPTIMIZER_BUILT;
    return is_in_trace ? OPTIMIZER_STEPPED : OPTIMIZER_UNSEEN;
}

/* Until the trace shows the optimizer, a validation or the micro-batches of one step can pass for steps. It never shows
 * one that runs on the CPU or within a graph, so it is given the time of one more step. */
static bool awaits_training(const struct launch *launch, const struct launched *launched,
                            const struct steady_steps *steady, struct milestones *times) {
    static const char *const update_notes[] = {"optimizer 1", "optimizer 2"};
    if (!notes_have(launched->folder, "optimizer 0"))
        return launch->expects_training && !steady->has_update;
    for (size_t i = 0; i < COUNT_OF(update_notes); i++)
        if (!times->updated_ns[i] && notes_have(launched->folder, update_notes[i]))
            times->stepped_ns = times->updated_ns[i] = launched->elapsed_ns;
    int64_t shown_ns = times->updated_ns[1] + (times->updated_ns[1] - times->updated_ns[0]) + TRACE_LAG_NS;
    return !times->updated_ns[1] || (!steady->has_update && launched->elapsed_ns < shown_ns);
}

/* Returns whether the job has done enough. Steps that do not train must be there in two looks running, since a
 * model's layers, as they are set up, can pass for steps until the real ones begin. */
static bool look(struct follower *follower, const struct launch *launch, struct launched *launched,
                 struct milestones *times) {
    struct live_status status = {0};
    struct error ignored;
    bool is_read = follower_look(follower, &status, &ignored) == 0;
    struct steady_steps steady = steady_steps_of(&status.summary, launch, true);
    launched->optimizer = optimizer_of(launched->folder, steady.has_update);
    if (awaits_training(launch, launched, &steady, times))
        steady.count = 0;
    bool was_reached = launched->steps == steady.count;
    bool is_enough = launch->steps && steady.count == launch->steps &&
                     (steady.lacks_ranks ? was_reached && launched->elapsed_ns - times->stepped_ns > LATE_RANK_NS
                                         : was_reached || steady.is_training);
    launched->steps = steady.count;
    struct launch_progress progress = {launched->elapsed_ns, is_read ? &status.summary : NULL, steady.count};
    is_enough |= launch->watch && launch->watch(launch->user_data, &progress);
    live_status_free(&status);
    return is_enough;
}

static enum ending attend(struct tree *tree, struct follower *follower, const struct launch *launch,
                          struct launched *launched) {
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC), look_ns = 0;
    struct milestones times = {0};
    for (;;) {
        bool has_ended = tree_wait(tree, MAX(LOOK_NS, REST_PER_LOOK * look_ns));
        launched->elapsed_ns = clock_ns(CLOCK_MONOTONIC) - began_ns;
        if (launch->is_interrupted && launch->is_interrupted())
            return ENDED_INTERRUPTED;
        if (has_ended)
            return tree->status ? ENDED_BADLY : ENDED_WELL;

        size_t steps = launched->steps;
        int64_t cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        if ((launch->steps || launch->watch) && look(follower, launch, launched, &times))
            return ENDED_ENOUGH;
        look_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns;
        times.stepped_ns = launched->steps != steps ? launched->elapsed_ns : times.stepped_ns;
        if (launch->steps && launch->timeout_ns && launched->elapsed_ns - times.stepped_ns > launch->timeout_ns)
            return launched->steps == launch->steps ? ENDED_ENOUGH : ENDED_TIMED_OUT;
    }
}

/* A shim that does not answer leaves a trace that says that it is unfinished, which is then the truth. */
static void finish_traces(const struct tree *tree) {
    pid_list pids = {0};
    job_list jobs = {0};
    struct error ignored;
    tree_list(tree, &pids);
    array_each(pid, &pids) {
        jobs_add(&jobs, *pid, &ignored);
    }
    jobs_ask(&jobs, NULL, CONTROL_STOP, 0);
    jobs_free(&jobs);
    array_free(&pids);
}

int launch_run(const struct workload *workload, const struct launch *launch, struct launched *launched,
               struct error *err) {
    struct tree tree;
    if (start(&tree, workload, launch, launched, err) < 0)
        return -1;
    struct follower follower = {launched->folder,
                                .options = {.selection.last_ns = WHOLE_TRACE_NS, .steps = launch->step_options}};
    launched->ending = attend(&tree, &follower, launch, launched);
    follower_free(&follower);
    finish_traces(&tree);
    if (!launch->is_quiet && !tree.has_ended)
        fprintf(stderr, "zernel: stopping the job after %zu steady step%s%s\n", launched->steps,
                launched->steps == 1 ? "" : "s",
                workload->kind == WORKLOAD_COMMAND ? "; a launcher may complain of the signal" : "");
    tree_end(&tree);
    launched->optimizer = optimizer_of(launched->folder, launched->optimizer == OPTIMIZER_STEPPED);
    launched->choices = (struct precision_choices){
        .wants_fp32 = notes_have(launched->folder, "fp32"),
        .has_own = notes_have(launched->folder, "own precision"),
        .turns_tf32_off = notes_have(launched->folder, "tf32 off"),
    };
    stage_remove_hook(launched->folder);

    launched->status = tree.status;
    launched->timeout_ns = launch->timeout_ns;
    launched->has_trace = access(arena_printf(&launched->arena, "%s/" TRACE_FOLDER, launched->folder), F_OK) == 0;
    launched->is_kept = launch->save && launched->has_trace;
    return 0;
}

/* ": " and the last line that a quiet job printed, which usually names the cause; or "". */
static const char *last_words(struct arena *arena, const char *log) {
    char text[400] = "";
    FILE *file = log ? fopen(log, "re") : NULL;
    if (!file)
        return "";
    fseek(file, 1 - (long)sizeof text, SEEK_END);
    size_t length = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    while (length && text[length - 1] == '\n')
        text[--length] = '\0';
    const char *newline = strrchr(text, '\n');
    return length ? arena_printf(arena, ": %s", newline ? newline + 1 : text) : "";
}

static int explain(const struct launched *launched, struct arena *arena, struct error *err) {
    const char *name = launched->name;
    const char *kept = launched->is_kept ? arena_printf(arena, "; its trace is in %s", launched->folder) : "";
    if (launched->ending == ENDED_INTERRUPTED && !launched->has_trace)
        return error_set(err, "interrupted before %s had used the GPU", name);
    struct error no_gpu;
    const char *why =
        !launched->has_trace && stage_check_gpu(&no_gpu) < 0 ? arena_printf(arena, "; %s", no_gpu.message) : NULL;
    if (launched->ending == ENDED_BADLY && WIFSIGNALED(launched->status))
        return error_set(err, "the job failed: %s was ended by signal %d (%s)%s%s", name, WTERMSIG(launched->status),
                         strsignal(WTERMSIG(launched->status)), last_words(arena, launched->log), why ?: kept);
    if (launched->ending == ENDED_BADLY)
        return error_set(err, "the job failed: %s exited with status %d%s%s", name, WEXITSTATUS(launched->status),
                         last_words(arena, launched->log), why ?: kept);
    if (launched->ending == ENDED_TIMED_OUT && launched->optimizer == OPTIMIZER_BUILT)
        return error_set(err,
                         "timed out: the job built an optimizer, but did not train in %s; raise --timeout, or let it "
                         "finish with --steps all%s",
                         units_duration(launched->timeout_ns).text, kept);
    if (launched->ending == ENDED_TIMED_OUT && !launched->steps)
        return error_set(err, "timed out: no steps appeared in %s%s%s", units_duration(launched->timeout_ns).text,
                         launched->has_trace ? "" : ", and the job had not used CUDA",
                         why ?: arena_printf(arena, "; raise --timeout, or let it finish with --steps all%s", kept));
    if (!launched->has_trace)
        return error_set(err, "%s never used CUDA, so there is nothing to report%s", name, why ?: "");
    return 0;
}

int launched_check(const struct launched *launched, struct error *err) {
    struct arena arena = {0};
    int rc = explain(launched, &arena, err);
    arena_free(&arena);
    return rc;
}

const char *launched_caution(const struct launched *launched) {
    if (launched->ending == ENDED_WELL || launched->ending == ENDED_BADLY || launched->optimizer == OPTIMIZER_STEPPED)
        return NULL;
    return launched->optimizer == OPTIMIZER_BUILT
               ? "The job was stopped before its optimizer had made a step, so this does not cover training."
               : "No optimizer was seen before the job was stopped. If it trains later, this does not cover "
                 "that: use --steps all.";
}

void launched_free(struct launched *launched) {
    if (launched->folder && !launched->is_kept)
        temporary_remove(launched->folder);
    arena_free(&launched->arena);
    *launched = (struct launched){0};
}

void launch_announce(const struct workload *workload, size_t runs, bool at_most) {
    struct arena arena = {0};
    fprintf(stderr,
            "zernel: this runs `%s` %s%zu time%s. Its side effects, such as writing checkpoints and logs, repeat with "
            "each run.\n",
            text_printable(&arena, workload_in_words(workload, &arena)), at_most ? "up to " : "", runs,
            runs == 1 ? "" : "s");
    arena_free(&arena);
}
