/* The top kernels that have no point on the roofline. Only hardware counters can give them one. */
#include <ctype.h>

#include "base/symbol_name.h"
#include "report/profile/deep.h"

struct unknown {
    const struct kernel_facts *kernel;
    int64_t total_ns;
};

static int by_time(const void *left, const void *right) {
    const struct unknown *a = left, *b = right;
    return COMPARE(b->total_ns, a->total_ns) ?: strcmp(a->kernel->name, b->kernel->name);
}

/* Nsight Compute's "function" name has no namespace, template arguments or parameters, and so does not depend on whose
 * demangler spelt it. Anything but a word's own characters becomes a dot, which means the same in every dialect of
 * regular expression, and nothing to a shell. */
static const char *pattern_of(struct arena *arena, const char *name) {
    enum { MAX_BYTES = 512 };

    const char *qualified = symbol_qualified_name(arena, name);
    for (const char *colons; (colons = strstr(qualified, "::")) && colons[2];)
        qualified = colons + 2;
    char *pattern = arena_printf(arena, "%.*s", MAX_BYTES, qualified);
    for (char *at = pattern; *at; at++)
        *at = isascii(*at) && (isalnum((unsigned char)*at) || *at == '_') ? *at : '.';
    return strlen(qualified) > MAX_BYTES ? arena_printf(arena, "%s.*", pattern) : pattern;
}

/* A graph that was timed as a whole, or a kernel with no name, has a placeholder name in brackets. */
static bool can_be_measured(const struct kernel_facts *kernel) {
    return kernel->category != CATEGORY_COMMUNICATION && !(kernel->name[0] == '(' && !strstr(kernel->name, "::"));
}

const char *report_unknown_work(struct report *report, const struct summary *summary, size_t count) {
    static const struct column columns[] = {
        {"total_ns", "Total", .type = COLUMN_DURATION},
        {"share", "Of kernels", .type = COLUMN_SHARE},
        {"category", "Category", .type = COLUMN_TEXT, .expendable = 1},
        {"short_name", "Kernel", .type = COLUMN_TEXT},
        {"name", NULL, .type = COLUMN_TEXT},
    };
    struct table *table = report_add_table(report, columns, .key = "unknown_work",
                                           .title = "Top kernels whose FLOPs and bytes are unknown");
    ARRAY(struct unknown) unknowns = {0};
    struct idmap ids = {0};
    array_each(row, &summary->efficiency.blocks) {
        if (!row->unknown_ns || !can_be_measured(row->kernel))
            continue;
        struct unknown *unknown = array_at(&unknowns, idmap_row(&ids, (uintptr_t)row->kernel->name, unknowns.count));
        unknown->kernel = row->kernel;
        accumulate(&unknown->total_ns, row->unknown_ns);
    }
    array_sort(&unknowns, by_time);
    unknowns.count = MIN(unknowns.count, count);

    struct strtab patterns = {0};
    const char *choice = NULL;
    int64_t all_ns = kernel_time(summary);
    array_each(unknown, &unknowns) {
        const struct kernel_facts *kernel = unknown->kernel;
        table_add_row(table, NUMBER(unknown->total_ns), REAL(share_of(unknown->total_ns, all_ns)),
                      TEXT(category_name(kernel->category)), TEXT(kernel->short_name), TEXT(kernel->name));
        const char *pattern = pattern_of(&report->arena, kernel->name);
        size_t known = patterns.texts.count;
        if (strtab_id(&patterns, pattern) > known)
            text_append(&report->arena, &choice, "|", "%s", pattern);
    }
    strtab_free(&patterns);
    idmap_free(&ids);
    array_free(&unknowns);
    return choice ? report_printf(report, "^(%s)$", choice) : NULL;
}
