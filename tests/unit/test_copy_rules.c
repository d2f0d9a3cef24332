/* The rules about copies, debugging settings and communication. */
#include "rule_asserts.h"

enum { STEPS = 10, MB = 1000000 };

static const char TRAIN[] = "gemm relu gemm_backward adam_step";

static struct job begin(void **state) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    job.stack = fake_python(job.fake, 0, "train.py", 7);
    return job;
}

struct copy {
    enum direction direction;
    enum host_memory memory;
    int64_t bytes, ns;
    bool waits;
};

/* On the job's one stream. */
static void play_copy(struct job *job, struct copy copy) {
    int64_t kernel_ns = job->op_ns;
    job->op_ns = copy.ns;
    job_play(job, 1, copy.direction == DIRECTION_HTOD ? "upload_8b" : "download_4b");
    job->op_ns = kernel_ns;
    struct op *op = array_last(&job->fake->events.ops);
    struct call *call = array_last(&job->fake->events.calls) - 1;
    op->bytes = call->bytes = copy.bytes;
    op->host_memory = call->host_memory = copy.memory;
    if (!copy.waits) {
        job->fake->events.calls.count--;
        job->host_now_ns = call->end_ns;
    }
}

static struct job train_with_upload(void **state, enum host_memory memory, int64_t bytes, int64_t ns) {
    struct job job = begin(state);
    for (int step = 0; step < STEPS; step++) {
        int64_t start_ns = job.host_now_ns;
        play_copy(&job, (struct copy){DIRECTION_HTOD, memory, bytes, ns, .waits = memory == HOST_MEMORY_PAGEABLE});
        job_play(&job, 1, TRAIN);
        job_mark_step(&job, start_ns);
    }
    return job;
}

static void pageable_uploads_would_run_at_the_pinned_rate(void **state) {
    struct job job = train_with_upload(state, HOST_MEMORY_PAGEABLE, 12 * MB, 2 * MS);
    const struct finding *finding = assert_fires(job.fake, "pageable-copy");
    assert_saves(finding, MS, 0.03);
    assert_says(finding->code, "cudaMallocHost");
    assert_int_equal(finding->site->line, 7);
    assert_silent(job.fake, "exposed-copy");

    fake_pytorch(job.fake, "2.9.0");
    fake_gpu(job.fake, 9, 0);
    finding = assert_fires(job.fake, "pageable-copy");
    assert_saves(finding, 1520 * US, 0.03);
    assert_says(finding->code, "non_blocking=True");
}

static void a_small_pageable_upload_or_one_at_load_is_fine(void **state) {
    assert_silent(train_with_upload(state, HOST_MEMORY_PAGEABLE, 60000, 2 * MS).fake, "pageable-copy");
    struct job job = begin(state);
    play_copy(&job, (struct copy){DIRECTION_HTOD, HOST_MEMORY_PAGEABLE, 120 * MB, 20 * MS, true});
    job_play(&job, 1, "gemm relu");
    assert_silent(job.fake, "pageable-copy");
}

static void pinned_uploads_on_the_compute_stream_could_overlap(void **state) {
    struct job job = train_with_upload(state, HOST_MEMORY_PINNED, 24 * MB, 2 * MS);
    assert_saves(assert_fires(job.fake, "exposed-copy"), 2 * MS, 0.02);
    assert_silent(job.fake, "pageable-copy");
}

static void pinned_uploads_beside_kernels_are_fine(void **state) {
    struct job job = begin(state);
    for (int step = 0; step < STEPS; step++) {
        int64_t start_ns = job.host_now_ns, device_ns = job.device_free_at_ns;
        play_copy(&job, (struct copy){DIRECTION_HTOD, HOST_MEMORY_PINNED, 24 * MB, 2 * MS, false});
        array_last(&job.fake->events.ops)->stream = 9;
        job.device_free_at_ns = device_ns;
        job_play(&job, 1, "gemm relu gemm_backward adam_step sync");
        job_mark_step(&job, start_ns);
    }
    assert_silent(job.fake, "exposed-copy");
}

static struct job train_with_tiny_uploads(void **state, int count) {
    struct job job = begin(state);
    for (int step = 0; step < STEPS; step++) {
        int64_t start_ns = job.host_now_ns;
        for (int i = 0; i < count; i++)
            play_copy(&job, (struct copy){DIRECTION_HTOD, HOST_MEMORY_PAGEABLE, 8, 2 * US, true});
        job_play(&job, 1, TRAIN);
        job_mark_step(&job, start_ns);
    }
    return job;
}

static void a_hundred_tiny_uploads_could_be_one(void **state) {
    const struct finding *finding = assert_fires(train_with_tiny_uploads(state, 100).fake, "tiny-copies");
    assert_saves(finding, 99 * 12 * US, 0.05);
    assert_says(finding->evidence, "100 uploads a step, of 8 B");
}

static void twenty_tiny_uploads_are_not_many(void **state) {
    assert_silent(train_with_tiny_uploads(state, 20).fake, "tiny-copies");
}

static struct job train_with_host_stage(void **state, int64_t returned_bytes) {
    struct job job = begin(state);
    for (int step = 0; step < STEPS; step++) {
        int64_t start_ns = job.host_now_ns;
        job_play(&job, 1, "gemm");
        play_copy(&job, (struct copy){DIRECTION_DTOH, HOST_MEMORY_PINNED, 4096, 2 * US, true});
        job.host_now_ns += 800 * US;
        play_copy(&job, (struct copy){DIRECTION_HTOD, HOST_MEMORY_PINNED, returned_bytes, 2 * US, true});
        job_play(&job, 1, TRAIN);
        job_mark_step(&job, start_ns);
    }
    return job;
}

static void a_round_trip_is_a_download_and_an_upload_of_one_size(void **state) {
    assert_says(assert_fires(train_with_host_stage(state, 4096).fake, "tiny-copies")->title, "and back");
    assert_silent(train_with_host_stage(state, 128).fake, "tiny-copies");
}

/* The host works for 500 us before each launch. */
static struct job train_launching(void **state, bool blocks) {
    struct job job = begin(state);
    for (int step = 0; step < STEPS; step++) {
        int64_t start_ns = job.host_now_ns;
        for (int i = 0; i < 4; i++) {
            job.host_now_ns += 500 * US;
            job_play(&job, 1, i < 3 ? "gemm" : "adam_step");
            if (blocks)
                array_last(&job.fake->events.ops)->call.end_ns = array_last(&job.fake->events.calls)->end_ns =
                    job.host_now_ns = job.device_free_at_ns + US;
        }
        job_mark_step(&job, start_ns);
    }
    return job;
}

static void blocking_launches_show_without_the_variable(void **state) {
    const struct finding *finding = assert_fires(train_launching(state, true).fake, "debug-settings");
    assert_saves(finding, 4 * 507 * US, 0.02);
    assert_says(finding->code, "unset CUDA_LAUNCH_BLOCKING");
}

static void the_variable_counts_only_if_it_is_on(void **state) {
    struct trace *trace = &train_launching(state, false).fake->trace;
    trace_set_property(trace, &trace->environment, "CUDA_LAUNCH_BLOCKING", "0");
    assert_silent(*state, "debug-settings");
    trace_set_property(trace, &trace->environment, "CUDA_LAUNCH_BLOCKING", "1");
    assert_fires(*state, "debug-settings");
}

static struct job train_reading_in_backward(void **state, int64_t bytes) {
    struct job job = begin(state);
    uint32_t forward = job.stack, backward = fake_python(job.fake, 0, "train.py", 9);
    for (int step = 0; step < STEPS; step++) {
        int64_t start_ns = job.host_now_ns;
        job.stack = forward;
        job_play(&job, 1, "gemm");
        job.stack = backward;
        size_t first = job.fake->events.ops.count;
        for (int i = 0; i < 6; i++) {
            job_play(&job, 1, "gemm isnan any");
            play_copy(&job, (struct copy){DIRECTION_DTOH, HOST_MEMORY_PINNED, bytes, 2 * US, true});
        }
        for (size_t i = first; i < job.fake->events.ops.count; i++)
            job.fake->events.ops.items[i].call.flags |= CALL_INHERITED_STACK;
        job_mark_step(&job, start_ns);
    }
    return job;
}

static void anomaly_detection_reads_a_flag_for_each_gradient(void **state) {
    const struct finding *finding = assert_fires(train_reading_in_backward(state, 1).fake, "debug-settings");
    assert_says(finding->code, "set_detect_anomaly");
    assert_saves(finding, 12 * MS, 0.02);
    assert_silent(train_reading_in_backward(state, 4).fake, "debug-settings");
}

#define REDUCE "ncclDevKernel_AllReduce_Sum_f32_RING_LL"

static struct job train_ranks(void **state, const char *words) {
    struct job job = begin(state);
    fake_pytorch(job.fake, "2.9.0");
    for (int step = 0; step < STEPS; step++)
        job_step(&job, 0, words);
    return job;
}

static void reductions_could_run_beside_backward(void **state) {
    struct job job = train_ranks(state, "gemm gemm_backward " REDUCE " gemm_backward " REDUCE " adam_step");
    const struct finding *finding = assert_fires(job.fake, "exposed-communication");
    assert_saves(finding, MS, 0.02); /* the optimizer still waits for the second */
    assert_says(finding->code, "DistributedDataParallel");
}

static void only_the_last_micro_batch_needs_reducing(void **state) {
    struct job job = train_ranks(state, "gemm gemm_backward " REDUCE " gemm gemm_backward " REDUCE
                                        " gemm gemm_backward " REDUCE " adam_step");
    const struct finding *finding = assert_fires(job.fake, "exposed-communication");
    assert_saves(finding, 2 * MS, 0.02);
    assert_says(finding->code, "no_sync");
}

static void tensor_parallel_reductions_cannot_be_hidden(void **state) {
    struct job job = train_ranks(state, "gemm " REDUCE " gemm " REDUCE " gemm_backward " REDUCE " gemm_backward " REDUCE
                                        " adam_step");
    assert_silent(job.fake, "exposed-communication");
}

static void reductions_beside_backward_are_fine(void **state) {
    struct job job = begin(state);
    for (int step = 0; step < STEPS; step++) {
        int64_t start_ns = job.host_now_ns;
        job_play(&job, 1, "gemm");
        for (int layer = 0; layer < 4; layer++) {
            job_play(&job, 1, "gemm_backward " REDUCE);
            array_last(&job.fake->events.ops)->stream = 9;
            job.device_free_at_ns -= MS;
        }
        job_play(&job, 1, "gemm_backward adam_step");
        job_mark_step(&job, start_ns);
    }
    assert_silent(job.fake, "exposed-communication");
}

static void each_kind_of_fsdp_gets_its_own_fix(void **state) {
    static const char STEP[] =
        "gemm gemm_backward ncclDevKernel_ReduceScatter gemm gemm_backward ncclDevKernel_ReduceScatter adam_step";
    assert_says(assert_fires(train_ranks(state, STEP).fake, "exposed-communication")->code,
                "set_requires_gradient_sync");
    struct job job = begin(state);
    job.stack = fake_python(job.fake, 0, "torch/distributed/fsdp/_runtime_utils.py", 1);
    for (int step = 0; step < STEPS; step++)
        job_step(&job, 0, STEP);
    assert_says(assert_fires(job.fake, "exposed-communication")->code, "no_sync");
}

/* One reduction at the end of backward has nothing left to hide behind. */
static void sending_less_changes_no_precision_but_that_of_the_gradients(void **state) {
    fake_gpu(*state, 8, 0);
    const char *sharded = "ampere_sgemm_128x64_tn gemm_backward ncclDevKernel_ReduceScatter adam_step";
    const char *code = assert_fires(train_ranks(state, sharded).fake, "exposed-communication")->code;
    assert_says(code, "reduce_dtype=torch.bfloat16");
    assert_null(strstr(code, "param_dtype"));

    const char *mixed = "ampere_bf16_s16816gemm_bf16_128x128 gemm_backward ncclDevKernel_ReduceScatter adam_step";
    assert_null(assert_fires(train_ranks(state, mixed).fake, "exposed-communication")->code);

    const char *replicated = "gemm gemm_backward " REDUCE " adam_step";
    assert_says(assert_fires(train_ranks(state, replicated).fake, "exposed-communication")->code, "bf16_compress");
    fake_gpu(*state, 7, 0);
    assert_null(assert_fires(train_ranks(state, replicated).fake, "exposed-communication")->code);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_TRACE_TEST(pageable_uploads_would_run_at_the_pinned_rate),
        FAKE_TRACE_TEST(a_small_pageable_upload_or_one_at_load_is_fine),
        FAKE_TRACE_TEST(pinned_uploads_on_the_compute_stream_could_overlap),
        FAKE_TRACE_TEST(pinned_uploads_beside_kernels_are_fine),
        FAKE_TRACE_TEST(a_hundred_tiny_uploads_could_be_one),
        FAKE_TRACE_TEST(twenty_tiny_uploads_are_not_many),
        FAKE_TRACE_TEST(a_round_trip_is_a_download_and_an_upload_of_one_size),
        FAKE_TRACE_TEST(blocking_launches_show_without_the_variable),
        FAKE_TRACE_TEST(the_variable_counts_only_if_it_is_on),
        FAKE_TRACE_TEST(anomaly_detection_reads_a_flag_for_each_gradient),
        FAKE_TRACE_TEST(reductions_could_run_beside_backward),
        FAKE_TRACE_TEST(only_the_last_micro_batch_needs_reducing),
        FAKE_TRACE_TEST(tensor_parallel_reductions_cannot_be_hidden),
        FAKE_TRACE_TEST(reductions_beside_backward_are_fine),
        FAKE_TRACE_TEST(each_kind_of_fsdp_gets_its_own_fix),
        FAKE_TRACE_TEST(sending_less_changes_no_precision_but_that_of_the_gradients),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
