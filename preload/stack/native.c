#include "native.h"

#include "../record/facts.h"
#include "../record/health.h"
#include "../record/large_stack.h"
#include "../record/libraries.h"
#include "../record/pages.h"
#include "../record/settings.h"
#include "cpython.h"
#include "unwind.h"

#include <string.h>

enum {
    SITE_BUCKETS = 1 << 12,
    PREDICTION_SETS = 1 << 13,
    ARENA_WORDS = 1 << 18,
    MAX_TRIES = 1024,  /* checking more sites than this would cost more than unwinding */
    BUDGET_SHARE = 50, /* unwinding may take one part in this many of a thread's time */
};
static const int64_t MAX_BURST_NS = 500 * MILLISECOND; /* enough to unwind a large model's whole first step */

/* Marks a site with a slot outside its thread's stack, as in a coroutine. That memory may be gone by the next call. */
static const uintptr_t OFF_STACK = 1;

/* Sites refer to each other by their word offset in the arena; 0 is none. */
struct site {
    uintptr_t bottom; /* the stack pointer in native_stack_find, perhaps with OFF_STACK */
    uint32_t next;    /* in its bucket */
    uint32_t stack;
    uint32_t slot_count;
    struct stack_slot slots[];
};

struct thread_cache {
    uint32_t previous;
    uint32_t unloads_seen; /* libraries_unloads, when the sites were last known to be valid */
    uint32_t used_words;
    uint64_t unloads;
    int64_t budget_restored_ns; /* when the time spent unwinding will be back within its share */
    struct unwound unwound;
    uint32_t buckets[SITE_BUCKETS]; /* by `bottom` */
    uint32_t predictions[PREDICTION_SETS][2];
    uint64_t arena[ARENA_WORDS];
};

atomic_bool native_stacks_enabled;
static bool is_disabled_by_fork;
static THREAD_LOCAL struct thread_cache *cache;

void native_stacks_start(void) {
    if (is_disabled_by_fork)
        fact_set("note.native_stacks", "no native stacks: the process was forked after its parent had used CUDA");
    native_stacks_enabled = !is_disabled_by_fork && settings.native_stacks;
}

void native_stacks_disable_after_fork(void) {
    is_disabled_by_fork = true;
    native_stacks_enabled = false;
}

static struct site *site_at(uint32_t offset) {
    return (struct site *)&cache->arena[offset];
}

static uint32_t *bucket_of(uintptr_t bottom) {
    return &cache->buckets[hash_add(0, bottom) % SITE_BUCKETS];
}

READS_RAW_STACK static ALWAYS_INLINE bool slots_match(const struct site *site, uintptr_t bottom) {
    for (const struct stack_slot *slot = site->slots, *end = slot + site->slot_count; slot < end; slot++)
        if (*(const uint32_t *)(bottom + slot->offset) != slot->value)
            return false;
    return true;
}

READS_RAW_STACK static bool site_matches(uint32_t offset, uintptr_t bottom) {
    return site_at(offset)->bottom == bottom && slots_match(site_at(offset), bottom);
}

static uintptr_t highest_slot(uintptr_t bottom, const struct stack_slot *slots, size_t count) {
    uint32_t highest = 0;
    for (size_t i = 0; i < count; i++)
        highest = slots[i].offset > highest ? slots[i].offset : highest;
    return bottom + highest;
}

READS_RAW_STACK static bool site_matches_off_stack(const struct site *site, uintptr_t bottom) {
    return site->bottom == (bottom | OFF_STACK) &&
           unwind_can_read(bottom, highest_slot(bottom, site->slots, site->slot_count)) && slots_match(site, bottom);
}

static uint32_t site_search(uintptr_t bottom) {
    uint32_t offset = *bucket_of(bottom);
    for (int tries = 0; offset && tries < MAX_TRIES; offset = site_at(offset)->next, tries++)
        if (site_matches(offset, bottom) || site_matches_off_stack(site_at(offset), bottom))
            return offset;
    return 0;
}

static void clear_sites(void) {
    memset(cache->buckets, 0, sizeof cache->buckets);
    memset(cache->predictions, 0, sizeof cache->predictions);
    cache->used_words = 0;
}

static uint32_t site_add(uintptr_t bottom, const struct unwound *unwound) {
    size_t slots_bytes = unwound->slot_count * sizeof *unwound->slots;
    size_t words = (sizeof(struct site) + slots_bytes) / sizeof *cache->arena;
    if (cache->used_words + words >= ARENA_WORDS)
        clear_sites();
    uint32_t offset = cache->used_words + 1, *bucket = bucket_of(bottom);
    bool is_on_stack = thread_stack_contains(bottom) &&
                       thread_stack_contains(highest_slot(bottom, unwound->slots, unwound->slot_count));
    *site_at(offset) =
        (struct site){is_on_stack ? bottom : bottom | OFF_STACK, *bucket, unwound->stack, unwound->slot_count};
    memcpy(site_at(offset)->slots, unwound->slots, slots_bytes);
    cache->used_words += words;
    return *bucket = offset;
}

static void unwind_from(void *start) {
    unwind(*(struct registers *)start, &cache->unwound);
}

static uint32_t site_by_unwinding(struct registers start) {
    int64_t start_ns = clock_now();
    /* Unwinding waits for the lock of dl_iterate_phdr. threadpoolctl and ctypes hold that lock while they wait for the
     * GIL, so a thread that has the GIL could deadlock. */
    if (cache->budget_restored_ns - start_ns > MAX_BURST_NS * BUDGET_SHARE || cpython_may_block_others_on_gil()) {
        health.skipped_stacks++;
        return 0;
    }
    cache->unloads_seen = libraries_unloads;
    with_large_stack(unwind_from, &start);
    if (cache->unwound.unloads != cache->unloads && cache->used_words)
        clear_sites();
    cache->unloads = cache->unwound.unloads;
    uint32_t offset = site_add(start.stack_pointer, &cache->unwound);

    int64_t spent_ns = clock_now() - start_ns;
    cache->budget_restored_ns =
        (cache->budget_restored_ns > start_ns ? cache->budget_restored_ns : start_ns) + spent_ns * BUDGET_SHARE;
    health.unwinding_ns += spent_ns;
    return offset;
}

static COLD uint32_t site_after_misprediction(uint32_t second_prediction, uintptr_t instruction, uintptr_t bottom,
                                              uintptr_t frame) {
    uint32_t offset = 0;
    if (cache->unloads_seen == LOAD(libraries_unloads))
        offset = site_matches(second_prediction, bottom) ? second_prediction : site_search(bottom);
    return offset ? offset : site_by_unwinding((struct registers){instruction, bottom, frame});
}

uint32_t native_stack_find(uint64_t hint) {
    if (UNLIKELY(!cache) && !pages_for_thread(&cache, sizeof *cache, NULL))
        return 0;
    struct registers here = registers_here();
    uintptr_t bottom = here.stack_pointer;
    uint32_t *prediction =
        cache->predictions[hash_add(hint + bottom, (uint64_t)cache->previous << 40) % PREDICTION_SETS];
    if (UNLIKELY(cache->unloads_seen != LOAD(libraries_unloads) || !site_matches(prediction[0], bottom))) {
        uint32_t offset = site_after_misprediction(prediction[1], here.instruction, bottom, here.frame_pointer);
        if (!offset)
            return cache->previous = 0;
        prediction[1] = prediction[0];
        prediction[0] = offset;
    }
    cache->previous = prediction[0];
    return site_at(prediction[0])->stack;
}
