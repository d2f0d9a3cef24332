#include "base/inputs.h"

#include <pthread.h>
#include <sys/stat.h>

#include "base/strtab.h"

/* This holds paths and not inodes, since an inode is reused once its file has been deleted. */
static struct strtab paths;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

bool is_regular_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool is_same_file(const char *path, const char *other) {
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

void inputs_add(const char *path) {
    pthread_mutex_lock(&lock);
    strtab_id(&paths, path);
    pthread_mutex_unlock(&lock);
}

const char *inputs_find(const char *path) {
    const char *found = NULL;
    pthread_mutex_lock(&lock);
    array_each(input, &paths.texts) {
        found = found ?: is_same_file(path, *input) ? *input : NULL;
    }
    pthread_mutex_unlock(&lock);
    return found;
}
