/* Ranks wait in their collectives for one that arrives late: always the same one, or a different one each time. */
#include "analysis/ranks/delays.h"
#include "base/alloc.h"
#include "base/median.h"
#include "findings/shared/host_lines.h"
#include "findings/shared/rank_names.h"

static const double LATE_SHARE = 0.05;        /* of a step; like GPUs differ by less */
static const double MIN_SHARE = 0.02;         /* of the time, as for every rule */
static const double MIN_VARYING_SHARE = 0.05; /* the same if the late rank varies, since one is always last by chance */
static const double MIN_LATENESS_RATIO = 3;   /* of its delays to the median rank's */
static const double MIN_BLAMED_SHARE = 2.0 / 3; /* of the saving, for it to be always the same ranks */

enum { MIN_LATE_ROUNDS = 3, MIN_COLLECTIVES = 20 };

static uint64_t round_of(const struct rounds *rounds, const struct delay *delay) {
    return rounds->are_steps && delay->arrival->step ? delay->arrival->step : (uint32_t)delay->arrival->sequence;
}

struct lateness {
    double late_ns;
    int64_t late_rounds;
    bool is_blamed;
};

/* Keeps the delays of the rounds in which their member was late by enough, and adds those up. */
static void keep_late_rounds(delay_list *delays, const struct rounds *rounds, struct lateness *members) {
    struct total {
        double ns;
        bool is_counted;
    } *totals = xcalloc(delays->count + 1, sizeof *totals);
    struct idmap positions = {0}; /* by member and round */
    uint32_t count = 0;
    array_each(delay, delays) {
        uint32_t *position = idmap_slot(&positions, idmap_pair(delay->member, round_of(rounds, delay)));
        *position = *position ?: ++count;
        totals[*position].ns += delay->ns;
    }
    size_t kept = 0;
    array_each(delay, delays) {
        struct total *total = &totals[idmap_get(&positions, idmap_pair(delay->member, round_of(rounds, delay)))];
        if (total->ns < LATE_SHARE * (double)rounds->mean_ns)
            continue;
        members[delay->member].late_ns += delay->ns;
        members[delay->member].late_rounds += !total->is_counted;
        total->is_counted = true;
        delays->items[kept++] = *delay;
    }
    delays->count = kept;
    free(totals);
    idmap_free(&positions);
}

static double saving_without(const struct matching *matching, delay_list *delays, const struct lateness *members) {
    array_each(delay, delays) {
        delay->is_removed = members[delay->member].is_blamed;
    }
    return delays_replay(matching, delays);
}

/* Blames those that stand out, if that explains enough, and else all that were ever late. Returns the saving. */
static double blame(const struct matching *matching, delay_list *delays, const struct rounds *rounds,
                    struct lateness *members, bool *rank_varies) {
    size_t count = matching->members.count;
    for (size_t i = 0; i < count; i++) {
        matching->values.items[i] = (int64_t)MIN(members[i].late_ns, (double)EVENT_VALUE_MAX);
        members[i].is_blamed = true;
    }
    double usual_ns = (double)lower_median(matching->values.items, count);
    /* The median rank may never be late, and among many ranks some are late a few times by chance. */
    double least_ns = MAX(MIN_LATENESS_RATIO * usual_ns, MIN_SHARE * (double)(rounds->mean_ns * rounds->count));
    double all_ns = saving_without(matching, delays, members);
    for (size_t i = 0; i < count; i++)
        members[i].is_blamed = members[i].late_rounds >= MIN_LATE_ROUNDS && members[i].late_ns >= least_ns;
    double blamed_ns = saving_without(matching, delays, members);
    *rank_varies = blamed_ns < MIN_BLAMED_SHARE * all_ns;
    for (size_t i = 0; *rank_varies && i < count; i++)
        members[i].is_blamed = members[i].late_rounds;
    return *rank_varies ? all_ns : blamed_ns;
}

/* What the blamed members' delays come to. */
struct blamed_delays {
    double late_ns, gap_ns, before_upload_ns;
    struct excess excess;
    int64_t late_rounds, gaps;
    const struct site *gap_site;
    const struct process_summary *worst;
    process_list processes;
    bool lacks_members;
};

static void list_blamed_processes(const struct matching *matching, const struct lateness *members,
                                  struct blamed_delays *blamed) {
    double worst_ns = 0;
    for (size_t i = 0; i < matching->members.count; i++) {
        const struct process_summary *process = matching->members.items[i].process;
        if (!members[i].is_blamed)
            continue;
        if (!blamed->processes.count || *array_last(&blamed->processes) != process)
            array_push(&blamed->processes, process);
        blamed->worst = members[i].late_ns > worst_ns ? process : blamed->worst;
        worst_ns = MAX(worst_ns, members[i].late_ns);
    }
}

static struct blamed_delays sum_blamed_delays(const struct rule_context *context, const delay_list *delays,
                                              const struct rounds *rounds, const struct lateness *members) {
    struct blamed_delays blamed = {0};
    struct site_tally sites = {0};
    struct idmap counted = {0};
    array_each(delay, delays) {
        if (!members[delay->member].is_blamed)
            continue;
        const struct excess *excess = &delay->excess;
        uint32_t *is_counted = idmap_slot(&counted, round_of(rounds, delay));
        blamed.late_rounds += !*is_counted;
        *is_counted = true;
        blamed.late_ns += delay->ns;
        blamed.lacks_members |= delay->match->comm_group->lacks_members;
        blamed.excess.own_ns += excess->own_ns;
        blamed.excess.busy_ns += excess->busy_ns;
        blamed.excess.usual_busy_ns += excess->usual_busy_ns;
        blamed.excess.blocks += excess->blocks;
        blamed.excess.usual_blocks += excess->usual_blocks;

        const struct arrival *gap = excess->longest_gap;
        const struct site *site =
            context->ranks->matching.members.items[delay->member].process->record_sites[gap->gap_site];
        blamed.gaps += 2 * (double)gap->gap_ns >= delay->ns;
        blamed.gap_ns += (double)gap->gap_ns;
        blamed.before_upload_ns += gap->flags & ARRIVAL_GAP_ENDS_IN_UPLOAD ? (double)gap->gap_ns : 0;
        if (site)
            site_tally_add(&sites, site, gap->gap_ns);
    }
    blamed.gap_site = site_tally_finish(&sites);
    idmap_free(&counted);
    list_blamed_processes(&context->ranks->matching, members, &blamed);
    return blamed;
}

struct cause {
    const char *brief, *evidence, *advice, *code;
    const struct site *site;
};

/* Returns the line at which the late rank's GPU waits most in a step, beyond what a rank that is on time has there.
 * If every rank is late in its turn, that is a line which runs in only some of the steps. */
static struct host_line late_line(const struct rule_context *context, const struct blamed_delays *blamed) {
    struct mean_step step = mean_step_of_process(blamed->worst), usual = {0};
    array_each(process, &context->summary->processes) {
        if (!usual.timeline && !array_find(late, &blamed->processes, *late == *process))
            usual = mean_step_of_process(*process);
    }
    struct host_lines lines = host_lines_of(&step, SAMPLED_CATEGORIES),
                      others = host_lines_of(&usual, SAMPLED_CATEGORIES);
    struct host_line found = {0};
    int64_t most_ns = whole_ns(MIN_SHARE * (double)step.ns);
    array_each(line, &lines.list) {
        const struct host_line *other =
            line->ns > most_ns ? host_lines_find(&others, line->cause, line->largest->activity) : NULL;
        int64_t shared_ns = other ? other->ns : usual.timeline ? 0 : whole_ns((double)line->ns * MIN(line->gaps, 1));
        if (line->ns - shared_ns > most_ns) {
            most_ns = line->ns - shared_ns;
            found = *line;
        }
    }
    host_lines_free(&lines);
    host_lines_free(&others);
    return found;
}

static const char SHARED_COLLECTIONS[] = "gc.disable()\n...\nif step % 100 == 0:\n    gc.collect()";
static const char FASTER_LOADER[] =
    "Speed up that rank's loader: compare its shard of the data, its storage and its free cores with the others'. "
    "`zernel optimize data-pipeline` shows whether it can take more workers.";

static struct cause sampled_cause(const struct rule_context *context, const struct host_line *line) {
    static const struct cause causes[TIME_CATEGORY_COUNT] = {
        [IDLE_HOST] = {"other work on its host",
                       .advice = "Move that work to another thread or process, or do it less often."},
        [IDLE_INPUT] = {"slower input", .advice = FASTER_LOADER},
        [IDLE_GIL] = {"a thread that holds the GIL", .advice = "Move that thread's work to another process."},
        [IDLE_GARBAGE] = {"garbage collection", .advice = "Make the ranks collect in the same step, and rarely.",
                          .code = SHARED_COLLECTIONS},
        [IDLE_COMPILATION] = {"kernels to compile",
                              .advice = "Pad inputs to a few sizes, and run each on every rank before the loop."},
    };
    struct cause cause = causes[line->cause];
    cause.site = line->largest->site;
    cause.evidence = rule_printf(context, "Its GPU sits idle while %s.", host_line_in_words(context, line));
    return cause;
}

static struct cause host_cause(const struct rule_context *context, const struct blamed_delays *blamed,
                               bool rank_varies) {
    double idle_ns = blamed->excess.own_ns - blamed->excess.busy_ns;
    struct host_line line = late_line(context, blamed);
    if (line.ns && 2 * line.state_ns[STATE_WAITS_FOR_CPU] < line.ns)
        return sampled_cause(context, &line);
    if (2 * blamed->gap_ns < idle_ns)
        return (struct cause){"a slower host", "Its kernels are no slower, but its host launches them more slowly.",
                              .advice = "Give every rank as many free cores, near its GPU, and move logging or other "
                                        "extra work off that rank."};
    bool is_before_upload = 2 * blamed->before_upload_ns > blamed->gap_ns;
    struct cause cause = {
        is_before_upload ? "a host gap before an upload" : "a host gap",
        rule_printf(
            context, "Its GPU sits idle while its host is away from CUDA, for %s each time, until %s.",
            units_duration((int64_t)MIN(blamed->gap_ns / (double)MAX(blamed->gaps, 1), (double)EVENT_VALUE_MAX)).text,
            blamed->gap_site ? "the call at this line" : "its next call"),
        .site = blamed->gap_site,
    };
    if (rank_varies) {
        cause.advice = "Make the ranks pause in the same step, or not at all. Python's garbage collector is the usual "
                       "cause; if it is the loader, see `zernel optimize data-pipeline`.";
        cause.code = SHARED_COLLECTIONS;
    } else {
        cause.advice = is_before_upload
                           ? FASTER_LOADER
                           : "Find what that rank alone does before this call, such as logging or saving, and "
                             "move it to another thread or do it less often.";
    }
    return cause;
}

static struct cause find_cause(const struct rule_context *context, const struct blamed_delays *blamed,
                               bool rank_varies) {
    const struct excess *excess = &blamed->excess;
    if (2 * excess->busy_ns < excess->own_ns)
        return host_cause(context, blamed, rank_varies);
    double longer = excess->busy_ns / MAX(excess->usual_busy_ns, 1),
           more = excess->blocks / MAX(excess->usual_blocks, 1) - 1;
    if (2 * more >= longer)
        return (struct cause){
            "more work",
            rule_printf(
                context,
                "It has more to do: it launches %s more thread blocks than the median rank, and they take %s longer.",
                units_share(more).text, units_share(longer).text),
            .advice = "Give the ranks equal work: batch samples of like length together, or share batches out by "
                      "tokens rather than by samples. Either changes which samples are trained on together."};
    return (struct cause){
        "slower kernels",
        rule_printf(context, "Its kernels take %s longer than the median rank's, for about as many thread blocks.",
                    units_share(longer).text),
        .advice = "Look at that GPU's clocks, temperature and power, and for other processes on it. If it is sound, "
                  "see whether its data makes the same kernels do more; otherwise drain its node.",
        .code = "nvidia-smi -q -d PERFORMANCE,CLOCK,PIDS"};
}

/* The time that ranks spend waiting for a straggler looks, to each of them, like communication. */
static const char *symptom_of(const struct rule_context *context, int64_t ns) {
    const struct finding *exposed = finding_named(context->found, "exposed-communication");
    return exposed && finding_is_about(exposed, &context->step) && ns >= exposed->involved_ns / 2 ? exposed->id : NULL;
}

/* The rounds may be collectives rather than steps, and cover only the end of the run. */
static int64_t saving_in_step(const struct rule_context *context, const struct rounds *rounds, double saving_ns) {
    double all_ns = (double)rounds->mean_ns * (double)rounds->count, step_ns = (double)context->step.ns;
    double most_ns = rounds->are_steps ? (double)rounds->mean_ns : context->step.group ? step_ns : all_ns;
    return whole_ns(MIN(saving_ns / all_ns, 1) * MIN(step_ns, most_ns));
}

static void propose(const struct rule_context *context, const struct blamed_delays *blamed, const struct rounds *rounds,
                    int64_t ns, bool rank_varies, struct proposal *out) {
    const char *names = rank_names(context, &blamed->processes), *unit = rounds->are_steps ? "steps" : "collectives";
    bool is_one = blamed->processes.count == 1;
    if (is_one && blamed->worst->host && !rank_varies)
        names = rule_printf(context, "%s, on %s,", names, blamed->worst->host);
    struct cause cause = find_cause(context, blamed, rank_varies);
    const char *who =
        rank_varies ? rule_printf(context, "It is not always the same rank: one of %s arrives late", names)
                    : rule_printf(context, "It is always the same: %s%s arrives late", is_one ? "" : "one of ", names);
    *out = (struct proposal){
        .title = rank_varies
                     ? rule_printf(context, "A different rank is late each time, through %s", cause.brief)
                     : rule_printf(context, "The other ranks wait for %s, which %s %s",
                                   rank_names(context, &blamed->processes), is_one ? "has" : "have", cause.brief),
        .evidence = rule_printf(
            context, "%s in %ld of the last %ld %s, and the rest wait for it in their collectives. %s%s", who,
            MIN(blamed->late_rounds, rounds->count), rounds->count, unit, cause.evidence,
            blamed->lacks_members ? " Some ranks are missing and may be later still, so no saving is predicted." : ""),
        .cuda = {cause.advice, cause.code},
        .expect = "The ranks wait about equally long, and little.",
        .site = cause.site,
        .saving = {ns, MAX(ns - rounds->noise_ns, 0), blamed->lacks_members ? 0 : ns + rounds->noise_ns},
        .involved_ns = ns,
        .fires_if_small = true,
        .replaces = symptom_of(context, ns),
        .process = blamed->worst,
        .process_count = (int64_t)blamed->processes.count,
    };
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct matching *matching = &context->ranks->matching;
    struct rounds rounds = context->ranks->rounds;
    if (rounds.count < (rounds.are_steps ? MIN_LATE_ROUNDS : MIN_COLLECTIVES) || rounds.mean_ns <= 0 ||
        rounds.mean_ns > EVENT_VALUE_MAX / rounds.count)
        return;

    delay_list delays = delays_find(matching);
    struct lateness *members = xcalloc(matching->members.count, sizeof *members);
    keep_late_rounds(&delays, &rounds, members);
    bool rank_varies = false;
    double saving_ns = delays.count ? blame(matching, &delays, &rounds, members, &rank_varies) : 0;
    struct blamed_delays blamed = sum_blamed_delays(context, &delays, &rounds, members);
    double least_ns =
        MAX((rank_varies ? MIN_VARYING_SHARE : MIN_SHARE) * (double)rounds.mean_ns, (double)rounds.noise_ns);
    if (blamed.late_rounds >= MIN_LATE_ROUNDS && saving_ns / (double)rounds.count > least_ns)
        propose(context, &blamed, &rounds, saving_in_step(context, &rounds, saving_ns), rank_varies, out);
    array_free(&blamed.processes);
    array_free(&delays);
    free(members);
}

const struct rule rule_straggler = {.id = "straggler",
                                    .check = check,
                                    .checks_whole_run = true,
                                    .explains = CATEGORY_BIT(BUSY_COMMUNICATION) | HOST_CATEGORIES};
