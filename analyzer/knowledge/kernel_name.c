#include "knowledge/kernel_name.h"

#include <ctype.h>
#include <string.h>

#include "base/symbol_name.h"
#include "base/text.h"

/* These functions only run their template argument, which is the name that matters. */
static const char GENERIC_FUNCTIONS[] = "Kernel Kernel2 kernel device_kernel globalKernel";

/* These template arguments say nothing of what a kernel does. */
static const char GENERIC_ARGUMENTS[] =
    "void bool char short int long unsigned signed float double const true false lambda operator anonymous namespace "
    "Half BFloat16 __half __nv_bfloat16 complex array Array tuple pair TensorIterator TensorIteratorBase Scalar "
    "gpu_kernel_impl gpu_kernel_impl_nocast BinaryFunctor AUnaryFunctor BUnaryFunctor ReduceOp func_wrapper_t "
    "TensorListMetadata TensorListScalarListMetadata FusedOptimizerTensorListMetadata BinaryOpListAlphaFunctor "
    "BinaryOpScalarFunctor BinaryOpScalarListFunctor UnaryOpFunctor OffsetCalculator TrivialOffsetCalculator "
    "OpaqueType LoadWithoutCast StoreWithoutCast LoadWithCast StoreWithCast enable_if decltype C "
    "bfloat16_t half_t Float8_e4m3fn Float8_e5m2 float2 float4 unnamed KernelParams Flash_kernel_traits Flash_fwd_kernel_traits Flash_bwd_kernel_traits";

/* The first template argument that tells what the kernel does, or NULL. */
static const char *descriptive_argument(struct arena *arena, const char *at, const char *end) {
    while (at < end) {
        size_t length = 0;
        while (isalnum((unsigned char)at[length]) || at[length] == '_')
            length++;
        /* Numbers, namespaces and the casts in front of enum values say nothing either. */
        bool is_name = length && !isdigit((unsigned char)*at) && at[length] != ':' && at[length] != ')';
        if (is_name && !text_is_among(at, length, GENERIC_ARGUMENTS))
            return arena_strndup(arena, at, length);
        at += length ? length : 1;
    }
    return NULL;
}

const char *symbol_short_name(struct arena *arena, const char *name) {
    struct symbol_parts parts = symbol_split(name);
    const char *argument = descriptive_argument(arena, parts.end, parts.arguments_end);
    size_t length = (size_t)(parts.end - parts.bare);
    const char *function = arena_strndup(arena, parts.bare, length);

    if (text_is_among(function, length, GENERIC_FUNCTIONS))
        return argument ?: symbol_qualified_name(arena, name);
    if (!argument)
        return function;
    /* PyTorch has several elementwise kernels, but only their functor matters. */
    return arena_printf(arena, "%s<%s>", strstr(function, "elementwise_kernel") ? "elementwise" : function, argument);
}

/* As in "layerNorm", "Sm90Gemm" and "RMSNorm". */
static bool starts_camel_word(const unsigned char *at) {
    return isupper(at[0]) && (islower(at[-1]) || isdigit(at[-1]) || (isupper(at[-1]) && islower(at[1])));
}

char *symbol_words(struct arena *arena, const char *name) {
    char *words = arena_alloc(arena, 3 * strlen(name) + sizeof "____"), *end = words;
    for (int split_camel = 0; split_camel <= 1; split_camel++) {
        *end++ = '_';
        for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
            if (split_camel && (const char *)at > name && starts_camel_word(at))
                *end++ = '_';
            *end++ = isalnum(*at) ? (char)tolower(*at) : '_';
        }
        *end++ = '_';
    }
    return words;
}

void words_erase(char *words, const char *word) {
    for (char *at = words; (at = strstr(at, word));)
        memset(at, ' ', strlen(word));
}
