/* The rules about avoidable GPU work. Kernels take 1 ms, so the host is never the limit unless a test makes it so. */
#include "rule_asserts.h"

#define SGEMM "ampere_sgemm_128x64_tn"
#define TF32_GEMM "cutlass_80_tensorop_s1688gemm_128x128_16x5_tn_align4"
#define BF16_GEMM "ampere_bf16_s16816gemm_bf16_128x128_ldg8_f2f_tn"
#define ATEN(functor) "at::native::vectorized_elementwise_kernel<4,at::native::" functor "<float>>"
#define FOREACH(functor) "at::native::multi_tensor_apply_kernel<at::native::" functor "<float>>"
#define MUL ATEN("MulFunctor")
#define ADD ATEN("AddFunctor")

static struct job begin(void **state, int32_t compute_major) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    job.grid_blocks = 1000;
    job.stack = fake_python(job.fake, 0, "train.py", 7);
    job.fake->events.memory.count = 0;
    struct device *gpu = fake_gpu(job.fake, compute_major, 0);
    gpu->sm_count = 100;
    gpu->memory_bytes = 1000;
    return job;
}

static struct fake_trace *repeat(struct job job, const char *words) {
    for (int step = 0; step < 8; step++)
        job_step(&job, 0, words);
    return job.fake;
}

static struct job holding(struct job job, int64_t bytes_of_1000) {
    fake_memory(job.fake, MEMORY_ALLOCATE, 1, bytes_of_1000, 0);
    return job;
}

static void sgemm_on_an_a100_should_use_tf32(void **state) {
    struct fake_trace *fake = repeat(begin(state, 8), SGEMM " relu");
    const struct finding *finding = assert_fires(fake, "fp32-matmul");
    assert_says(finding->code, "CUBLAS_TF32_TENSOR_OP_MATH");
    assert_in_range(finding->saving.high_ns, 860 * US, 880 * US); /* an eighth is left, at best */
    assert_int_equal(finding->site->line, 7);

    fake_pytorch(fake, "1.11.0");
    assert_says(assert_fires(fake, "fp32-matmul")->code, "allow_tf32");
    fake_pytorch(fake, "2.9.0");
    assert_says(assert_fires(fake, "fp32-matmul")->code, "set_float32_matmul_precision");
}

static void sgemm_is_left_alone_where_tf32_cannot_help(void **state) {
    assert_silent(repeat(begin(state, 7), SGEMM " relu"), "fp32-matmul");
    assert_silent(repeat(begin(state, 8), TF32_GEMM " gemv2T_kernel<float>"), "fp32-matmul");

    struct fake_trace *fake = repeat(begin(state, 8), SGEMM " relu");
    struct device *gpu = fake_gpu(fake, 8, 9);
    gpu->name = fake_text(fake, "NVIDIA L4");
    assert_fires(fake, "fp32-matmul");
    gpu->name = fake_text(fake, "NVIDIA GeForce RTX 4090");
    assert_silent(fake, "fp32-matmul");

    fake_gpu(fake, 8, 0);
    trace_set_property(&fake->trace, &fake->trace.environment, "NVIDIA_TF32_OVERRIDE", "0");
    assert_silent(fake, "fp32-matmul");
}

static void a_32_bit_model_gets_the_autocast_that_suits_its_gpu(void **state) {
    fake_pytorch(*state, "2.9.0");
    const struct finding *finding =
        assert_fires(repeat(begin(state, 8), TF32_GEMM " relu_backward"), "no-mixed-precision");
    assert_in_range(finding->saving.high_ns, 490 * US, 510 * US);
    assert_says(finding->code, "torch.bfloat16");
    assert_null(strstr(finding->code, "GradScaler"));

    finding = assert_fires(repeat(begin(state, 7), SGEMM " relu_backward"), "no-mixed-precision");
    assert_says(finding->code, "torch.float16");
    assert_says(finding->code, "torch.amp.GradScaler(\"cuda\")");
    assert_says(finding->code, "scaler.unscale_(optimizer)");
    assert_null(strstr(assert_fires(repeat(begin(state, 7), SGEMM " relu"), "no-mixed-precision")->code, "GradScaler"));
}

static void frameworks_get_their_own_flags(void **state) {
    struct job job = begin(state, 8);
    job.stack = fake_python(job.fake, job.stack, "site-packages/transformers/trainer.py", 1);
    assert_says(assert_fires(repeat(job, TF32_GEMM " relu"), "no-mixed-precision")->code, "bf16=True");
    job = begin(state, 8);
    job.stack = fake_python(job.fake, job.stack, "site-packages/vllm/worker.py", 1);
    assert_says(assert_fires(repeat(job, TF32_GEMM " relu"), "no-mixed-precision")->code, "--dtype bfloat16");
}

static void a_few_fp32_layers_an_old_gpu_or_a_slow_host_need_no_autocast(void **state) {
    assert_silent(repeat(begin(state, 8), BF16_GEMM " " BF16_GEMM " " TF32_GEMM), "no-mixed-precision");
    assert_silent(repeat(begin(state, 6), SGEMM " relu"), "no-mixed-precision");
    struct job job = begin(state, 8);
    job.op_ns = 4 * US;
    assert_silent(repeat(job, SGEMM " relu"), "no-mixed-precision");
}

/* Each step starts on an idle GPU. In one of them, the host loses its CPU inside the first launches. */
static int64_t saving_with_pause(void **state, const char *id, const char *first, const char *rest, int64_t pause_ns) {
    struct job job = begin(state, 8);
    job.op_ns = 100 * US;
    for (int step = 0; step < 30; step++) {
        int64_t start_ns = job.host_now_ns, usual_ns = job.call_ns;
        job.call_ns += step == 15 ? pause_ns : 0;
        job_play(&job, 1, first);
        job.call_ns = usual_ns;
        job_play(&job, 1, rest);
        job_mark_step(&job, start_ns);
    }
    return assert_fires(job.fake, id)->saving.ns;
}

static void a_pause_inside_a_launch_does_not_grow_with_casts(void **state) {
    int64_t calm_ns = saving_with_pause(state, "no-mixed-precision", SGEMM, SGEMM " relu sync", 0);
    assert_in_range(saving_with_pause(state, "no-mixed-precision", SGEMM, SGEMM " relu sync", 2 * MS), calm_ns - 5 * US,
                    calm_ns + 5 * US);
}

static void a_pause_inside_a_launch_does_not_shrink_with_fusion(void **state) {
    const char *first = MUL " " ADD, *rest = MUL " " ADD " " BF16_GEMM " sync";
    int64_t calm_ns = saving_with_pause(state, "unfused-elementwise", first, rest, 0);
    assert_in_range(saving_with_pause(state, "unfused-elementwise", first, rest, 2 * MS), calm_ns - 5 * US,
                    calm_ns + 5 * US);
}

static void a_gemm_that_loads_single_elements_is_misaligned(void **state) {
    struct fake_trace *fake = repeat(begin(state, 8), "cutlass_75_tensorop_f16_s1688gemm_f16_128x128_tn_align1 relu");
    assert_says(assert_fires(fake, "misaligned-matmul")->evidence, "_tn_align1");
}

static void full_alignment_and_simt_kernels_are_not_misaligned(void **state) {
    const char *words = TF32_GEMM " cutlass_80_simt_sgemm_128x32_8x5_nn_align1 "
                                  "cutlass_80_tensorop_f16_s16816gemm_f16_128x128_tn_align16";
    assert_silent(repeat(begin(state, 8), words), "misaligned-matmul");
}

static struct fake_trace *batched(struct fake_trace *fake) {
    array_each(op, &fake->events.ops) {
        op->grid[2] = 16;
    }
    return fake;
}

static void a_softmax_between_batched_matmuls_is_unfused_attention(void **state) {
    fake_pytorch(*state, "2.9.0");
    struct fake_trace *fake = batched(repeat(begin(state, 8), "layer_norm gemm " MUL " softmax dropout gemm"));
    const struct finding *finding = assert_fires(fake, "unfused-attention");
    assert_int_equal(finding->involved_ns, 3 * MS);
    assert_says(finding->code, "scaled_dot_product_attention");
    assert_says(finding->code, "attn_mask=");
    assert_says(finding->code, "dropout_p=");
    assert_says(finding->code, "scale=");
}

static void a_classifier_or_a_router_is_not_attention(void **state) {
    assert_silent(batched(repeat(begin(state, 8), "gemm softmax nll_loss softmax_backward gemm")), "unfused-attention");
    assert_silent(batched(repeat(begin(state, 8), "gemm softmax topk gemm")), "unfused-attention");
    assert_silent(repeat(begin(state, 8), "gemm softmax gemm"), "unfused-attention");
}

static void a_chain_shrinks_to_its_longest_kernel_at_best(void **state) {
    fake_pytorch(*state, "2.9.0");
    const struct finding *finding =
        assert_fires(repeat(begin(state, 8), "gemm " MUL " " ADD " " MUL), "unfused-elementwise");
    assert_in_range(finding->saving.high_ns, 1990 * US, 2010 * US);
    assert_says(finding->code, "torch.compile");

    struct fake_trace *fake = repeat(begin(state, 8), "triton_poi_fused_add_0 gemm " MUL " " ADD " " MUL);
    assert_says(assert_fires(fake, "unfused-elementwise")->code, "graph_breaks");
}

static void lone_elementwise_kernels_have_nothing_to_fuse_with(void **state) {
    assert_silent(repeat(begin(state, 8), "gemm " MUL " gemm " ADD), "unfused-elementwise");
    assert_silent(repeat(begin(state, 8), "gemm triton_poi_fused_0 triton_red_fused_1"), "unfused-elementwise");
}

/* With no `file`, the job has no stacks. */
static struct fake_trace *optimize(void **state, const char *file, int times, const char *words) {
    struct job job = begin(state, 8);
    uint32_t script = file ? job.stack : 0;
    for (int step = 0; step < 8; step++) {
        int64_t start_ns = job.host_now_ns;
        job.stack = script;
        job_play(&job, 1, "@1 gemm @2 gemm_backward @1");
        job.stack = file ? fake_python(job.fake, script, file, 1) : 0;
        job_play(&job, times, words);
        job_mark_step(&job, start_ns);
    }
    return job.fake;
}

static void a_loop_over_parameters_or_many_passes_is_a_slow_optimizer(void **state) {
    fake_pytorch(*state, "2.2.0");
    assert_fires(optimize(state, NULL, 10, MUL " " ADD), "slow-optimizer");
    const struct finding *finding =
        assert_fires(optimize(state, "torch/optim/adam.py", 10, MUL " " ADD), "slow-optimizer");
    assert_int_equal(finding->involved_ns, 20 * MS);
    assert_says(finding->code, "optimizer_class(..., fused=True)");

    const char *passes = FOREACH("BinaryOpScalarFunctor") " " FOREACH("PointwiseOpScalarFunctor");
    assert_says(assert_fires(optimize(state, "torch/optim/rmsprop.py", 1, passes), "slow-optimizer")->code, "compile");
    assert_says(assert_fires(optimize(state, "torch/optim/sgd.py", 10, MUL " " ADD), "slow-optimizer")->code,
                "SGD(..., foreach=True)");
    fake_pytorch(*state, "2.3.0");
    assert_says(assert_fires(*state, "slow-optimizer")->code, "SGD(..., fused=True)");
}

static void a_fused_optimizer_and_clipping_are_not_slow(void **state) {
    const char *fused = FOREACH("BinaryOpScalarFunctor") " " FOREACH("FusedAdamMathFunctor");
    assert_silent(optimize(state, "torch/optim/adam.py", 1, fused), "slow-optimizer");
    assert_silent(optimize(state, "torch/nn/utils/clip_grad.py", 10, MUL " " ADD), "slow-optimizer");
}

static void conversions_around_a_tensor_core_convolution_are_avoidable(void **state) {
    fake_pytorch(*state, "2.9.0");
    struct fake_trace *fake = repeat(begin(state, 8), "nchwToNhwcKernel sm80_xmma_fprop_f16f16_nhwc nhwcToNchwKernel");
    const struct finding *finding = assert_fires(fake, "layout-conversion");
    assert_int_equal(finding->involved_ns, 2 * MS);
    assert_says(finding->code, "torch.channels_last)");
}

static void format_tags_and_fp32_convolutions_are_not_conversions_to_avoid(void **state) {
    assert_silent(repeat(begin(state, 8), "sm80_xmma_fprop_f16f16_nhwckrsc_nchw relu"), "layout-conversion");
    assert_silent(repeat(begin(state, 7), "nchwToNhwcKernel volta_scudnn_128x64_relu"), "layout-conversion");
}

static struct job with_blocks(struct job job, uint32_t blocks) {
    job.grid_blocks = blocks;
    return job;
}

static void ten_blocks_leave_nine_tenths_of_the_gpu_unused(void **state) {
    struct fake_trace *fake = repeat(with_blocks(holding(begin(state, 8), 100), 10), "gemm relu");
    assert_in_range(assert_fires(fake, "small-grids")->saving.high_ns, 1780 * US, 1810 * US);
}

static void small_grids_are_right_for_nccl_decoding_full_memory_and_busy_streams(void **state) {
    assert_silent(repeat(with_blocks(begin(state, 8), 96), "gemm relu"), "small-grids");
    assert_silent(repeat(with_blocks(begin(state, 8), 10), "ncclDevKernel_AllReduce"), "small-grids");
    assert_silent(repeat(with_blocks(begin(state, 8), 10), "gemm paged_attention_v1 argmax"), "small-grids");
    assert_silent(repeat(with_blocks(holding(begin(state, 8), 800), 10), "gemm relu"), "small-grids");

    struct fake_trace *fake = repeat(with_blocks(begin(state, 8), 10), "gemm relu");
    for (size_t i = 0; i < fake->events.ops.count; i += 2) {
        struct op *pair = &fake->events.ops.items[i];
        pair[0].end_ns = pair[1].end_ns;
        pair[1].start_ns = pair[0].start_ns + 10 * US;
        pair[1].stream = 2;
    }
    assert_silent(fake, "small-grids");
}

#define BLOCK "layer_norm gemm_tn gelu gemm_tn "
#define BLOCK_BACKWARD "gemm_nn gemm_nt gelu_backward gemm_nn gemm_nt layer_norm_backward "
#define STEP(backward) "@1 " BLOCK BLOCK "loss @2 loss_backward " backward backward "@1 adam_step"

static void a_forward_pass_inside_backward_is_recomputation(void **state) {
    struct fake_trace *fake = repeat(holding(begin(state, 8), 200), STEP(BLOCK BLOCK_BACKWARD));
    assert_saves(assert_fires(fake, "recomputation"), 8 * MS, 0.01);
}

static void recomputation_needs_repeats_and_memory_known_to_be_spare(void **state) {
    assert_silent(repeat(holding(begin(state, 8), 200), STEP(BLOCK_BACKWARD)), "recomputation");
    assert_silent(repeat(holding(begin(state, 8), 800), STEP(BLOCK BLOCK_BACKWARD)), "recomputation");
    assert_silent(repeat(begin(state, 8), STEP(BLOCK BLOCK_BACKWARD)), "recomputation");
}

static struct job under(struct job job, const char *file) {
    job.stack = fake_python(job.fake, job.stack, file, 1);
    return job;
}

#define TRAINER "site-packages/transformers/trainer.py"

static void no_optimizer_is_swapped_for_another(void **state) {
    static const char *const cases[][2] = {
        {"torch/optim/adam.py", "optimizer_class(..., fused=True)  # Adam or AdamW, as you have now"},
        {"torch/optim/adamw.py", "AdamW(..., fused=True)"},
        {"torch/optim/_adafactor.py", "Adafactor(..., foreach=True)"},
        {"torch/optim/_muon.py", "step = torch.compile(optimizer.step)"},
        {"timm/optim/lion.py", "step = torch.compile(optimizer.step)"},
        {"mine/optim/sgd.py", "step = torch.compile(optimizer.step)"},
        {NULL, "step = torch.compile(optimizer.step)"},
    };
    fake_pytorch(*state, "2.9.0");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *words = cases[i][0] ? "optimizer_mul optimizer_add" : MUL " " ADD;
        assert_string_equal(assert_fires(optimize(state, cases[i][0], 10, words), "slow-optimizer")->code, cases[i][1]);
    }
}

static void a_recurrent_layer_is_not_trained_under_bf16_autocast(void **state) {
    fake_pytorch(*state, "2.9.0");
    const char *by_name = TF32_GEMM " RNN_blockPersist_fp_LSTM relu_backward", *plain = TF32_GEMM " relu_backward";
    assert_null(assert_fires(repeat(begin(state, 8), by_name), "no-mixed-precision")->code);
    struct fake_trace *fake = repeat(under(begin(state, 8), "torch/nn/modules/rnn.py"), plain);
    assert_null(assert_fires(fake, "no-mixed-precision")->code);
    assert_says(assert_fires(fake, "no-mixed-precision")->advice, "LSTM");
}

static void capped_attention_is_not_given_a_kernel_that_drops_the_cap(void **state) {
    const char *words = "gemm " ATEN("tanh_kernel_cuda") " softmax gemm";
    const struct finding *finding =
        assert_fires(batched(repeat(under(begin(state, 8), TRAINER), words)), "unfused-attention");
    assert_null(finding->code);
    assert_says(finding->advice, "flex_attention");
}

static void a_trainer_keeps_its_vocabulary_and_its_global_batch(void **state) {
    struct fake_trace *fake =
        repeat(under(begin(state, 8), TRAINER), "cutlass_75_tensorop_f16_s1688gemm_f16_128x128_tn_align1 relu");
    assert_says(assert_fires(fake, "misaligned-matmul")->code, "[..., :size]");
    fake = repeat(with_blocks(holding(under(begin(state, 8), TRAINER), 100), 10), "gemm relu");
    assert_says(assert_fires(fake, "small-grids")->code, "if args.gradient_accumulation_steps % 2 == 0:");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_TRACE_TEST(sgemm_on_an_a100_should_use_tf32),
        FAKE_TRACE_TEST(sgemm_is_left_alone_where_tf32_cannot_help),
        FAKE_TRACE_TEST(a_32_bit_model_gets_the_autocast_that_suits_its_gpu),
        FAKE_TRACE_TEST(frameworks_get_their_own_flags),
        FAKE_TRACE_TEST(a_few_fp32_layers_an_old_gpu_or_a_slow_host_need_no_autocast),
        FAKE_TRACE_TEST(a_pause_inside_a_launch_does_not_grow_with_casts),
        FAKE_TRACE_TEST(a_pause_inside_a_launch_does_not_shrink_with_fusion),
        FAKE_TRACE_TEST(a_gemm_that_loads_single_elements_is_misaligned),
        FAKE_TRACE_TEST(full_alignment_and_simt_kernels_are_not_misaligned),
        FAKE_TRACE_TEST(a_softmax_between_batched_matmuls_is_unfused_attention),
        FAKE_TRACE_TEST(a_classifier_or_a_router_is_not_attention),
        FAKE_TRACE_TEST(a_chain_shrinks_to_its_longest_kernel_at_best),
        FAKE_TRACE_TEST(lone_elementwise_kernels_have_nothing_to_fuse_with),
        FAKE_TRACE_TEST(a_loop_over_parameters_or_many_passes_is_a_slow_optimizer),
        FAKE_TRACE_TEST(a_fused_optimizer_and_clipping_are_not_slow),
        FAKE_TRACE_TEST(conversions_around_a_tensor_core_convolution_are_avoidable),
        FAKE_TRACE_TEST(format_tags_and_fp32_convolutions_are_not_conversions_to_avoid),
        FAKE_TRACE_TEST(ten_blocks_leave_nine_tenths_of_the_gpu_unused),
        FAKE_TRACE_TEST(small_grids_are_right_for_nccl_decoding_full_memory_and_busy_streams),
        FAKE_TRACE_TEST(a_forward_pass_inside_backward_is_recomputation),
        FAKE_TRACE_TEST(recomputation_needs_repeats_and_memory_known_to_be_spare),
        FAKE_TRACE_TEST(no_optimizer_is_swapped_for_another),
        FAKE_TRACE_TEST(a_recurrent_layer_is_not_trained_under_bf16_autocast),
        FAKE_TRACE_TEST(capped_attention_is_not_given_a_kernel_that_drops_the_cap),
        FAKE_TRACE_TEST(a_trainer_keeps_its_vocabulary_and_its_global_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
