#include "findings/advise.h"

#include "base/alloc.h"
#include "base/idmap.h"
#include "findings/rule_evaluation.h"

static double stake_of(const struct finding *finding) {
    int64_t ns = finding->saving.ns != UNKNOWN ? finding->saving.ns : finding->involved_ns;
    return ns == UNKNOWN || finding->out_of_ns <= 0 ? 0 : (double)ns / (double)finding->out_of_ns;
}

/* A predicted saving says more than the time involved, which is only a ceiling. */
static int compare_stakes(const struct finding *a, const struct finding *b) {
    return COMPARE(a->urgent, b->urgent) ?: COMPARE(a->saving.ns != UNKNOWN, b->saving.ns != UNKNOWN)
                                         ?: COMPARE(stake_of(a), stake_of(b));
}

static int by_rank(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    return compare_stakes(b, a) ?: strcmp(a->id, b->id);
}

void advice_sort(struct advice_summary *advice) {
    array_sort(&advice->findings, by_rank);
}

/* Ranks wait for each other, so the job may gain no more than the one that gains least. */
static void merge(struct finding *kept, const struct finding *other) {
    struct finding merged = !kept->process || compare_stakes(other, kept) > 0 ? *other : *kept;
    merged.process_count = kept->process_count + 1;
    if (kept->process && kept->saving.ns != UNKNOWN && other->saving.ns != UNKNOWN)
        merged.saving.low_ns = MIN(kept->saving.low_ns, other->saving.low_ns);
    *kept = merged;
}

static void name_culprits(struct arena *arena, struct finding *finding, const struct edits *edits) {
    struct culprit *culprits = arena_alloc(arena, edits->list.count * sizeof *culprits);
    finding->culprits = culprits;
    array_each(edit, &edits->list) {
        bool is_op = edit->kind == EDIT_SCALE_OP || edit->kind == EDIT_DROP_OP || edit->kind == EDIT_OVERLAP_OP;
        if (edit->kind != EDIT_SCALE_HOST)
            culprits[finding->culprit_count++] = (struct culprit){is_op                          ? CULPRIT_OP
                                                                  : edit->kind == EDIT_SCALE_GAP ? CULPRIT_GAP
                                                                                                 : CULPRIT_CALL,
                                                                  edit->index};
    }
}

static double stake_of_fixes(const struct rule_evaluation *evaluation, const struct what_ifs *what_ifs) {
    double stake = 0;
    array_each(what_if, &what_ifs->list) {
        stake += what_if->kind == WHAT_IF_FIX ? stake_of(&evaluation->findings[what_if->index]) : 0;
    }
    return stake;
}

/* The report has room for one replay: a trusted one, with the most to gain from the fixes asked about, or from all. */
static bool says_more(const struct rule_evaluation *a, const struct rule_evaluation *b,
                      const struct what_ifs *what_ifs) {
    int order = COMPARE(!a->declined, !b->declined) ?: COMPARE(a->measured.mean_ns > 0, b->measured.mean_ns > 0);
    order = order ?: COMPARE(stake_of_fixes(a, what_ifs), stake_of_fixes(b, what_ifs));
    return (order ?: compare_stakes(&a->joint, &b->joint)) > 0;
}

static void discard(struct rule_evaluation *evaluation) {
    if (evaluation)
        rule_evaluation_free(evaluation);
    free(evaluation);
}

void advise(struct summary *summary, const struct what_ifs *what_ifs) {
    struct advice_summary *advice = &summary->advice;
    struct finding findings[RULE_COUNT] = {0};
    struct rule_evaluation *shown = NULL;
    array_each(process, &summary->processes) {
        struct rule_evaluation *evaluation = xcalloc(1, sizeof *evaluation);
        rule_evaluation_begin(evaluation, summary, *process);
        rule_evaluation_run(evaluation);
        for (size_t i = 0; i < RULE_COUNT; i++) {
            if (evaluation->findings[i].id)
                merge(&findings[i], &evaluation->findings[i]);
            if (findings[i].process == *process)
                name_culprits(&summary->arena, &findings[i], &evaluation->proposals[i].edits);
        }
        if (evaluation->fix_count > 1)
            merge(&advice->joint, &evaluation->joint);
        bool replaces = !shown || says_more(evaluation, shown, what_ifs);
        discard(replaces ? shown : evaluation);
        shown = replaces ? evaluation : shown;
    }
    for (size_t i = 0; i < RULE_COUNT; i++)
        if (findings[i].id)
            array_push(&advice->findings, findings[i]);
    advice_sort(advice);
    if (shown)
        rule_evaluation_predict(shown, what_ifs, advice);
    discard(shown);
}

static struct finding *finding_like(struct advice_summary *advice, const struct finding *finding) {
    if (!finding->id)
        return &advice->joint;
    array_each(kept, &advice->findings) {
        if (strcmp(kept->id, finding->id) == 0)
            return kept;
    }
    return array_at(&advice->findings, advice->findings.count);
}

void advise_from_findings(struct summary *summary, const struct finding *findings, size_t count) {
    struct idmap first_of = {0};
    for (size_t i = count; i-- > 0;)
        *idmap_slot(&first_of, (uintptr_t)findings[i].process) = (uint32_t)i;
    array_each(process, &summary->processes) {
        for (size_t i = idmap_get(&first_of, (uintptr_t)*process); i < count && findings[i].process == *process; i++)
            merge(finding_like(&summary->advice, &findings[i]), &findings[i]);
    }
    advice_sort(&summary->advice);
    idmap_free(&first_of);
}
