/* Says which part of the run the report is about. */
#include "report/sections.h"

static const char *moment_in_words(struct report *report, struct moment moment) {
    if (moment.kind == MOMENT_ON_CLOCK)
        return report_printf(report, "@%ld", moment.ns);
    /* Every digit is written, since three could not tell the ends of a short window apart. */
    char *text = report_printf(report, "%ld.%09ld  ", moment.ns / 1000000000, moment.ns % 1000000000);
    char *end = text + strlen(text) - strlen("  ");
    while (end[-1] == '0')
        end--;
    memcpy(end - (end[-1] == '.'), " s", sizeof " s");
    return text;
}

static const char *time_in_words(struct report *report, const struct selection *selection) {
    if (selection->last_ns)
        return report_printf(report, "the last %s",
                             moment_in_words(report, (struct moment){MOMENT_AFTER_START, selection->last_ns}));
    if (!selection->from.kind && !selection->to.kind)
        return NULL;
    return report_printf(report, "from %s to %s",
                         selection->from.kind ? moment_in_words(report, selection->from) : "the start",
                         selection->to.kind ? moment_in_words(report, selection->to) : "the end");
}

static const char *list_in_words(struct report *report, const char *noun, const char *list) {
    return list ? report_printf(report, "%s%s %s", noun, strpbrk(list, ",-") ? "s" : "", list) : NULL;
}

static const char *in_words(struct report *report, const struct selection *selection) {
    const char *text = NULL,
               *parts[] = {
                   list_in_words(report, "rank", selection->ranks),
                   list_in_words(report, "device", selection->devices),
                   time_in_words(report, selection),
                   list_in_words(report, "step", selection->steps),
                   selection->range ? report_printf(report, "work launched in the range '%s'", selection->range) : NULL,
               };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i])
            text_append(&report->arena, &text, "; ", "%s", parts[i]);
    return text;
}

void report_selection(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {
        PROCESS_COLUMNS,
        {"text", NULL, .type = COLUMN_TEXT},
        {"start_ns", NULL, .type = COLUMN_DURATION},
        {"end_ns", NULL, .type = COLUMN_DURATION},
    };
    struct table *table = report_add_table(report, columns, .key = "selection");
    const char *text = in_words(report, &summary->selection);
    if (!text)
        return;
    CAUTION(report, "Selection: %s.", text);
    array_each(process, &summary->processes) {
        struct interval selected = (*process)->selected;
        table_add_row(table, PROCESS_CELLS(report, summary, *process), TEXT(text), NUMBER(selected.start_ns ?: UNKNOWN),
                      NUMBER(selected.end_ns == INT64_MAX ? UNKNOWN : selected.end_ns));
    }
}
