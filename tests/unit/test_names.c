#include <string.h>

#include "base/numbers.h"
#include "base/symbol_name.h"
#include "knowledge/code_owner.h"
#include "knowledge/framework.h"
#include "knowledge/kernel_category.h"
#include "knowledge/kernel_name.h"
#include "knowledge/kernel_precision.h"
#include "knowledge/kernel_trait.h"
#include "unit.h"

static const struct {
    const char *name, *short_name;
} short_names[] = {
    {"_Z5saxpyifPfS_", "saxpy"},
    {"_Z_not_mangled", "_Z_not_mangled"},
    {"a name with spaces", "a name with spaces"},
    {"(", "("},
    {"<<<", "<<<"},
    {"ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)", "ncclDevKernel_AllReduce_Sum_f32_RING_LL"},
    {"void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<c10::BFloat16, c10::BFloat16, "
     "at::native::binary_internal::MulFunctor<float> >, std::array<char*, 3ul> >(int)",
     "elementwise<MulFunctor>"},
    {"void at::native::(anonymous namespace)::cunn_SoftMaxForward<4, c10::Half>(float*)", "cunn_SoftMaxForward"},
    {"void at::native::<unnamed>::max_pool_forward_nchw<double>(int)", "max_pool_forward_nchw"},
    {"std::enable_if<((8)>(0)), void>::type vllm::rms_norm_kernel<c10::Half, 8>(int)", "rms_norm_kernel"},
    {"void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_64x64_nn>(Params)", "cutlass_80_tensorop_s1688gemm_64x64_nn"},
};

TEST(kernels_get_a_short_name) {
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(short_names); i++)
        assert_string_equal(symbol_short_name(&arena, symbol_demangle(&arena, short_names[i].name)),
                            short_names[i].short_name);
    arena_free(&arena);
}

static const struct {
    const char *category, *precision, *name;
} kernels[] = {
    {"other", "fp32", "saxpy(int, float, float*, float*)"},
    {"other", "", "("},
    {"communication", "", "ncclKernel_Broadcast_RING_LL_Sum_int8_t(ncclWorkElem)"},
    {"communication", "fp16", "void vllm::cross_device_reduce_1stage<__half, 2>(vllm::RankData*)"},
    {"attention", "fp16", "fmha_cutlassF_f16_aligned_64x64_rf_sm80(GemmParams)"},
    {"attention", "bf16", "void cutlass::device_kernel<flash::FlashAttnFwdSm90<cutlass::bfloat16_t, float> >(int)"},
    {"attention", "fp16", "void flashinfer::BatchDecodeWithPagedKVCacheKernel<2u, __half>(int)"},
    {"attention", "", "triton_tem_fused_flex_attention_0"},
    {"convolution", "tf32", "sm80_xmma_fprop_implicit_gemm_tf32f32_tf32f32_f32_nhwckrsc"},
    {"convolution", "fp16", "volta_fp16_s884cudnn_fp16_256x128_ldg8_relu_f2f_exp_small_nhwc_tn_v1"},
    {"matmul", "fp32", "ampere_sgemm_128x64_nn"},
    {"matmul", "fp32", "void cusparse::csrmm_alg2_kernel<float>(int)"},
    {"recurrent", "fp32", "void elemWiseRNNcell<float, float, float>(int)"},
    {"matmul", "fp64", "ampere_dgemm_64x64_nn"},
    {"matmul", "tf32", "void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_64x64_nn>(Params)"},
    {"matmul", "fp16", "void cutlass::Kernel<cutlass_75_tensorop_s1688gemm_f16_64x64_nn>(Params)"},
    {"matmul", "bf16", "nvjet_tst_192x8_64x8_4x1_v_bz_TNT"},
    {"matmul", "fp8", "sm90_xmma_gemm_e4m3bf16_e4m3f32_f32_tn_n"},
    {"matmul", "fp4", "bmm_Bfloat16_MxE2m1MxE4m3_Fp32_t128x16x256"},
    {"matmul", "", "fused_moe_kernel"},
    {"matmul", "", "gemm_fusion_dot_3"},
    {"routing", "fp32", "void vllm::moe::topkGatingSoftmax<8, 128, float>(int)"},
    {"optimizer", "fp32", "void multi_tensor_apply_kernel<TensorListMetadata<4>, AdamFunctor<float> >(int)"},
    {"norm", "fp16", "void cuApplyLayerNorm<c10::Half, float>(float*)"},
    {"norm", "bf16", "void transformer_engine::ln_fwd_tuned_kernel<__nv_bfloat16, float>(Params)"},
    {"quantization", "fp8", "void transformer_engine::cast_transpose_kernel<__nv_bfloat16, __nv_fp8_e4m3>(int)"},
    {"embedding", "fp32", "void split_embedding_backward_codegen_adagrad_kernel<float>(int)"},
    {"sampling", "fp32", "void flashinfer::sampling::TopKTopPSamplingFromProbKernel<1024u, float>(int)"},
    {"fused", "", "loop_add_fusion_2"},
    {"fused", "", "triton__0d1d2d"},

    /* Words that mislead */
    {"other", "", "void fbgemm_gpu::unheard_of<long>(long)"},
    {"other", "", "read_properties"},
    {"other", "", "hadamard"},
    {"other", "", "void step<int>(GemmParams, float)"},
    {"reduction", "", "triton_red_fused_softmax_1"},
    {"elementwise", "", "triton_poi_fused_all_reduce_convolution_4"},
    {"elementwise", "", "void elementwise_kernel_with_index<int, arange_cuda_out()::{lambda(long)#1}>(int)"},
    {"elementwise", "bf16", "void flashinfer::BatchQKApplyRotaryKernel<__nv_bfloat16>(int)"},
    {"copy", "", "void multi_tensor_apply_kernel<TensorListMetadata<2>, CopyFunctor<int> >(int)"},
    {"copy", "fp16", "void vllm::reshape_and_cache_flash_kernel<c10::Half, (vllm::Fp8KVCacheDataType)0>(int)"},
    {"copy", "fp32",
     "void at::native::unrolled_elementwise_kernel<at::native::direct_copy_kernel_cuda(at::TensorIteratorBase&)::"
     "{lambda()#3}::operator()() const::{lambda(float)#1}>(int)"},
};

TEST(kernels_get_a_category_and_a_precision) {
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        const char *category = category_name(category_of(kernels[i].name));
        const char *precision = precision_name(precision_of(kernels[i].name)) ?: "";
        if (strcmp(category, kernels[i].category) != 0 || strcmp(precision, kernels[i].precision) != 0)
            fail_msg("%s is %s in '%s'", kernels[i].name, category, precision);
    }
}

TEST(a_word_counts_anywhere_in_a_long_name) {
    struct arena arena = {0};
    for (int length = 1; length < 100000; length *= 7) {
        char *filler = memset(arena_alloc(&arena, (size_t)length + 1), '"', (size_t)length);
        filler[length] = '\0';
        assert_int_equal(category_of(filler), CATEGORY_OTHER);
        assert_int_equal(category_of(arena_printf(&arena, "k<%sgemm>", filler)), CATEGORY_MATMUL);
        assert_int_equal(precision_of(arena_printf(&arena, "k<%sbf16>", filler)), PRECISION_BF16);
        /* Every three letters of "gemm" are here, but not the word. */
        assert_int_equal(category_of(arena_printf(&arena, "gem%semm", filler)), CATEGORY_OTHER);
    }
    arena_free(&arena);
}

TEST(rust_names_lose_their_hashes_and_escapes) {
    struct arena arena = {0};
    assert_string_equal(symbol_demangle(&arena, "_ZN6solver4Grid7advance17h0123456789abcdefE"),
                        "solver::Grid::advance");
    assert_string_equal(symbol_demangle(&arena, "_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE"),
                        "core::ptr::drop_in_place<u8>");
    assert_string_equal(symbol_demangle(&arena, "_RNvCs1234_6solver4step"), "solver::step");
    arena_free(&arena);
}

TEST(names_that_stand_for_endless_text_stay_mangled) {
    struct arena arena = {0};
    const char *doubling = "_Z1f1A1BIS_S_E";
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        doubling = arena_printf(&arena, "%sS0_IS%c_S%c_E", doubling, *digit, *digit);
    const char *const names[] = {doubling, "_RINvC1a1fFGzzzzzzzz_EuE", "_RNvC1a1fIC1bFGzzzzzzzz_EuE"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(symbol_demangle(&arena, names[i]), names[i]);
    arena_free(&arena);
}

static const struct {
    const char *path;
    enum owner owner;
} files[] = {
    {"/home/ada/train.py", OWNER_USER},
    {"/home/ada/torch/train.py", OWNER_USER},
    {"torch_utils.py", OWNER_USER},
    {"<ipython-input-3-1a2b>", OWNER_USER},
    {"/venv/lib/python3.12/site-packages/trainer/loop.py", OWNER_PACKAGE},
    {"transformers/trainer.py", OWNER_PACKAGE},
    {"/usr/lib/python3/dist-packages/torch/nn/functional.py", OWNER_FRAMEWORK},
    {"torch/nn/functional.py", OWNER_FRAMEWORK},
    {"/usr/lib/python3.11/runpy.py", OWNER_SYSTEM},
    {"threading.py", OWNER_SYSTEM},
    {"<frozen importlib._bootstrap>", OWNER_SYSTEM},
    {"/tmp/torchinductor_ada/ab/cabc.py", OWNER_SYSTEM},
    {"/venv/bin/serve", OWNER_SYSTEM},
};

TEST(python_files_are_told_apart_by_path) {
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (owner_of_python_file(files[i].path) != files[i].owner)
            fail_msg("%s has owner %d", files[i].path, owner_of_python_file(files[i].path));
}

TEST(kernels_get_their_traits) {
    static const struct {
        const char *name;
        uint32_t traits;
    } cases[] = {
        {"triton_poi_fused_tanh_0", KERNEL_INDUCTOR | KERNEL_FUSED_UPDATE | KERNEL_TANH},
        {"void at::native::multi_tensor_apply_kernel<LerpFunctor<float> >()", KERNEL_ATEN | KERNEL_MULTI_TENSOR},
        {"void multi_tensor_apply_kernel<AdamFunctor<float> >()", KERNEL_MULTI_TENSOR | KERNEL_FUSED_UPDATE},
        {"ampere_sgemm_128x64_nn", KERNEL_NO_TENSOR_CORES},
        {"void scale<float>(sgemm_params)", 0},
        {"cutlass_80_tensorop_s16816gemm_f16_64x64_32x6_nn_align2", KERNEL_MISALIGNED},
        {"cutlass_80_tensorop_i16832gemm_s8_64x64_64x6_tn_align16", 0},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(kernel_facts_of(&arena, cases[i].name)->traits, cases[i].traits);
    arena_free(&arena);
}

static uint32_t frameworks_of(const char *text) {
    struct strtab strings = {0};
    strtab_id(&strings, text);
    uint32_t found = frameworks_in(&strings);
    strtab_free(&strings);
    return found;
}

TEST(a_framework_shows_by_its_files_and_not_by_the_environment) {
    assert_int_equal(frameworks_of("/venv/site-packages/vllm/engine.py"), FRAMEWORK_PYTORCH | FRAMEWORK_VLLM);
    assert_int_equal(frameworks_of("/envs/vllm/site-packages/torch/nn/module.py"), FRAMEWORK_PYTORCH);
    assert_int_equal(frameworks_of("/home/ada/vllm/a.out"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_get_a_short_name),
        cmocka_unit_test(kernels_get_a_category_and_a_precision),
        cmocka_unit_test(a_word_counts_anywhere_in_a_long_name),
        cmocka_unit_test(rust_names_lose_their_hashes_and_escapes),
        cmocka_unit_test(names_that_stand_for_endless_text_stay_mangled),
        cmocka_unit_test(python_files_are_told_apart_by_path),
        cmocka_unit_test(kernels_get_their_traits),
        cmocka_unit_test(a_framework_shows_by_its_files_and_not_by_the_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
