#include "base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/inputs.h"
#include "base/temporary.h"
#include "base/text.h"
#include "format/trace_chunk.h"

static int cannot_write(const char *name, struct error *err) {
    return error_set(err, "cannot write %s: %m", name);
}

/* The path of another file in the same folder. The caller frees it. */
static char *sibling_path(const char *path, const char *name) {
    char *other;
    return must_have(asprintf(&other, "%.*s%s", (int)(basename(path) - path), path, name) < 0 ? NULL : other);
}

static bool folder_is_writable(const char *path) {
    char *folder = sibling_path(path, ".");
    bool is_writable = access(folder, W_OK) == 0;
    free(folder);
    return is_writable;
}

static bool holds_segment(const char *path) {
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool is_segment = trace_is_segment(descriptor);
    close(descriptor);
    return is_segment;
}

int output_file_check(const char *name, bool replaces, struct error *err) {
    struct stat status;
    if (!replaces && lstat(name, &status) == 0)
        return error_set(err, "%s exists; name it with -o to replace it, or give another name", name);
    if (stat(name, &status) < 0)
        return *name && errno == ENOENT && folder_is_writable(name) ? 0 : cannot_write(name, err);
    errno = EISDIR;
    if (S_ISDIR(status.st_mode))
        return cannot_write(name, err);
    if (!S_ISREG(status.st_mode))
        return 0;
    if (holds_segment(name))
        return error_set(err, "that would overwrite the trace %s; give the output another name", name);
    const char *input = inputs_find(name);
    if (input)
        return error_set(err, "that would overwrite the input %s; give the output another name", input);
    return access(name, W_OK) == 0 ? 0 : cannot_write(name, err);
}

/* A name such as /dev/stdout stands for a descriptor, whose file the shell may have opened for appending. */
static bool is_descriptor(const char *name) {
    return text_starts_with_any(name, "/dev/std /dev/fd/ /proc/");
}

/* A container may bind-mount a single file, which a rename cannot replace. */
static bool is_mount_point(const char *path) {
    enum { MOUNT_ROOT = 0x2000 }; /* STATX_ATTR_MOUNT_ROOT, which the headers of a release's glibc lack */
    struct statx status;
    return statx(AT_FDCWD, path, 0, 0, &status) == 0 && status.stx_attributes & MOUNT_ROOT;
}

/* Returns the path to rename the finished file to, or NULL if the file must be written in place. */
static char *rename_target(const char *name) {
    struct stat status;
    if (lstat(name, &status) < 0)
        return must_have(strdup(name));
    char *target = is_descriptor(name) ? NULL : realpath(name, NULL);
    if (target && is_regular_file(target) && !is_mount_point(target) && folder_is_writable(target))
        return target;
    free(target);
    return NULL;
}

/* mkostemps makes the file private, so it never has wider permissions than its final ones. */
static FILE *open_temporary(struct output_file *output) {
    output->path = sibling_path(output->target, ".zernel-XXXXXX.part");
    int descriptor = mkostemps(output->path, strlen(".part"), O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    temporary_add(output->path);
    mode_t mask = umask(0);
    umask(mask);
    struct stat old = {.st_mode = DEFFILEMODE & ~mask};
    /* If the old file's group cannot be kept, its permissions must not pass to another group. */
    if (stat(output->target, &old) == 0 && fchown(descriptor, old.st_uid, old.st_gid) < 0 &&
        fchown(descriptor, (uid_t)-1, old.st_gid) < 0)
        old.st_mode &= ~(mode_t)S_IRWXG;
    fchmod(descriptor, old.st_mode & ACCESSPERMS);
    return must_have(fdopen(descriptor, "w"));
}

int output_file_open(struct output_file *output, const char *name, bool replaces, struct error *err) {
    if (output_file_check(name, replaces, err) < 0)
        return -1;
    *output = (struct output_file){.name = name, .target = rename_target(name), .replaces = replaces};
    output->file = output->target ? open_temporary(output) : fopen(name, is_descriptor(name) ? "ae" : "we");
    if (output->file)
        return 0;
    cannot_write(name, err);
    free(output->path);
    free(output->target);
    return -1;
}

void output_file_keep_private(const struct output_file *output, const char *source) {
    struct stat own, original;
    if (output->path && access(output->target, F_OK) < 0 && stat(output->path, &own) == 0 &&
        stat(source, &original) == 0)
        chmod(output->path, own.st_mode & (original.st_mode | S_IRWXU) & ACCESSPERMS);
}

int output_file_close(struct output_file *output, int rc, struct error *err) {
    bool failed = ferror(output->file);
    failed |= fclose(output->file) != 0;
    if (rc == 0 && failed)
        rc = cannot_write(output->name, err);
    if (!output->path)
        return rc;
    /* The check is made again, since the work may have found further inputs, and taken minutes. */
    rc = rc ?: output_file_check(output->name, output->replaces, err);
    if (rc == 0 && rename(output->path, output->target) < 0)
        rc = cannot_write(output->name, err);
    temporary_remove(output->path);
    free(output->path);
    free(output->target);
    return rc;
}
