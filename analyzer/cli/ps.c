#include "cli/command.h"
#include "cli/jobs.h"

struct request {
    struct output output;
    bool wants_help;
};

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "Options"},
    {"format", "FORMAT", "text (the default), json, markdown or html", option_format, FIELD(output.render)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
};

static const struct option_table options = {"ps", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel ps [OPTION]... [PID]...\n"
         "\n"
         "Lists your processes that have the shim (for root, everyone's), and whether each\n"
         "is recording, dormant, or has not used CUDA yet.\n"
         "\n"
         "Example: zernel ps --format json");
    options_print_help(&options);
    return 0;
}

static int serve(struct request *request, target_list *targets, char **pids, int count, struct error *err) {
    if (!count)
        targets_add_preloaded(targets, false);
    if (targets_add_named(targets, pids, count, err) < 0)
        return -1;
    targets_send(targets, NULL, CONTROL_STATUS, 0);
    const char *none = "None of your processes has the shim. Start one as `" HOW_TO_PRELOAD "`.";
    return targets_write_table(targets, targets->count ? NULL : none, &request->output, err);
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

const struct command ps_command = {"ps", "list your processes that have the shim", run};
