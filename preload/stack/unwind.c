#include "unwind.h"

#include "../record/intern.h"
#include "../record/libraries.h"
#include "../record/lock.h"
#include "modules.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, MAX_STACK_BYTES = 16 << 20 };

struct walk {
    struct registers at;
    uintptr_t bottom, readable_end;
    uintptr_t frame_pointer_slot; /* where `at.frame_pointer` was read, until a frame depends on it */
    struct unwound *result;
};

/* Linux reads the new signal mask before it rejects this invalid request, so the call tests the page without changing
 * anything or faulting. */
static bool is_readable(uintptr_t page) {
    return syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) != 0 && errno == EINVAL;
}

/* A coroutine's stack has no known end, and hand-written code may have wrong tables. */
static bool is_on_stack(struct walk *walk, uintptr_t slot) {
    if (slot - walk->bottom >= MAX_STACK_BYTES || slot % sizeof slot)
        return false;
    while (slot >= walk->readable_end && is_readable(walk->readable_end))
        walk->readable_end += PAGE_BYTES;
    return slot < walk->readable_end;
}

static struct walk walk_from(struct registers start, struct unwound *result) {
    return (struct walk){start, start.stack_pointer, (start.stack_pointer | (PAGE_BYTES - 1)) + 1, 0, result};
}

bool unwind_can_read(uintptr_t stack_pointer, uintptr_t slot) {
    struct walk walk = walk_from((struct registers){.stack_pointer = stack_pointer}, NULL);
    return is_on_stack(&walk, slot);
}

/* Reads a word that the rest of the walk will depend on. */
READS_RAW_STACK static bool read_slot(struct walk *walk, uintptr_t slot, uintptr_t *word) {
    struct unwound *result = walk->result;
    if (!slot || !is_on_stack(walk, slot) || result->slot_count == UNWIND_MAX_SLOTS)
        return false;
    *word = *(const uintptr_t *)slot;
    result->slots[result->slot_count++] = (struct stack_slot){slot - walk->bottom, *word};
    return true;
}

/* Returns 0 if the address is unknown. Most code uses the frame pointer's register for other values, so its slot is
 * recorded only if a frame depends on it. */
static uintptr_t address_of(struct walk *walk, struct frame_location slot_location, uintptr_t cfa) {
    switch (slot_location.base) {
    case BASE_STACK_POINTER:
        return walk->at.stack_pointer + slot_location.offset;
    case BASE_CFA:
        return cfa + slot_location.offset;
    case BASE_FRAME_POINTER:
        if (walk->frame_pointer_slot && !read_slot(walk, walk->frame_pointer_slot, &walk->at.frame_pointer))
            return 0;
        walk->frame_pointer_slot = 0;
        return walk->at.frame_pointer ? walk->at.frame_pointer + slot_location.offset : 0;
    default:
        return 0;
    }
}

static uintptr_t without_signature(uintptr_t address) {
#ifdef __aarch64__
    register uintptr_t link __asm__("x30") = address;
    __asm__("hint 7 /* xpaclri */" : "+r"(link));
    return link;
#else
    return address;
#endif
}

static bool step_out(struct walk *walk, const struct module *module) {
    struct frame_rule rule;
    /* A call that never returns may be its function's last instruction. */
    if (!eh_frame_find_rule(&module->tables, walk->at.instruction - 1, &rule))
        return false;
    uintptr_t cfa = address_of(walk, rule.cfa, 0), return_address;
    if ((rule.is_cfa_saved && !read_slot(walk, cfa, &cfa)) || cfa <= walk->at.stack_pointer ||
        !read_slot(walk, address_of(walk, rule.return_address, cfa), &return_address))
        return false;
    if (rule.frame_pointer.base != BASE_UNCHANGED) {
        walk->frame_pointer_slot = address_of(walk, rule.frame_pointer, cfa);
        walk->at.frame_pointer = 0;
    }
    walk->at.instruction = without_signature(return_address);
    walk->at.stack_pointer = cfa;
    return true;
}

static uint32_t intern_frames(const struct unwound *result) {
    uint32_t id = 0;
    for (unsigned i = result->depth; i--;) {
        struct frame frame = {.address = result->frames[i].address, .module = result->frames[i].module, .parent = id};
        if (!(id = frame_intern(&frame)))
            break;
    }
    return id;
}

void unwind(struct registers start, struct unwound *result) {
    struct walk walk = walk_from(start, result);
    result->depth = result->slot_count = 0;
    lock_loader();
    result->unloads = modules_refresh();
    for (const struct module *module; (module = module_at(walk.at.instruction - 1));) {
        if (!library_is_the_shim(walk.at.instruction)) {
            result->frames[result->depth].address = walk.at.instruction - module->bias;
            result->frames[result->depth++].module = module->id;
        }
        if (result->depth == UNWIND_MAX_DEPTH || !step_out(&walk, module))
            break;
    }
    unlock_loader();
    result->stack = intern_frames(result);
}
