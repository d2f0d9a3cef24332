/* The rules about slow steps, start-up and memory. */
#include "rule_asserts.h"

static const int64_t MIB = 1 << 20, GIB = 1 << 30, SECOND = 1000 * MS;
static const char TRAIN[] = "gemm relu gemm_backward adam_step sync";

static struct job begin(void **state) {
    struct job job = job_begin(state);
    job.fake->events.memory.count = 0;
    job.op_ns = MS;
    job.stack = fake_python(job.fake, 0, "train.py", 7);
    fake_pytorch(job.fake, "2.9.0");
    return job;
}

static struct call *play_call(struct job *job, const char *name, int64_t ns) {
    struct call *call = fake_call(job->fake, name, job->host_now_ns + US, job->host_now_ns + US + ns);
    call->thread = job->thread;
    call->origin.python = job->stack;
    job->host_now_ns = call->end_ns;
    return call;
}

/* A letter for each step: a pause of 50 ms, one that loads a module too, one that saves, a brief one, or none. */
static struct job train(void **state, int times, const char *steps) {
    struct job job = begin(state);
    for (int i = 0; i < times; i++) {
        for (const char *step = steps; *step; step++) {
            int64_t start_ns = job.host_now_ns;
            if (*step == 's') {
                job_play(&job, 1, "download_4b");
                array_last(&job.fake->events.ops)->bytes = 100 * MIB;
            }
            job.host_now_ns += *step == '.' ? 0 : *step == 'b' ? 10 * MS : 50 * MS;
            if (*step == 'c')
                play_call(&job, "cuModuleLoadData", US);
            job_play(&job, 1, TRAIN);
            job_mark_step(&job, start_ns);
        }
    }
    return job;
}

static void frequent_pauses_are_replayed(void **state) {
    struct job job = train(state, 6, "..p.");
    const struct finding *finding = assert_fires(job.fake, "periodic-pause");
    assert_saves(finding, 6 * 50 * MS / 23, 0.02);
    assert_says(finding->evidence, "every 4 steps");
    assert_says(finding->evidence, "no stack shows what it does");
    assert_null(finding->code);
    assert_silent(job.fake, "recompilation");
}

static void a_pause_across_two_steps_is_one_pause(void **state) {
    const struct finding *finding = assert_fires(train(state, 6, "..pp....").fake, "periodic-pause");
    assert_saves(finding, 6 * 100 * MS / 48, 0.02);
    assert_says(finding->evidence, "every 8 steps, one takes 100 ms longer");
}

static void briefer_pauses_that_continue_a_period_count_too(void **state) {
    const struct finding *finding =
        assert_fires(train(state, 1, "..p....p....p....b....b....b....b..").fake, "periodic-pause");
    assert_says(finding->evidence, "7 times");
}

static void rare_pauses_are_shared_among_the_steps(void **state) {
    const struct finding *finding =
        assert_fires(train(state, 4, "....................s...................").fake, "periodic-pause");
    assert_true(finding->per_step);
    assert_saves(finding, 4 * 50 * MS / 159, 0.02);
    assert_says(finding->code, "async_save");
}

static void a_pause_at_each_epoch_is_not_given_workers_that_miss_changes(void **state) {
    struct job job = begin(state);
    for (int step = 0; step < 160; step++)
        job_step(&job, step % 40 == 20 ? 50 * MS : 0, "upload_1mb gemm relu gemm_backward adam_step");
    const struct finding *finding = assert_fires(job.fake, "periodic-pause");
    assert_says(finding->advice, "set_epoch()");
    assert_null(finding->code);
}

static void two_pauses_or_irregular_ones_are_no_rhythm(void **state) {
    assert_silent(train(state, 2, "....p....").fake, "periodic-pause");
    assert_silent(train(state, 1, "..p.p.........p....p..................p..").fake, "periodic-pause");
}

static void a_brief_pause_completes_a_period_but_does_not_hide_or_make_one(void **state) {
    const struct finding *finding = assert_fires(train(state, 1, "....p....b....p....p....").fake, "periodic-pause");
    assert_says(finding->evidence, "every 5 steps");
    assert_saves(finding, 160 * MS / 23, 0.02);
    assert_says(assert_fires(train(state, 1, "..b.p..b......p.b.......p...").fake, "periodic-pause")->evidence,
                "every 10 steps");
    assert_silent(train(state, 1, "....p..b......p....p....").fake, "periodic-pause");
    assert_silent(train(state, 1, "..p..p..b..b..b..b..p..").fake, "periodic-pause");
}

static void late_module_loads_are_recompilation(void **state) {
    struct job job = train(state, 1, "c....c....c....c....");
    const struct finding *finding = assert_fires(job.fake, "recompilation");
    assert_saves(finding, 3 * 50 * MS / 19, 0.02);
    assert_says(finding->advice, "TORCH_LOGS=recompiles");
    assert_silent(job.fake, "periodic-pause");
}

static void compilation_that_dies_out_is_not(void **state) {
    assert_silent(train(state, 1, "c.c.c...................").fake, "recompilation");
}

static void convolutions_timed_on_a_new_shape_are_tuning(void **state) {
    struct job job = begin(state);
    for (int step = 0; step < 20; step++) {
        int64_t start_ns = job.host_now_ns;
        job_play(&job, step % 7 == 6 ? 20 : 0, "malloc implicit_gemm_fprop sync");
        job_play(&job, 1, "implicit_gemm_fprop relu wgrad adam_step sync");
        job_mark_step(&job, start_ns);
    }
    assert_says(assert_fires(job.fake, "recompilation")->code, "cudnn.benchmark");
}

static struct job start_slowly(void **state, int64_t start_up_ns, int64_t step_ns) {
    struct job job = begin(state);
    play_call(&job, "cudaMalloc", start_up_ns);
    job.op_ns = step_ns / 4;
    for (int step = 0; step < 10; step++)
        job_step(&job, 0, TRAIN);
    return job;
}

static void start_up_must_be_long_and_much_of_the_run(void **state) {
    assert_in_range(assert_fires(start_slowly(state, 20 * SECOND, SECOND).fake, "startup")->involved_ns, 20 * SECOND,
                    21 * SECOND);
    assert_silent(start_slowly(state, 5 * SECOND, 4 * MS).fake, "startup");
    assert_silent(start_slowly(state, 20 * SECOND, 10 * SECOND).fake, "startup");
}

static struct job wait_for_kernel(void **state, const char *kernel) {
    struct job job = begin(state);
    job_play(&job, 1, "fill gemm");
    job.host_now_ns += 3 * SECOND;
    play_call(&job, "cuModuleLoadData", MS);
    job_play(&job, 1, kernel);
    return job;
}

static void without_steps_start_up_is_the_wait_for_first_runs(void **state) {
    assert_fires(wait_for_kernel(state, "compiled").fake, "startup");
    assert_silent(wait_for_kernel(state, "gemm").fake, "startup");
}

/* Each of the first `steps` frees, and allocates again. */
static struct job churn(void **state, int steps, const char *suffix, bool fails_first) {
    struct job job = begin(state);
    struct arena arena = {0};
    for (int step = 0; step < 12; step++) {
        int64_t start_ns = job.host_now_ns;
        if (step < steps) {
            if (fails_first)
                play_call(&job, "cudaMalloc", US)->status = 2;
            play_call(&job, arena_printf(&arena, "cudaFree%s", suffix), 300 * US);
            play_call(&job, arena_printf(&arena, "cudaMalloc%s", suffix), 700 * US);
        }
        job_play(&job, 1, TRAIN);
        job_mark_step(&job, start_ns);
    }
    arena_free(&arena);
    return job;
}

static void emptying_the_cache_every_step_thrashes(void **state) {
    const struct finding *finding = assert_fires(churn(state, 12, "", false).fake, "allocator-thrash");
    assert_saves(finding, MS, 0.02);
    assert_says(finding->advice, "empty_cache()");
    assert_says(assert_fires(churn(state, 12, "Host", false).fake, "allocator-thrash")->title, "pinned");
}

static void warm_up_and_pools_do_not_thrash(void **state) {
    assert_silent(churn(state, 2, "", false).fake, "allocator-thrash");
    assert_silent(churn(state, 12, "Async", false).fake, "allocator-thrash");
}

static void the_allocator_setting_suits_the_version_and_the_job(void **state) {
    struct fake_trace *fake = churn(state, 12, "", true).fake;
    assert_says(assert_fires(fake, "allocator-thrash")->code, "export PYTORCH_CUDA_ALLOC_CONF=expandable");
    fake_pytorch(fake, "2.11.0");
    assert_says(assert_fires(fake, "allocator-thrash")->code, "export PYTORCH_ALLOC_CONF=expandable");
    trace_set_property(&fake->trace, &fake->trace.environment, "PYTORCH_CUDA_ALLOC_CONF", "max_split_size_mb:64");
    assert_says(assert_fires(fake, "allocator-thrash")->code, ":+$PYTORCH_CUDA_ALLOC_CONF,}expandable");
    trace_set_property(&fake->trace, &fake->trace.environment, "PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True");
    assert_null(assert_fires(fake, "allocator-thrash")->code);
}

static void request(struct job *job, enum memory_action action, int64_t bytes) {
    job->host_now_ns += US;
    fake_memory(job->fake, action, job->fake->events.memory.count + 1, bytes, job->stack)->time_ns = job->host_now_ns;
}

/* Twenty steps on a GPU of 16 GiB. Each of the first `steps` keeps 100 MiB more. */
static void grow(struct job *job, int steps) {
    fake_gpu(job->fake, 8, 0)->memory_bytes = 16 * GIB;
    for (int step = 0; step < 20; step++) {
        int64_t start_ns = job->host_now_ns;
        if (step < steps)
            request(job, MEMORY_ALLOCATE, 100 * MIB);
        job_play(job, 1, TRAIN);
        job_mark_step(job, start_ns);
    }
}

static void memory_that_keeps_rising_will_run_out(void **state) {
    struct job job = begin(state);
    grow(&job, 20);
    const struct finding *finding = assert_fires(job.fake, "memory-growth");
    assert_says(finding->evidence, "100 MiB a step");
    assert_says(finding->evidence, "within 144 more steps");
    assert_int_equal(finding->site->line, 7);
}

static void memory_that_levels_off_will_not(void **state) {
    struct job job = begin(state);
    grow(&job, 8);
    assert_silent(job.fake, "memory-growth");
}

static void running_out_comes_first(void **state) {
    struct job job = begin(state);
    grow(&job, 20);
    request(&job, MEMORY_FAIL, 15 * GIB);
    const struct finding *finding = assert_fires(job.fake, "out-of-memory");
    assert_ptr_equal(finding, job.fake->run.diagnosis.findings.items);
    assert_says(finding->evidence, "15.0 GiB failed on GPU 0 while this process held 1.95 GiB of 16.0 GiB");
    assert_says(finding->advice, "smaller batch");

    array_last(&job.fake->events.memory)->bytes = GIB;
    assert_says(assert_fires(job.fake, "out-of-memory")->advice, "another process");
    array_last(&job.fake->events.memory)->bytes = 17 * GIB;
    assert_says(assert_fires(job.fake, "out-of-memory")->advice, "more than the whole GPU");
}

static void a_rescued_failure_or_a_trial_is_not_running_out(void **state) {
    struct job job = begin(state);
    request(&job, MEMORY_FAIL, 20 * GIB);
    job.host_now_ns += MS;
    grow(&job, 1);
    request(&job, MEMORY_FAIL, GIB);
    request(&job, MEMORY_ALLOCATE, GIB);
    assert_silent(job.fake, "out-of-memory");
}

static void only_a_job_that_compiles_is_told_to_keep_its_kernels(void **state) {
    fake_pytorch(*state, "2.9.0");
    assert_null(assert_fires(wait_for_kernel(state, "conv").fake, "startup")->code);
    assert_says(assert_fires(wait_for_kernel(state, "triton_poi_fused").fake, "startup")->code, "TRITON_CACHE_DIR");
}

/* The host launches all twenty steps in the time that the GPU takes for the first. */
static struct fake_trace *prefetch_and_keep(void **state, int64_t kept_bytes) {
    struct job job = begin(state);
    job.fake->events.memory.count = 0;
    job.op_ns = 10 * MS;
    for (int step = 0; step < 20; step++) {
        int64_t start_ns = job.host_now_ns;
        request(&job, MEMORY_ALLOCATE, kept_bytes);
        struct call *call = play_call(&job, "cudaMemcpyAsync", US);
        struct op *upload = fake_kernel(job.fake, "", call->end_ns, call->end_ns + US, call);
        upload->kind = OP_COPY;
        upload->stream = 9;
        upload->direction = call->direction = DIRECTION_HTOD;
        upload->bytes = call->bytes = 100 * MIB;
        job_play(&job, 1, "gemm gemm_backward adam_step");
        job_mark_step(&job, start_ns);
    }
    return job.fake;
}

static void batches_that_wait_in_the_queue_are_no_leak(void **state) {
    assert_silent(prefetch_and_keep(state, 100 * MIB), "memory-growth");
    assert_fires(prefetch_and_keep(state, 200 * MIB), "memory-growth");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_TRACE_TEST(frequent_pauses_are_replayed),
        FAKE_TRACE_TEST(a_pause_across_two_steps_is_one_pause),
        FAKE_TRACE_TEST(briefer_pauses_that_continue_a_period_count_too),
        FAKE_TRACE_TEST(rare_pauses_are_shared_among_the_steps),
        FAKE_TRACE_TEST(a_pause_at_each_epoch_is_not_given_workers_that_miss_changes),
        FAKE_TRACE_TEST(two_pauses_or_irregular_ones_are_no_rhythm),
        FAKE_TRACE_TEST(a_brief_pause_completes_a_period_but_does_not_hide_or_make_one),
        FAKE_TRACE_TEST(late_module_loads_are_recompilation),
        FAKE_TRACE_TEST(compilation_that_dies_out_is_not),
        FAKE_TRACE_TEST(convolutions_timed_on_a_new_shape_are_tuning),
        FAKE_TRACE_TEST(start_up_must_be_long_and_much_of_the_run),
        FAKE_TRACE_TEST(without_steps_start_up_is_the_wait_for_first_runs),
        FAKE_TRACE_TEST(emptying_the_cache_every_step_thrashes),
        FAKE_TRACE_TEST(warm_up_and_pools_do_not_thrash),
        FAKE_TRACE_TEST(the_allocator_setting_suits_the_version_and_the_job),
        FAKE_TRACE_TEST(memory_that_keeps_rising_will_run_out),
        FAKE_TRACE_TEST(memory_that_levels_off_will_not),
        FAKE_TRACE_TEST(running_out_comes_first),
        FAKE_TRACE_TEST(a_rescued_failure_or_a_trial_is_not_running_out),
        FAKE_TRACE_TEST(only_a_job_that_compiles_is_told_to_keep_its_kernels),
        FAKE_TRACE_TEST(batches_that_wait_in_the_queue_are_no_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
