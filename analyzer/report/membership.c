/* Reports the run's hosts and ranks, and which ranks are missing, repeated or torn (have lost records). */
#include "base/rank_list.h"
#include "report/sections.h"

struct membership {
    struct rank_list present, missing, torn, repeated;
    int64_t hosts, world_size;
    bool sizes_differ;
};

static struct membership membership_of(const struct summary *summary) {
    struct membership membership = {.world_size = UNKNOWN};
    struct strtab hosts = {0};
    int64_t last_rank = UNKNOWN;
    array_each(entry, &summary->processes) {
        const struct process_summary *process = *entry;
        strtab_id(&hosts, process->host ?: "");
        membership.sizes_differ |=
            MIN(membership.world_size, process->world_size) > 0 && membership.world_size != process->world_size;
        membership.world_size = MAX(membership.world_size, process->world_size);
        rank_list_add(process->rank == last_rank ? &membership.repeated : &membership.present, process->rank,
                      process->rank);
        if (first_loss(process))
            rank_list_add(&membership.torn, process->rank, process->rank);
        last_rank = process->rank;
    }
    membership.hosts = (int64_t)hosts.texts.count ?: UNKNOWN;
    strtab_free(&hosts);

    /* Ranks that a selection left out are not missing. With no world size, only gaps between ranks count as missing. */
    if (!membership.present.count || summary->selection.ranks || selection_filters_events(&summary->selection))
        return membership;
    int64_t next = 0;
    array_each(span, &membership.present.spans) {
        rank_list_add(&membership.missing, next, span->first - 1);
        next = MIN(span->last, INT64_MAX - 1) + 1;
    }
    if (membership.world_size > 0)
        rank_list_add(&membership.missing, next, membership.world_size - 1);
    return membership;
}

static void membership_free(struct membership *membership) {
    rank_list_free(&membership->present);
    rank_list_free(&membership->missing);
    rank_list_free(&membership->torn);
    rank_list_free(&membership->repeated);
}

static void add_cautions(struct report *report, const struct membership *membership) {
    struct arena *arena = &report->arena;
    if (membership->missing.count)
        CAUTION(report, "Missing: %s. The figures cover only the ranks that are here.",
                rank_list_in_words(arena, &membership->missing));
    if (membership->torn.count > 1)
        CAUTION(report, "Torn or incomplete: %s.", rank_list_in_words(arena, &membership->torn));
    if (membership->repeated.count)
        CAUTION(report, "Repeated: %s, in more than one process, as after a restart. Each process has its own rows.",
                rank_list_in_words(arena, &membership->repeated));
    if (membership->sizes_differ)
        CAUTION(report, "The processes disagree on the number of ranks, so they may be from different jobs.");
}

static const char *counted(struct report *report, const char *before, int64_t count, const char *noun) {
    return count > 0 ? report_printf(report, "%s%s", before, count_in_words(&report->arena, count, noun)) : "";
}

void report_membership(struct report *report, const struct summary *summary, size_t roles) {
    static const struct column columns[] = {
        {"processes", NULL, .type = COLUMN_COUNT},  {"ranks", NULL, .type = COLUMN_COUNT},
        {"world_size", NULL, .type = COLUMN_COUNT}, {"hosts", NULL, .type = COLUMN_COUNT},
        {"devices", NULL, .type = COLUMN_COUNT},    {"roles", NULL, .type = COLUMN_COUNT},
        {"missing", NULL, .type = COLUMN_TEXT},     {"torn", NULL, .type = COLUMN_TEXT},
        {"repeated", NULL, .type = COLUMN_TEXT},    {"from_digests", NULL, .type = COLUMN_FLAG},
    };
    struct arena *arena = &report->arena;
    struct membership membership = membership_of(summary);
    int64_t processes = (int64_t)summary->processes.count, devices = (int64_t)summary->devices.count;
    struct table *table = report_add_table(report, columns, .key = "run", .shape = TABLE_RECORD);
    table_add_row(table, NUMBER(processes), NUMBER(membership.present.count ?: UNKNOWN), NUMBER(membership.world_size),
                  NUMBER(membership.hosts), NUMBER(devices), NUMBER((int64_t)roles ?: UNKNOWN),
                  TEXT(rank_list_text(arena, &membership.missing)), TEXT(rank_list_text(arena, &membership.torn)),
                  TEXT(rank_list_text(arena, &membership.repeated)), NUMBER(summary->from_digests));
    if (processes > 1) {
        add_cautions(report, &membership);
        HEADLINE(report, "This covers %s%s%s%s.",
                 count_in_words(arena, processes, membership.present.count == processes ? "rank" : "process"),
                 counted(report, " with ", devices, "GPU"), counted(report, " on ", membership.hosts, "host"),
                 roles > 1 ? report_printf(report, "%s that run different work",
                                           counted(report, ", in ", (int64_t)roles, "role"))
                           : "");
    }
    membership_free(&membership);
}
