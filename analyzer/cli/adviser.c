#include "cli/adviser.h"

#define FIELD(name) .offset = offsetof(struct advice_request, name)

static const struct option_row rows[] = {
    {.help = "What is shown"},
    OUTPUT_OPTIONS,
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
    JOB_OPTIONS("20"),
};

int adviser_run(const struct adviser *adviser, int argc, char **argv, struct error *err) {
    const struct option_table options = {adviser->command, rows, COUNT_OF(rows)};
    struct advice_request request = {.job = JOB_DEFAULTS(20)};
    request.job.launch.hook = ""; /* so that its choices of precision are seen with --steps all too */
    int rc = job_options_parse(&options, &request, &request.job, argc, argv, err);
    if (rc == 0 && request.wants_help) {
        puts(adviser->help);
        options_print_help(&options);
    } else if (rc == 0) {
        rc = output_check(&request.output, err) ?: adviser->serve(&request, err);
    }
    job_free(&request.job);
    return rc;
}
