/* The rules on the host's own work, and how samples divide idle time. */
#include "sampled_job.h"

static void a_slow_log_before_an_upload_is_host_work_and_no_input(void **state) {
    struct job job = train(state, log_slowly, STEP);
    const struct finding *finding = assert_fires(job.fake, "host-work");
    assert_int_equal(finding->site->line, 7);
    assert_saves(finding, 20 * MS, 0.02); /* the GPU hides 4 ms */
    assert_says(finding->evidence, "MainThread is sleeping at job/train.py:7 in Sink.emit (logging)");
    assert_tree_has(&job, "MainThread: sleeping", "train.py:7");
    assert_int_equal(idle_ns(&job, IDLE_INPUT), 0);
    assert_silent(job.fake, "input-stall");
    assert_silent(job.fake, "unexplained");
}

static void work_briefly(struct job *job, int step) {
    (void)step;
    job_spend(job, 3 * MS, STATE_RUNNING, line(job, 7));
}

static void work_that_the_gpu_hides_is_not_blamed(void **state) {
    assert_silent(train(state, work_briefly, STEP).fake, "host-work");
    assert_fires(train(state, work_briefly, "upload_1mb gemm relu gemm_backward adam_step sync").fake, "host-work");
}

static void work_that_a_sync_exposes_comes_before_the_sync(void **state) {
    struct job job = train(state, work_briefly, "upload_1mb gemm relu gemm_backward adam_step sync");
    int64_t sync_ns = assert_fires(job.fake, "hidden-sync")->saving.ns;
    const struct finding *work = assert_fires(job.fake, "host-work");
    assert_true(work->saving.ns < sync_ns);
    assert_ptr_equal(work, job.fake->run.diagnosis.findings.items);
}

/* One long sample and many short ones, to show that they count by time. */
static void work_at_two_lines(struct job *job, int step) {
    (void)step;
    for (int i = 0; i < 14; i++)
        job_spend(job, MS, STATE_RUNNING, line(job, 8));
    job_spend(job, 30 * MS, STATE_WAITS_FOR_FILE, line(job, 9));
}

static void a_saving_lists_each_line_that_it_takes(void **state) {
    const struct finding *finding = assert_fires(train(state, work_at_two_lines, STEP).fake, "host-work");
    assert_int_equal(finding->site->line, 9);
    assert_int_equal(finding->other_sites.count, 1);
    assert_int_equal(finding->other_sites.items[0]->line, 8);
    assert_saves(finding, 40 * MS, 0.02);
}

static void work_at_many_lines(struct job *job, int step) {
    (void)step;
    for (uint32_t i = 1; i <= 40; i++)
        job_spend(job, MS, STATE_RUNNING, fake_python(job->fake, line(job, 7), "/job/metrics.py", i));
}

static void many_cheap_lines_of_one_file_count_together(void **state) {
    const struct finding *finding = assert_fires(train(state, work_at_many_lines, STEP).fake, "host-work");
    assert_string_equal(finding->site->file, "/job/metrics.py");
    assert_saves(finding, 36 * MS, 0.02);
    assert_says(finding->evidence, "Smaller lines add");
}

static void wait_for_cpu(struct job *job, int step) {
    (void)step;
    job_spend(job, 24 * MS, STATE_WAITS_FOR_CPU, line(job, 7));
}

static void pause_once(struct job *job, int step) {
    job_spend(job, step == 20 ? 500 * MS : 0, STATE_SLEEPING, line(job, 7));
}

static void a_wait_for_a_cpu_or_a_single_pause_is_no_fault_of_a_line(void **state) {
    assert_silent(train(state, wait_for_cpu, STEP).fake, "host-work");
    struct job job = train(state, pause_once, STEP);
    assert_silent(job.fake, "host-work");
    assert_says(assert_fires(job.fake, "unexplained")->evidence, "sleeping at job/train.py:7");
}

/* Its stacks differ within PyTorch, and its states too, but it is one gap at one line. */
static void pause_once_in_a_library(struct job *job, int step) {
    for (uint32_t i = 1; step == 20 && i <= 10; i++)
        job_spend(job, 50 * MS, i % 2 ? STATE_RUNNING : STATE_SLEEPING,
                  fake_python(job->fake, line(job, 7), SITE_PACKAGES "torch/hub.py", i));
}

static void a_gap_counts_once_for_each_line(void **state) {
    struct job job = train(state, pause_once_in_a_library, STEP);
    assert_silent(job.fake, "host-work");
    assert_int_equal(array_sum(row, &job.fake->run.summary.timing.idle_sites, row->site->line == 7 ? row->gaps : 0), 1);
}

static void log_more_slowly_at_intervals(struct job *job, int step) {
    job_spend(job, (step % 8 == 4 ? 44 : 24) * MS, STATE_SLEEPING, logging(job));
}

static void work_in_every_step_is_no_periodic_pause(void **state) {
    struct job job = train(state, log_more_slowly_at_intervals, STEP);
    assert_saves(assert_fires(job.fake, "host-work"), 22500 * US, 0.03);
    assert_silent(job.fake, "periodic-pause");
}

static void the_phases_and_the_critical_path_follow_the_samples(void **state) {
    struct job job = train(state, log_slowly, STEP);
    assert_fires(job.fake, "host-work");
    const struct step_group *group = job.fake->run.tree.step.group;
    assert_in_range(group->host.busy_ns[PHASE_HOST], 23900 * US, 24100 * US);
    assert_in_range(group->device.idle_ns[PHASE_HOST], 19 * MS, 20100 * US);
    assert_int_equal(group->host.busy_ns[PHASE_INPUT], 0);
    assert_int_equal(job.fake->run.diagnosis.critical_path.items->site->line, 7);
}

static void sample_every_third_gap(struct job *job, int step) {
    if (step % 3 == 0)
        job_spend(job, 12 * MS, STATE_RUNNING, line(job, 7));
    else
        job->host_now_ns += 12 * MS;
}

static void sample_half_of_a_short_gap(struct job *job, int step) {
    (void)step;
    job_spend(job, 6 * MS, STATE_RUNNING, line(job, 7));
    job->host_now_ns += 6 * MS;
}

static void sample_the_start_of_a_long_gap(struct job *job, int step) {
    (void)step;
    job_spend(job, 8 * MS, STATE_RUNNING, line(job, 7));
    job->host_now_ns += 200 * MS;
}

static void short_gaps_between_samples_are_like_the_others_and_long_ones_are_unknown(void **state) {
    assert_saves(assert_fires(train(state, sample_every_third_gap, STEP).fake, "host-work"), 8 * MS, 0.1);
    assert_saves(assert_fires(train(state, sample_half_of_a_short_gap, STEP).fake, "host-work"), 8 * MS, 0.1);
    struct job job = train(state, sample_the_start_of_a_long_gap, STEP);
    assert_silent(job.fake, "host-work");
    assert_silent(job.fake, "input-stall");
    assert_says(assert_fires(job.fake, "unexplained")->evidence, "before job/train.py:50");
}

static void wait_for_gil(struct job *job, enum thread_state holder) {
    job_sample(job, 2, 24 * MS, holder, line(job, 30));
    job_sample(job, 3, 24 * MS, STATE_WAITS_FOR_GIL, line(job, 31))->gil_holder = 2;
    job_spend(job, 24 * MS, STATE_WAITS_FOR_GIL, job->stack)->gil_holder = 2;
}

static void lose_gil_to_running_thread(struct job *job, int step) {
    (void)step;
    wait_for_gil(job, STATE_RUNNING);
}

static void lose_gil_to_collector(struct job *job, int step) {
    (void)step;
    wait_for_gil(job, STATE_COLLECTING);
}

static void a_wait_for_the_gil_is_blamed_on_what_its_holder_does(void **state) {
    struct job job = train(state, lose_gil_to_running_thread, STEP);
    const struct finding *finding = assert_fires(job.fake, "gil-contention");
    assert_int_equal(finding->site->line, 30);
    assert_saves(finding, 20 * MS, 0.02);
    assert_tree_has(&job, "helper: running", "train.py:30");
    assert_silent(job.fake, "garbage-collection");

    job = train(state, lose_gil_to_collector, STEP);
    assert_int_equal(assert_fires(job.fake, "garbage-collection")->site->line, 30);
    assert_silent(job.fake, "gil-contention");
}

static void collect_every_fourth_step(struct job *job, int step) {
    job_spend(job, step % 4 == 1 ? 84 * MS : 0, STATE_COLLECTING, line(job, 12));
}

static void save_every_tenth_step(struct job *job, int step) {
    uint32_t save = fake_function(job->fake, line(job, 13), "save", SITE_PACKAGES "torch/serialization.py", 1);
    job_spend(job, step % 10 == 5 ? 204 * MS : 0, STATE_WAITS_FOR_FILE, save);
}

static void a_periodic_pause_is_one_finding_with_the_cause_that_was_seen(void **state) {
    struct job job = train(state, collect_every_fourth_step, STEP);
    const struct finding *finding = assert_fires(job.fake, "garbage-collection");
    assert_saves(finding, 20 * MS, 0.06);
    assert_says(finding->code, "gc.freeze()");
    assert_silent(job.fake, "periodic-pause");

    job = train(state, save_every_tenth_step, STEP);
    finding = assert_fires(job.fake, "periodic-pause");
    assert_int_equal(finding->site->line, 13);
    assert_says(finding->evidence, "waiting for a file at job/train.py:13 in f (saving)");
    assert_silent(job.fake, "host-work");
}

static void compile_in_every_step(struct job *job, int step) {
    (void)step;
    uint32_t compiler =
        fake_function(job->fake, line(job, 14), "compile", SITE_PACKAGES "triton/compiler/compiler.py", 1);
    job_spend(job, 104 * MS, STATE_WAITS_FOR_CHILD, compiler);
}

static void load_module_after_a_slow_log(struct job *job, int step) {
    if (step % 7 != 3)
        return;
    job_spend(job, 100 * MS, STATE_SLEEPING, logging(job));
    job_call(job, "cuModuleLoadData");
}

static void recompilation_is_seen_in_the_stacks(void **state) {
    const struct finding *finding = assert_fires(train(state, compile_in_every_step, STEP).fake, "recompilation");
    assert_int_equal(finding->site->line, 14);
    assert_saves(finding, 100 * MS, 0.02);
    assert_silent(train(state, load_module_after_a_slow_log, STEP).fake, "recompilation");
}

static void wait_for_an_allocating_thread(struct job *job, int step) {
    (void)step;
    wait_for_gil(job, STATE_RUNNING);
    wait_for_gil(job, STATE_COLLECTING);
}

static void a_busy_threads_collections_go_with_its_work(void **state) {
    const struct finding *finding =
        assert_fires(train(state, wait_for_an_allocating_thread, STEP).fake, "gil-contention");
    assert_saves(finding, 44 * MS, 0.02);
    assert_int_equal(finding->other_sites.count, 0);
}

/* Each request has eight steps of 3 ms, and is followed by 120 ms in this state. */
static struct job serve(void **state, enum thread_state between) {
    struct job job = begin(state);
    for (int request = 0; request < 10; request++) {
        for (int token = 0; token < 8; token++)
            job_step(&job, 0, "gemm reshape_and_cache argmax download_4b");
        job_spend(&job, 120 * MS, between, line(&job, 7));
    }
    return job;
}

static void work_between_requests_is_no_wait_for_them(void **state) {
    const struct finding *finding = assert_fires(serve(state, STATE_COLLECTING).fake, "garbage-collection");
    assert_false(finding->per_step);
    assert_saves(finding, 9 * 120 * MS, 0.05);
    assert_int_equal(assert_fires(serve(state, STATE_RUNNING).fake, "host-work")->site->line, 7);
    struct job job = serve(state, STATE_WAITS_FOR_SOCKET);
    assert_silent(job.fake, "host-work");
    assert_in_range(job_timeline(&job)->whole.category_ns[IDLE_REQUESTS], 9 * 119 * MS, 9 * 121 * MS);
}

static void slow_work_in_another_kind_of_step_is_found(void **state) {
    struct job job = begin(state);
    for (int epoch = 0; epoch < 3; epoch++) {
        for (int step = 0; step < 50; step++)
            job_step(&job, 0, "gemm relu gemm_backward adam_step sync");
        for (int step = 0; step < 6; step++) {
            int64_t start_ns = job.host_now_ns;
            job_spend(&job, 20 * MS, STATE_RUNNING, line(&job, 7));
            job_play(&job, 1, "gemm relu sync");
            job_mark_step(&job, start_ns);
        }
    }
    const struct finding *finding = assert_fires(job.fake, "host-work");
    assert_saves(finding, 18 * 20 * MS, 0.06);
    assert_says(finding->evidence, "between the train steps");
}

static void run_hook_at_end_of_backward(struct job *job, int step) {
    (void)step;
    job_play(job, 1, "upload_1mb gemm @2 gemm_backward @1");
    job_sample(job, 2, 24 * MS, STATE_RUNNING, line(job, 33));
    job_spend(job, 24 * MS, STATE_WAITS_FOR_LOCK,
              fake_function(job->fake, line(job, 51), "backward", SITE_PACKAGES "torch/autograd/__init__.py", 1));
}

static void a_wait_in_backward_is_what_the_autograd_thread_does(void **state) {
    struct job job = train(state, run_hook_at_end_of_backward, "adam_step");
    assert_int_equal(assert_fires(job.fake, "host-work")->site->line, 33);
}

static void pause_unseen(struct job *job, int step) {
    (void)step;
    job->host_now_ns += 24 * MS;
}

static void download_and_pause(struct job *job, int step) {
    job_play(job, 1, "download_4b");
    array_last(&job->fake->events.ops)->bytes = 1000000;
    pause_unseen(job, step);
}

static void without_stacks_only_a_new_batch_suggests_input(void **state) {
    assert_says(assert_fires(train(state, pause_unseen, STEP).fake, "input-stall")->evidence, "inferred");
    struct job job = train(state, download_and_pause, STEP);
    assert_silent(job.fake, "input-stall");
    assert_int_equal(idle_ns(&job, IDLE_INPUT), 0);
}

static void call_slowly(struct job *job, const char *name, int64_t ns) {
    job->call_ns = ns;
    job->stack = line(job, 40);
    if (name)
        job_call(job, name);
    else
        job_play(job, 1, "scale");
    job->call_ns = 4 * US;
    job->stack = line(job, 50);
}

static void ask_for_free_memory(struct job *job, int step) {
    (void)step;
    call_slowly(job, "cudaMemGetInfo", 14 * MS);
}

static void launch_slowly(struct job *job, int step) {
    (void)step;
    call_slowly(job, NULL, 14 * MS);
}

static void launch_slowly_now_and_then(struct job *job, int step) {
    call_slowly(job, NULL, step % 8 == 3 ? 30 * MS : 4 * US);
}

static void a_call_that_is_usually_slow_is_a_finding_and_a_rare_one_is_not(void **state) {
    const struct finding *finding = assert_fires(train(state, ask_for_free_memory, STEP).fake, "slow-call");
    assert_says(finding->title, "cudaMemGetInfo");
    assert_says(finding->advice, "memory_allocated");
    assert_int_equal(finding->site->line, 40);
    assert_saves(finding, 10 * MS, 0.02);

    struct job job = train(state, launch_slowly, STEP);
    assert_saves(assert_fires(job.fake, "slow-call"), 10 * MS, 0.02);
    assert_in_range(idle_ns(&job, IDLE_LAUNCH), 0, 100 * US);
    assert_silent(train(state, launch_slowly_now_and_then, STEP).fake, "slow-call");
}

static void each_name_shows_its_kind_of_work(void **state) {
    static const struct {
        const char *function, *file;
        enum host_work work;
    } cases[] = {
        {"get_batch", "/job/train.py", WORK_LOADING},
        {"_load_next_shard", "/job/train.py", WORK_LOADING},
        {"TokenDataset.__iter__", "/job/train.py", WORK_LOADING},
        {"pad_collate", "/job/train.py", WORK_LOADING},
        {"sample_images", "/job/train.py", WORK_DECODING},
        {"batches", "/job/train.py", WORK_DECODING},
        {"Rows.__getitem__", "/job/train.py", WORK_DECODING},
        {"get_batch_logps", "/job/train.py", WORK_OTHER},
        {"on_train_batch_end", "/job/train.py", WORK_OTHER},
        {"Popen.communicate", STANDARD "subprocess.py", WORK_COMMAND},
        {"train_batch", "/job/train.py", WORK_OTHER},
        {"get_batch_loss", "/job/train.py", WORK_OTHER},
        {"DatasetTrainer.fit", "/job/train.py", WORK_OTHER},
        {"get_lr", "/job/train.py", WORK_OTHER},
        {"main", "/job/wandb/train.py", WORK_OTHER},
        {"Runner._prepare_batch", SITE_PACKAGES "vllm/worker.py", WORK_OTHER},
        {"tqdm.__iter__", SITE_PACKAGES "tqdm/std.py", WORK_OTHER},
        {"tqdm.refresh", SITE_PACKAGES "tqdm/std.py", WORK_LOGGING},
        {"__next__", "torch/utils/data/dataloader.py", WORK_LOADING},
        {"Trainer._save_checkpoint", SITE_PACKAGES "transformers/trainer.py", WORK_SAVING},
        {"OptimizedModule.__call__", SITE_PACKAGES "torch/_dynamo/eval_frame.py", WORK_OTHER},
    };
    struct fake_trace *fake = *state;
    array_each(row, array_of(cases)) {
        uint32_t frame = fake_function(fake, 0, row->function, row->file, 1);
        enum host_work work =
            main_host_work(location_host_work(&fake->trace, stacks_location(&fake->trace.stacks, frame)));
        if (work != row->work)
            fail_msg("%s in %s is of kind %d", row->function, row->file, work);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_TRACE_TEST(a_slow_log_before_an_upload_is_host_work_and_no_input),
        FAKE_TRACE_TEST(work_that_the_gpu_hides_is_not_blamed),
        FAKE_TRACE_TEST(work_that_a_sync_exposes_comes_before_the_sync),
        FAKE_TRACE_TEST(a_saving_lists_each_line_that_it_takes),
        FAKE_TRACE_TEST(many_cheap_lines_of_one_file_count_together),
        FAKE_TRACE_TEST(a_wait_for_a_cpu_or_a_single_pause_is_no_fault_of_a_line),
        FAKE_TRACE_TEST(a_gap_counts_once_for_each_line),
        FAKE_TRACE_TEST(work_in_every_step_is_no_periodic_pause),
        FAKE_TRACE_TEST(the_phases_and_the_critical_path_follow_the_samples),
        FAKE_TRACE_TEST(short_gaps_between_samples_are_like_the_others_and_long_ones_are_unknown),
        FAKE_TRACE_TEST(a_wait_for_the_gil_is_blamed_on_what_its_holder_does),
        FAKE_TRACE_TEST(a_periodic_pause_is_one_finding_with_the_cause_that_was_seen),
        FAKE_TRACE_TEST(recompilation_is_seen_in_the_stacks),
        FAKE_TRACE_TEST(a_busy_threads_collections_go_with_its_work),
        FAKE_TRACE_TEST(work_between_requests_is_no_wait_for_them),
        FAKE_TRACE_TEST(slow_work_in_another_kind_of_step_is_found),
        FAKE_TRACE_TEST(a_wait_in_backward_is_what_the_autograd_thread_does),
        FAKE_TRACE_TEST(without_stacks_only_a_new_batch_suggests_input),
        FAKE_TRACE_TEST(a_call_that_is_usually_slow_is_a_finding_and_a_rare_one_is_not),
        FAKE_TRACE_TEST(each_name_shows_its_kind_of_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
