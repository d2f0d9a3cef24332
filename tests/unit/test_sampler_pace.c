/* When the shim's sampler wakes and looks, in jobs whose clock is simulated. */
#include "sampler/pace.c" /* NOLINT(bugprone-suspicious-include): unit tests link only the analyzer */
#include "unit.h"

/* Each step makes calls, and then is silent until its end. */
struct job {
    int64_t step_ns, silence_ns;
    enum gpu_gaps gaps;
    int64_t pause_from_ns, pause_until_ns; /* one further silence */
    int64_t wake_cost_ns, look_cost_ns;
    bool has_active_thread;
};

struct counts {
    int64_t wakes, looks, spent_ns, silences_seen;
};

static int64_t silent_since_ns(const struct job *job, int64_t now_ns) {
    if (now_ns >= job->pause_from_ns && now_ns < job->pause_until_ns)
        return job->pause_from_ns;
    int64_t since_ns = now_ns - now_ns % job->step_ns + job->step_ns - job->silence_ns;
    return now_ns >= since_ns ? since_ns : 0;
}

/* The job starts at one second, and only what happens between the two times is counted. */
static struct counts run(struct job job, int64_t fixed_period_ns, int64_t from_ns, int64_t until_ns) {
    struct pace pace = {.fixed_period_ns = fixed_period_ns};
    struct counts counts = {0};
    for (int64_t now_ns = SECOND, spent_ns = 0, seen_ns = 0; now_ns < until_ns;) {
        int64_t since_ns = silent_since_ns(&job, now_ns);
        struct pace_decision decision = pace_decide(
            &pace, (struct pace_input){now_ns, since_ns, !since_ns || job.has_active_thread, job.gaps, spent_ns, 0});
        assert_true(since_ns || !decision.should_look);
        spent_ns = job.wake_cost_ns + (decision.should_look ? job.look_cost_ns : 0);
        if (now_ns >= from_ns) {
            counts.wakes++;
            counts.looks += decision.should_look;
            counts.spent_ns += spent_ns;
            counts.silences_seen += decision.should_look && since_ns != seen_ns;
        }
        seen_ns = decision.should_look ? since_ns : seen_ns;
        now_ns += decision.period_ns;
    }
    return counts;
}

static struct job job_with(int64_t silence_ns, enum gpu_gaps gaps) {
    return (struct job){20 * MILLISECOND, silence_ns, gaps, .wake_cost_ns = 10 * MICROSECOND,
                        .look_cost_ns = 20 * MICROSECOND};
}

TEST(a_job_whose_gpu_is_busy_is_sampled_slowly) {
    struct counts counts = run(job_with(4 * MILLISECOND, GPU_GAPS_NONE), 0, 5 * SECOND, 15 * SECOND);
    assert_in_range(counts.wakes, 400, 600);
    assert_in_range(counts.looks, 50, 200);
}

TEST(every_silence_is_seen_while_the_gpu_has_gaps) {
    struct counts counts = run(job_with(4 * MILLISECOND, GPU_GAPS_RECURRING), 0, 5 * SECOND, 15 * SECOND);
    assert_in_range(counts.silences_seen, 499, 501);
}

TEST(every_silence_is_seen_for_a_second_after_the_start_or_a_long_gap) {
    struct job job = job_with(4 * MILLISECOND, GPU_GAPS_NONE);
    assert_in_range(run(job, 0, SECOND, 2 * SECOND).silences_seen, 49, 51);
    job.pause_from_ns = 9 * SECOND;
    job.pause_until_ns = 10 * SECOND;
    assert_in_range(run(job, 0, 10 * SECOND + 100 * MILLISECOND, 10 * SECOND + 900 * MILLISECOND).silences_seen, 39,
                    41);
    assert_in_range(run(job, 0, 12 * SECOND, 13 * SECOND).wakes, 30, 70);
}

TEST(a_thread_that_has_stopped_launching_does_not_keep_the_sampler_fast) {
    struct job job = job_with(0, GPU_GAPS_NONE);
    job.pause_from_ns = 2 * SECOND;
    job.pause_until_ns = INT64_MAX;
    job.has_active_thread = true;
    assert_in_range(run(job, 0, 10 * SECOND, 20 * SECOND).wakes, 400, 600);
    job.has_active_thread = false;
    assert_in_range(run(job, 0, 10 * SECOND, 20 * SECOND).wakes, 30, 70);
}

TEST(costly_looks_are_made_less_often) {
    struct job job = job_with(15 * MILLISECOND, GPU_GAPS_RECURRING);
    job.look_cost_ns = MILLISECOND;
    assert_in_range(run(job, 0, 5 * SECOND, 15 * SECOND).spent_ns, 200 * MILLISECOND, 300 * MILLISECOND);
    job.gaps = GPU_GAPS_NONE;
    job.silence_ns = 4 * MILLISECOND;
    assert_in_range(run(job, 0, 5 * SECOND, 15 * SECOND).spent_ns, 10 * MILLISECOND, 30 * MILLISECOND);
}

TEST(a_rate_that_the_user_set_has_no_budget) {
    struct job job = job_with(20 * MILLISECOND, GPU_GAPS_NONE);
    job.look_cost_ns = MILLISECOND;
    assert_in_range(run(job, 2 * MILLISECOND, 5 * SECOND, 15 * SECOND).looks, 4800, 5200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_whose_gpu_is_busy_is_sampled_slowly),
        cmocka_unit_test(every_silence_is_seen_while_the_gpu_has_gaps),
        cmocka_unit_test(every_silence_is_seen_for_a_second_after_the_start_or_a_long_gap),
        cmocka_unit_test(a_thread_that_has_stopped_launching_does_not_keep_the_sampler_fast),
        cmocka_unit_test(costly_looks_are_made_less_often),
        cmocka_unit_test(a_rate_that_the_user_set_has_no_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
