/* Defines hooks on the shared CUDA runtime. They add the name and whole duration of the call that the program made;
 * the driver hook beneath usually describes it. A row's own description counts only if no driver hook was reached.
 *
 *   RUNTIME_HOOK(cudaFree, FREE, 0, (void *address), (address), describe_free(call, (uintptr_t)address))
 *
 * RUNTIME_STREAM_HOOK takes the suffix of the per-thread form after the name. Each form is exported under the symbol
 * version of each runtime, so a caller reaches the runtime that it was linked against. */
#ifndef ZERNEL_INTERCEPT_RUNTIME_HOOK_H
#define ZERNEL_INTERCEPT_RUNTIME_HOOK_H

#define CUDA_ENABLE_DEPRECATED /* programs still call them */
#include <cuda_runtime_api.h>

#include "describe.h"
#include "hook.h"
#include "library_target.h"

#define RUNTIME_BODY(body, name, kind, flags, params, args, ...) \
    HOOK_BODY(cudaError_t, body, name, kind, (flags) | TRACE_CALL_RUNTIME, params, args, __VA_ARGS__)

/* The target is found in a separate function, so that the usual path needs no stack frame. */
#define RUNTIME_ENTRY(body, symbol, major, stream, params, args)                                                    \
    LIBRARY_TARGET(target_##major##_##symbol, symbol, "libcudart", major);                                          \
    __attribute__((noinline)) static cudaError_t find_##major##_##symbol(const void *caller AND params) {           \
        cudaError_t(*real) params = library_target_find(&target_##major##_##symbol, caller);                        \
        if (!real)                                                                                                  \
            return cudaErrorSharedObjectSymbolNotFound;                                                             \
        return body##_is_pass_through() ? real args : body(real, stream AND args);                                  \
    }                                                                                                               \
    HOOK_ENTRY(cudaError_t, enter_##major##_##symbol, body, LOAD(target_##major##_##symbol.global), stream, params, \
               args)                                                                                                \
    EXPORT cudaError_t export_##major##_##symbol params {                                                           \
        if (UNLIKELY(!LOAD(target_##major##_##symbol.global)))                                                      \
            return find_##major##_##symbol(__builtin_return_address(0) AND args);                                   \
        return enter_##major##_##symbol args;                                                                       \
    }                                                                                                               \
    __asm__(".symver export_" #major "_" #symbol ", " #symbol "@libcudart.so." #major);

/* Both forms of a function, in one runtime. */
#define RUNTIME_ENTRIES(body, symbol, per_thread, major, params, args)    \
    RUNTIME_ENTRY(body, symbol, major, TRACE_STREAM_LEGACY, params, args) \
    RUNTIME_ENTRY(body, symbol##per_thread, major, TRACE_STREAM_PER_THREAD, params, args)

#define RUNTIME_HOOK(name, kind, flags, params, args, ...)                   \
    RUNTIME_BODY(body_##name, #name, kind, flags, params, args, __VA_ARGS__) \
    RUNTIME_ENTRY(body_##name, name, 12, TRACE_STREAM_LEGACY, params, args)  \
    RUNTIME_ENTRY(body_##name, name, 13, TRACE_STREAM_LEGACY, params, args)  \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), __typeof__(export_13_##name)), #name);

#define RUNTIME_STREAM_HOOK(name, per_thread, kind, flags, params, args, ...)               \
    RUNTIME_HOOK(name, kind, flags, params, args, __VA_ARGS__)                              \
    RUNTIME_ENTRY(body_##name, name##per_thread, 12, TRACE_STREAM_PER_THREAD, params, args) \
    RUNTIME_ENTRY(body_##name, name##per_thread, 13, TRACE_STREAM_PER_THREAD, params, args)

#endif
