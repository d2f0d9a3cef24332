#include "base/symbol_name.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

static const char ANONYMOUS[] = "(anonymous namespace)::";

/* Functions whose name says nothing, as the real one is their template argument. */
static const char GENERIC_FUNCTIONS[] = "Kernel Kernel2 kernel device_kernel globalKernel";

/* Template arguments that say nothing of what a kernel does. */
static const char DULL_WORDS[] =
    "void bool char short int long unsigned signed float double const true false lambda operator anonymous namespace "
    "Half BFloat16 __half __nv_bfloat16 complex array Array tuple pair TensorIterator TensorIteratorBase Scalar "
    "gpu_kernel_impl gpu_kernel_impl_nocast BinaryFunctor AUnaryFunctor BUnaryFunctor ReduceOp func_wrapper_t "
    "TensorListMetadata TensorListScalarListMetadata FusedOptimizerTensorListMetadata BinaryOpListAlphaFunctor "
    "BinaryOpScalarFunctor BinaryOpScalarListFunctor UnaryOpFunctor OffsetCalculator TrivialOffsetCalculator "
    "OpaqueType LoadWithoutCast StoreWithoutCast LoadWithCast StoreWithCast enable_if decltype C "
    "bfloat16_t half_t Float8_e4m3fn Float8_e5m2 float2 float4 unnamed KernelParams Flash_kernel_traits Flash_fwd_kernel_traits Flash_bwd_kernel_traits";

struct parts {
    const char *qualified, *bare, *end; /* the function's name, with and without its namespaces */
    const char *arguments_end;          /* template arguments run from `end` to here */
};

static const char *skip_template_arguments(const char *at) {
    int depth = 0, parentheses = 0; /* within those, an angle bracket may be a comparison */
    do {
        parentheses += (*at == '(') - (*at == ')');
        depth += parentheses ? 0 : (*at == '<') - (*at == '>');
    } while (*++at && depth > 0);
    return at;
}

static struct parts split(const char *name) {
    bool is_signature = strpbrk(name, "<(") != NULL;
    struct parts parts = {.qualified = name, .bare = name};
    const char *at = name;
    while (*at) {
        if ((*at == '(' && text_starts_with(at, ANONYMOUS)) || (at[0] == ':' && at[1] == ':')) {
            at += *at == '(' ? strlen(ANONYMOUS) : strlen("::");
            parts.bare = at;
            parts.end = NULL;
        } else if (*at == '(') {
            break;
        } else if (*at == '<') {
            parts.end = at;
            at = skip_template_arguments(at);
        } else if (*at++ == ' ' && is_signature && *at != '(') { /* what went before was the return type */
            parts = (struct parts){.qualified = at, .bare = at};
        }
    }
    parts.end = parts.end ? parts.end : at;
    parts.arguments_end = at;
    return parts.end > parts.bare ? parts : (struct parts){name, name, name + strlen(name), name};
}

const char *symbol_qualified_name(struct arena *arena, const char *name) {
    struct parts parts = split(name);
    return arena_strndup(arena, parts.qualified, (size_t)(parts.end - parts.qualified));
}

const char *symbol_with_types(struct arena *arena, const char *name) {
    struct parts parts = split(name);
    bool is_template = parts.arguments_end > parts.end;
    return is_template ? arena_strndup(arena, parts.qualified, (size_t)(parts.arguments_end - parts.qualified)) : name;
}

/* The first template argument that tells what the kernel does, or NULL. */
static const char *gist_of(struct arena *arena, const char *at, const char *end) {
    while (at < end) {
        size_t length = 0;
        while (isalnum((unsigned char)at[length]) || at[length] == '_')
            length++;
        /* Numbers, namespaces and the casts in front of enum values say nothing either. */
        bool tells = length && !isdigit((unsigned char)*at) && at[length] != ':' && at[length] != ')';
        if (tells && !text_is_among(at, length, DULL_WORDS))
            return arena_strndup(arena, at, length);
        at += length ? length : 1;
    }
    return NULL;
}

const char *symbol_short_name(struct arena *arena, const char *name) {
    struct parts parts = split(name);
    const char *gist = gist_of(arena, parts.end, parts.arguments_end);
    size_t length = (size_t)(parts.end - parts.bare);
    const char *function = arena_strndup(arena, parts.bare, length);

    if (text_is_among(function, length, GENERIC_FUNCTIONS))
        return gist ?: symbol_qualified_name(arena, name);
    if (!gist)
        return function;
    /* Vectorised or unrolled, it is the functor that matters. */
    return arena_printf(arena, "%s<%s>", strstr(function, "elementwise_kernel") ? "elementwise" : function, gist);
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
