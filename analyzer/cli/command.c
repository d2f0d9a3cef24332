#include "cli/command.h"

#include "base/clock.h"
#include "cli/job_options.h"
#include "cli/selection_options.h"

static const int64_t DEFAULT_JOB_TIMEOUT_NS = 300 * SECOND;

int print_version(void) {
    puts("zernel " ZERNEL_VERSION);
    return 0;
}

static int parse(const struct command *command, struct request *request, int argc, char **argv, struct error *err) {
    if (command->parse)
        return command->parse(command, request, argc, argv, err);
    if (command->operands == OPERANDS_JOB)
        return job_options_parse(command, request, argc, argv, err);
    return options_parse(command, request, argc, argv, err);
}

static int check_operands(const struct command *command, const struct request *request, struct error *err) {
    const char *name = command->name;
    if (command->operands == OPERANDS_NONE && request->operand_count)
        return error_set(err, "unexpected argument '%s'; see `zernel %s --help`", request->operands[0], name);
    if (command->operands == OPERANDS_TRACES && !request->operand_count)
        return error_set(err, "no trace given; try `zernel %s trace.zst` or `zernel %s --help`", name, name);
    return 0;
}

static int execute(const struct command *command, struct request *request, struct error *err) {
    if (request->wants_help) {
        puts(command->usage);
        options_print_help(&command->options);
        return 0;
    }
    if (request->wants_version)
        return print_version();
    if (check_operands(command, request, err) < 0 || output_check(&request->output, err) < 0 ||
        selection_check(&request->run, err) < 0)
        return -1;
    if (command->run)
        return command->run(request, err);
    int status = command->report_on_job ? command->report_on_job(&request->job, &request->report, err)
                                        : command->build_report(request, err);
    return status < 0 || output_write(&request->output, &request->report, err) < 0 ? -1 : status;
}

int command_run(const struct command *command, int argc, char **argv, struct error *err) {
    struct request request = {.job.launch = command->launch};
    request.job.launch.timeout_ns = DEFAULT_JOB_TIMEOUT_NS;
    int status = parse(command, &request, argc, argv, err) < 0 ? -1 : execute(command, &request, err);
    report_free(&request.report); /* first, since it borrows from the rest */
    run_result_free(&request.result);
    targets_free(&request.targets);
    job_free(&request.job);
    symbol_files_free(&request.run.symbols);
    what_ifs_free(&request.run.what_ifs);
    return status;
}
