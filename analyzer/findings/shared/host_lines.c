#include "findings/shared/host_lines.h"

/* Less work than this in the window, for the idle time of the mean step, means that the window missed some. */
static const double MIN_WINDOW_SHARE = 0.9;
static const double MIN_CERTAIN_SHARE = 0.1; /* of the step */
static const double MIN_LISTED_SHARE = 0.05;

static const struct site *site_of_activity(const struct activity *activity, enum time_category cause) {
    return activity_culprit(activity, cause)->site ?: activity->own.site;
}

/* A comprehension or a lambda is a function of its own on the same line. */
static const char *line_text(struct arena *arena, const struct site *site) {
    return site->file && site->line != UNKNOWN ? arena_printf(arena, "%s:%ld", site->file, site->line) : site->label;
}

static bool is_in_framework(struct host_lines *lines, const struct site *site) {
    const char *line = line_text(&lines->arena, site);
    return site->library && strtab_find(&lines->launching, line, strlen(line));
}

/* A line such as trainer.train() runs the whole job, so the library's own work under it is told apart. */
static const char *key_of(struct host_lines *lines, enum time_category cause, const struct activity *activity) {
    const struct site *site = site_of_activity(activity, cause);
    const char *detail = "";
    if (is_in_framework(lines, site))
        detail = host_work_in_words(activity->work) ?: site->library->function ?: site->library->label;
    return arena_printf(&lines->arena, "%d %s %s", cause, line_text(&lines->arena, site), detail);
}

static int largest_first(const void *left, const void *right) {
    const struct host_line *a = left, *b = right;
    return COMPARE(b->ns, a->ns) ?: COMPARE(a->id, b->id);
}

struct host_lines host_lines_of(const struct mean_step *step, uint32_t categories) {
    struct host_lines lines = {0};
    const time_part_list *parts = &mean_step_parts(step)->by_site;
    array_each(part, parts) {
        if (part->category < FIRST_IDLE && part->site && part->site->library)
            strtab_id(&lines.launching, line_text(&lines.arena, part->site));
    }
    ARRAY(double) site_gaps = {0};
    struct idmap site_rows = {0}; /* by line and site */
    array_each(part, parts) {
        if (!(categories & CATEGORY_BIT(part->category)) || !part->activity ||
            !site_of_activity(part->activity, part->category))
            continue;
        uint32_t id = strtab_id(&lines.ids, key_of(&lines, part->category, part->activity));
        struct host_line *line = array_at(&lines.list, id - 1);
        if (!line->id) /* the parts of a cause come largest first */
            *line = (struct host_line){part->category, part, .id = id,
                                       .is_in_framework = is_in_framework(&lines, part->site)};
        int64_t ns = whole_ns(part->ns);
        accumulate(&line->ns, ns);
        accumulate(&line->state_ns[activity_culprit(part->activity, part->category)->state], ns);
        accumulate(&lines.total_ns, ns);
        double *gaps = array_at(&site_gaps, idmap_row(&site_rows, idmap_pair(id, part->site->id), site_gaps.count));
        *gaps += part->count;
        line->gaps = MAX(line->gaps, *gaps);
    }
    array_free(&site_gaps);
    idmap_free(&site_rows);
    array_sort(&lines.list, largest_first);
    return lines;
}

void host_lines_free(struct host_lines *lines) {
    array_free(&lines->list);
    strtab_free(&lines->ids);
    strtab_free(&lines->launching);
    arena_free(&lines->arena);
}

struct host_line *host_lines_find(struct host_lines *lines, enum time_category cause, const struct activity *activity) {
    const char *key = site_of_activity(activity, cause) ? key_of(lines, cause, activity) : "";
    uint32_t id = strtab_find(&lines->ids, key, strlen(key));
    return id ? array_find(line, &lines->list, line->id == id) : NULL;
}

double host_line_occurrences(const struct mean_step *step, const struct host_line *line) {
    return line->gaps * (step->group ? (double)step->group->count : 1);
}

bool host_lines_choose_all(const struct mean_step *step, struct host_lines *lines) {
    double occurrences = 0;
    array_each(line, &lines->list) {
        line->is_chosen = true;
        /* One collection runs at one line, while one wait of another kind may be at many. */
        double own = host_line_occurrences(step, line);
        occurrences = line->cause == IDLE_GARBAGE ? occurrences + own : MAX(occurrences, own);
    }
    return occurrences > 1.5 &&
           array_sum_real(line, &lines->list, host_line_own_ns(line)) > MIN_HOST_SHARE * (double)step->ns;
}

void host_lines_blame(const struct host_lines *lines, struct proposal *out) {
    out->involved_ns = array_sum(line, &lines->list, line->is_chosen ? line->ns : 0);
    array_each(line, &lines->list) {
        if (!line->is_chosen)
            continue;
        if (!out->site)
            out->site = line->largest->site;
        else if (line->largest->site != out->site && (double)line->ns >= MIN_LISTED_SHARE * (double)out->involved_ns &&
                 out->other_sites.count < MAX_OTHER_SITES)
            out->other_sites.items[out->other_sites.count++] = line->largest->site;
    }
}

/* The window does not say whether a batch is uploaded next, so either cause of an activity will do. */
static bool is_chosen(struct host_lines *lines, const struct activity *activity) {
    for (int uploads_batch = 0; uploads_batch < 2; uploads_batch++) {
        enum time_category cause =
            activity_cause(activity->work, activity->own.state, activity->other.state, uploads_batch);
        const struct host_line *line = host_lines_find(lines, cause, activity);
        /* A line of a cause that goes as a whole may have been hidden behind the GPU's work every time. */
        if (line ? line->is_chosen : cause != IDLE_HOST && cause == lines->list.items->cause && !uploads_batch)
            return true;
    }
    return false;
}

static void shorten_gap(const struct rule_context *context, const struct gap_activity *part, struct scale kept,
                        struct edits *edits) {
    const struct call_node *node = &context->graph->calls[part->call];
    if (node->batch_ready_ns && activity_awaits_loader(part->activity)) {
        edit(edits, EDIT_BATCH_READY, part->call);
        return;
    }
    double share = MIN((double)part->ns / (double)MAX(node->gap_ns, 1), 1);
    edit_scale(edits, EDIT_CUT_GAP, part->call,
               SCALE(share * (1 - kept.best), share * (1 - kept.likely), share * (1 - kept.worst)));
}

int64_t host_lines_remove(const struct rule_context *context, struct host_lines *lines, struct scale kept,
                          struct proposal *out) {
    struct idmap chosen = {0}; /* by activity: 1 if it is not, and 2 if it is */
    int64_t total_ns = 0;
    array_each(part, &context->window->activities) {
        uint32_t *known = idmap_slot(&chosen, (uintptr_t)part->activity);
        *known = *known ?: 1U + is_chosen(lines, part->activity);
        if (*known == 1)
            continue;
        shorten_gap(context, part, kept, &out->edits);
        accumulate(&total_ns, context->window->call_facts[part->call].counted ? part->ns : 0);
    }
    idmap_free(&chosen);

    /* Such work is itself what makes steps differ, so their differences are no reason to doubt it. */
    out->fires_if_small = (double)out->involved_ns > MIN_CERTAIN_SHARE * (double)context->step.ns;

    /* Rare work is better judged from the whole run, in which it saves at least the idle time. */
    double idle_ns = (double)out->involved_ns;
    const struct host_line *first = array_find(line, &lines->list, line->is_chosen);
    if (!first || host_line_is_rare(first) ||
        (double)window_per_step(context->window, total_ns) < MIN_WINDOW_SHARE * idle_ns) {
        edits_free(&out->edits);
        if (context->replay_trusted)
            out->saving = (struct saving){whole_ns(idle_ns * (1 - kept.likely)), whole_ns(idle_ns * (1 - kept.worst)),
                                          out->involved_ns};
    }
    return MAX(rule_per_step(context, total_ns), out->involved_ns);
}
