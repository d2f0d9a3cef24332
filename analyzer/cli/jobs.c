#include "cli/jobs.h"

#include <limits.h>

#include "base/clock.h"
#include "base/text.h"
#include "job/segments.h"
#include "report/sections.h"

int targets_add_named(target_list *targets, char **pids, int count, struct error *err) {
    for (int i = 0; i < count; i++) {
        size_t pid;
        if (option_count(&pid, pids[i]) || pid > INT_MAX)
            return error_set(err, "'%s' is not a pid; `zernel ps` lists the processes that can be traced", pids[i]);
        if (targets_add(targets, (pid_t)pid, err) < 0)
            return -1;
    }
    return 0;
}

int targets_choose(target_list *targets, char **pids, int count, bool wants_all, struct error *err) {
    if (wants_all == (count > 0))
        return error_set(err, "give %spids or --all; `zernel ps` lists the processes that can be traced",
                         wants_all ? "either " : "");
    if (wants_all)
        targets_add_preloaded(targets, true);
    if (targets_add_named(targets, pids, count, err) < 0)
        return -1;
    if (!targets->count)
        return error_set(err,
                         "none of your processes has the shim and has used CUDA; start one as `" HOW_TO_PRELOAD "`");
    array_each(target, targets) {
        if (target_check_shim(target, err) < 0)
            return -1;
    }
    targets_send(targets, NULL, CONTROL_STATUS, 0);
    return targets_check(targets, err);
}

bool target_is_recording(const struct target *target) {
    return target->reply.recording;
}

bool target_is_dormant(const struct target *target) {
    return !target->reply.recording;
}

int targets_check_state(const target_list *targets, bool (*is_as_wanted)(const struct target *target),
                        struct error *err) {
    if (targets_check(targets, err) < 0)
        return -1;
    array_each(target, targets) {
        if (!is_as_wanted(target))
            return error_set(err, "process %d: %s", target->pid, target->reply.error);
    }
    return 0;
}

/* CUPTI keeps a whole buffer back while one kernel in it is unfinished, so the first flush leaves out the newest work.
 */
void targets_flush(target_list *targets, bool (*wanted)(const struct target *target)) {
    targets_send(targets, wanted, CONTROL_FLUSH, 0);
    clock_sleep(200 * MILLISECOND);
    targets_send(targets, wanted, CONTROL_FLUSH, 0);
}

static const char *state_of(const struct target *target) {
    if (!target->writer)
        return target->has_shim ? "no-cuda" : "no-shim";
    if (target->has_failed)
        return target_is_suspended(target) ? "suspended" : "unreachable";
    return target->reply.recording ? "recording" : "dormant";
}

static void add_target(struct report *report, struct table *table, struct target *target) {
    const struct control_message *reply = &target->reply;
    bool is_recording = !target->has_failed && reply->recording;
    struct figure age = units_duration(clock_ns(CLOCK_REALTIME) - MAX(reply->started_ns, 0));
    table_add_row(table, NUMBER(target->pid), TEXT(user_name(&report->arena, target->user)),
                  NUMBER(reply->answered && reply->rank >= 0 ? reply->rank : UNKNOWN), TEXT(state_of(target)),
                  NUMBER(reply->started_ns ?: UNKNOWN),
                  TEXT(is_recording ? arena_strdup(&report->arena, age.text) : NULL),
                  TEXT(segments_display_path(target)), TEXT(*reply->no_device_times ? reply->no_device_times : NULL),
                  TEXT(target->command));
    if (target->has_failed)
        array_push(&report->cautions, arena_printf(&report->arena, "The %s.", target->failure.message));
    else if (is_recording && *reply->no_device_times)
        array_push(&report->cautions,
                   arena_printf(&report->arena, "Process %d has %s.", target->pid, reply->no_device_times));
}

int targets_write_table(target_list *targets, const char *sentence, const struct output *output, struct error *err) {
    static const struct column columns[] = {
        {"pid", "Pid", .type = COLUMN_ID},
        {"user", "User", .type = COLUMN_TEXT, .expendable = 2},
        {"rank", "Rank", .type = COLUMN_ID, .sparse = true},
        {"state", "State", .type = COLUMN_TEXT},
        {"started_ns", NULL, .type = COLUMN_DURATION},
        {NULL, "For", .type = COLUMN_TEXT, .expendable = 1, .sparse = true},
        {"trace", "Trace", .type = COLUMN_PATH, .sparse = true},
        {"no_device_times", NULL, .type = COLUMN_TEXT},
        {"command", "Command", .type = COLUMN_TEXT},
    };
    struct report report = {0};
    struct table *table = report_add_table(&report, columns, .key = "processes", .title = "Processes");
    if (sentence)
        array_push(&report.headline, sentence);
    /* With the shim in a base image every shell has it, so those that use CUDA go first. */
    for (int uses_cuda = 1; uses_cuda >= 0; uses_cuda--) {
        array_each(target, targets) {
            if ((target->writer != 0) == uses_cuda)
                add_target(&report, table, target);
        }
    }
    int rc = output_write(output, &report, err);
    report_free(&report);
    return rc;
}

void targets_name_traces(target_list *targets) {
    array_each(target, targets) {
        const char *trace = segments_display_path(target);
        if (trace)
            fprintf(stderr, "zernel: the trace of process %d is %s\n", target->pid,
                    text_printable(&target->arena, trace));
    }
}

int targets_open_files(target_list *targets, struct run_options *options, struct error *err) {
    array_each(target, targets) {
        if (segments_open(target, err) < 0)
            return -1;
        target_find_binaries(target, &options->symbols);
    }
    return 0;
}

static int analyze(const path_list *paths, struct selection selection, struct run_options *options,
                   struct summary *summary, struct error *err) {
    summary_free(summary);
    *summary = (struct summary){0};
    options->selection = selection;
    return run_analyze(paths->items, paths->count, options, summary, err);
}

/* A job that hangs or idles has nothing in the time asked for, and what it did last is then the best answer. */
static int analyze_last(const path_list *paths, struct interval recent, struct run_options *options,
                        struct summary *summary, bool *was_quiet, struct error *err) {
    struct selection by_clock = {.from = {MOMENT_ON_CLOCK, recent.start_ns}, .to = {MOMENT_ON_CLOCK, recent.end_ns}};
    struct selection by_events = {.last_ns = recent.end_ns - recent.start_ns};
    *was_quiet = analyze(paths, by_clock, options, summary, err) < 0;
    if (*was_quiet && analyze(paths, by_events, options, summary, err) < 0)
        return analyze(paths, (struct selection){0}, options, summary, err);
    summary->selection = by_events;
    return 0;
}

int targets_write_report(target_list *targets, struct interval recent, struct run_options *options,
                         const struct output *output, struct error *err) {
    path_list paths = {0};
    struct summary summary = {0};
    struct report report = {0};
    int64_t last_ns = recent.end_ns - recent.start_ns;
    bool was_quiet = false;
    int rc = 0;
    array_each(target, targets) {
        rc = rc ?: segments_list(target, &paths, err);
        options->is_live |= last_ns && target_is_recording(target) && target_is_alive(target);
    }
    options->terminal = terminal_for_progress();
    if (rc == 0)
        rc = last_ns ? analyze_last(&paths, recent, options, &summary, &was_quiet, err)
                     : analyze(&paths, (struct selection){0}, options, &summary, err);
    if (rc == 0) {
        if (was_quiet)
            array_push(&report.cautions, arena_printf(&report.arena,
                                                      "No CUDA call or GPU work was recorded in the last %s; "
                                                      "this is the time up to the last that was.",
                                                      units_duration(last_ns).text));
        report_build(&report, &summary);
        rc = output_write(output, &report, err);
    }
    report_free(&report);
    summary_free(&summary);
    array_free(&paths);
    return rc;
}
