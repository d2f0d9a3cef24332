#include "code_lifetimes.h"

typedef void destructor(void *object);

enum { OBJECT_TYPE = 8, TYPE_DEALLOC = 48 }; /* the same in every version */
static const uintptr_t SEVERAL = 1;

_Atomic uint32_t code_generations[CODE_SLOTS];

/* The code object that each slot tracks. Without this, code that a job compiles and frees in each step would invalidate
 * the cached stacks of other code in the same slot. */
static _Atomic uintptr_t tracked[CODE_SLOTS];

static destructor *_Atomic real_dealloc;

static void dealloc(void *code) {
    size_t slot = code_slot(code);
    uintptr_t found = (uintptr_t)code;
    if (atomic_compare_exchange_strong(&tracked[slot], &found, 0) || found == SEVERAL)
        code_generations[slot]++;
    atomic_load (&real_dealloc)(code); /* GCC makes a plain load for a call through the variable itself */
}

static void hook_dealloc(const char *code) {
    destructor *_Atomic *field = (void *)(*(char *const *)(code + OBJECT_TYPE) + TYPE_DEALLOC);
    if (atomic_compare_exchange_strong(&real_dealloc, &(destructor *){NULL}, LOAD(*field)))
        STORE(*field, dealloc);
}

void code_track(const void *code) {
    hook_dealloc(code);
    _Atomic uintptr_t *slot = &tracked[code_slot(code)];
    uintptr_t found = 0;
    if (!atomic_compare_exchange_strong(slot, &found, (uintptr_t)code) && found != (uintptr_t)code)
        *slot = SEVERAL;
}
