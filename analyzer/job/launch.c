#include "job/launch.h"

#include <limits.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/temporary.h"
#include "base/text.h"
#include "base/units.h"
#include "job/control.h"
#include "job/interrupt.h"
#include "job/patches.h"
#include "job/process_tree.h"
#include "job/setup.h"
#include "job/steady.h"
#include "job/text_file.h"

/* Polling takes at most a fifth of one core, so that it hardly disturbs the job that it measures. */
static const int64_t MIN_POLL_INTERVAL_NS = 250 * MILLISECOND, SLEEP_TO_POLL_RATIO = 4;
/* How long to wait for a rank that has no steps. It may be late, or on another machine, or never make any. */
static const int64_t LATE_RANK_NS = 10 * SECOND;
/* The shim writes twice a second. */
static const int64_t TRACE_LAG_NS = 2 * SECOND;
static const int64_t WHOLE_TRACE_NS = SECOND * 3600 * 24 * 365;

typedef ARRAY(const char *) setting_list;

static int gather_settings(setting_list *settings, const struct launch_options *launch, const char *shim,
                           struct launch_result *result, struct error *err) {
    struct arena *arena = &result->arena;
    char folder[PATH_MAX]; /* absolute, since the job may change its directory */
    if (!realpath(result->folder, folder))
        return error_set(err, "cannot use the folder %s: %m", result->folder);
    array_push(settings, setup_prepend_to_variable(arena, "LD_PRELOAD", shim));
    array_push(settings, arena_printf(arena, "ZERNEL_OUTPUT=%s/" TRACE_DEFAULT_NAME, folder));
    array_push(settings, arena_printf(arena, "ZERNEL_JOB_FOLDER=%s", folder));
    array_push(settings, arena_printf(arena, "ZERNEL_RUN=%s", folder));
    array_push(settings, "ZERNEL_START");
    array_push(settings, "ZERNEL_DELAY");
    array_push(settings, "ZERNEL_DURATION");
    if (launch->steps || launch->on_progress) /* otherwise its output may be lost when it is stopped */
        array_push(settings, "PYTHONUNBUFFERED=1");
    const char *hook = patches_join(arena, "watch_optimizers watch_precision after_torch", "",
                                    "after_import_of_torch(lambda: (watch_optimizers(), watch_precision()))\n");
    if (launch->steps || launch->on_progress || launch->hook)
        array_push(settings,
                   setup_install_hook(arena, folder, arena_printf(arena, "%s%s", launch->hook ?: "", hook), err));
    if (!*array_last(settings))
        return -1;
    if (launch->setting)
        array_push(settings, launch->setting);
    array_push(settings, NULL);
    return 0;
}

static int start_quietly(struct process_tree *tree, const char *const *command, const char *const *settings,
                         struct launch_result *result, struct error *err) {
    result->log = arena_printf(&result->arena, "%s/job.log", result->folder);
    int log = open(result->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (log < 0)
        return error_set(err, "cannot write %s: %m", result->log);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int rc = process_tree_start(tree, command, settings, (int[]){nothing, log, log}, err);
    close(nothing);
    close(log);
    return rc;
}

static int start(struct process_tree *tree, const struct workload *workload, const struct launch_options *launch,
                 struct launch_result *result, struct error *err) {
    struct arena *arena = &result->arena;
    const char **command = workload_command(workload, arena, err);
    const char *shim = command ? setup_find_shim(arena, err) : NULL;
    /* A command may bring its own GPU, as srun does. */
    if (!shim || (workload->kind == WORKLOAD_SCRIPT && setup_check_gpu(err) < 0))
        return -1;
    const char *program = basename(workload->words[0]);
    result->name = arena_strdup(arena, program);
    result->folder = setup_make_folder(arena, launch->save, arena_strndup(arena, program, strcspn(program, ".")), err);
    setting_list settings = {0};
    int rc = result->folder ? gather_settings(&settings, launch, shim, result, err) : -1;
    if (rc == 0 && launch->is_quiet) {
        rc = start_quietly(tree, command, settings.items, result, err);
    } else if (rc == 0) {
        fprintf(stderr, "zernel: tracing %s\n", text_printable(arena, workload_text(workload, arena)));
        rc =
            process_tree_start(tree, command, settings.items, (int[]){STDIN_FILENO, STDERR_FILENO, STDERR_FILENO}, err);
    }
    array_free(&settings);
    return rc;
}

/* Times since the job's start; 0 for what has not happened yet. */
struct step_times {
    int64_t stepped_ns;    /* of the latest steady step, or of the optimizer's first or second step */
    int64_t updated_ns[2]; /* of the optimizer's first two steps */
};

static const char *read_notes(struct arena *arena, const char *folder) {
    return arena_printf(arena, "\n%s", text_file_read(arena, AT_FDCWD, arena_printf(arena, "%s/notes.txt", folder)));
}

static enum optimizer_seen optimizer_of(const char *notes, bool is_in_trace) {
    if (strstr(notes, "\noptimizer 0"))
        return strstr(notes, "\noptimizer 1") ? OPTIMIZER_STEPPED : OPTIMIZER_BUILT;
    return is_in_trace ? OPTIMIZER_STEPPED : OPTIMIZER_UNSEEN;
}

/* Until the trace shows the optimizer, a validation pass or the micro-batches of one step can look like steps. The
 * trace never shows an optimizer that runs on the CPU or inside a graph, so the wait ends one step after the second
 * update. */
static bool waits_for_optimizer(const struct launch_options *launch, const struct launch_progress *progress,
                                const struct steady_steps *steady, struct step_times *times) {
    static const char *const update_notes[] = {"\noptimizer 1", "\noptimizer 2"};
    if (!strstr(progress->notes, "\noptimizer 0"))
        return launch->expects_training && !steady->has_update;
    for (size_t i = 0; i < COUNT_OF(update_notes); i++)
        if (!times->updated_ns[i] && strstr(progress->notes, update_notes[i]))
            times->stepped_ns = times->updated_ns[i] = progress->elapsed_ns;
    int64_t shown_ns = times->updated_ns[1] + (times->updated_ns[1] - times->updated_ns[0]) + TRACE_LAG_NS;
    return !times->updated_ns[1] || (!steady->has_update && progress->elapsed_ns < shown_ns);
}

/* Returns whether the job can be stopped. Steps that do not train must be seen in two polls in a row, since setting up
 * a model's layers can look like steps until the real ones begin. */
static bool poll_trace(struct follower *follower, const struct launch_options *launch, struct launch_result *result,
                       struct step_times *times) {
    struct live_status status = {0};
    bool is_read = follower_refresh(follower, &status, &(struct error){0}) == 0;
    struct launch_progress progress = {result->elapsed_ns, is_read ? &status.summary : NULL,
                                       .notes = read_notes(&status.summary.arena, result->folder)};
    struct steady_steps steady = steady_steps_of(&status.summary, launch, true);
    result->optimizer = optimizer_of(progress.notes, steady.has_update);
    if (waits_for_optimizer(launch, &progress, &steady, times))
        steady.count = 0;
    bool was_reached = result->steps == steady.count;
    bool is_enough = launch->steps && steady.count == launch->steps &&
                     (steady.lacks_ranks ? was_reached && result->elapsed_ns - times->stepped_ns > LATE_RANK_NS
                                         : was_reached || steady.is_training);
    result->steps = progress.steps = steady.count;
    is_enough |= launch->on_progress && launch->on_progress(launch->user_data, &progress);
    live_status_free(&status);
    return is_enough;
}

static enum job_outcome monitor(struct process_tree *tree, struct follower *follower,
                                const struct launch_options *launch, struct launch_result *result) {
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC), poll_ns = 0;
    struct step_times times = {0};
    for (;;) {
        bool has_ended = process_tree_wait(tree, MAX(MIN_POLL_INTERVAL_NS, SLEEP_TO_POLL_RATIO * poll_ns));
        result->elapsed_ns = clock_ns(CLOCK_MONOTONIC) - began_ns;
        if (interrupted())
            return JOB_INTERRUPTED;
        if (has_ended)
            return tree->status ? JOB_FAILED : JOB_SUCCEEDED;

        size_t steps = result->steps;
        int64_t cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        if ((launch->steps || launch->on_progress) && poll_trace(follower, launch, result, &times))
            return JOB_STOPPED;
        poll_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns;
        times.stepped_ns = result->steps != steps ? result->elapsed_ns : times.stepped_ns;
        if (launch->steps && launch->timeout_ns && result->elapsed_ns - times.stepped_ns > launch->timeout_ns)
            return result->steps == launch->steps ? JOB_STOPPED : JOB_TIMED_OUT;
    }
}

/* Asks the job's shims to finish their traces. If one does not answer, its trace rightly says that it is unfinished. */
static void finish_traces(const struct process_tree *tree) {
    pid_list pids = {0};
    target_list targets = {0};
    process_tree_list(tree, &pids);
    array_each(pid, &pids) {
        targets_add(&targets, *pid, &(struct error){0});
    }
    targets_send(&targets, NULL, CONTROL_STOP, 0);
    targets_free(&targets);
    array_free(&pids);
}

static int run_to_end(const struct workload *workload, const struct launch_options *launch,
                      struct launch_result *result, struct error *err) {
    struct process_tree tree;
    if (start(&tree, workload, launch, result, err) < 0)
        return -1;
    struct follower follower = {result->folder,
                                .options = {.selection.last_ns = WHOLE_TRACE_NS, .steps = launch->step_options}};
    result->outcome = monitor(&tree, &follower, launch, result);
    follower_free(&follower);
    finish_traces(&tree);
    if (!launch->is_quiet && !tree.has_ended)
        fprintf(stderr, "zernel: stopping the job after %zu steady step%s%s\n", result->steps,
                result->steps == 1 ? "" : "s",
                workload->kind == WORKLOAD_COMMAND ? "; a launcher may complain of the signal" : "");
    process_tree_end(&tree);
    result->notes = read_notes(&result->arena, result->folder);
    result->optimizer = optimizer_of(result->notes, result->optimizer == OPTIMIZER_STEPPED);
    result->choices = (struct precision_choices){
        .wants_fp32 = strstr(result->notes, "\nfp32"),
        .script_chose = strstr(result->notes, "\nown precision"),
        .turns_tf32_off = strstr(result->notes, "\ntf32 off"),
    };
    temporary_remove(arena_printf(&result->arena, "%s/" HOOK_FOLDER, result->folder));

    result->status = tree.status;
    result->timeout_ns = launch->timeout_ns;
    result->has_trace = access(arena_printf(&result->arena, "%s/" TRACE_FOLDER, result->folder), F_OK) == 0;
    result->is_kept = launch->save && result->has_trace;
    return 0;
}

int launch_run(const struct workload *workload, const struct launch_options *launch, struct launch_result *result,
               struct error *err) {
    interrupts_catch();
    int rc = run_to_end(workload, launch, result, err);
    interrupts_release();
    return rc;
}

/* Returns ": " and the last line that a quiet job printed, which usually names the cause; or "". */
static const char *last_log_line(struct arena *arena, const char *log) {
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

int launch_result_check(struct launch_result *result, struct error *err) {
    struct arena *arena = &result->arena;
    const char *name = result->name;
    const char *kept = result->is_kept ? arena_printf(arena, "; its trace is in %s", result->folder) : "";
    if (result->outcome == JOB_INTERRUPTED && !result->has_trace)
        return error_set(err, "interrupted before %s had used the GPU", name);
    struct error no_gpu;
    const char *why =
        !result->has_trace && setup_check_gpu(&no_gpu) < 0 ? arena_printf(arena, "; %s", no_gpu.message) : NULL;
    if (result->outcome == JOB_FAILED && WIFSIGNALED(result->status))
        return error_set(err, "the job failed: %s was ended by signal %d (%s)%s%s", name, WTERMSIG(result->status),
                         strsignal(WTERMSIG(result->status)), last_log_line(arena, result->log), why ?: kept);
    if (result->outcome == JOB_FAILED)
        return error_set(err, "the job failed: %s exited with status %d%s%s", name, WEXITSTATUS(result->status),
                         last_log_line(arena, result->log), why ?: kept);
    if (result->outcome == JOB_TIMED_OUT && result->optimizer == OPTIMIZER_BUILT)
        return error_set(err,
                         "timed out: the job built an optimizer, but did not train in %s; raise --timeout, or let it "
                         "finish with --steps all%s",
                         units_duration(result->timeout_ns).text, kept);
    if (result->outcome == JOB_TIMED_OUT && !result->steps)
        return error_set(err, "timed out: no steps appeared in %s%s%s", units_duration(result->timeout_ns).text,
                         result->has_trace ? "" : ", and the job had not used CUDA",
                         why ?: arena_printf(arena, "; raise --timeout, or let it finish with --steps all%s", kept));
    if (!result->has_trace)
        return error_set(err, "%s never used CUDA, so there is nothing to report%s", name, why ?: "");
    return 0;
}

const char *launch_result_caution(const struct launch_result *result) {
    if (result->outcome == JOB_SUCCEEDED || result->outcome == JOB_FAILED || result->optimizer == OPTIMIZER_STEPPED)
        return NULL;
    return result->optimizer == OPTIMIZER_BUILT
               ? "The job was stopped before its optimizer had made a step, so this does not cover training."
               : "No optimizer was seen before the job was stopped. If it trains later, this does not cover "
                 "that: use --steps all.";
}

void launch_result_free(struct launch_result *result) {
    if (result->folder && !result->is_kept)
        temporary_remove(result->folder);
    arena_free(&result->arena);
    *result = (struct launch_result){0};
}

void launch_announce(const struct workload *workload, size_t runs, bool at_most) {
    struct arena arena = {0};
    fprintf(stderr,
            "zernel: this runs `%s` %s%zu time%s. Its side effects, such as writing checkpoints and logs, repeat with "
            "each run.\n",
            text_printable(&arena, workload_text(workload, &arena)), at_most ? "up to " : "", runs,
            runs == 1 ? "" : "s");
    arena_free(&arena);
}
