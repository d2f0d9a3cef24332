#include "report/memory.h"

#include "tune/memory/allocator_choice.h"
#include "tune/tune.h"

static const char *version_in_words(struct report *report, int version) {
    return version ? report_printf(report, "%d.%d", version / 100, version % 100) : NULL;
}

static void add_setup(struct report *report, const struct allocator_choice *choice) {
    static const struct column columns[] = {
        {"pytorch", NULL, .type = COLUMN_TEXT},  {"workload", NULL, .type = COLUMN_TEXT},
        {"variable", NULL, .type = COLUMN_TEXT}, {"current", NULL, .type = COLUMN_TEXT},
        {"symptom", NULL, .type = COLUMN_TEXT},  {"evidence", NULL, .type = COLUMN_PROSE},
        {"advice", NULL, .type = COLUMN_PROSE},  {"setting", NULL, .type = COLUMN_TEXT},
        {"code", NULL, .type = COLUMN_CODE},
    };
    const char *settings = allocator_settings(&choice->setup);
    struct table *table = report_add_table(report, columns, .key = "allocator", .shape = TABLE_RECORD);
    table_add_row(table, TEXT(version_in_words(report, choice->setup.pytorch_version)), TEXT(choice->workload),
                  TEXT(choice->is_pytorch ? allocator_variable(&choice->setup) : NULL),
                  TEXT(*settings ? settings : NULL), TEXT(choice->symptom), TEXT(choice->evidence),
                  TEXT(choice->advice), TEXT(choice->setting), TEXT(choice->code));
}

static const struct column card_columns[] = {
    {"case", "Case", .type = COLUMN_PROSE},
    {"evidence", "Evidence", .type = COLUMN_PROSE},
    {"advice", "Fix", .type = COLUMN_PROSE},
    {"code", "", .type = COLUMN_CODE},
};

static void add_change(struct report *report, const struct allocator_choice *choice) {
    struct table *table = report_add_table(report, card_columns, .title = "What to change", .shape = TABLE_CARDS);
    if (choice->symptom)
        table_add_row(table,
                      TEXT(choice->setting
                               ?: choice->code ? "The environment"
                                               : "The job, not the allocator"),
                      TEXT(choice->evidence), TEXT(choice->advice), TEXT(choice->code));
}

/* With no job, this lists the cases in which a setting would help. */
static void add_cases(struct report *report, const struct allocator_setup *setup) {
    const char *fix = allocator_missing_setting(setup);
    const char *code = fix ? allocator_export(setup, fix, &report->arena) : NULL;
    struct table *table =
        report_add_table(report, card_columns, .key = "cases", .title = "When a setting helps", .shape = TABLE_CARDS);
    if (!fix)
        return;
    table_add_row(table, TEXT("Training"), TEXT("It runs out of memory, or allocations succeed only when tried again."),
                  TEXT("Set this. A job whose memory is level after warm-up needs nothing."), TEXT(code));
    if (allocator_can_expand(setup))
        table_add_row(table, TEXT("Inference"), TEXT("Memory climbs as batch sizes or sequence lengths vary."),
                      TEXT("Set this, unless an engine such as vLLM manages the memory."), TEXT(code));
}

static void headline_choice(struct report *report, const struct run_result *run,
                            const struct allocator_choice *choice) {
    if (!choice->is_pytorch)
        HEADLINE(report, "The job is not seen to use PyTorch, so it has no allocator settings to change.");
    else if (choice->setting)
        HEADLINE(report, "Add %s to %s.", choice->setting, allocator_variable(&choice->setup));
    else if (choice->symptom)
        HEADLINE(report, "%s", choice->code ? choice->evidence : choice->advice);
    else if (!run)
        HEADLINE(report, "Whether a setting would help depends on the job: try `zernel optimize memory train.py`.");
    else if (!run->summary.memory.count)
        HEADLINE(report, "The trace holds no allocations, so it supports no setting. torch.profiler records them with "
                         "profile_memory=True.");
    else
        HEADLINE(report, "Leave the allocator as it is: nothing shows that its cache is in the way.");
}

static void headline_setup(struct report *report, const struct allocator_choice *choice) {
    const char *settings = allocator_settings(&choice->setup);
    const char *version = version_in_words(report, choice->setup.pytorch_version);
    if (choice->is_pytorch)
        HEADLINE(report, "%sPyTorch%s%s reads %s, which %s%s.",
                 choice->workload ? report_printf(report, "The job is %s. ", choice->workload) : "", version ? " " : "",
                 version ?: "", allocator_variable(&choice->setup), *settings ? "holds " : "is not seen to be set",
                 settings);
}

static struct allocator_choice review_machine(struct job *job) {
    const struct environment *machine = job_environment(job, NULL);
    struct allocator_setup setup = {
        .pytorch_version = version_number(machine->pytorch ?: ""),
        .old_value = named_text_find(&machine->variables, ALLOCATOR_OLD_NAME),
        .new_value = named_text_find(&machine->variables, ALLOCATOR_NEW_NAME),
        .no_caching = named_text_find(&machine->variables, ALLOCATOR_NO_CACHING),
    };
    return allocator_review(setup, &job->arena);
}

int optimize_memory(struct job *job, struct report *report, struct error *err) {
    bool has_job = job->workload.kind != WORKLOAD_NONE;
    struct run_result *run = has_job ? job_analyze_allowing_oom(job, NULL, err) : NULL;
    if (has_job && !run)
        return -1;
    struct allocator_choice choice = has_job ? allocator_choose(run, &job->arena) : review_machine(job);
    headline_choice(report, run, &choice);
    headline_setup(report, &choice);
    add_change(report, &choice);
    add_setup(report, &choice);
    if (!has_job) {
        add_cases(report, &choice.setup);
        return 0;
    }
    report_cautions(report, run);
    headline_memory(report, &run->summary);
    report_findings_among(report, run, "out-of-memory allocator-thrash memory-growth");
    report_memory(report, &run->summary);
    return 0;
}
