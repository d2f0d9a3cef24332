#include "knowledge/framework.h"

#include "base/numbers.h"
#include "base/text.h"
#include "knowledge/code_owner.h"

static const struct {
    uint32_t frameworks;
    const char *words, *also; /* a string holds one of the words, and `also` if that is given */
} patterns[] = {
    {FRAMEWORK_PYTORCH, "torch/ aten:: at::native 2at6native libtorch", ""},
    {FRAMEWORK_PYTORCH | FRAMEWORK_HF_TRAINER, "transformers/trainer.py", ""},
    {FRAMEWORK_PYTORCH | FRAMEWORK_VLLM, "vllm/", ".py"},
    {FRAMEWORK_TRITON, "triton_ triton/ torch/_inductor/ CompiledFunction", ""},
    {FRAMEWORK_FSDP1, "fsdp/_runtime_utils.py FullyShardedDataParallel", ""},
};

uint32_t frameworks_in(const struct strtab *strings) {
    uint32_t found = 0;
    array_each(text, &strings->texts) {
        const char *name = path_within_environment(*text);
        for (size_t i = 0; i < COUNT_OF(patterns); i++)
            if (text_contains_any(name, patterns[i].words) && strstr(name, patterns[i].also))
                found |= patterns[i].frameworks;
    }
    return found;
}

int version_number(const char *version) {
    char *rest;
    unsigned long major = strtoul(version, &rest, 10), minor = *rest ? strtoul(rest + 1, NULL, 10) : 0;
    return major < 100 && minor < 100 ? (int)(100 * major + minor) : 0;
}
