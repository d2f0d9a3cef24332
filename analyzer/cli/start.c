#include "cli/command.h"
#include "cli/jobs.h"
#include "cli/selection_options.h"

struct request {
    struct output output;
    int64_t duration_ns;
    bool wants_all, wants_help;
};

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "Options"},
    {"duration", "TIME", "stop by itself after this long, such as 30s or 5m", option_duration, FIELD(duration_ns), 'd'},
    ALL_OPTION,
    {"format", "FORMAT", "text (the default), json, markdown or html", option_format, FIELD(output.render)},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
};

static const struct option_table options = {"start", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel start [OPTION]... PID...\n"
         "\n"
         "Has dormant processes begin a recording, and returns at once. Those that are\n"
         "recording already go on as they were. `zernel stop` ends it.\n"
         "\n"
         "Example: zernel start 4242 --duration 5m");
    options_print_help(&options);
    return 0;
}

static int serve(struct request *request, target_list *targets, char **pids, int count, struct error *err) {
    if (targets_choose(targets, pids, count, request->wants_all, err) < 0)
        return -1;
    bool was_recording = false;
    array_each(target, targets) {
        was_recording |= target_is_recording(target);
    }
    targets_send(targets, target_is_dormant, CONTROL_START, request->duration_ns);
    const char *sentence = was_recording ? "A process that was recording already goes on as it was." : NULL;
    return targets_check_state(targets, target_is_recording, err)
               ?: targets_write_table(targets, sentence, &request->output, err);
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

const struct command start_command = {"start", "have a dormant process start recording", run};
