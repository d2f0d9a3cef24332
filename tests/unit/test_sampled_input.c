/* Which waits are for input, by the samples of the threads and workers that load. */
#include "sampled_job.h"

static uint32_t in_loader(const struct job *job) {
    return fake_function(job->fake, line(job, 10), "_BaseDataLoaderIter.__next__", DATA_LOADER, 1);
}

static uint32_t on_queue(const struct job *job, uint32_t caller) {
    return fake_function(job->fake, caller, "Queue.get", STANDARD "queue.py", 1);
}

static void load_after_upload(struct job *job, int step) {
    (void)step;
    job_play(job, 1, "upload_1mb");
    job_spend(job, 20 * MS, STATE_RUNNING, fake_function(job->fake, in_loader(job), "transform", "/job/data.py", 3));
}

static void loading_is_input_wherever_in_the_step_it_happens(void **state) {
    struct job job = train(state, load_after_upload, "gemm relu gemm_backward adam_step");
    const struct finding *finding = assert_fires(job.fake, "input-stall");
    assert_string_equal(finding->site->file, "/job/data.py");
    assert_says(finding->evidence, "mostly computes");
    assert_says(finding->advice, "num_workers");
    assert_saves(finding, 20 * MS, 0.02);
    assert_silent(job.fake, "host-work");
}

/* One worker reads, another has nothing to do, and a thread of the job's own is busy with something else. */
static void wait_for_worker(struct job *job, int step) {
    (void)step;
    uint32_t forked = fake_function(job->fake, in_loader(job), "_get_iterator", DATA_LOADER, 2);
    forked = fake_function(job->fake, forked, "BaseProcess._bootstrap", STANDARD "multiprocessing/process.py", 1);
    uint32_t worker =
        fake_function(job->fake, forked, "_worker_loop", SITE_PACKAGES "torch/utils/data/_utils/worker.py", 1);
    job_sample(job, 101, 20 * MS, STATE_WAITS_FOR_FILE, fake_python(job->fake, worker, "/job/data.py", 4))->child = 101;
    job_sample(job, 102, 20 * MS, STATE_WAITS_FOR_PIPE, on_queue(job, worker))->child = 102;
    job_sample(job, 2, 20 * MS, STATE_RUNNING, line(job, 30));
    job_spend(job, 20 * MS, STATE_WAITS_FOR_LOCK, on_queue(job, in_loader(job)));
}

static void a_wait_for_workers_is_blamed_on_the_line_of_the_one_at_work(void **state) {
    struct job job = train(state, wait_for_worker, "upload_1mb gemm relu gemm_backward adam_step sync");
    const struct finding *finding = assert_fires(job.fake, "input-stall");
    assert_string_equal(finding->site->label, "/job/data.py:4 in f");
    assert_int_equal(finding->other_sites.count, 0);
    assert_says(finding->evidence, "mostly waits");
    assert_says(finding->advice, "storage");
    assert_saves(finding, 20 * MS, 0.02);
    assert_tree_has(&job, "worker process: waiting for a file", "data.py:4");
}

static int64_t step_with_faster_kernels_ns(struct job job) {
    what_ifs_free(&job.fake->what_ifs);
    job.fake->what_ifs = (struct what_ifs){0};
    assert_null(what_ifs_add(&job.fake->what_ifs, "kernels=2x"));
    fake_analyze(job.fake, 100);
    return job.fake->run.diagnosis.replay.predicted_ns;
}

static void faster_kernels_save_nothing_while_workers_cap_the_rate(void **state) {
    static const char words[] = "upload_1mb gemm relu gemm_backward adam_step sync";
    assert_in_range(step_with_faster_kernels_ns(train(state, wait_for_worker, words)), 24900 * US, 25100 * US);
    assert_in_range(step_with_faster_kernels_ns(train(state, log_slowly, words)), 26900 * US, 27100 * US);
}

static void log_and_wait_for_worker(struct job *job, int step) {
    log_slowly(job, step);
    wait_for_worker(job, step);
}

static void other_work_saves_nothing_while_workers_cap_the_rate(void **state) {
    const struct finding *finding = assert_fires(train(state, log_and_wait_for_worker, STEP).fake, "host-work");
    assert_in_range(finding->saving.ns, 0, MS);
    assert_says(finding->evidence, "The loader caps the rate");
}

static void wait_for_producer(struct job *job, int step) {
    job_sample(job, 2, 24 * MS, STATE_SLEEPING, line(job, 30));
    job_sample(job, 3, 24 * MS, STATE_SLEEPING, line(job, 31))->flags = STACK_SAMPLE_CONTINUES;
    job_spend(job, 24 * MS, STATE_WAITS_FOR_LOCK, on_queue(job, line(job, 10)));
    job->host_now_ns += step ? 0 : 2000 * (int64_t)MS;
}

static void wait_in_own_loader(struct job *job, int step) {
    (void)step;
    job_sample(job, 2, 24 * MS, STATE_SLEEPING, line(job, 30));
    job_spend(job, 24 * MS, STATE_WAITS_FOR_LOCK,
              on_queue(job, fake_function(job->fake, 0, "next_batch", "/job/a.py", 1)));
}

static void wait_for_saver(struct job *job, int step) {
    (void)step;
    job_sample(job, 2, 24 * MS, STATE_WAITS_FOR_FILE, fake_function(job->fake, 0, "save_model", "/job/train.py", 30));
    job_spend(job, 24 * MS, STATE_WAITS_FOR_LOCK, on_queue(job, line(job, 10)));
}

static void a_wait_on_a_queue_is_input_only_if_a_batch_comes_of_it(void **state) {
    const struct finding *finding = assert_fires(train(state, wait_for_producer, STEP).fake, "input-stall");
    assert_int_equal(finding->site->line, 30);
    assert_int_equal(finding->other_sites.count, 0); /* the other sleeper never wakes */
    assert_null(strstr(finding->advice, "num_workers"));
    assert_int_equal(assert_fires(train(state, wait_in_own_loader, STEP).fake, "input-stall")->site->line, 30);
    assert_silent(train(state, wait_for_producer, "gemm relu gemm_backward adam_step").fake, "input-stall");

    struct job job = train(state, wait_for_saver, STEP);
    assert_silent(job.fake, "input-stall");
    finding = assert_fires(job.fake, "host-work");
    assert_int_equal(finding->site->line, 10);
    assert_says(finding->evidence, "while thread helper is waiting for a file at job/train.py:30");
}

/* One prefetcher has filled its queue, and another is at work, while the job waits for a third thread. */
static void wait_beside_prefetchers(struct job *job, uint32_t waiter, uint32_t awaited) {
    uint32_t prefetcher = fake_function(job->fake, 0, "prefetch", "/job/train.py", 40);
    job_sample(job, 2, 24 * MS, STATE_WAITS_FOR_LOCK,
               fake_function(job->fake, prefetcher, "put", STANDARD "queue.py", 1));
    job_sample(job, 3, 24 * MS, STATE_RUNNING, prefetcher);
    job_sample(job, 4, 24 * MS, STATE_SLEEPING, awaited);
    job_spend(job, 24 * MS, STATE_WAITS_FOR_LOCK, waiter);
}

static void await_task(struct job *job, const char *function) {
    uint32_t task = fake_function(job->fake, 0, "_WorkItem.run", STANDARD "concurrent/futures/thread.py", 1);
    wait_beside_prefetchers(
        job, fake_function(job->fake, line(job, 10), "result", STANDARD "concurrent/futures/_base.py", 1),
        fake_function(job->fake, task, function, "/job/train.py", 30));
}

static void await_metrics(struct job *job, int step) {
    (void)step;
    await_task(job, "write_metrics");
}

static void await_batch(struct job *job, int step) {
    (void)step;
    await_task(job, "load_batch");
}

static void join_thread(struct job *job, int step) {
    (void)step;
    wait_beside_prefetchers(job, line(job, 10), line(job, 30));
}

static void a_prefetcher_is_not_blamed_for_a_wait_on_something_else(void **state) {
    void (*const waits[])(struct job *, int) = {await_metrics, join_thread};
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        struct job job = train(state, waits[i], STEP);
        assert_says(assert_fires(job.fake, "host-work")->advice, "train.py:30");
        assert_int_equal(idle_ns(&job, IDLE_INPUT), 0);
    }
    assert_int_equal(assert_fires(train(state, await_batch, STEP).fake, "input-stall")->site->line, 30);
}

/* The workers are started while the GPU is still busy, and the first batch comes later. */
static void begin_epoch(struct job *job, int step) {
    if (step % 5 != 2)
        return;
    job_spend(job, 2 * MS, STATE_RUNNING, fake_function(job->fake, in_loader(job), "_get_iterator", DATA_LOADER, 2));
    for (int i = 0; i < 5; i++)
        wait_for_worker(job, step);
}

static void a_wait_after_the_workers_restart_gets_persistent_workers(void **state) {
    const struct finding *finding = assert_fires(train(state, begin_epoch, STEP).fake, "input-stall");
    assert_says(finding->advice, "persistent_workers=True");
    assert_saves(finding, 8 * 98 * MS / STEPS, 0.05);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_TRACE_TEST(loading_is_input_wherever_in_the_step_it_happens),
        FAKE_TRACE_TEST(a_wait_for_workers_is_blamed_on_the_line_of_the_one_at_work),
        FAKE_TRACE_TEST(faster_kernels_save_nothing_while_workers_cap_the_rate),
        FAKE_TRACE_TEST(other_work_saves_nothing_while_workers_cap_the_rate),
        FAKE_TRACE_TEST(a_wait_on_a_queue_is_input_only_if_a_batch_comes_of_it),
        FAKE_TRACE_TEST(a_prefetcher_is_not_blamed_for_a_wait_on_something_else),
        FAKE_TRACE_TEST(a_wait_after_the_workers_restart_gets_persistent_workers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
