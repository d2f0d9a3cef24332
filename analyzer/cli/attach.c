#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/jobs.h"
#include "cli/selection_options.h"
#include "job/interrupt.h"

struct request {
    struct output output;
    struct run_options run;
    int64_t duration_ns;
    bool wants_all, wants_help;
};

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "Options"},
    {"duration", "TIME", "how long to record (default 10s)", option_duration, FIELD(duration_ns), 'd'},
    ALL_OPTION,
    OUTPUT_OPTIONS,
    {"step-range", "NAME", "the ranges that mark steps; NAME may be a glob", option_text, FIELD(run.steps.range)},
    {"symbols", "DIR", SYMBOLS_HELP, option_symbols, FIELD(run.symbols)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
};

static const struct option_table options = {"attach", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel attach [OPTION]... PID...\n"
         "\n"
         "Traces running processes for a while, and prints the report. Ctrl-C ends the wait\n"
         "early, and still reports. Each is left as it was found, dormant or recording.\n"
         "They must have been started with the shim, which costs next to nothing dormant:\n"
         "  " HOW_TO_PRELOAD "\n"
         "\n"
         "Example: zernel attach 4242 --duration 30s");
    options_print_help(&options);
    return 0;
}

static bool has_hold(const struct target *target) {
    return target->hold_until_ns && target_is_alive(target);
}

static bool is_still_recording(const struct target *target) {
    return target_is_recording(target) && target_is_alive(target);
}

/* Each shim keeps recording for the duration, whatever other commands that are attached to it do, and then stops by
 * itself even if this one is killed. */
static int start_recording(target_list *targets, int64_t duration_ns, struct error *err) {
    array_each(target, targets) {
        target->own_recording_ns = target->reply.started_ns;
    }
    targets_send(targets, NULL, CONTROL_START, duration_ns);
    array_each(target, targets) {
        target->own_recording_ns = target->reply.started_ns != target->own_recording_ns ? target->reply.started_ns : 0;
        target->hold_until_ns = target->reply.hold_until_ns;
    }
    return targets_check_state(targets, target_is_recording, err);
}

static bool any_is_alive(const target_list *targets) {
    array_each(target, targets) {
        if (target_is_alive(target))
            return true;
    }
    return false;
}

/* Returns how long that was. */
static int64_t wait_for_duration(const target_list *targets, int64_t duration_ns) {
    int64_t began_ns = clock_ns(CLOCK_MONOTONIC), waited_ns = 0;
    fprintf(stderr, "zernel: recording for %s; Ctrl-C stops sooner\n", units_duration(duration_ns).text);
    do {
        clock_sleep(MIN(duration_ns - waited_ns, 50 * MILLISECOND));
        waited_ns = clock_ns(CLOCK_MONOTONIC) - began_ns;
    } while (waited_ns < duration_ns && !interrupted() && any_is_alive(targets));
    return MIN(waited_ns - waited_ns % MILLISECOND + MILLISECOND, duration_ns);
}

/* How much of the wait was recorded, given that `zernel stop` or a full disk can end a recording at any time. */
static int64_t time_recorded(const struct target *target, int64_t duration_ns, int64_t waited_ns) {
    int64_t recorded_ns = target->reply.stopped_ns - (target->hold_until_ns - duration_ns);
    if (!target->hold_until_ns || recorded_ns < 0 || recorded_ns >= waited_ns)
        return waited_ns;
    fprintf(stderr, "zernel: the recording of process %d was stopped after %s\n", target->pid,
            units_duration(recorded_ns).text);
    return recorded_ns;
}

/* A job that has ended or cannot answer has still written something, and the report says what it lacks. Returns the
 * longest time that any recorded. */
static int64_t stop_recording(target_list *targets, int64_t duration_ns, int64_t waited_ns) {
    ARRAY(struct control_message) opened = {0};
    int64_t recorded_ns = 0;
    array_each(target, targets) {
        array_push(&opened, target->reply);
    }
    targets_send(targets, has_hold, CONTROL_STATUS, 0);
    array_each(target, targets) {
        int64_t own_ns = time_recorded(target, duration_ns, waited_ns);
        recorded_ns = MAX(recorded_ns, own_ns);
    }
    targets_send(targets, has_hold, CONTROL_STOP, 0);
    targets_flush(targets, is_still_recording);
    for (size_t i = 0; i < opened.count; i++) {
        struct target *target = &targets->items[i];
        if (target->reply.started_ns != opened.items[i].started_ns) /* someone has begun another since */
            target->reply = opened.items[i];
        if (target->has_failed || !target_is_alive(target))
            fprintf(stderr, "zernel: %s\n",
                    target->has_failed ? text_printable(&target->arena, target->failure.message)
                                       : arena_printf(&target->arena, "process %d has ended", target->pid));
    }
    array_free(&opened);
    return recorded_ns;
}

static int serve(struct request *request, target_list *targets, char **pids, int count, struct error *err) {
    if (output_check(&request->output, err) < 0 || targets_choose(targets, pids, count, request->wants_all, err) < 0)
        return -1;
    interrupts_catch();
    int rc = start_recording(targets, request->duration_ns, err) ?: targets_open_files(targets, &request->run, err);
    int64_t began_ns = clock_ns(CLOCK_REALTIME), waited_ns = rc ? 0 : wait_for_duration(targets, request->duration_ns);
    waited_ns = stop_recording(targets, request->duration_ns, waited_ns);
    interrupts_release();
    if (rc < 0)
        return -1;

    bool has_other_time = false;
    array_each(target, targets) {
        has_other_time |= !target->own_recording_ns || is_still_recording(target);
    }
    targets_name_traces(targets);
    struct interval recent = {began_ns, has_other_time ? began_ns + waited_ns : began_ns};
    return targets_write_report(targets, recent, &request->run, &request->output, err);
}

static int run(int argc, char **argv, struct error *err) {
    struct request request = {.duration_ns = 10 * SECOND};
    int first = options_parse(&options, &request, argc, argv, err);
    target_list targets = {0};
    int rc = first < 0            ? -1
             : request.wants_help ? print_help()
                                  : serve(&request, &targets, argv + first, argc - first, err);
    targets_free(&targets);
    symbol_files_free(&request.run.symbols);
    return rc;
}

const struct command attach_command = {"attach", "trace a running process for a while, and report", run};
