#include "base/clock.h"
#include "cli/command.h"
#include "cli/jobs.h"
#include "cli/selection_options.h"

struct request {
    struct output output;
    struct run_options run;
    int64_t last_ns;
    bool wants_all, wants_help;
};

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "Options"},
    {"last", "TIME", "how far to look back (default 10s)", option_duration, FIELD(last_ns)},
    ALL_OPTION,
    OUTPUT_OPTIONS,
    {"step-range", "NAME", "the ranges that mark steps; NAME may be a glob", option_text, FIELD(run.steps.range)},
    {"symbols", "DIR", SYMBOLS_HELP, option_symbols, FIELD(run.symbols)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
};

static const struct option_table options = {"snapshot", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel snapshot [OPTION]... PID...\n"
         "\n"
         "Reports on the last seconds of processes that are recording, up to this moment.\n"
         "They go on recording.\n"
         "\n"
         "Example: zernel snapshot 4242 --last 30s");
    options_print_help(&options);
    return 0;
}

static int serve(struct request *request, target_list *targets, char **pids, int count, struct error *err) {
    if (output_check(&request->output, err) < 0 || targets_choose(targets, pids, count, request->wants_all, err) < 0)
        return -1;
    array_each(target, targets) {
        if (target_is_dormant(target))
            return error_set(err,
                             "process %d is dormant, so there is nothing to look back on; `zernel attach %d` "
                             "records the next seconds",
                             target->pid, target->pid);
    }
    int64_t now_ns = clock_ns(CLOCK_REALTIME);
    targets_flush(targets, NULL);
    if (targets_check(targets, err) < 0 || targets_open_files(targets, &request->run, err) < 0)
        return -1;
    return targets_write_report(targets, (struct interval){MAX(now_ns - request->last_ns, 0), now_ns}, &request->run,
                                &request->output, err);
}

static int run(int argc, char **argv, struct error *err) {
    struct request request = {.last_ns = 10 * SECOND};
    int first = options_parse(&options, &request, argc, argv, err);
    target_list targets = {0};
    int rc = first < 0            ? -1
             : request.wants_help ? print_help()
                                  : serve(&request, &targets, argv + first, argc - first, err);
    targets_free(&targets);
    symbol_files_free(&request.run.symbols);
    return rc;
}

const struct command snapshot_command = {"snapshot", "report on the last seconds of a process that is recording", run};
