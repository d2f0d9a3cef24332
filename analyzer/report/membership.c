/* Who is in the run, and who is not: its hosts, and its missing, torn and repeated ranks. */
#include "base/rank_list.h"
#include "report/sections.h"

struct roster {
    struct rank_list present, missing, torn, repeated;
    int64_t hosts, world_size;
    bool sizes_differ;
};

static bool is_torn(const struct process_summary *process) {
    array_each(note, &process->notes) {
        if (note->level == NOTE_LOSS)
            return true;
    }
    return false;
}

static struct roster roster_of(const struct summary *summary) {
    struct roster roster = {.world_size = UNKNOWN};
    struct strtab hosts = {0};
    int64_t last_rank = UNKNOWN;
    array_each(entry, &summary->processes) {
        const struct process_summary *process = *entry;
        strtab_id(&hosts, process->host ?: "");
        roster.sizes_differ |=
            MIN(roster.world_size, process->world_size) > 0 && roster.world_size != process->world_size;
        roster.world_size = MAX(roster.world_size, process->world_size);
        rank_list_add(process->rank == last_rank ? &roster.repeated : &roster.present, process->rank, process->rank);
        if (is_torn(process))
            rank_list_add(&roster.torn, process->rank, process->rank);
        last_rank = process->rank;
    }
    roster.hosts = (int64_t)hosts.texts.count ?: UNKNOWN;
    strtab_free(&hosts);

    /* Ranks that a selection passed over are not missing. With no world size, only the gaps are known to be. */
    if (!roster.present.count || summary->selection.ranks || selection_filters_events(&summary->selection))
        return roster;
    int64_t next = 0;
    array_each(span, &roster.present.spans) {
        rank_list_add(&roster.missing, next, span->first - 1);
        next = MIN(span->last, INT64_MAX - 1) + 1;
    }
    if (roster.world_size > 0)
        rank_list_add(&roster.missing, next, roster.world_size - 1);
    return roster;
}

static void roster_free(struct roster *roster) {
    rank_list_free(&roster->present);
    rank_list_free(&roster->missing);
    rank_list_free(&roster->torn);
    rank_list_free(&roster->repeated);
}

static void add_cautions(struct report *report, const struct roster *roster) {
    struct arena *arena = &report->arena;
    if (roster->missing.count)
        CAUTION(report, "Missing: %s. The figures cover only the ranks that are here.",
                rank_list_in_words(arena, &roster->missing));
    if (roster->torn.count > 1)
        CAUTION(report, "Torn or incomplete: %s.", rank_list_in_words(arena, &roster->torn));
    if (roster->repeated.count)
        CAUTION(report, "Repeated: %s, in more than one process, as after a restart. Each process has its own rows.",
                rank_list_in_words(arena, &roster->repeated));
    if (roster->sizes_differ)
        CAUTION(report, "The processes disagree on the number of ranks, so they may be from different jobs.");
}

static const char *counted(struct report *report, const char *before, int64_t count, const char *one,
                           const char *many) {
    return count > 0 ? arena_printf(&report->arena, "%s%s %s", before, units_count(count).text, count == 1 ? one : many)
                     : "";
}

void report_roster(struct report *report, const struct summary *summary, size_t roles) {
    static const struct column columns[] = {
        {"processes", NULL, .type = COLUMN_COUNT},  {"ranks", NULL, .type = COLUMN_COUNT},
        {"world_size", NULL, .type = COLUMN_COUNT}, {"hosts", NULL, .type = COLUMN_COUNT},
        {"devices", NULL, .type = COLUMN_COUNT},    {"roles", NULL, .type = COLUMN_COUNT},
        {"missing", NULL, .type = COLUMN_TEXT},     {"torn", NULL, .type = COLUMN_TEXT},
        {"repeated", NULL, .type = COLUMN_TEXT},    {"from_digests", NULL, .type = COLUMN_FLAG},
    };
    struct arena *arena = &report->arena;
    struct roster roster = roster_of(summary);
    int64_t processes = (int64_t)summary->processes.count, devices = (int64_t)summary->devices.count;
    struct table *table = report_add_table(report, columns, .key = "run", .shape = TABLE_RECORD);
    table_add_row(table, NUMBER(processes), NUMBER(roster.present.count ?: UNKNOWN), NUMBER(roster.world_size),
                  NUMBER(roster.hosts), NUMBER(devices), NUMBER((int64_t)roles ?: UNKNOWN),
                  TEXT(rank_list_text(arena, &roster.missing)), TEXT(rank_list_text(arena, &roster.torn)),
                  TEXT(rank_list_text(arena, &roster.repeated)), NUMBER(summary->from_digests));
    if (processes > 1) {
        add_cautions(report, &roster);
        HEADLINE(report, "This covers %s%s%s%s.",
                 roster.present.count == processes ? counted(report, "", processes, "rank", "ranks")
                                                   : counted(report, "", processes, "process", "processes"),
                 counted(report, " with ", devices, "GPU", "GPUs"),
                 counted(report, " on ", roster.hosts, "host", "hosts"),
                 roles > 1 ? counted(report, ", in ", (int64_t)roles, "", "roles that run different work") : "");
    }
    roster_free(&roster);
}
