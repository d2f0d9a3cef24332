/* The diff's statistics, on seeded step times. tests/end-to-end/test_diff.py has the command. */
#include <math.h>

#include "diff/diff.h"
#include "unit.h"

enum { PAIRS = 1000 };

/* All but the counts are shares of the step time. */
struct world {
    const char *name;
    int steps, runs;
    double jitter, correlation; /* of one step, and with the step before */
    double run_noise;
    double stray_chance; /* of a step that takes twice as long */
};

static const struct world worlds[] = {
    {"quiet", 50, 1, 0.005, 0, 0.005, 0},           {"few steps", 6, 1, 0.02, 0, 0.01, 0},
    {"jittery", 200, 1, 0.10, 0, 0.01, 0},          {"wandering", 200, 1, 0.03, 0.9, 0.01, 0},
    {"stray steps", 100, 1, 0.02, 0.5, 0.01, 0.02}, {"unlike runs, rerun", 50, 4, 0.02, 0.5, 0.025, 0},
};

/* These are too noisy for a 10% change to be sure of, but must raise no more false alarms. */
static const struct world hard_worlds[] = {
    {"three steps", 3, 1, 0.05, 0, 0.01, 0},
    {"few, correlated steps", 8, 1, 0.05, 0.6, 0.01, 0},
    {"a slow drift", 200, 1, 0.05, 0.98, 0.01, 0},
    {"very unlike runs, rerun", 50, 3, 0.02, 0.5, 0.06, 0},
};

static double uniform(uint64_t *seed) {
    return ((double)random_below(seed, 1 << 30) + 0.5) / (1 << 30);
}

static double normal(uint64_t *seed) {
    double radius = sqrt(-2 * log(uniform(seed)));
    return radius * cos(2 * M_PI * uniform(seed));
}

static void make_run(struct run_result *run, const struct world *world, double step_ns, uint64_t *seed) {
    struct device_timeline timeline = {.device = UNKNOWN};
    struct step_group group = {.count = world->steps};
    double level_ns = step_ns * exp(world->run_noise * normal(seed)), wander = normal(seed);
    for (int i = 0; i < world->steps; i++) {
        wander = world->correlation * wander + sqrt(1 - pow(world->correlation, 2)) * normal(seed);
        double ns = level_ns * exp(world->jitter * wander) * (uniform(seed) < world->stray_chance ? 2 : 1);
        array_push(&timeline.steps, (struct step_summary){.index = (uint32_t)i, .duration_ns = (int64_t)ns});
        group.total_ns += (int64_t)ns;
    }
    array_push(&timeline.groups, group);
    array_push(&run->summary.timing.timelines, timeline);
    run->tree.step.group = timeline.groups.items;
}

struct rates {
    double failed, covered;
};

/* How often a gate at 5% fails, and how often the mean's interval holds the true change. */
static struct rates rates_in(const struct world *world, double change) {
    enum { MAX_RUNS = 4 };
    uint64_t seed = 4;
    struct rates rates = {0};
    for (int pair = 0; pair < PAIRS; pair++) {
        struct run_result runs[SIDE_COUNT][MAX_RUNS] = {0};
        struct diff diff = {.run_noise = DEFAULT_RUN_NOISE};
        for (enum side side = 0; side < SIDE_COUNT; side++) {
            for (int i = 0; i < world->runs; i++) {
                make_run(&runs[side][i], world, side == SIDE_B ? 1e8 * (1 + change) : 1e8, &seed);
                array_push(&diff.runs[side], &runs[side][i]);
            }
        }
        diff_compare(&diff);
        const struct change *mean = &diff.changes.items[0].by[STATISTIC_MEAN];
        rates.failed += (diff_regression(&diff, 0.05) != NULL) / (double)PAIRS;
        rates.covered += (mean->low <= change && change <= mean->high) / (double)PAIRS;
        diff_free(&diff);
        for (int i = 0; i < SIDE_COUNT * MAX_RUNS; i++)
            run_result_free(&runs[i / MAX_RUNS][i % MAX_RUNS]);
    }
    print_message("%-24s change %+3.0f%%: gate fails %5.1f%%, interval holds it %5.1f%%\n", world->name, 100 * change,
                  100 * rates.failed, 100 * rates.covered);
    return rates;
}

TEST(like_runs_raise_under_5_percent_false_alarms) {
    for (size_t i = 0; i < COUNT_OF(worlds); i++) {
        struct rates rates = rates_in(&worlds[i], 0);
        assert_true(rates.failed < 0.05 && rates.covered > 0.93);
    }
    for (size_t i = 0; i < COUNT_OF(hard_worlds); i++)
        assert_true(rates_in(&hard_worlds[i], 0).failed < 0.05);
}

TEST(a_10_percent_regression_is_caught) {
    for (size_t i = 0; i < COUNT_OF(worlds); i++)
        assert_true(rates_in(&worlds[i], 0.10).failed > 0.9);
}

TEST(a_sure_change_below_the_limit_passes) {
    assert_true(rates_in(&(struct world){"steady", 50, 4, 0.001, 0, 0.001, 0}, 0.04).failed == 0);
}

TEST(one_time_a_side_has_no_interval_until_it_is_rerun) {
    struct estimate a[] = {estimate_of(&(int64_t){1000}, 1, STATISTIC_MEAN), estimate_of(&(int64_t){1010}, 1, 0)},
                    b[] = {estimate_of(&(int64_t){2000}, 1, STATISTIC_MEAN), estimate_of(&(int64_t){2020}, 1, 0)};
    assert_true(isnan(change_between(a, 1, b, 1, DEFAULT_RUN_NOISE).low));

    /* By hand: the logarithms' standard deviation is ln(1.01) / sqrt(2), and t is 4.303 at 2 degrees of freedom. */
    struct change change = change_between(a, 2, b, 2, DEFAULT_RUN_NOISE);
    assert_true(fabs(change.share - 1) < 1e-9 && fabs(change.low - 0.9404) < 1e-3 && fabs(change.high - 1.0615) < 1e-3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(like_runs_raise_under_5_percent_false_alarms),
        cmocka_unit_test(a_10_percent_regression_is_caught),
        cmocka_unit_test(a_sure_change_below_the_limit_passes),
        cmocka_unit_test(one_time_a_side_has_no_interval_until_it_is_rerun),
    };
    return cmocka_run_group_tests_name("diff", tests, NULL, NULL);
}
