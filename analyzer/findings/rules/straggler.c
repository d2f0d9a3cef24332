/* Ranks wait in their collectives for one that arrives late: always the same one, or a different one each time. */
#include <math.h>

#include "analysis/ranks/delays.h"
#include "base/alloc.h"
#include "base/median.h"
#include "findings/comparison.h"
#include "findings/rule.h"

static const double LATE_SHARE = 0.05;        /* of a step; like GPUs differ by less */
static const double MIN_SHARE = 0.02;         /* of the time, as for every rule */
static const double MIN_WANDERING = 0.05;     /* likewise; some rank is always the last by chance */
static const double CULPRIT_RATIO = 3;        /* of its delays to the median rank's */
static const double CULPRITS_SHARE = 2.0 / 3; /* of the saving, for it to be always the same ranks */

enum { MIN_LATE_ROUNDS = 3, MIN_COLLECTIVES = 20 };

/* The time that is counted. A round is a step; or a collective, where the records hold too few steps. */
struct rounds {
    bool are_steps;
    int64_t count, mean_ns, noise_ns;
};

/* As one member saw them, since clocks differ. */
static struct rounds find_rounds(struct matching *matching, bool by_step) {
    ARRAY(int64_t) ends_ns = {0};
    const struct match *previous = NULL;
    array_each(match, &matching->matches) {
        if ((previous && match_member(match, 0) != match_member(previous, 0)) || !match_is_steady(matching, match))
            continue;
        uint32_t step = by_step ? match->arrivals[0]->step : 0;
        ends_ns.count -= previous && step && step == previous->arrivals[0]->step;
        array_push(&ends_ns, match->arrivals[0]->end_ns);
        previous = match;
    }
    struct rounds rounds = {by_step && previous && previous->arrivals[0]->step, .count = (int64_t)ends_ns.count};
    if (ends_ns.count > 1) {
        size_t count = ends_ns.count - 1;
        rounds.mean_ns = (ends_ns.items[count] - ends_ns.items[0]) / (int64_t)count;
        for (size_t i = 0; i < count; i++)
            ends_ns.items[i] = ends_ns.items[i + 1] - ends_ns.items[i];
        if (rounds.are_steps)
            rounds.noise_ns = median_distance(ends_ns.items, count, lower_median(ends_ns.items, count));
    }
    array_free(&ends_ns);
    return rounds;
}

/* As in tensor parallelism, where one step can have more collectives than a record keeps. */
static bool steps_crowd_the_record(const struct matching *matching, const struct rounds *rounds) {
    return rounds->are_steps && rounds->count <= MIN_LATE_ROUNDS &&
           matching->members.items[match_member(matching->matches.items, 0)].process->record.arrivals.count ==
               RECORD_COLLECTIVES;
}

static uint64_t round_of(const struct rounds *rounds, const struct delay *delay) {
    return rounds->are_steps && delay->arrival->step ? delay->arrival->step : (uint32_t)delay->arrival->sequence;
}

struct suspect {
    double late_ns;
    int64_t late_rounds;
    bool is_blamed;
};

/* Keeps the delays of the rounds in which their member was late by enough, and adds those up. */
static void keep_late_rounds(delay_list *delays, const struct rounds *rounds, struct suspect *selected) {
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
        selected[delay->member].late_ns += delay->ns;
        selected[delay->member].late_rounds += !total->is_counted;
        total->is_counted = true;
        delays->items[kept++] = *delay;
    }
    delays->count = kept;
    free(totals);
    idmap_free(&positions);
}

static double saving_without(struct matching *matching, delay_list *delays, const struct suspect *selected) {
    array_each(delay, delays) {
        delay->is_removed = selected[delay->member].is_blamed;
    }
    return delays_replay(matching, delays);
}

/* Blames those that stand out, if that explains enough, and else all that were ever late. Returns the saving. */
static double blame(struct matching *matching, delay_list *delays, const struct rounds *rounds,
                    struct suspect *selected, bool *wanders) {
    size_t count = matching->members.count;
    for (size_t i = 0; i < count; i++) {
        matching->values.items[i] = (int64_t)MIN(selected[i].late_ns, (double)EVENT_VALUE_MAX);
        selected[i].is_blamed = true;
    }
    double usual_ns = (double)lower_median(matching->values.items, count);
    /* The median rank may never be late, and among many ranks some are late a few times by chance. */
    double least_ns = MAX(CULPRIT_RATIO * usual_ns, MIN_SHARE * (double)(rounds->mean_ns * rounds->count));
    double all_ns = saving_without(matching, delays, selected);
    for (size_t i = 0; i < count; i++)
        selected[i].is_blamed = selected[i].late_rounds >= MIN_LATE_ROUNDS && selected[i].late_ns >= least_ns;
    double culprits_ns = saving_without(matching, delays, selected);
    *wanders = culprits_ns < CULPRITS_SHARE * all_ns;
    for (size_t i = 0; *wanders && i < count; i++)
        selected[i].is_blamed = selected[i].late_rounds;
    return *wanders ? all_ns : culprits_ns;
}

/* What the blamed members' delays come to. */
struct charge {
    double late_ns, gap_ns, input_ns;
    struct excess excess;
    int64_t late_rounds, gaps;
    const struct site *gap_site;
    const struct process_summary *worst;
    process_list processes;
    bool lacks_members;
};

static void name_the_blamed(const struct matching *matching, const struct suspect *selected, struct charge *charge) {
    double worst_ns = 0;
    for (size_t i = 0; i < matching->members.count; i++) {
        const struct process_summary *process = matching->members.items[i].process;
        if (!selected[i].is_blamed)
            continue;
        if (!charge->processes.count || *array_last(&charge->processes) != process)
            array_push(&charge->processes, process);
        charge->worst = selected[i].late_ns > worst_ns ? process : charge->worst;
        worst_ns = MAX(worst_ns, selected[i].late_ns);
    }
}

static struct charge draw_up(struct comparison *comparison, const delay_list *delays, const struct rounds *rounds,
                             const struct suspect *selected) {
    struct charge charge = {0};
    struct site_tally sites = {0};
    struct idmap counted = {0};
    array_each(delay, delays) {
        if (!selected[delay->member].is_blamed)
            continue;
        const struct excess *excess = &delay->excess;
        uint32_t *is_counted = idmap_slot(&counted, round_of(rounds, delay));
        charge.late_rounds += !*is_counted;
        *is_counted = true;
        charge.late_ns += delay->ns;
        charge.lacks_members |= delay->match->comm_group->lacks_members;
        charge.excess.own_ns += excess->own_ns;
        charge.excess.busy_ns += excess->busy_ns;
        charge.excess.usual_busy_ns += excess->usual_busy_ns;
        charge.excess.blocks += excess->blocks;
        charge.excess.usual_blocks += excess->usual_blocks;

        const struct arrival *gap = excess->longest_gap;
        const struct site *site =
            comparison_site(comparison, comparison->matching.members.items[delay->member].process, gap->gap_site);
        charge.gaps += 2 * (double)gap->gap_ns >= delay->ns;
        charge.gap_ns += (double)gap->gap_ns;
        charge.input_ns += gap->flags & ARRIVAL_GAP_IS_INPUT ? (double)gap->gap_ns : 0;
        if (site)
            site_tally_add(&sites, site, gap->gap_ns);
    }
    charge.gap_site = site_tally_finish(&sites);
    idmap_free(&counted);
    name_the_blamed(&comparison->matching, selected, &charge);
    return charge;
}

struct cause {
    const char *brief, *evidence, *advice, *code;
    const struct site *site;
};

static struct cause host_cause(struct comparison *comparison, const struct charge *charge, bool wanders) {
    double idle_ns = charge->excess.own_ns - charge->excess.busy_ns;
    if (2 * charge->gap_ns < idle_ns)
        return (struct cause){"a slower host", "Its kernels are no slower, but its host launches them more slowly.",
                              .advice = "Give every rank as many free cores, near its GPU, and move logging or other "
                                        "extra work off that rank."};
    bool is_input = 2 * charge->input_ns > charge->gap_ns;
    struct cause cause = {
        is_input ? "a host gap before an upload" : "a host gap",
        WORDS(comparison, "Its GPU sits idle while its host is away from CUDA, for %s each time, until %s.",
              units_duration((int64_t)MIN(charge->gap_ns / (double)MAX(charge->gaps, 1), (double)EVENT_VALUE_MAX)).text,
              charge->gap_site ? "the call at this line" : "its next call"),
        .site = charge->gap_site,
    };
    if (wanders) {
        cause.advice = "Make the ranks pause in the same step, or not at all. Python's garbage collector is the usual "
                       "cause; if it is the loader, see `zernel optimize data-pipeline`.";
        cause.code = "gc.disable()\n...\nif step % 100 == 0:\n    gc.collect()";
    } else {
        cause.advice =
            is_input ? "Speed up that rank's loader: compare its shard of the data, its storage and its free "
                       "cores with the others'. `zernel optimize data-pipeline` shows whether it can take more workers."
                     : "Find what that rank alone does before this call, such as logging or saving, and "
                       "move it to another thread or do it less often.";
    }
    return cause;
}

static struct cause find_cause(struct comparison *comparison, const struct charge *charge, bool wanders) {
    const struct excess *excess = &charge->excess;
    if (2 * excess->busy_ns < excess->own_ns)
        return host_cause(comparison, charge, wanders);
    double longer = excess->busy_ns / MAX(excess->usual_busy_ns, 1),
           more = excess->blocks / MAX(excess->usual_blocks, 1) - 1;
    if (2 * more >= longer)
        return (struct cause){
            "more work",
            WORDS(comparison,
                  "It has more to do: it launches %s more thread blocks than the median rank, and they take %s longer.",
                  units_share(more).text, units_share(longer).text),
            .advice = "Give the ranks equal work: batch samples of like length together, or share batches out by "
                      "tokens rather than by samples. Either changes which samples are trained on together."};
    return (struct cause){
        "slower kernels",
        WORDS(comparison, "Its kernels take %s longer than the median rank's, for about as many thread blocks.",
              units_share(longer).text),
        .advice = "Look at that GPU's clocks, temperature and power, and for other processes on it. If it is sound, "
                  "see whether its data makes the same kernels do more; otherwise drain its node.",
        .code = "nvidia-smi -q -d PERFORMANCE,CLOCK,PIDS"};
}

static struct finding write_up(struct comparison *comparison, const struct charge *charge, const struct rounds *rounds,
                               double saving_ns, bool wanders) {
    int64_t shares = rounds->are_steps ? rounds->count : 1, out_of_ns = rounds->mean_ns * (rounds->count / shares);
    int64_t ns = (int64_t)MIN(saving_ns / (double)shares, (double)out_of_ns);
    const char *names = comparison_names(comparison, &charge->processes),
               *unit = rounds->are_steps ? "steps" : "collectives";
    bool is_one = charge->processes.count == 1;
    if (is_one && charge->worst->host && !wanders)
        names = WORDS(comparison, "%s, on %s,", names, charge->worst->host);
    struct cause cause = find_cause(comparison, charge, wanders);
    const char *who =
        wanders ? WORDS(comparison, "It is not always the same rank: one of %s arrives late", names)
                : WORDS(comparison, "It is always the same: %s%s arrives late", is_one ? "" : "one of ", names);
    struct finding finding = {
        .id = "straggler",
        .title = wanders
                     ? WORDS(comparison, "A different rank is late each time, through %s", cause.brief)
                     : WORDS(comparison, "The other ranks wait for %s, which %s %s",
                             comparison_names(comparison, &charge->processes), is_one ? "has" : "have", cause.brief),
        .evidence = WORDS(
            comparison, "%s in %ld of the last %ld %s, and the rest wait for it in their collectives. %s%s", who,
            MIN(charge->late_rounds, rounds->count), rounds->count, unit, cause.evidence,
            charge->lacks_members ? " Some ranks are missing and may be later still, so no saving is predicted." : ""),
        .advice = cause.advice,
        .code = cause.code,
        .next = "The ranks wait about equally long, and little.",
        .site = cause.site,
        .saving = {ns, MAX(ns - rounds->noise_ns, 0), MIN(ns + rounds->noise_ns, out_of_ns)},
        .involved_ns = ns,
        .out_of_ns = out_of_ns,
        .per_step = rounds->are_steps,
        .process = charge->worst,
        .process_count = (int64_t)charge->processes.count,
    };
    if (charge->lacks_members)
        finding.saving = (struct saving){UNKNOWN, UNKNOWN, UNKNOWN};
    return finding;
}

struct finding check_straggler(struct comparison *comparison) {
    struct matching *matching = &comparison->matching;
    struct finding finding = {0};
    struct rounds rounds = find_rounds(matching, true);
    if (steps_crowd_the_record(matching, &rounds)) {
        comparison->summary->communication.spans_few_steps = true;
        rounds = find_rounds(matching, false);
    }
    if (rounds.count < (rounds.are_steps ? MIN_LATE_ROUNDS : MIN_COLLECTIVES) || rounds.mean_ns <= 0 ||
        rounds.mean_ns > EVENT_VALUE_MAX / rounds.count)
        return finding;

    delay_list delays = delays_find(matching);
    struct suspect *selected = xcalloc(matching->members.count, sizeof *selected);
    keep_late_rounds(&delays, &rounds, selected);
    bool wanders = false;
    double saving_ns = delays.count ? blame(matching, &delays, &rounds, selected, &wanders) : 0;
    struct charge charge = draw_up(comparison, &delays, &rounds, selected);
    double least_ns = MAX((wanders ? MIN_WANDERING : MIN_SHARE) * (double)rounds.mean_ns, (double)rounds.noise_ns);
    if (charge.late_rounds >= MIN_LATE_ROUNDS && saving_ns / (double)rounds.count > least_ns)
        finding = write_up(comparison, &charge, &rounds, saving_ns, wanders);
    array_free(&charge.processes);
    array_free(&delays);
    free(selected);
    return finding;
}
