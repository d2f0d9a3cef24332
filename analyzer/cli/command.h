/* A command of `zernel`, and the one runner that parses its options, prints its help, writes its report and frees what
 * it used. To add a command, write a file like ps.c and add a row to COMMANDS in main.c.
 *
 * Options that several commands have are stored in `struct request`. A command keeps its other options in a static
 * struct of its own, whose initializer gives their defaults. */
#pragma once

#include "cli/options.h"
#include "job/job.h"
#include "job/target.h"
#include "render/output.h"

struct request {
    const char *const *operands; /* the arguments that are not options */
    size_t operand_count;
    struct output output;
    struct run_options run;
    struct job job; /* for OPERANDS_JOB */
    bool wants_all, wants_help, wants_version;

    /* A command may fill these in, and the runner frees them. */
    target_list targets;
    struct run_result result;
    struct report report;
};

enum operands {
    OPERANDS_ANY, /* the command checks them itself */
    OPERANDS_NONE,
    OPERANDS_TRACES, /* one or more */
    OPERANDS_JOB,    /* traces, a script or a command: see job_options.h */
};

/* Returns the exit status, or -1 for bad usage or input. */
typedef int command_function(struct request *request, struct error *err);

struct command {
    const char *name;    /* in full, such as "optimize scan" */
    const char *purpose; /* one line, for the list of commands */
    const char *usage;   /* what --help prints before the options */
    struct option_table options;
    enum operands operands;
    struct launch_options launch; /* the defaults, for OPERANDS_JOB */

    /* A command sets one of these three. */
    command_function *build_report; /* fills in request->report, which the runner then writes */
    int (*report_on_job)(struct job *job, struct report *report, struct error *err); /* does the same */
    command_function *run;                                                           /* writes its own output */

    /* This replaces the usual parsing, for a command line that a table of options cannot describe. */
    int (*parse)(const struct command *command, struct request *request, int argc, char **argv, struct error *err);
};

/* argv[0] is the last word of the command's name. Returns what the command does. */
int command_run(const struct command *command, int argc, char **argv, struct error *err);

int print_version(void);

/* In a row of options, this names a field of `struct request`. */
#define REQUEST(field) .offset = offsetof(struct request, field)

// clang-format off
#define HELP_OPTION    {"help", NULL, "show this help", option_flag, REQUEST(wants_help), .letter = 'h'}
#define FORMAT_OPTION  {"format", "FORMAT", "text (the default), json, markdown or html", option_format, REQUEST(output.render)}
#define OUTPUT_OPTION  {"output", "FILE", "write the report to FILE", option_output, REQUEST(output.path), .letter = 'o'}
#define TOP_OPTION     {"top", "N", "show N rows of each ranking (JSON has them all)", option_count, REQUEST(output.top)}
#define THREADS_OPTION {"threads", "N", "how many cores to keep busy (default: all)", option_count, REQUEST(run.threads)}
#define SYMBOLS_OPTION {"symbols", "DIR", "look under DIR too for the job's binaries and\ndebug files, by build id; may be repeated", option_symbols, REQUEST(run.symbols)}
#define REPORT_OPTIONS FORMAT_OPTION, OUTPUT_OPTION, TOP_OPTION
// clang-format on
