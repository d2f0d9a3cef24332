#include "report/report.h"

#include <assert.h>

#include "report/sections.h"

void report_build(struct report *report, const struct run_result *run) {
#define BUILD_SECTION(name, input) report->section = #name, report_##name(report, input);
    const struct summary *summary = &run->summary;
    SECTIONS(BUILD_SECTION)
    report_hide_per_gpu_tables(report, summary);
    if (summary->from_digests)
        report_what_digests_lack(report);
}

void report_free(struct report *report) {
    array_free_each(table, &report->tables, array_free(&(*table)->cells));
    array_free(&report->cautions);
    array_free(&report->headline);
    arena_free(&report->arena);
}

struct table *report_append_table(struct report *report, struct table table) {
    table.section = report->section;
    return *array_push(&report->tables, arena_copy(&report->arena, &table, sizeof table));
}

struct table *report_table(const struct report *report, const char *key) {
    struct table **found = array_find(table, &report->tables, (*table)->key && strcmp((*table)->key, key) == 0);
    return found ? *found : NULL;
}

void headline_verdict(struct report *report, const char *heading, enum tone tone, const char *detail) {
    const char *text = report_printf(report, "%s: %s", heading, detail);
    array_push(&report->headline, (struct sentence){text, heading, detail, .tone = tone});
}

void table_add_cells(struct table *table, const union cell *cells, size_t count) {
    assert(count == table->column_count);
    for (size_t i = 0; i < count; i++)
        array_push(&table->cells, cells[i]);
}

bool cell_is_known(union cell cell, enum column_type type) {
    return column_is_text(type) ? cell.text != NULL : column_is_real(type) ? !isnan(cell.real) : cell.number != UNKNOWN;
}

union cell rounded_cell(double value) {
    return NUMBER(isnan(value) ? UNKNOWN : (int64_t)(MIN(value, (double)EVENT_VALUE_MAX) + 0.5));
}

const char *share_bar(struct arena *arena, double share, int cells) {
    char *text = arena_alloc(arena, (size_t)cells * strlen("█") + 1), *end = text;
    for (int cell = 0; cell < cells; cell++)
        end = stpcpy(end, share * cells >= cell + 0.5 ? "█" : "░");
    return text;
}

const char *report_name_list(struct report *report, const char *const *names, size_t count) {
    static const char SEPARATOR[] = " > ";
    size_t size = 2;
    for (size_t i = 0; i < count; i++)
        size += 2 * strlen(names[i]) + sizeof SEPARATOR;
    char *list = arena_alloc(&report->arena, size), *end = list;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, i ? SEPARATOR : ""), names[i]);
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end + 1, names[i]);
    return list;
}

const char *process_brief(struct report *report, const struct summary *summary, const struct process_summary *process) {
    if (!process || summary->processes.count == 1)
        return NULL;
    if (process->rank != UNKNOWN)
        return report_printf(report, "rank %ld", process->rank);
    return process->pid != UNKNOWN ? report_printf(report, "pid %ld", process->pid) : basename(process->path);
}

const char *gpu_in_words(struct report *report, const struct summary *summary, const struct process_summary *process,
                         int64_t device) {
    const char *owner = process_brief(report, summary, process);
    return report_printf(report, "GPU %ld%s%s", device, owner ? " of " : "", owner ?: "");
}

double share_of(int64_t part, int64_t whole) {
    return part == UNKNOWN || whole == UNKNOWN || whole == 0 ? NAN : (double)part / (double)whole;
}

int64_t kernel_time(const struct summary *summary) {
    return array_sum(kernel, &summary->kernels, kernel->durations.total);
}

int64_t op_time(const struct summary *summary) {
    return array_sum(site, &summary->sites, site->work.gpu_ns);
}

bool has_device_records(const struct summary *summary) {
    return array_find(process, &summary->processes, !(*process)->no_device_times);
}
