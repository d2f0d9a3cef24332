#include "report/report.h"

#include <assert.h>

#include "base/symbol_name.h"
#include "report/sections.h"

void report_build(struct report *report, const struct summary *summary) {
#define BUILD_SECTION(name) report->section = #name, report_##name(report, summary);
    SECTIONS(BUILD_SECTION)
    report_fold_ranks(report, summary);
    if (summary->from_digests)
        report_what_digests_lack(report);
}

void report_free(struct report *report) {
    array_each(table, &report->tables) {
        array_free(&(*table)->cells);
    }
    array_free(&report->tables);
    array_free(&report->cautions);
    array_free(&report->headline);
    arena_free(&report->arena);
}

struct table *report_keep_table(struct report *report, struct table table) {
    struct table *kept = arena_alloc(&report->arena, sizeof *kept);
    *kept = table;
    kept->section = report->section;
    array_push(&report->tables, kept);
    return kept;
}

void table_add_cells(struct table *table, const union cell *cells, size_t count) {
    assert(count == table->column_count);
    for (size_t i = 0; i < count; i++)
        array_push(&table->cells, cells[i]);
}

bool cell_is_known(union cell cell, enum column_type type) {
    return column_is_text(type) ? cell.text != NULL : column_is_real(type) ? !isnan(cell.real) : cell.number != UNKNOWN;
}

const char *process_brief(struct report *report, const struct summary *summary, const struct process_summary *process) {
    if (summary->processes.count == 1)
        return NULL;
    if (process->rank != UNKNOWN)
        return arena_printf(&report->arena, "rank %ld", process->rank);
    return process->pid != UNKNOWN ? arena_printf(&report->arena, "pid %ld", process->pid) : basename(process->path);
}

/* One folder is enough to tell most files apart. */
static const char *last_two_components(const char *path) {
    const char *slash = strrchr(path, '/');
    const char *before = slash ? memrchr(path, '/', (size_t)(slash - path)) : NULL;
    return before ? before + 1 : path;
}

static const char *place_brief(struct report *report, const struct site *site) {
    const char *function = site->function;
    if (!function || (!site->file && !site->module))
        return site->label;
    if (site->module)
        function = symbol_qualified_name(&report->arena, function);
    if (!site->file)
        return arena_printf(&report->arena, "%s in %s", function, basename(site->module));
    if (site->line == UNKNOWN)
        return arena_printf(&report->arena, "%s in %s", function, last_two_components(site->file));
    return arena_printf(&report->arena, "%s:%ld in %s", last_two_components(site->file), site->line, function);
}

const char *site_brief(struct report *report, const struct site *site) {
    if (!site->library)
        return place_brief(report, site);
    const char *own = site->file && site->line != UNKNOWN
                          ? arena_printf(&report->arena, "%s:%ld", basename(site->file), site->line)
                          : place_brief(report, site);
    return arena_printf(&report->arena, "%s > %s", own, place_brief(report, site->library));
}

double share_of(int64_t part, int64_t whole) {
    return part == UNKNOWN || whole == UNKNOWN || whole == 0 ? NAN : (double)part / (double)whole;
}

int64_t kernel_time(const struct summary *summary) {
    int64_t total_ns = 0;
    array_each(kernel, &summary->kernels) {
        accumulate(&total_ns, kernel->durations.total);
    }
    return total_ns;
}

int64_t op_time(const struct summary *summary) {
    int64_t total_ns = 0;
    array_each(site, &summary->sites) {
        accumulate(&total_ns, site->work.gpu_ns);
    }
    return total_ns;
}

bool has_device_records(const struct summary *summary) {
    array_each(process, &summary->processes) {
        if (!(*process)->no_device_times)
            return true;
    }
    return false;
}
