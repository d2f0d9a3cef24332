/* Lists the processes that were read, with their versions and environments. */
#include "report/sections.h"

static void report_properties(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {
        PROCESS_COLUMNS,
        {"name", NULL, .type = COLUMN_TEXT},
        {"value", NULL, .type = COLUMN_TEXT},
    };
    struct table *versions = report_add_table(report, columns, .key = "versions");
    struct table *environment = report_add_table(report, columns, .key = "environment");
    array_each(process, &summary->processes) {
        array_each(version, &(*process)->versions) {
            table_add_row(versions, PROCESS_CELLS(report, summary, *process), TEXT(version->name),
                          TEXT(version->value));
        }
        array_each(variable, &(*process)->environment) {
            table_add_row(environment, PROCESS_CELLS(report, summary, *process), TEXT(variable->name),
                          TEXT(variable->value));
        }
    }
}

static const char *versions_in_brief(struct report *report, const struct process_summary *process) {
    enum { MAX_NAMED = 12 };
    const char *list = NULL;
    for (size_t i = 0; i < MIN(process->versions.count, MAX_NAMED); i++) {
        const struct named_text *version = &process->versions.items[i];
        text_append(&report->arena, &list, ", ", "%s %s", version->name ?: "", version->value);
    }
    return list ? report_printf(report, "Versions: %s", list) : NULL;
}

void report_processes(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {
        {"rank", "Rank", .type = COLUMN_ID, .sparse = true},
        {"world_size", NULL, .type = COLUMN_COUNT},
        {"pid", "PID", .type = COLUMN_ID, .sparse = true},
        {"host", "Host", .type = COLUMN_TEXT, .expendable = 1, .sparse = true},
        {"span_ns", "Recorded", .type = COLUMN_DURATION},
        {"calls", "Calls", .type = COLUMN_COUNT, .expendable = 3},
        {"ops", "Ops", .type = COLUMN_COUNT, .expendable = 4},
        {"program", "Program", .type = COLUMN_TEXT, .expendable = 2, .sparse = true},
        {"format", NULL, .type = COLUMN_TEXT},
        {"no_device_times", NULL, .type = COLUMN_TEXT},
        {"path", "Trace", .type = COLUMN_PATH},
    };
    struct table *table = report_add_table(report, columns, .key = "processes", .title = "Processes",
                                           .on_request = summary->processes.count == 1, .overview_rows = PER_GPU_ROWS);
    array_each(entry, &summary->processes) {
        const struct process_summary *process = *entry;
        table_add_row(table, NUMBER(process->rank), NUMBER(process->world_size), NUMBER(process->pid),
                      TEXT(process->host), NUMBER(process->span_ns), NUMBER(process->calls), NUMBER(process->ops),
                      TEXT(process->program), TEXT(process->format), TEXT(process->no_device_times),
                      TEXT(process->path));
        table->footnote = table->footnote ?: versions_in_brief(report, process);
    }
    report_properties(report, summary);
}
