/* Replay, held against what the same made-up job really does once it is changed. */
#include "rule_asserts.h"

enum { STEPS = 12 };

static const struct replay_summary *replay_of(struct fake_trace *fake, const char *what_if) {
    what_ifs_free(&fake->what_ifs);
    fake->what_ifs = (struct what_ifs){0};
    if (what_if)
        assert_null(what_ifs_add(&fake->what_ifs, what_if));
    fake_analyze(fake, 7);
    return &fake->run.diagnosis.replay;
}

static void assert_predicts(struct fake_trace *fake, const char *what_if, int64_t expected_ns) {
    const struct replay_summary *replay = replay_of(fake, what_if);
    assert_null(replay->declined);
    assert_in_range(replay->predicted_ns, expected_ns - expected_ns / 50, expected_ns + expected_ns / 50);
}

/* A step of random kernels, pauses and waits. */
static struct fake_trace *play_random_job(void **state, uint64_t seed, int64_t kernel_speed) {
    static const char *const words[] = {"a", "b", "c", "d", "e", "f", "graph", "sync"};
    struct job job = job_begin(state);
    for (int step = 0; step < STEPS; step++) {
        uint64_t same = seed;
        int64_t start_ns = job.host_now_ns;
        for (int i = 0; i < 60; i++) {
            job.host_now_ns += random_below(&same, 8) ? 0 : random_below(&same, 300) * US;
            job.op_ns = (1 + random_below(&same, 40)) * 4 * US / kernel_speed;
            job_play(&job, 1, words[random_below(&same, COUNT_OF(words))]);
        }
        job_mark_step(&job, start_ns);
    }
    return job.fake;
}

static void faster_kernels_are_predicted_as_they_would_run(void **state) {
    for (uint64_t seed = 1; seed <= 20; seed++) {
        int64_t real_ns = replay_of(play_random_job(state, seed, 4), NULL)->measured_ns;
        assert_predicts(play_random_job(state, seed, 1), "kernels=4x", real_ns);
    }
}

static void the_critical_path_is_as_long_as_the_step(void **state) {
    for (uint64_t seed = 1; seed <= 10; seed++) {
        struct fake_trace *fake = play_random_job(state, seed, 1);
        int64_t step_ns = replay_of(fake, NULL)->replayed_ns, path_ns = 0;
        array_each(part, &fake->run.diagnosis.critical_path) {
            path_ns += whole_ns(part->ns);
        }
        assert_in_range(path_ns, step_ns - step_ns / 100, step_ns + step_ns / 100);
    }
}

static struct fake_trace *two_kernels_a_pause_and_a_copy(void **state) {
    struct job job = job_begin(state);
    job.stack = fake_python(job.fake, 0, "train.py", 5);
    job.op_ns = 4L * MS;
    for (int step = 0; step < STEPS; step++)
        job_step(&job, 8L * MS, "upload_1mb volta_sgemm_nn my_kernel<1,2> sync");
    return job.fake;
}

static void what_ifs_pick_their_part_and_combine(void **state) {
    struct fake_trace *fake = two_kernels_a_pause_and_a_copy(state);
    assert_predicts(fake, "kernels=2x", 16L * MS);
    assert_predicts(fake, "matmul=4x", 17L * MS);
    assert_predicts(fake, "my_kernel<1,2>=2x,copies=4x", 15L * MS);
    assert_predicts(fake, "kernel:my_*=0.5x", 24L * MS);
    assert_predicts(fake, "host=2x", 16L * MS);
    assert_predicts(fake, "kernels=2x,matmul=2x,fix=input-stall", 7L * MS);
}

static void the_critical_path_names_lines_and_kernels(void **state) {
    struct fake_trace *fake = two_kernels_a_pause_and_a_copy(state);
    replay_of(fake, "matmul=0.8x");
    const struct path_part *parts = fake->run.diagnosis.critical_path.items;
    assert_int_equal(parts[0].site->line, 5);
    assert_string_equal(parts[1].name, "volta_sgemm_nn");
    assert_int_equal(whole_ns(parts[1].ns), 5 * MS);
}

static void a_thread_that_takes_over_follows_the_one_before(void **state) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    for (int step = 0; step < STEPS; step++)
        job_step(&job, 0, "a a a a a sync @2 b b b b b @1 sync");
    assert_predicts(job.fake, "kernels=2x", 5L * MS + 20L * US);
}

static void launches_that_waited_for_room_speed_up_with_the_kernels(void **state) {
    enum { DEPTH = 200, LAUNCHES = 100 };
    struct job job = job_begin(state);
    job.op_ns = 99L * US;
    for (int step = 0; step < 50; step++) {
        int64_t start_ns = job.host_now_ns;
        for (int i = 0; i < LAUNCHES; i++) {
            job_play(&job, 1, "a");
            struct op *op = array_last(&job.fake->events.ops);
            if (job.fake->events.ops.count > DEPTH)
                job.host_now_ns = MAX(job.host_now_ns, op[-DEPTH].end_ns);
            op->call.end_ns = array_last(&job.fake->events.calls)->end_ns = job.host_now_ns;
        }
        job_mark_step(&job, start_ns);
    }
    assert_predicts(job.fake, "kernels=3x", LAUNCHES * 34L * US);
    assert_in_range(job.fake->run.diagnosis.replay.queue_depth, DEPTH - 1, DEPTH);
}

static void launch_on(struct fake_trace *fake, uint32_t stream, const char *name, int64_t at_ns, int64_t start_ns,
                      int64_t end_ns) {
    struct call *call = fake_call(fake, "cudaLaunchKernel", at_ns, at_ns + US);
    call->stream = stream;
    fake_kernel(fake, name, start_ns, end_ns, call)->stream = stream;
}

/* The consumer waits for the producer. The bystander, on a third stream, merely happens to end before it starts. */
static struct fake_trace *three_streams(void **state, bool named) {
    struct fake_trace *fake = job_begin(state).fake;
    launch_on(fake, 1, "producer", 0, US, 10L * MS);
    launch_on(fake, 2, "bystander", 2L * US, 3L * US, 9L * MS);
    struct call *call = fake_call(fake, "cudaEventRecord", 4L * US, 5L * US);
    call->stream = named ? 1 : 0, call->object = named;
    call = fake_call(fake, "cudaStreamWaitEvent", 6L * US, 7L * US);
    call->stream = named ? 3 : 0, call->object = named;
    launch_on(fake, 3, "consumer", 8L * US, 10L * MS + US, 20L * MS);
    return fake;
}

static void a_wait_is_for_the_event_that_it_names(void **state) {
    assert_predicts(three_streams(state, true), "producer=2x", 15L * MS);
    assert_predicts(three_streams(state, true), "producer=0.5x", 30L * MS);
}

static void a_wait_with_no_name_may_be_for_any_stream_that_was_done(void **state) {
    assert_predicts(three_streams(state, false), "producer=2x", 19L * MS);
    assert_predicts(three_streams(state, false), "producer=0.5x", 30L * MS);
}

static void with_kernels_missing_there_is_only_the_time_involved(void **state) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    for (int step = 0; step < STEPS; step++) {
        job_step(&job, 10L * MS, "upload_1mb gemm gemm_backward adam_step");
        job.device_free_at_ns += 5L * MS;
        job_play(&job, 1, "a sync");
        array_last(&job.fake->events.ranges)->end_ns = job.host_now_ns;
    }
    assert_says(replay_of(job.fake, "kernels=2x")->declined, "records may be missing");
    assert_int_equal(job.fake->run.diagnosis.replay.predicted_ns, UNKNOWN);
    const struct finding *finding = assert_fires(job.fake, "input-stall");
    assert_int_equal(finding->saving.ns, UNKNOWN);
    assert_in_range(finding->involved_ns, 9 * MS, 11 * MS);
}

static void a_saving_within_the_noise_is_no_finding(void **state) {
    for (int64_t spread = 0; spread <= 1; spread++) {
        struct job job = job_begin(state);
        for (int step = 0; step < 9; step++) {
            job.op_ns = (10 + spread * (step % 3 - 1) * 2) * MS;
            job_step(&job, 2L * MS, "upload_1mb gemm gemm_backward adam_step sync");
        }
        if (spread)
            assert_silent(job.fake, "input-stall");
        else
            assert_fires(job.fake, "input-stall");
    }
}

static void savings_do_not_add(void **state) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    for (int step = 0; step < STEPS; step++)
        job_step(&job, 2L * MS, "upload_1mb gemm relu gemm_backward adam_step sync");
    assert_saves(assert_fires(job.fake, "hidden-sync"), 2L * MS, 0.02);
    assert_saves(assert_fires(job.fake, "input-stall"), 2L * MS, 0.02);
    assert_in_range(job.fake->run.diagnosis.joint.saving.ns, 2 * MS, 3 * MS + 100 * US); /* the copy may go too */
}

static void windows_hold_the_middle_the_worst_and_the_last_steps(void **state) {
    struct job job = job_begin(state);
    for (int step = 0; step < 100; step++)
        job_step(&job, step == 80 ? MS : 0, "a b c sync");
    const struct window *windows = fake_analyze(job.fake, 5)->processes.items[0]->kept.windows;
    assert_in_range(windows[WINDOW_TYPICAL].steps.items[16].step.index, 50, 51);
    assert_int_equal(windows[WINDOW_TYPICAL].events.ops.count, 33 * 3);
    assert_int_equal(windows[WINDOW_WORST].steps.items[1].step.index, 80);
    assert_int_equal(array_last(&windows[WINDOW_LAST].steps)->step.index, 99);
    assert_string_equal(trace_text(windows->trace, windows[WINDOW_LAST].events.ops.items->name), "a");
}

static void a_few_eager_steps_do_not_outweigh_the_graphs_that_follow(void **state) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    for (int step = 0; step < 43; step++)
        job_step(&job, 0, step < 3 ? "gemm gemm_backward adam_step sync" : "graph");
    assert_in_range(replay_of(job.fake, NULL)->measured_ns, 2 * MS, 2 * MS + 10 * US);
}

static void work_queued_before_the_recording_is_no_part_of_its_step(void **state) {
    struct job job = job_begin(state);
    for (job.device_free_at_ns = MS; job.device_free_at_ns < 11 * MS; job.device_free_at_ns += MS)
        fake_kernel(job.fake, "earlier", job.device_free_at_ns, job.device_free_at_ns + MS, NULL);
    job.op_ns = MS;
    job_step(&job, 0, "sync a b c d sync");
    assert_predicts(job.fake, "kernels=0.5x", 8L * MS);
    assert_in_range(job.fake->run.diagnosis.replay.measured_ns, 4 * MS, 4 * MS + 50 * US);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_TRACE_TEST(faster_kernels_are_predicted_as_they_would_run),
        FAKE_TRACE_TEST(the_critical_path_is_as_long_as_the_step),
        FAKE_TRACE_TEST(what_ifs_pick_their_part_and_combine),
        FAKE_TRACE_TEST(the_critical_path_names_lines_and_kernels),
        FAKE_TRACE_TEST(a_thread_that_takes_over_follows_the_one_before),
        FAKE_TRACE_TEST(launches_that_waited_for_room_speed_up_with_the_kernels),
        FAKE_TRACE_TEST(a_wait_is_for_the_event_that_it_names),
        FAKE_TRACE_TEST(a_wait_with_no_name_may_be_for_any_stream_that_was_done),
        FAKE_TRACE_TEST(with_kernels_missing_there_is_only_the_time_involved),
        FAKE_TRACE_TEST(a_saving_within_the_noise_is_no_finding),
        FAKE_TRACE_TEST(savings_do_not_add),
        FAKE_TRACE_TEST(a_few_eager_steps_do_not_outweigh_the_graphs_that_follow),
        FAKE_TRACE_TEST(windows_hold_the_middle_the_worst_and_the_last_steps),
        FAKE_TRACE_TEST(work_queued_before_the_recording_is_no_part_of_its_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
