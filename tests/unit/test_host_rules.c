/* The rules about a host that holds the GPU back. */
#include "rule_asserts.h"

enum { STEPS = 10 };

static struct job train_with_loader(void **state, int64_t loader_ns) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    job.stack = fake_python(job.fake, 0, "train.py", 7);
    for (int step = 0; step < STEPS; step++)
        job_step(&job, loader_ns, "upload_1mb gemm relu gemm_backward adam_step");
    return job;
}

static void a_slow_loader_stalls_the_gpu(void **state) {
    struct job job = train_with_loader(state, 10 * MS);
    fake_pytorch(job.fake, "2.9.0");
    const struct finding *finding = assert_fires(job.fake, "input-stall");
    assert_saves(finding, 6 * MS, 0.02); /* the other 4 ms ran beside the step before */
    assert_int_equal(finding->site->line, 7);
    assert_says(finding->advice, "num_workers should be about ");
}

static void a_trace_cannot_show_that_workers_are_safe(void **state) {
    struct job job = train_with_loader(state, 10 * MS);
    fake_pytorch(job.fake, "2.9.0");
    const struct finding *finding = assert_fires(job.fake, "input-stall");
    assert_says(finding->advice, "IterableDataset");
    assert_says(finding->code, "zernel optimize data-pipeline");
    assert_null(strstr(finding->code, "workers"));
}

static void a_loader_that_hides_behind_the_gpu_is_no_stall(void **state) {
    assert_silent(train_with_loader(state, 3 * MS).fake, "input-stall");
}

static void a_stall_is_seen_past_the_queries_before_the_upload(void **state) {
    struct job job = train_with_loader(state, 10 * MS);
    for (size_t step = 0; step < STEPS; step++) {
        int64_t loaded_ns = job.fake->events.ranges.items[step].start_ns + 10 * (int64_t)MS;
        fake_call(job.fake, "cudaEventQuery", loaded_ns, loaded_ns + US)->thread = 1;
    }
    assert_saves(assert_fires(job.fake, "input-stall"), 6 * MS, 0.02);
}

static void a_pause_outside_a_marked_loader_is_no_stall(void **state) {
    struct job job = job_begin(state);
    uint32_t name = fake_text(job.fake, "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__");
    for (int step = 0; step < STEPS; step++) {
        array_push(&job.fake->events.ranges,
                   (struct range){job.host_now_ns, job.host_now_ns + 100L * US, name, .thread = 1});
        job_step(&job, 10 * MS, "upload_1mb gemm relu gemm_backward adam_step");
    }
    assert_silent(job.fake, "input-stall");
}

static void a_stall_every_fourth_step_is_spread_over_them(void **state) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    for (int step = 0; step < 33; step++)
        job_step(&job, step % 4 ? 0 : 24 * MS, "upload_1mb gemm relu gemm_backward adam_step");
    assert_saves(assert_fires(job.fake, "input-stall"), 5 * MS, 0.02);
}

/* Each step launches 4 ms of work, does `words`, and then spends 2 ms on the host. */
static struct job train_and_log(void **state, const char *words) {
    struct job job = job_begin(state);
    uint32_t model = fake_python(job.fake, 0, "train.py", 7), log = fake_python(job.fake, 0, "train.py", 9);
    for (int step = 0; step < STEPS; step++) {
        int64_t start_ns = job.host_now_ns;
        job.stack = model, job.op_ns = MS;
        job_play(&job, 1, "gemm relu gemm_backward adam_step");
        job.stack = log, job.op_ns = US;
        job_play(&job, 1, words);
        job.host_now_ns += 2L * MS;
        job_mark_step(&job, start_ns);
    }
    return job;
}

static void reading_the_loss_empties_the_queue(void **state) {
    struct job job = train_and_log(state, "download_4b");
    fake_pytorch(job.fake, "2.9.0");
    const struct finding *finding = assert_fires(job.fake, "hidden-sync");
    assert_saves(finding, 2 * MS, 0.02);
    assert_int_equal(finding->site->line, 9);
    assert_says(finding->evidence, "once to read a few bytes");
    assert_says(finding->code, "loss.detach()");
}

static void each_kind_of_sync_has_its_own_fix(void **state) {
    assert_says(assert_fires(train_and_log(state, "sync").fake, "hidden-sync")->advice, "Remove the syncs");
    assert_says(assert_fires(train_and_log(state, "upload_8b").fake, "hidden-sync")->code, "cudaMemcpyHostToDevice");
}

static void the_fix_covers_every_kind_of_sync_that_the_saving_takes(void **state) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    job.stack = fake_python(job.fake, 0, "/env/site-packages/transformers/trainer.py", 1);
    for (int step = 0; step < STEPS; step++)
        job_step(&job, 3 * MS, "upload_8b gemm relu gemm_backward adam_step download_4b");
    assert_string_equal(
        assert_fires(job.fake, "hidden-sync")->code,
        "TrainingArguments(..., logging_nan_inf_filter=False, accelerator_config={\"non_blocking\": True})");
}

static void a_sync_that_the_gpu_recovers_from_at_once_costs_nothing(void **state) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    for (int step = 0; step < STEPS; step++)
        job_step(&job, 0, "gemm relu gemm_backward adam_step download_4b");
    assert_silent(job.fake, "hidden-sync");
}

static void a_line_that_syncs_rarely_goes_on_doing_so(void **state) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    uint32_t checks = fake_python(job.fake, 0, "train.py", 7), logs = fake_python(job.fake, 0, "train.py", 8);
    for (int step = 0; step < 4 * STEPS; step++) {
        int64_t start_ns = job.host_now_ns;
        job.stack = checks;
        job_play(&job, 1, "gemm relu gemm_backward adam_step download_4b");
        job.host_now_ns += MS;
        job.stack = logs;
        job_play(&job, step % 8 == 7, "download_4b");
        job.host_now_ns += step % 8 == 7 ? 16 * MS : 0;
        job_mark_step(&job, start_ns);
    }
    assert_saves(assert_fires(job.fake, "hidden-sync"), MS, 0.1); /* and not the 2 ms of logging too */
}

static void a_decoder_must_read_its_token(void **state) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    for (int step = 0; step < STEPS; step++)
        job_step(&job, 2 * MS, "gemm reshape_and_cache gemm argmax download_4b");
    assert_silent(job.fake, "hidden-sync");
}

/* The host takes 6 us for each of 200 launches a step. */
static struct job launch_many(void **state, int64_t kernel_ns, const char *file) {
    struct job job = job_begin(state);
    job.op_ns = kernel_ns;
    job.stack = fake_python(job.fake, fake_python(job.fake, 0, file, 1), "model.py", 3);
    for (int step = 0; step < STEPS; step++) {
        int64_t start_ns = job.host_now_ns;
        job_play(&job, 100, "gemm relu");
        job_mark_step(&job, start_ns);
    }
    return job;
}

static void short_kernels_outrun_their_launches(void **state) {
    const struct finding *finding = assert_fires(launch_many(state, 2 * US, "main.py").fake, "launch-bound");
    assert_in_range(finding->saving.ns, 200 * 3 * US, 200 * 4 * US); /* all but the kernels, and 1 us or less between */
    assert_int_equal(finding->site->line, 3);
    assert_says(finding->code, "cudaStreamBeginCapture");
}

static int64_t saving_with_pause(void **state, uint32_t line_after_pause) {
    struct job job = job_begin(state);
    job.op_ns = 2 * US;
    for (int step = 0; step < STEPS; step++) {
        int64_t start_ns = job.host_now_ns;
        job.stack = fake_python(job.fake, 0, "main.py", 3);
        job_play(&job, 100, "gemm relu");
        job.host_now_ns += 2 * (int64_t)MS;
        job.stack = fake_python(job.fake, 0, "main.py", line_after_pause);
        job_play(&job, 100, "gemm relu");
        job_mark_step(&job, start_ns);
    }
    return assert_fires(job.fake, "launch-bound")->saving.ns;
}

static void a_graph_removes_a_pause_inside_the_model_but_not_one_between_lines(void **state) {
    assert_in_range(saving_with_pause(state, 3), 3200 * US, 3600 * US); /* of 4.4 ms, the kernels are left */
    assert_in_range(saving_with_pause(state, 4), 1200 * US, 2400 * US);
}

static void kernels_that_outlast_their_launches_keep_the_queue_full(void **state) {
    assert_silent(launch_many(state, 6 * US, "main.py").fake, "launch-bound");
}

static const char *launch_fix(void **state, const char *file) {
    return assert_fires(launch_many(state, 2 * US, file).fake, "launch-bound")->code;
}

static void the_fix_suits_the_framework_its_version_and_the_gpu(void **state) {
    fake_pytorch(*state, "2.9.0+cu128");
    assert_says(launch_fix(state, "main.py"), "torch.compile");
    assert_says(launch_fix(state, "site-packages/transformers/trainer.py"), "TrainingArguments");
    assert_says(launch_fix(state, "site-packages/vllm/worker.py"), "vllm serve");
    fake_gpu(*state, 6, 1);
    assert_says(launch_fix(state, "main.py"), "torch.cuda.graph");
    fake_gpu(*state, 8, 0);
    fake_pytorch(*state, "1.13.1");
    assert_says(launch_fix(state, "main.py"), "torch.cuda.graph");
}

static struct job pause_before(void **state, const char *words) {
    struct job job = job_begin(state);
    for (int step = 0; step < STEPS; step++)
        job_step(&job, 10 * MS, words);
    return job;
}

static void a_scalar_is_no_batch_unless_one_follows(void **state) {
    struct job job = pause_before(state, "upload_8b gemm relu gemm_backward adam_step");
    assert_silent(job.fake, "input-stall");
    assert_int_equal(job_timeline(&job)->whole.category_ns[IDLE_INPUT], 0);
    assert_fires(pause_before(state, "upload_8b upload_1mb gemm relu gemm_backward adam_step").fake, "input-stall");
}

static struct fake_trace *stall_every_16th_step(void **state, int steps, int64_t stall_ns) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    for (int step = 0; step < steps; step++)
        job_step(&job, step % 16 == 5 ? stall_ns : 0, "upload_1mb gemm relu gemm_backward adam_step");
    return job.fake;
}

static void two_stalls_are_chance_unless_they_go_on_or_are_grave(void **state) {
    assert_silent(stall_every_16th_step(state, 24, 12 * MS), "input-stall");
    assert_fires(stall_every_16th_step(state, 200, 12 * MS), "input-stall");
    assert_fires(stall_every_16th_step(state, 24, 100 * MS), "input-stall");
}

static void the_headline_and_the_finding_give_one_share(void **state) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    for (int step = 0; step < 4; step++) /* the span begins at the first op, after the first wait */
        job_step(&job, 5 * MS, "upload_1mb gemm relu gemm_backward adam_step sync");
    const struct finding *finding = assert_fires(job.fake, "input-stall");
    assert_in_range(100 * finding->involved_ns / finding->out_of_ns, 49, 50);
    char *json = json_of(&job.fake->run);
    assert_says(json, "Input-bound: the GPU spends 49.");
    free(json);
}

/* The host is slower than the GPU for a stretch of each step, which the queue hides unless it has just been emptied. */
static struct fake_trace *launch_unevenly(void **state, int64_t long_kernel_ns) {
    struct job job = job_begin(state);
    for (int step = 0; step < STEPS; step++) {
        int64_t start_ns = job.host_now_ns;
        job.op_ns = US;
        job_play(&job, 100, "gemm relu");
        job.op_ns = long_kernel_ns;
        job_play(&job, 1, "gemm_backward");
        job.op_ns = US;
        job_play(&job, 1, "download_4b");
        job_mark_step(&job, start_ns);
    }
    return job.fake;
}

static void launches_are_not_blamed_for_what_a_sync_exposes(void **state) {
    assert_silent(launch_unevenly(state, 3 * MS), "launch-bound");
    assert_says(assert_fires(*state, "hidden-sync")->evidence, "saves more than that time");
    assert_fires(launch_unevenly(state, 300 * US), "launch-bound");
    assert_fires(*state, "hidden-sync");
}

static void an_environment_named_vllm_does_not_make_a_server(void **state) {
    static const char FILE_NAME[] = "/opt/envs/vllm/lib/python3.12/site-packages/torch/nn/modules/module.py";
    assert_says(launch_fix(state, FILE_NAME), "torch.compile");
    struct job job = job_begin(state);
    job.stack = fake_python(job.fake, 0, FILE_NAME, 1);
    for (int step = 0; step < STEPS; step++)
        job_step(&job, 10 * MS, "upload_1mb gemm relu gemm_backward adam_step");
    assert_fires(job.fake, "input-stall");
}

static void a_fix_names_its_version_unless_the_job_is_known_to_have_it(void **state) {
    assert_says(assert_fires(launch_many(state, 2 * US, "torch/nn.py").fake, "launch-bound")->advice, "PyTorch 2.0");
    fake_pytorch(*state, "2.0.1");
    assert_null(strstr(assert_fires(*state, "launch-bound")->advice, "PyTorch 2.0"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_TRACE_TEST(a_slow_loader_stalls_the_gpu),
        FAKE_TRACE_TEST(a_trace_cannot_show_that_workers_are_safe),
        FAKE_TRACE_TEST(a_loader_that_hides_behind_the_gpu_is_no_stall),
        FAKE_TRACE_TEST(a_stall_is_seen_past_the_queries_before_the_upload),
        FAKE_TRACE_TEST(a_pause_outside_a_marked_loader_is_no_stall),
        FAKE_TRACE_TEST(a_stall_every_fourth_step_is_spread_over_them),
        FAKE_TRACE_TEST(reading_the_loss_empties_the_queue),
        FAKE_TRACE_TEST(each_kind_of_sync_has_its_own_fix),
        FAKE_TRACE_TEST(the_fix_covers_every_kind_of_sync_that_the_saving_takes),
        FAKE_TRACE_TEST(a_sync_that_the_gpu_recovers_from_at_once_costs_nothing),
        FAKE_TRACE_TEST(a_decoder_must_read_its_token),
        FAKE_TRACE_TEST(a_line_that_syncs_rarely_goes_on_doing_so),
        FAKE_TRACE_TEST(short_kernels_outrun_their_launches),
        FAKE_TRACE_TEST(a_graph_removes_a_pause_inside_the_model_but_not_one_between_lines),
        FAKE_TRACE_TEST(kernels_that_outlast_their_launches_keep_the_queue_full),
        FAKE_TRACE_TEST(the_fix_suits_the_framework_its_version_and_the_gpu),
        FAKE_TRACE_TEST(a_scalar_is_no_batch_unless_one_follows),
        FAKE_TRACE_TEST(two_stalls_are_chance_unless_they_go_on_or_are_grave),
        FAKE_TRACE_TEST(the_headline_and_the_finding_give_one_share),
        FAKE_TRACE_TEST(launches_are_not_blamed_for_what_a_sync_exposes),
        FAKE_TRACE_TEST(an_environment_named_vllm_does_not_make_a_server),
        FAKE_TRACE_TEST(a_fix_names_its_version_unless_the_job_is_known_to_have_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
