#include "kernels.h"

#include "../record/common.h"
#include "../record/intern.h"
#include "../record/lock.h"
#include "../record/map.h"
#include "../sources/cupti_buffers.h"
#include "../sources/driver.h"

enum { RECENT_SETS = 1 << 12, MAX_KERNELS = 1 << 18, UNKNOWN_NAME = UINT32_MAX };

/* Entries are never freed, so that threads can use one without the lock. */
struct kernel {
    uint64_t handle;
    const void *owner;
    _Atomic uint32_t name;
};

static struct map kernels; /* under the tables' lock */
static struct kernel *_Atomic recent[RECENT_SETS][2];

static struct kernel *entry_for(void *handle) {
    struct kernel *kernel = map_find(&kernels, (uintptr_t)handle);
    if (kernel || kernels.count == MAX_KERNELS)
        return kernel;
    return map_put(&kernels, &(struct kernel){(uintptr_t)handle, NULL, UNKNOWN_NAME}, sizeof *kernel);
}

static struct kernel *_Atomic *set_of(void *handle) {
    return recent[hash_add(0, (uintptr_t)handle) % RECENT_SETS];
}

static COLD uint32_t look_up(void *handle, bool is_valid) {
    lock_tables();
    struct kernel *kernel = entry_for(handle);
    unlock_tables();
    if (!kernel)
        return is_valid ? string_intern(driver_kernel_name(handle)) : 0;
    struct kernel *_Atomic *set = set_of(handle);
    if (LOAD(set[0]) != kernel) {
        STORE(set[1], LOAD(set[0]));
        STORE(set[0], kernel);
    }
    uint32_t name = LOAD(kernel->name);
    if (name == UNKNOWN_NAME && is_valid)
        STORE(kernel->name, name = string_intern(driver_kernel_name(handle)));
    return name == UNKNOWN_NAME ? 0 : name;
}

uint32_t kernel_name(void *handle, bool is_valid) {
    struct kernel *_Atomic *set = set_of(handle);
    for (int way = 0; way < 2; way++) {
        struct kernel *kernel = LOAD(set[way]);
        uint32_t name = kernel && kernel->handle == (uintptr_t)handle ? LOAD(kernel->name) : UNKNOWN_NAME;
        if (name != UNKNOWN_NAME)
            return name;
    }
    return look_up(handle, is_valid);
}

void kernel_set_name(void *handle, const void *owner, uint32_t name) {
    lock_tables();
    struct kernel *kernel = entry_for(handle);
    if (kernel) {
        kernel->owner = owner;
        STORE(kernel->name, name ? name : UNKNOWN_NAME);
    }
    unlock_tables();
}

static void invalidate_one(void *entry, void *owner) {
    struct kernel *kernel = entry;
    if (owner && kernel->owner && kernel->owner != owner)
        return;
    kernel->owner = NULL;
    STORE(kernel->name, UNKNOWN_NAME);
}

void kernels_invalidate(const void *owner) {
    cupti_note_unload();
    lock_tables();
    map_each(&kernels, invalidate_one, (void *)owner);
    unlock_tables();
}
