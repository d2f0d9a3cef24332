#include "findings/shared/autocast.h"

#include "knowledge/frame_trait.h"

static const char *autocast_code(const struct rule_context *context, bool bf16, bool trains) {
    const char *forward =
        rule_printf(context, "with torch.autocast(\"cuda\", dtype=torch.%s):\n    %s", bf16 ? "bfloat16" : "float16",
                    trains ? "loss = loss_fn(model(inputs), targets)" : "outputs = model(inputs)");
    if (bf16 || !trains)
        return forward;
    return rule_printf(context,
                       "scaler = %s  # once\n%s\nscaler.scale(loss).backward()\n"
                       "scaler.unscale_(optimizer)  # before gradients are clipped or read\n"
                       "scaler.step(optimizer)\nscaler.update()",
                       pytorch_before(context, PYTORCH_WITH_AMP_SCALER) ? "torch.cuda.amp.GradScaler()"
                                                                        : "torch.amp.GradScaler(\"cuda\")",
                       forward);
}

static bool has_recurrent_layer(const struct window *window) {
    for (size_t i = 0; i < window->events.ops.count; i++) {
        const struct kernel_facts *kernel = window->op_facts[i].kernel;
        if (kernel && (kernel->traits & KERNEL_RECURRENT_CELL ||
                       origin_has_trait(window->trace, window->events.ops.items[i].call.origin, FRAME_RECURRENT_LAYER)))
            return true;
    }
    return false;
}

void autocast_suggest(const struct rule_context *context, bool bf16, bool trains, struct proposal *out) {
    bool uses_amp_scaler = trains && !bf16 && !pytorch_before(context, PYTORCH_WITH_AMP_SCALER);
    out->cuda.advice =
        rule_printf(context, "Keep the matrices as %s, and multiply them with cublasGemmEx and CUBLAS_COMPUTE_32F.",
                    bf16 ? "CUDA_R_16BF" : "CUDA_R_16F");
    out->pytorch = (struct fix){
        advice_since(context, uses_amp_scaler ? PYTORCH_WITH_AMP_SCALER : PYTORCH_WITH_AUTOCAST,
                     "Run the forward pass under autocast, and keep what needs FP32 under autocast(enabled=False)."),
        autocast_code(context, bf16, trains)};
    out->trainer = (struct fix){"Train in mixed precision.",
                                bf16 ? "TrainingArguments(..., bf16=True)" : "TrainingArguments(..., fp16=True)"};
    if (bf16 && trains && has_recurrent_layer(context->window))
        out->pytorch = out->trainer =
            (struct fix){"Autocast can run cuDNN's LSTM, GRU and RNN in FP16 even when it is asked for BF16, and their "
                         "small gradients then round to zero. Put only the other layers under BF16 autocast, or use "
                         "FP16 with a GradScaler.",
                         NULL};
    out->vllm = (struct fix){"Serve the model in 16 bits.",
                             bf16 ? "vllm serve ... --dtype bfloat16" : "vllm serve ... --dtype float16"};
    out->numerics = bf16 ? "Activations keep 7 bits of mantissa and FP32's range. Check the accuracy."
                         : "Activations keep 10 bits of mantissa, and overflow above 65,504. Check the accuracy.";
    out->expect =
        rule_printf(context, "Matmuls and convolutions have the precision %s, and there are a few more casts.",
                    bf16 ? "bf16" : "fp16");
}
