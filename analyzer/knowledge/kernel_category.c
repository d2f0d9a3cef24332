#include "knowledge/kernel_category.h"

#include "base/numbers.h"
#include "base/symbol_name.h"
#include "base/text.h"
#include "knowledge/kernel_name.h"
#include "knowledge/role.h"

/* These words are searched for in the result of symbol_words. The first row with a match wins, so the specific comes
 * before the general. */
static const struct {
    enum kernel_category category;
    const char *words;
} patterns[] = {
    /* Inductor appends the names of all that it fused, and even of what only fed it. */
    {CATEGORY_ELEMENTWISE, "_triton_poi_"},
    {CATEGORY_REDUCTION, "_triton_red_ _triton_per_ _triton_spl_"},

    {CATEGORY_COMMUNICATION, "nccl nvshmem cross_device_reduce deep_ep _multimem_ allreduce _all_reduce allgather "
                             "_all_gather reducescatter _reduce_scatter alltoall _all_to_all _userbuffers_ "
                             "_kuserbuffers_"},

    /* These are named after what they serve, or live in its namespace. */
    {CATEGORY_COPY, "_and_cache _fill_kv_cache _append_paged_kv _kv_buffer _store_kv _update_kv_cache _copy_blocks_"},
    {CATEGORY_ELEMENTWISE, "rotary _rope_ _mrope_ _act_and_mul _silu_and_mul _gelu_and_mul _do_activation_"},

    {CATEGORY_ATTENTION, "flash_fwd flash_bwd _flash_ fmha sdpa attention _attn_ _mha_ _mla_ _xqa_ _batch_prefill "
                         "_batch_decode _single_prefill _single_decode _merge_state _fwd_kernel_stage "
                         "_fwd_grouped_kernel_stage"},
    {CATEGORY_LAYOUT, "nchwtonhwc nhwctonchw ncdhwtondhwc ndhwctoncdhw tensortransform addpadding _convert_tensor_"},
    {CATEGORY_NORM, "_cudnn__bn_ _bn_fw _bn_bw batchnorm _batch_norm"},
    {CATEGORY_POOLING, "_cudnn__pooling _pooling_fw _pooling_bw"},
    {CATEGORY_CONVOLUTION,
     "fprop dgrad wgrad implicit_gemm scudnn hcudnn s884cudnn s1688cudnn s16816cudnn h884cudnn "
     "h1688cudnn h16816cudnn icudnn winograd convolve convolution conv1d conv2d conv3d _conv_ "
     "depthwise cask_cudnn _cudnn__cnn_ im2col col2im vol2col vol2im fft2d_ fft1d_ _flip_filter _region_transform_ "
     "_pointwise_mult_and_sum_complex"},
    {CATEGORY_EMBEDDING, "embedding _tbe_ _nbit__ _bounds_check_indices _linearize_index _pooled_embs _lru_cache "
                         "_lxu_cache _compute_grad_weight _sum_and_scatter _partials_per_segment "
                         "_partial_segment"},

    /* The functor tells whether a multi-tensor kernel is the optimizer's, or gathers parameters. */
    {CATEGORY_COPY, "_multi_tensor_apply_kernel_copy"},
    {CATEGORY_OPTIMIZER,
     "_multi_tensor_ _triton_for_ _lpnorm_cleanup _amp_update_scale _adam _adagrad _adafactor _sgd_ _lamb_ _lion_ "
     "_optimizer"},

    {CATEGORY_MATMUL, "gemm gemv _nvjet_ _triton_tem_ splitkreduce _bmm_ _mm_ marlin machete matmul cutlass3x s884 "
                      "s1688 s16816 s161616 h884 h1688 h16816 _xmma_ _fused_moe_kernel syrk herk trmm "
                      "_symv _epilogue__impl_ csrmm csrmv spmm spmv sddmm"},
    {CATEGORY_ROUTING, "_moe_ routing _router_ _gating _expert _expand_input_rows _grouped_topk"},
    {CATEGORY_SAMPLING, "sampling _sample_ multinomial _top_p_ _renorm_prob _penalt _gumbel"},
    {CATEGORY_LOSS, "_loss_ _nll_loss _cross_entropy xentropy criterion"},
    {CATEGORY_SOFTMAX, "softmax"},
    {CATEGORY_NORM, "layernorm rmsnorm groupnorm instancenorm qknorm _layer_norm _rms_norm _group_norm _instance_norm "
                    "_weight_norm _qk_norm _l2norm _ln_fwd _ln_bwd _fused_ln _residual_ln gammabeta rowwisemoments "
                    "_cu_compute_grad_input _fused_params_ _compute_internal_gradients"},
    {CATEGORY_QUANTIZATION, "_quant_ quantiz _dequant _requant _cast_transpose _amax_ _cvt_fp16_to_fp4 _to_fp8 "
                            "_fused8bitrowwise _fusednbitrowwise"},
    {CATEGORY_RECURRENT,
     "_rnn rnncell _lstm _gru_ _selective_scan _selective_state _chunk_scan _chunk_state _state_passing "
     "_delta_rule _fused_recurrent _wkv"},
    {CATEGORY_POOLING, "_max_pool _avg_pool _adaptive_average adaptiveaverage adaptivemax maxpool averagepool avgpool "
                       "pooling _roi_align _roi_pool"},
    {CATEGORY_SORT, "_sort searchsorted radixsort topk _top_k_ _kth_ _radix_ bitonic _nms_"},
    {CATEGORY_INDEXING,
     "_index_ _indexing_ gather scatter _permute_ bucketize jagged _offsets_range _nonzero_ "
     "_write_indices _device_select _device_compact _device_partition _unique _adjacent_difference _masked_select _coalesce_values "
     "_triu_ _tril_ upsample interpolat _grid_sampler _dynamic_slice _dynamic_update_slice"},
    {CATEGORY_REDUCTION, "_reduce_ _reduction _device_scan _scan_ cumsum argmax argmin histogram _dot_kernel _nrm2_ "
                         "_asum_ _iamax_"},
    {CATEGORY_COPY, "_copy memcpy transpose _concat _cat_ _pad_ _pad1d _pad2d _pad3d _padding_ _roll_ _flip_ _slice_"},
    {CATEGORY_ELEMENTWISE,
     "elementwise elemwise pointwise _glu_ _geam_ dropout gelu _silu swiglu _relu _prelu _sigmoid _tanh _activation _add_bias "
     "_bias_add _residual_add _clamp_ _fill_ _memset _axpy _scal_kernel _scale_packed_tensor "
     "_op_generic_tensor _op_tensor _set_tensor _eigen_meta_kernel _for_each_ _transform_kernel"},
    {CATEGORY_SOLVER,
     "cusolver getrf getri getrs potrf potrs geqr orgqr ormqr syev sytrd gesvd trsm trsv trtri laswp larf"},
    {CATEGORY_FFT, "_fft"},
    {CATEGORY_MATMUL, "cublas"},
    {CATEGORY_CONVOLUTION, "_cudnn_"},

    /* Inductor without descriptive names, TorchScript, nvFuser, XLA and TensorRT */
    {CATEGORY_FUSED, "_triton__ _nvfuser_ _cudacodegen_ _fusion_ __myl_"},
};

static enum kernel_category match(struct arena *arena, const char *text) {
    char *words = symbol_words(arena, text);
    words_erase(words, "fbgemm"); /* a library of many things besides matmuls */
    words_erase(words, "kernel_with_index");
    struct text_index index;
    text_index_build(&index, words);
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (text_index_contains_any(&index, patterns[i].words))
            return patterns[i].category;
    return CATEGORY_OTHER;
}

enum kernel_category category_of(const char *kernel) {
    /* Template arguments name all sorts of things, so most count only when nothing else does. */
    struct arena arena = {0};
    const char *brief =
        arena_printf(&arena, "%s %s", symbol_qualified_name(&arena, kernel), symbol_short_name(&arena, kernel));
    enum kernel_category category = match(&arena, brief) ?: match(&arena, symbol_with_types(&arena, kernel));
    arena_free(&arena);
    return category;
}

#define CATEGORY_ROW(id, name, roles) {name, roles},
static const struct {
    const char *name;
    uint32_t roles;
} categories[] = {KERNEL_CATEGORIES(CATEGORY_ROW)};

const char *category_name(enum kernel_category category) {
    return categories[category].name;
}

uint32_t category_roles(enum kernel_category category) {
    return categories[category].roles;
}
