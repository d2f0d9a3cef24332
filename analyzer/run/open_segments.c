#include "run/open_segments.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"

/* A run may use a quarter of the descriptors, since diff opens two runs and reading needs more. */
enum { LIMIT_DIVISOR = 4 };

void open_segments_reserve(struct open_segments *segments, const struct catalog *catalog) {
    size_t count = array_count_if(entry, &catalog->entries, entry->wanted);
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    struct rlimit wanted = {MAX(files.rlim_cur, MIN(LIMIT_DIVISOR * count, files.rlim_max)), files.rlim_max};
    segments->capacity = (setrlimit(RLIMIT_NOFILE, &wanted) == 0 ? wanted : files).rlim_cur / LIMIT_DIVISOR;
}

bool open_segments_add(struct open_segments *segments, const struct catalog_entry *entry, struct file_region *region) {
    *region = (struct file_region){.path = entry->path, .size_bytes = entry->size_bytes};
    if (segments->descriptors.count == segments->capacity)
        return true;
    struct stat status;
    region->path = NULL;
    region->descriptor = open(entry->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (region->descriptor < 0)
        return false;
    array_push(&segments->descriptors, region->descriptor);
    return fstat(region->descriptor, &status) == 0 && status.st_ino == entry->inode;
}

void open_segments_free(struct open_segments *segments) {
    array_free_each(descriptor, &segments->descriptors, close(*descriptor));
}
