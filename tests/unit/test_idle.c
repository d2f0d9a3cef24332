/* The cause of each idle nanosecond. */
#include "job.h"
#include "unit.h"

static const int64_t *uses_of(struct job *job) {
    fake_analyze(job->fake, 3);
    return job_timeline(job)->whole.category_ns;
}

static int64_t line_of(const struct job *job, enum time_category cause) {
    array_each(row, &job->fake->run.summary.timing.idle_sites) {
        if (row->cause == cause)
            return row->site->line;
    }
    return 0;
}

static void a_busy_device_exposes_no_launch_time(void **state) {
    struct job job = job_begin(state);
    job_play(&job, 10, "a");
    const int64_t *category_ns = uses_of(&job);
    assert_int_equal(category_ns[IDLE_QUEUED], 9 * US);
    assert_int_equal(category_ns[IDLE_LAUNCH], 0);
    assert_int_equal(job.fake->run.summary.launch.short_kernels, 0);
    assert_int_equal(job.fake->run.summary.timing.queue_depths.max, 6);
}

static void a_late_host_splits_a_gap_at_its_call(void **state) {
    struct job job = job_begin(state);
    job.op_ns = 500;
    job_play(&job, 11, "a");
    const int64_t *category_ns = uses_of(&job);
    assert_int_equal(category_ns[IDLE_DISPATCH], 10 * 500);
    assert_int_equal(category_ns[IDLE_LAUNCH], 10 * 5 * US);
    assert_int_equal(job.fake->run.summary.launch.short_kernels, 11);
    assert_int_equal(job.fake->run.summary.timing.queue_depths.max, 0);
}

static void the_refill_after_a_sync_is_put_at_the_sync(void **state) {
    struct job job = job_begin(state);
    job.stack = fake_python(job.fake, 0, "train.py", 1);
    job_play(&job, 1, "a sync");
    job.stack = fake_python(job.fake, 0, "train.py", 2);
    job_play(&job, 1, "b sync");
    assert_int_equal(uses_of(&job)[IDLE_REFILL], 8 * US);
    assert_int_equal(line_of(&job, IDLE_REFILL), 1);
}

static void allocation_is_taken_out_of_a_long_gap_but_only_while_the_device_is_idle(void **state) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    job_play(&job, 1, "a malloc");
    array_last(&job.fake->events.calls)->end_ns = job.device_free_at_ns + 3 * MS;
    job.host_now_ns = job.device_free_at_ns + 5 * MS;
    job_play(&job, 1, "b");
    const int64_t *category_ns = uses_of(&job);
    assert_int_equal(category_ns[IDLE_ALLOCATION], 3 * MS);
    assert_int_equal(category_ns[IDLE_HOST], 2 * MS + 2 * US);
}

static void only_the_gap_before_a_batch_is_input(void **state) {
    struct job job = job_begin(state);
    for (int step = 0; step < 4; step++) {
        job.host_now_ns += 10 * MS;
        job.stack = fake_python(job.fake, 0, "train.py", 1);
        job_play(&job, 1, "upload_1mb gemm a b sync");
        job.host_now_ns += 2 * MS;
        job.stack = fake_python(job.fake, 0, "train.py", 2);
        job_play(&job, 1, "upload_8b gemm wgrad multi_tensor_apply download_4b");
    }
    const int64_t *category_ns = uses_of(&job);
    assert_int_equal(category_ns[IDLE_INPUT], 3 * (10 * MS + 2 * US));
    assert_int_equal(category_ns[IDLE_HOST], 4 * (2 * MS + 2 * US));
    assert_int_equal(line_of(&job, IDLE_INPUT), 1);
    assert_int_equal(line_of(&job, IDLE_HOST), 2);
}

static void a_fast_loop_can_wait_for_input_too(void **state) {
    struct job job = job_begin(state);
    for (int step = 0; step < 4; step++) {
        job.host_now_ns += 400 * US;
        job_play(&job, 1, "upload_1mb gemm wgrad multi_tensor_apply");
    }
    assert_in_range(uses_of(&job)[IDLE_INPUT], 3 * 350 * US, 3 * 400 * US);
}

static void queued_work_that_is_held_up_is_not_blamed_on_the_host(void **state) {
    for (uint32_t stream = 0; stream < 2; stream++) {
        struct job job = job_begin(state);
        job_play(&job, 1, "a");
        job.device_free_at_ns += MS - US;
        job_play(&job, 1, "b");
        array_last(&job.fake->events.ops)->stream = stream;
        assert_int_equal(uses_of(&job)[stream ? IDLE_STREAM_WAIT : IDLE_UNKNOWN], MS);
    }
}

static void the_time_after_a_launch_with_no_record_is_unknown(void **state) {
    struct job job = job_begin(state);
    job_play(&job, 1, "a sync");
    job.op_ns = 5 * MS;
    job_play(&job, 1, "lost sync");
    job.fake->events.ops.count--;
    job_play(&job, 1, "b");
    const int64_t *category_ns = uses_of(&job);
    assert_in_range(category_ns[IDLE_UNKNOWN], 5 * MS, 5 * MS + 20 * US);
    assert_int_equal(category_ns[IDLE_HOST], 0);
}

static void so_is_the_time_in_which_records_were_lost_and_no_other(void **state) {
    struct job job = job_begin(state);
    for (int i = 0; i < 3; i++) {
        job_play(&job, 1, "a");
        job.host_now_ns += 10 * MS;
    }
    interval_set_add(&job.fake->trace.health.losses, (struct interval){3 * MS, 4 * MS});
    const int64_t *category_ns = uses_of(&job);
    assert_in_range(category_ns[IDLE_UNKNOWN], 9 * MS, 10 * MS);
    assert_in_range(category_ns[IDLE_HOST], 9 * MS, 10 * MS);
}

static void add_random_work(struct job *job, uint64_t *seed) {
    static const char *const words[] = {"gemm",   "ncclKernel", "wgrad",      "multi_tensor_apply",
                                        "argmax", "upload_8b",  "upload_1mb", "download_4b",
                                        "sync",   "malloc",     "graph",      "@1",
                                        "@2"};
    for (int i = 0; i < 400; i++) {
        size_t before = job->fake->events.ops.count;
        job->op_ns = random_below(seed, 60 * US);
        job->host_now_ns += random_below(seed, 20) ? 0 : random_below(seed, 150 * MS);
        job->device_free_at_ns -= random_below(seed, 10 * US);
        job_play(job, 1, words[random_below(seed, COUNT_OF(words))]);
        if (job->fake->events.ops.count == before)
            continue;
        struct op *op = array_last(&job->fake->events.ops);
        op->device = (int32_t)random_below(seed, 2);
        op->stream = (uint32_t)random_below(seed, 2);
        op->flags = random_below(seed, 20) ? op->flags : 0;
        job->fake->events.ops.count -= !random_below(seed, 30);
    }
}

static void check_sums(const struct device_timeline *timeline, const struct device_summary *device) {
    assert_int_equal(breakdown_sum(&timeline->whole, IDLE_CATEGORIES), device->idle_ns);
    assert_int_equal(timeline->whole.category_ns[BUSY_COMPUTE], device->compute_ns);
    assert_int_equal(timeline->whole.category_ns[BUSY_COMMUNICATION], device->comm_exposed_ns);
    assert_int_equal(timeline->whole.category_ns[BUSY_COPY], device->copy_exposed_ns);
    int64_t phases_ns = 0, free_ns = 0;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        phases_ns += timeline->whole.busy_ns[phase] + timeline->whole.idle_ns[phase];
    assert_int_equal(phases_ns, device->span_ns);
    array_each(step, &timeline->steps) {
        assert_true(step->start_ns >= free_ns);
        free_ns = step->start_ns + step->duration_ns;
    }
}

static void on_random_work_every_nanosecond_has_one_owner(void **state) {
    size_t steps = 0;
    for (uint64_t first_seed = 1; first_seed <= 100; first_seed++) {
        uint64_t seed = first_seed;
        struct job job = job_begin(state);
        add_random_work(&job, &seed);
        job.fake->step_options.window_tokens = first_seed % 2 * 150;
        const struct summary *summary = fake_analyze(job.fake, 7);
        assert_int_equal(summary->timing.timelines.count, 2);
        for (size_t i = 0; i < 2; i++)
            check_sums(&summary->timing.timelines.items[i], &summary->devices.items[i]);
        steps += job_timeline(&job)->steps.count;
    }
    assert_true(steps > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_TRACE_TEST(a_busy_device_exposes_no_launch_time),
        FAKE_TRACE_TEST(a_late_host_splits_a_gap_at_its_call),
        FAKE_TRACE_TEST(the_refill_after_a_sync_is_put_at_the_sync),
        FAKE_TRACE_TEST(allocation_is_taken_out_of_a_long_gap_but_only_while_the_device_is_idle),
        FAKE_TRACE_TEST(only_the_gap_before_a_batch_is_input),
        FAKE_TRACE_TEST(a_fast_loop_can_wait_for_input_too),
        FAKE_TRACE_TEST(queued_work_that_is_held_up_is_not_blamed_on_the_host),
        FAKE_TRACE_TEST(the_time_after_a_launch_with_no_record_is_unknown),
        FAKE_TRACE_TEST(so_is_the_time_in_which_records_were_lost_and_no_other),
        FAKE_TRACE_TEST(on_random_work_every_nanosecond_has_one_owner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
