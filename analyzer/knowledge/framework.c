#include "knowledge/framework.h"

#include "base/numbers.h"
#include "base/text.h"
#include "knowledge/role.h"

static const struct library {
    /* Its top-level Python packages, and their owner. torch.profiler strips sys.path from file names, so nothing else
     * tells them from the user's own code. */
    const char *packages;
    enum owner owner;
    /* A string with one of these words shows the frameworks. A Python frame in such a file has the roles. */
    const char *words;
    uint32_t frameworks, roles;
    bool python_only; /* the words count only in the name of a Python file */
} libraries[] = {
    {"torch functorch", OWNER_FRAMEWORK, "torch/ aten:: at::native 2at6native libtorch",
     .frameworks = FRAMEWORK_PYTORCH},
    {.words = "torch/optim/ torch/nn/utils/clip_grad", .roles = ROLE_OPTIMIZER},
    {.words = "fsdp/_runtime_utils.py FullyShardedDataParallel", .frameworks = FRAMEWORK_FSDP1},
    {"triton", OWNER_FRAMEWORK, "triton_ triton/ torch/_inductor/ CompiledFunction", .frameworks = FRAMEWORK_TRITON},
    {"numpy jax jaxlib cupy numba tensorflow cuda nvtx tqdm apex typing_extensions decorator wrapt",
     .owner = OWNER_FRAMEWORK},

    {"transformers", OWNER_PACKAGE, "transformers/trainer.py", .frameworks = FRAMEWORK_PYTORCH | FRAMEWORK_HF_TRAINER},
    {.words = "transformers/generation/", .roles = ROLE_GENERATION},
    {"vllm", OWNER_PACKAGE, "vllm/", FRAMEWORK_PYTORCH | FRAMEWORK_VLLM, ROLE_GENERATION | ROLE_PAGED,
     .python_only = true},
    {"sglang", OWNER_PACKAGE, "sglang/", .roles = ROLE_GENERATION | ROLE_PAGED},
    {.words = "tensorrt_llm/", .roles = ROLE_GENERATION | ROLE_PAGED},
    {.words = "socketserver.py uvicorn/ starlette/ flask/ grpc/ aiohttp/ tornado/", .roles = ROLE_SERVER},
    {"diffusers accelerate peft trl datasets timm torchvision torchaudio torchrec torchao lightning pytorch_lightning "
     "deepspeed megatron transformer_engine flash_attn flashinfer xformers bitsandbytes einops",
     .owner = OWNER_PACKAGE},
};

static bool shows(const struct library *library, const char *text) {
    return text_contains_any(text, library->words ?: "") && (!library->python_only || strstr(text, ".py"));
}

uint32_t frameworks_in(const struct strtab *strings) {
    uint32_t found = 0;
    array_each(text, &strings->texts) {
        const char *name = path_within_environment(*text);
        for (size_t i = 0; i < COUNT_OF(libraries); i++)
            found |= libraries[i].frameworks & ~found && shows(&libraries[i], name) ? libraries[i].frameworks : 0;
    }
    return found;
}

uint32_t python_file_roles(const char *path) {
    uint32_t found = 0;
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        found |= libraries[i].roles && shows(&libraries[i], path) ? libraries[i].roles : 0;
    return found;
}

enum owner owner_of_package(const char *name, size_t length) {
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (text_is_among(name, length, libraries[i].packages ?: ""))
            return libraries[i].owner;
    return 0;
}

int version_number(const char *version) {
    char *rest;
    unsigned long major = strtoul(version, &rest, 10), minor = *rest ? strtoul(rest + 1, NULL, 10) : 0;
    return major < 100 && minor < 100 ? (int)(100 * major + minor) : 0;
}
