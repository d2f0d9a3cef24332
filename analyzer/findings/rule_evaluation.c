#include "findings/rule_evaluation.h"

static const double MIN_SHARE = 0.02; /* a smaller saving would be lost between one run and the next */
static const struct saving NO_SAVING = {UNKNOWN, UNKNOWN, UNKNOWN};

static int64_t saved_by(const struct hearing *hearing, const struct edits *const *lists, size_t count,
                        enum outlook outlook) {
    return MAX(hearing->replayed.mean_ns - replay_pace(&hearing->graph, lists, count, outlook).mean_ns, 0);
}

static bool has_range(const struct edits *const *lists, size_t count) {
    for (size_t i = 0; i < count; i++) {
        array_each(edit, &lists[i]->list) {
            if (edit->scale.best != edit->scale.worst)
                return true;
        }
    }
    return false;
}

/* The range spans the edits' own, and is widened by the replay's error and the noise between steps. */
static struct saving with_range(const struct hearing *hearing, const struct edits *const *lists, size_t count,
                                int64_t likely_ns) {
    int64_t error_ns = MAX(llabs(hearing->replayed.mean_ns - hearing->measured.mean_ns), hearing->noise_ns);
    bool varies = has_range(lists, count);
    int64_t low_ns = varies ? saved_by(hearing, lists, count, OUTLOOK_WORST) : likely_ns;
    int64_t high_ns = varies ? saved_by(hearing, lists, count, OUTLOOK_BEST) : likely_ns;
    return (struct saving){
        .ns = likely_ns,
        .low_ns = MAX(MIN(low_ns, likely_ns) - error_ns, 0),
        .high_ns = MAX(MIN(MAX(high_ns, likely_ns) + error_ns, hearing->measured.mean_ns), likely_ns),
    };
}

static struct fix choose_fix(const struct proposal *proposal, const struct platform *platform) {
    if (platform->vllm && proposal->vllm.advice)
        return proposal->vllm;
    if (platform->trainer && proposal->trainer.advice)
        return proposal->trainer;
    return platform->pytorch && proposal->pytorch.advice ? proposal->pytorch : proposal->cuda;
}

static struct finding blank_finding(const struct evidence *evidence) {
    return (struct finding){
        .saving = NO_SAVING,
        .involved_ns = UNKNOWN,
        .out_of_ns = evidence->step_ns ?: UNKNOWN,
        .per_step = evidence->window->steps.count,
        .process = evidence->process,
        .process_count = 1,
    };
}

bool hearing_heeds(const struct hearing *hearing, const struct finding *finding, int64_t ns) {
    return finding->out_of_ns > 0 && (double)ns > MIN_SHARE * (double)finding->out_of_ns &&
           (!finding->per_step || ns > hearing->noise_ns);
}

static struct finding weigh(const struct hearing *hearing, const struct rule *rule, const struct proposal *proposal) {
    const struct edits *edits = &proposal->edits;
    struct finding finding = blank_finding(&hearing->evidence);
    finding.involved_ns = proposal->involved_ns ?: UNKNOWN;
    finding.out_of_ns = proposal->out_of_ns ?: finding.out_of_ns;
    finding.per_step &= !proposal->out_of_ns;

    bool replays = edits->list.count && !hearing->declined, estimates = !edits->list.count && proposal->saving.high_ns;
    int64_t ns = replays     ? saved_by(hearing, &edits, 1, OUTLOOK_LIKELY)
                 : estimates ? proposal->saving.ns
                             : proposal->involved_ns;
    if (!proposal->always && !proposal->urgent && !hearing_heeds(hearing, &finding, ns))
        return (struct finding){0};

    struct fix fix = choose_fix(proposal, &hearing->evidence.platform);
    finding.saving = replays ? with_range(hearing, &edits, 1, ns) : estimates ? proposal->saving : NO_SAVING;
    finding.id = rule->id;
    finding.title = proposal->title;
    finding.evidence = proposal->evidence;
    if (replays && proposal->frees_host && ns - proposal->involved_ns > proposal->involved_ns / 4)
        finding.evidence = PHRASE(
            &hearing->evidence,
            "%s The fix saves more than that time, since a host that runs ahead also hides its other work behind the GPU's.",
            proposal->evidence);
    finding.site = proposal->site && site_has_stack(proposal->site) ? proposal->site : NULL;
    finding.advice = fix.advice;
    finding.code = fix.code;
    finding.numerics = proposal->numerics;
    finding.next = proposal->next;
    finding.urgent = proposal->urgent;
    return finding;
}

/* Whether the finding is only another's symptom, and would be gone with it. */
static bool yields(const struct hearing *hearing, size_t rule) {
    const struct proposal *own = &hearing->proposals[rule];
    for (size_t other = 0; own->yields_to && !hearing->declined && other < RULE_COUNT; other++) {
        const struct finding *cause = &hearing->findings[other];
        if (!cause->id || strcmp(cause->id, own->yields_to) != 0)
            continue;
        const struct edits *both[] = {&hearing->proposals[other].edits, &own->edits};
        return !hearing_heeds(hearing, &hearing->findings[rule],
                              saved_by(hearing, both, 2, OUTLOOK_LIKELY) - cause->saving.ns);
    }
    return false;
}

void hearing_judge(struct hearing *hearing) {
    for (size_t i = 0; i < RULE_COUNT; i++) {
        struct proposal *proposal = &hearing->proposals[i];
        all_rules[i]->check(&hearing->evidence, proposal);
        if (proposal->title)
            hearing->findings[i] = weigh(hearing, all_rules[i], proposal);
        else
            edits_free(&proposal->edits);
    }

    const struct edits *fixes[RULE_COUNT];
    size_t fix_count = 0;
    struct saving last_saving = NO_SAVING;
    for (size_t i = 0; i < RULE_COUNT; i++) {
        if (hearing->findings[i].id && yields(hearing, i))
            hearing->findings[i] = (struct finding){0};
        if (hearing->findings[i].id && hearing->proposals[i].edits.list.count) {
            fixes[fix_count++] = &hearing->proposals[i].edits;
            last_saving = hearing->findings[i].saving;
        }
    }
    hearing->fix_count = hearing->declined ? 0 : fix_count;
    hearing->joint = blank_finding(&hearing->evidence);
    if (hearing->fix_count)
        hearing->joint.saving =
            fix_count == 1 ? last_saving
                           : with_range(hearing, fixes, fix_count, saved_by(hearing, fixes, fix_count, OUTLOOK_LIKELY));
}

struct finding hearing_try(const struct hearing *hearing, const struct rule *rule) {
    struct proposal proposal = {0};
    rule->check(&hearing->evidence, &proposal);
    proposal.always = true;
    struct finding finding = proposal.title ? weigh(hearing, rule, &proposal) : blank_finding(&hearing->evidence);
    edits_free(&proposal.edits);
    return finding;
}

void hearing_free(struct hearing *hearing) {
    for (size_t i = 0; i < RULE_COUNT; i++)
        edits_free(&hearing->proposals[i].edits);
    graph_free(&hearing->graph);
}
