#include "job/target_report.h"

#include "base/clock.h"
#include "base/text.h"
#include "job/control.h"
#include "job/segments.h"
#include "render/output.h"
#include "report/sections.h"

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
        CAUTION(report, "The %s.", target->failure.message);
    else if (is_recording && *reply->no_device_times)
        CAUTION(report, "Process %d has %s.", target->pid, reply->no_device_times);
}

void report_targets(struct report *report, target_list *targets) {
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
    struct table *table = report_add_table(report, columns, .key = "processes", .title = "Processes");
    /* With the shim in a base image every shell has it, so those that use CUDA go first. */
    for (int uses_cuda = 1; uses_cuda >= 0; uses_cuda--) {
        array_each(target, targets) {
            if ((target->writer != 0) == uses_cuda)
                add_target(report, table, target);
        }
    }
}

void targets_print_traces(target_list *targets) {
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
                   struct run_result *run, struct error *err) {
    run_result_free(run);
    *run = (struct run_result){0};
    options->selection = selection;
    return run_analyze(paths->items, paths->count, options, run, err);
}

/* A target that hangs or idles has no events in the time asked for. Its last activity is then the best answer. */
static int analyze_last(const path_list *paths, struct interval recent, struct run_options *options,
                        struct run_result *run, bool *was_quiet, struct error *err) {
    struct selection by_clock = {.from = {MOMENT_ON_CLOCK, recent.start_ns}, .to = {MOMENT_ON_CLOCK, recent.end_ns}};
    struct selection by_events = {.last_ns = recent.end_ns - recent.start_ns};
    *was_quiet = analyze(paths, by_clock, options, run, err) < 0;
    if (*was_quiet && analyze(paths, by_events, options, run, err) < 0)
        return analyze(paths, (struct selection){0}, options, run, err);
    run->summary.selection = by_events;
    return 0;
}

int targets_analyze(target_list *targets, struct interval recent, struct run_options *options, struct run_result *run,
                    struct report *report, struct error *err) {
    path_list paths = {0};
    int64_t last_ns = recent.end_ns - recent.start_ns;
    bool was_quiet = false;
    int rc = 0;
    array_each(target, targets) {
        rc = rc ?: segments_list(target, &paths, err);
        options->is_live |= last_ns && target_is_recording(target) && target_is_alive(target);
    }
    options->terminal = terminal_for_progress();
    if (rc == 0)
        rc = last_ns ? analyze_last(&paths, recent, options, run, &was_quiet, err)
                     : analyze(&paths, (struct selection){0}, options, run, err);
    array_free(&paths);
    if (rc < 0)
        return -1;
    if (was_quiet)
        CAUTION(report,
                "No CUDA call or GPU work was recorded in the last %s; this is the time up to the last that was.",
                units_duration(last_ns).text);
    report_build(report, run);
    return 0;
}
