#include "pages.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

struct thread_mapping {
    struct thread_mapping *next;
    void *slot;
    size_t size_bytes;
    void (*on_thread_exit)(void *memory);
    _Alignas(64) char memory[];
};

static pthread_key_t mappings_key;
static int key_error;

/* If the job has called mlockall, a readable mapping becomes resident at once. So this unlocks the mapping before
 * making it readable. */
void *pages_reserve(size_t size_bytes) {
    int saved_errno = errno;
    void *memory = mmap(NULL, size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory != MAP_FAILED) {
        munlock(memory, size_bytes);
        /* A huge page would turn the first touch into 2 MiB. */
        madvise(memory, size_bytes, MADV_NOHUGEPAGE);
        if (mprotect(memory, size_bytes, PROT_READ | PROT_WRITE) != 0 && munmap(memory, size_bytes) == 0)
            memory = MAP_FAILED;
    }
    errno = saved_errno;
    return memory == MAP_FAILED ? NULL : memory;
}

static void release_all(void *first) {
    for (struct thread_mapping *thread_mapping = first, *next; thread_mapping; thread_mapping = next) {
        next = thread_mapping->next;
        if (thread_mapping->on_thread_exit)
            thread_mapping->on_thread_exit(thread_mapping->memory);
        memset(thread_mapping->slot, 0, sizeof(void *));
        munmap(thread_mapping, thread_mapping->size_bytes);
    }
}

static void create_key(void) {
    key_error = pthread_key_create(&mappings_key, release_all);
}

void *pages_for_thread(void *slot, size_t size_bytes, void (*on_thread_exit)(void *memory)) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    size_bytes += sizeof(struct thread_mapping);
    struct thread_mapping *thread_mapping = key_error ? NULL : pages_reserve(size_bytes);
    if (!thread_mapping)
        return NULL;
    *thread_mapping = (struct thread_mapping){pthread_getspecific(mappings_key), slot, size_bytes, on_thread_exit};
    pthread_setspecific(mappings_key, thread_mapping);
    void *memory = thread_mapping->memory;
    memcpy(slot, &memory, sizeof memory);
    return memory;
}
