/* The job has stopped making progress. Only the host's records are needed: which collectives each rank called, and
 * which call it has been in since. A recording that merely ends shows no time passing without progress, so it is no
 * hang. */
#include <ctype.h>

#include "analysis/ranks/rank_progress.h"
#include "base/clock.h"
#include "findings/shared/rank_names.h"

/* How long a rank must have been stalled. */
static const int64_t DISAGREED_NS = 5 * SECOND;    /* if it waits in a collective that an idle peer has not called */
static const int64_t UNEXPLAINED_NS = 30 * SECOND; /* if nothing says why */
static const int64_t PEER_BUSY_NS = 300 * SECOND;  /* if that peer is at work, as when it evaluates alone */

/* A live process appends to its trace every second while it works or waits in a call, and else every ten. */
static const int64_t AT_WORK_NS = 3 * SECOND, GONE_NS = 13 * SECOND;

enum { STALLED_STEPS = 10, GROUPS_IN_WORDS = 3 };

static const char *capitalized(const struct rule_context *context, const char *text) {
    return rule_printf(context, "%c%s", toupper((unsigned char)*text), text + !!*text);
}

static bool is_at_work(const struct rank_ending *ending, const struct rank_progress *progress) {
    return ending->is_open && ending->stalled_ns != UNKNOWN && ending->stalled_ns + progress->unseen_ns < AT_WORK_NS;
}

static bool is_gone(const struct rank_ending *ending, const struct rank_progress *progress) {
    return ending->is_open && progress->unseen_ns > GONE_NS;
}

/* The first process that has been stalled for too long, or NULL. */
static const struct process_summary *find_stuck(const struct summary *summary,
                                                const struct run_progress *run_progress) {
    bool peer_is_busy = false;
    for (size_t i = 0; i < summary->processes.count; i++) {
        const struct rank_progress *progress = &run_progress->list.items[i];
        peer_is_busy |= progress->is_cause && is_at_work(&summary->processes.items[i]->record.ending, progress);
    }
    for (size_t i = 0; i < summary->processes.count; i++) {
        const struct rank_ending *ending = &summary->processes.items[i]->record.ending;
        bool disagrees =
            run_progress->list.items[i].is_ahead || (run_progress->calls_differ && ending->first_unfinished.series);
        int64_t least_ns = peer_is_busy ? PEER_BUSY_NS : disagrees ? DISAGREED_NS : UNEXPLAINED_NS;
        if (ending->is_open && (disagrees || ending->blocked_in.name) && ending->stalled_ns >= least_ns &&
            ending->stalled_ns / STALLED_STEPS >= ending->step_ns)
            return summary->processes.items[i];
    }
    return NULL;
}

static struct stalled_operation describe(const struct rule_context *context, const struct process_summary *process,
                                         const struct rank_operation *operation) {
    const char *name = rank_record_text(&process->record, operation->name);
    return (struct stalled_operation){
        name && operation->series ? rule_printf(context, "%s #%ld", name, operation->sequence) : name,
        rank_record_text(&process->record, operation->stack),
        process->record_sites[operation->site],
    };
}

static const char *state_of(const struct rule_context *context, const struct process_summary *process,
                            const struct rank_progress *progress) {
    const struct rank_ending *ending = &process->record.ending;
    const char *call = rank_record_text(&process->record, ending->blocked_in.name);
    const char *state = is_gone(ending, progress)       ? "no longer recorded"
                        : is_at_work(ending, progress)  ? "at work when last recorded"
                        : call                          ? rule_printf(context, "blocked in %s", call)
                        : ending->stalled_ns == UNKNOWN ? "not known"
                        : ending->is_open               ? "in no CUDA call"
                                                        : "exited";
    if (!progress->behind_in)
        return state;
    int64_t count = progress->expected - progress->issued;
    return rule_printf(context, "%s, %ld collective%s behind", state, count, count > 1 ? "s" : "");
}

struct group {
    struct stall_summary stall;
    process_list processes;
    const struct rank_progress *progress; /* of the first */
};

typedef ARRAY(struct group) group_list;

static int causes_first(const void *left, const void *right) {
    const struct group *a = left, *b = right;
    return COMPARE(b->stall.is_cause, a->stall.is_cause) ?: COMPARE(a->stall.count, b->stall.count) ?: COMPARE(a->progress, b->progress);
}

/* How far CUPTI had reported differs from rank to rank by chance, so what is known to have finished is not compared. */
static group_list group_like_ranks(const struct rule_context *context, const struct rank_progress *run_progress) {
    group_list groups = {0};
    struct strtab keys = {0};
    for (size_t i = 0; i < context->summary->processes.count; i++) {
        const struct process_summary *process = context->summary->processes.items[i];
        const struct rank_ending *ending = &process->record.ending;
        struct stall_summary stall = {
            .state = state_of(context, process, &run_progress[i]),
            .stalled_ns = ending->is_open ? ending->stalled_ns : UNKNOWN,
            .is_cause = run_progress[i].is_cause,
            .last_finished = describe(context, process, &ending->last_finished),
            .first_unfinished = describe(context, process, &ending->first_unfinished),
            .blocked_in = describe(context, process, &ending->blocked_in),
        };
        const struct site *site = stall.blocked_in.site;
        uint32_t id =
            strtab_id(&keys, rule_printf(context, "%d %s %s", stall.is_cause, stall.state, site ? site->label : ""));
        if (id > groups.count)
            array_push(&groups, (struct group){stall, .progress = &run_progress[i]});
        struct group *group = array_at(&groups, id - 1);
        array_push(&group->processes, process);
        group->stall.count++;
    }
    strtab_free(&keys);
    array_sort(&groups, causes_first);
    /* With nothing else to go by, a group that is far smaller than the only other one stands out. */
    if (groups.count == 2 && !groups.items[0].stall.is_cause)
        groups.items[0].stall.is_cause = 2 * groups.items[0].stall.count <= groups.items[1].stall.count;
    array_each(group, &groups) {
        group->stall.ranks = rank_names(context, &group->processes);
    }
    return groups;
}

static const char *call_in_words(const struct rule_context *context, const struct process_summary *process,
                                 const struct arrival *arrival) {
    const struct site *site = process->record_sites[arrival->site];
    return rule_printf(
        context, "%s%s%s%s%s", collective_kind_name(arrival->kind), arrival->bytes == UNKNOWN ? "" : " of ",
        arrival->bytes == UNKNOWN ? "" : units_bytes(arrival->bytes).text, site ? " at " : "", site ? site->label : "");
}

static void explain(const struct rule_context *context, const struct group *cause, struct proposal *out) {
    const struct rank_progress *progress = cause->progress;
    const struct process_summary *caller = progress->usual_process;
    const char *who = capitalized(context, cause->stall.ranks);
    const struct arrival *missed = progress->usual;
    bool has_died = is_gone(&cause->processes.items[0]->record.ending, progress);
    if (progress->own) {
        out->title =
            rule_printf(context, "The job hangs: %s called a different collective from the others", cause->stall.ranks);
        out->evidence = rule_printf(context, "%s called %s as collective #%ld, where the others called %s. ", who,
                                    call_in_words(context, cause->processes.items[0], progress->own),
                                    progress->own->sequence, call_in_words(context, caller, missed));
    } else if (progress->behind_in) {
        missed = rank_progress_missed(progress, &caller);
        out->title = rule_printf(context, "The job hangs: %s %s", cause->stall.ranks,
                                 has_died ? "seems to have died, and the others wait in a collective"
                                          : "did not call a collective that the others wait in");
        out->evidence = rule_printf(context, "%s %s %ld collectives in a group where others called %ld%s%s. ", who,
                                    progress->finished > progress->issued ? "has a trace that ends after" : "called",
                                    progress->issued, progress->expected, missed ? ", so nobody can finish " : "",
                                    missed ? call_in_words(context, caller, missed) : "");
    } else {
        out->title = rule_printf(context, "The job hangs, and %s %s not where the others are", cause->stall.ranks,
                                 cause->stall.count > 1 ? "are" : "is");
    }
    out->cuda.advice =
        has_died ? "Find why that process ended, in its own output and in its host's log (dmesg), where a kill "
                   "for lack of memory shows. Or its trace was copied before the others'."
                 : "Make every rank call the same collectives in the same order: look for a branch on the rank "
                   "or on the data, an exception that was caught, or a loader with fewer batches. If that rank "
                   "is only saving, compiling or awaiting a request, the job will go on.";
    out->site = missed ? caller->record_sites[missed->site] : cause->stall.blocked_in.site ?: out->site;
    out->process = cause->processes.items[0];
    out->process_count = cause->stall.count;
}

static void describe_hang(const struct rule_context *context, const group_list *groups,
                          const struct process_summary *stuck, struct proposal *out) {
    const struct rank_ending *ending = &stuck->record.ending;
    *out = (struct proposal){
        .title = "The job hangs",
        .evidence = "",
        .cuda.advice =
            "Look at the first unfinished operation. A kernel that never ends can be examined with cuda-gdb. If it "
            "is a collective that every rank has called, look at the network, with NCCL_DEBUG=INFO.",
        .expect = "Every rank goes on to its next step.",
        .site = stuck->record_sites[ending->first_unfinished.site ?: ending->blocked_in.site],
        .run_length_ns = UNKNOWN,
        .urgent = true,
        .process = stuck,
        .process_count = (int64_t)context->summary->processes.count,
    };
    if (groups->items[0].stall.is_cause)
        explain(context, &groups->items[0], out);
    out->evidence =
        rule_printf(context, "%sNo progress for %s.", out->evidence, units_duration(ending->stalled_ns).text);
    for (size_t i = 0; i < MIN(groups->count, GROUPS_IN_WORDS); i++)
        out->evidence = rule_printf(context, "%s %s: %s.", out->evidence,
                                    capitalized(context, groups->items[i].stall.ranks), groups->items[i].stall.state);
    if (stuck->world_size > (int64_t)context->summary->processes.count)
        out->evidence = rule_printf(context, "%s Only %zu of %ld ranks are here, so the cause may lie with another.",
                                    out->evidence, context->summary->processes.count, stuck->world_size);
}

static void check(const struct rule_context *context, struct proposal *out) {
    struct run_progress run_progress = run_progress_find(&context->ranks->matching, context->summary);
    const struct process_summary *stuck = find_stuck(context->summary, &run_progress);
    group_list groups = stuck ? group_like_ranks(context, run_progress.list.items) : (group_list){0};
    if (groups.count)
        describe_hang(context, &groups, stuck, out);
    array_each(group, &groups) {
        array_push(&out->stalls, group->stall);
        array_free(&group->processes);
    }
    array_free(&groups);
    array_free(&run_progress.list);
}

const struct rule rule_hang = {.id = "hang", .check = check, .checks_whole_run = true};
