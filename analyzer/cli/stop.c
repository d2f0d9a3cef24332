#include "cli/command.h"
#include "cli/jobs.h"

struct request {
    struct output output;
    bool wants_all, wants_help;
};

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "Options"},
    ALL_OPTION,
    {"format", "FORMAT", "text (the default), json, markdown or html", option_format, FIELD(output.render)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
};

static const struct option_table options = {"stop", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel stop [OPTION]... PID...\n"
         "\n"
         "Ends the processes' recordings, and returns when the traces are whole. The\n"
         "processes run on, dormant, and can be traced again.\n"
         "\n"
         "Example: zernel stop 4242 && zernel analyze trace.zst");
    options_print_help(&options);
    return 0;
}

static int serve(struct request *request, target_list *targets, char **pids, int count, struct error *err) {
    if (targets_choose(targets, pids, count, request->wants_all, err) < 0)
        return -1;
    targets_send(targets, target_is_recording, CONTROL_STOP, 0);
    targets_name_traces(targets);
    return targets_check_state(targets, target_is_dormant, err)
               ?: targets_write_table(targets, NULL, &request->output, err);
}

static int run(int argc, char **argv, struct error *err) {
    struct request request = {0};
    int first = options_parse(&options, &request, argc, argv, err);
    target_list targets = {0};
    int rc = first < 0            ? -1
             : request.wants_help ? print_help()
                                  : serve(&request, &targets, argv + first, argc - first, err);
    targets_free(&targets);
    return rc;
}

const struct command stop_command = {"stop", "end a process's recording, and leave it running", run};
