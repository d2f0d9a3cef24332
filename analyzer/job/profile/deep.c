#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "job/profile/profile.h"
#include "report/profile/deep.h"
#include "report/view.h"

enum { DEFAULT_TOP = 10 };

/* Returns words that end in NULL. Hardware counters make a launch very slow, so only the first launch of each grid and
 * block is measured. */
static const char **ncu_command(struct job *job, const char *pattern, struct error *err) {
    const char *regex = arena_printf(&job->arena, "regex:%s", pattern);
    // clang-format off
    const char *own[] = {"ncu", "--set", "roofline", "--target-processes", "all", "--filter-mode", "per-launch-config",
                         "--launch-count", "1", "--kernel-name-base", "function", "--kernel-name", regex};
    // clang-format on
    const char **words = workload_runs(&job->workload) ? workload_command(&job->workload, &job->arena, err)
                                                       : (const char *[]){"COMMAND", NULL};
    if (!words)
        return NULL;
    size_t count = 0;
    while (words[count])
        count++;
    const char **command = arena_alloc(&job->arena, sizeof own + (count + 1) * sizeof *words);
    memcpy(mempcpy(command, own, sizeof own), words, count * sizeof *words);
    return command;
}

static void add_command(struct report *report, const char **command, bool has_job) {
    static const struct column columns[] = {
        {NULL, "", .type = COLUMN_TEXT},
        {"command", "Run", .type = COLUMN_CODE},
    };
    const char *line = NULL;
    for (const char **word = command; word && *word; word++)
        text_append(&report->arena, &line, " ", "%s", shell_quoted(&report->arena, *word));
    struct table *table =
        report_add_table(report, columns, .key = "ncu", .title = "Nsight Compute", .shape = TABLE_CARDS);
    if (command)
        table_add_row(
            table, TEXT(has_job ? "To measure those kernels:" : "To measure those kernels, with your job for COMMAND:"),
            TEXT(line));
}

/* ncu's output goes to standard error, as the job's does. */
static int run_ncu(const char **command, struct error *err) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t pid;
    int status = 0, failure = posix_spawnp(&pid, command[0], &actions, NULL, (char *const *)command, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure || waitpid(pid, &status, 0) < 0)
        return error_set(err, "cannot run ncu: %s", strerror(failure ?: errno));
    if (WIFSIGNALED(status))
        return error_set(err, "ncu was ended by a signal: %s", strsignal(WTERMSIG(status)));
    return status ? error_set(err, "ncu failed with status %d; its messages are above", WEXITSTATUS(status)) : 0;
}

int profile_deep(struct job *job, const struct decoding *decoding, bool wants_ncu, const struct output *output,
                 struct report *report, struct error *err) {
    if (wants_ncu && workload_runs(&job->workload))
        launch_announce(&job->workload, 2, true);
    const struct run_result *run = job_analyze(job, NULL, err);
    if (!run)
        return -1;
    report_build(report, run);
    if (report_keep_sections(report, "occupancy,roofline", err) < 0)
        return -1;
    report->closing = NULL;
    report->section = "deep";
    headline_roofline(report, &run->summary);
    headline_occupancy(report, &run->summary);
    if (decoding)
        report_decoding(report, &run->summary, decoding);
    const char *pattern = report_unknown_work(report, &run->summary, output->top ?: DEFAULT_TOP);
    const char **command = pattern ? ncu_command(job, pattern, err) : NULL;
    if (pattern && !command)
        return -1;
    add_command(report, command, workload_runs(&job->workload));
    if (wants_ncu && !command)
        report->closing = "There are no kernels of unknown work, so ncu was not run.";
    if (output_write(output, report, err) < 0)
        return -1;
    return wants_ncu && command ? run_ncu(command, err) : 0;
}
