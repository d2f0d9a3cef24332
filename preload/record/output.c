#include "output.h"

#include "../format/trace_chunk.h"
#include "destination.h"
#include "facts.h"
#include "owner.h"
#include "process.h"
#include "retention.h"
#include "settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static int64_t started_ns;
static uint64_t written_bytes, reserved_bytes; /* bytes of the current segment */
static unsigned segment_index;
static int64_t segments_with_events[2]; /* the last two segments with events, newest first, or -1 */
static ino_t segment_inode;
static struct folder_id made_in; /* the folder in which this process has made trace.d/ */
static uid_t user, segment_user; /* the process's user at the last check, and when the segment began */
static bool was_deleted, has_had_other_user;
static int64_t disk_checked_ns;
static uint64_t unchecked_bytes;
static path_t failure;

void output_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure, sizeof failure, format, arguments);
    va_end(arguments);
    print_warning("%s", failure);
}

const char *output_last_failure(void) {
    return failure;
}

static bool has_made_folder(void) {
    return made_in.inode && made_in.inode == destination.folder->id.inode &&
           made_in.device == destination.folder->id.device;
}

/* Creates the segment in the open folder, and closes the folder. */
static bool create_in(int folder) {
    if (folder < 0)
        return false;
    char host[sizeof process.host];
    memcpy(host, process.host, sizeof host);
    for (char *slash; (slash = strchr(host, '/'));)
        *slash = '_';
    path_t name;
    path_set(name, TRACE_FOLDER "/%s.%d.%" PRId64 ".%u.zst", host, process.pid, started_ns, segment_index);
    int folder_error = mkdirat(folder, TRACE_FOLDER, 0777) == 0 ? 0 : errno;
    made_in = folder_error ? made_in : destination.folder->id;
    int segment = path_open(folder, name, O_WRONLY | O_CREAT | O_EXCL);
    int error = errno == ENOENT && folder_error && folder_error != EEXIST ? folder_error : errno;
    if (segment >= 0) {
        struct stat status = {0};
        fstat(segment, &status);
        segment_inode = status.st_ino;
        segment_user = geteuid();
        path_set(destination.segment, "%s", name);
        has_had_other_user |= owner_transfer(folder, segment, has_made_folder());
        close(segment);
    }
    close(folder);
    errno = error;
    return segment >= 0;
}

/* Waits a little after EACCES, as a job that can become root again is often another user for just a moment. */
static bool may_try_again(int *tries) {
    uid_t real, effective, saved;
    if (errno != EACCES || ++*tries > 30 || getresuid(&real, &effective, &saved) != 0 || (real && saved))
        return false;
    usleep(10000);
    return true;
}

/* $TMPDIR has a folder for each user, and root must not go on writing in another user's. */
static bool is_in_others_folder(void) {
    return destination.is_temporary && segment_user != 0 && geteuid() == 0;
}

static bool is_temporary_within(const char *folder) {
    path_t temporary;
    return realpath(settings.temporary_folder, temporary) && path_is_within(temporary, folder);
}

/* `was_there` says that the folder existed earlier, so that ENOENT means that it has gone. */
static const char *why_not_written(int error, bool was_there) {
    if (error == ECANCELED)
        return "it is being emptied";
    return error == ENOENT && was_there ? "it has been deleted, or moved out of sight" : strerror(error);
}

/* A recording moves to $TMPDIR only if it has lost access to its folder, as by giving up root, or if the folder is
 * being emptied. */
static bool create_somewhere(void) {
    bool needs_new_folder = !segment_index || is_in_others_folder();
    int tries = 0;
    do {
        if (create_in(needs_new_folder ? destination_open_configured()
                      : was_deleted    ? destination_open_after_deletion()
                                       : destination_open()))
            return true;
    } while (may_try_again(&tries));
    int error = errno;
    const char *why = why_not_written(error, !needs_new_folder || !settings.output);
    path_t wanted;
    path_set(wanted, "%s", needs_new_folder ? destination_configured_path() : destination.folder->path);
    bool may_move = needs_new_folder || error == EACCES || (error == ECANCELED && !is_temporary_within(wanted));
    if (!settings.output && may_move && create_in(destination_open_temporary())) {
        fact_warn("output", "cannot write to %s (%s), so the trace %s %s/%s", wanted, why,
                  segment_index ? "goes on in" : "is", destination.folder->path, destination.trace);
        return true;
    }
    output_fail("%s: cannot write a trace to %s: %s; set ZERNEL_OUTPUT to a writable folder that stays",
                segment_index ? "tracing stopped" : "not tracing", wanted, why);
    return false;
}

/* This runs before a write, as the disk may be full of earlier runs. It reserves enough that once a segment usually
 * does. */
static void make_room(size_t count) {
    if (written_bytes + count <= reserved_bytes)
        return;
    reserved_bytes = written_bytes + count + (written_bytes ? 0 : settings.segment_bytes) + settings.segment_bytes / 4;
    retention_enforce(reserved_bytes, segments_with_events);
}

/* The room that is left for the job's own files: 5% of the disk, from 1 to 10 GiB, but at most half of a small one. */
static uint64_t least_free_bytes(uint64_t disk_bytes) {
    const uint64_t gib = 1 << 30;
    if (settings.min_free_bytes >= 0)
        return settings.min_free_bytes;
    uint64_t least_bytes = disk_bytes / 2 < gib ? disk_bytes / 2 : gib, share_bytes = disk_bytes / 20;
    return share_bytes < least_bytes ? least_bytes : share_bytes < 10 * gib ? share_bytes : 10 * gib;
}

/* The check can cost a shared file system a request to each of its servers, so it is not made for every write. */
bool output_disk_is_low(void) {
    struct statvfs disk;
    path_t path;
    if (written_bytes && unchecked_bytes < 64 << 10 && clock_now() - disk_checked_ns < 5 * SECOND)
        return false;
    disk_checked_ns = clock_now();
    unchecked_bytes = 0;
    output_find_segment(path);
    if (statvfs(path, &disk) != 0 || !disk.f_blocks) /* some FUSE file systems give no sizes */
        return false;
    uint64_t free_bytes = disk.f_bavail * disk.f_frsize, least_bytes = least_free_bytes(disk.f_blocks * disk.f_frsize);
    if (free_bytes >= least_bytes)
        return false;
    output_fail(
        "%s: the disk that holds %s is down to %" PRIu64 " MiB, and the last %" PRIu64
        " MiB are left for the job; `zernel clean FOLDER` deletes old runs, and ZERNEL_MIN_FREE sets that limit",
        written_bytes ? "tracing stopped" : "not tracing", destination.folder->path, free_bytes >> 20,
        least_bytes >> 20);
    fact_set("note.disk", "%s", failure);
    return true;
}

static void delete_segment(void) {
    int folder = destination_open();
    if (folder < 0)
        return;
    unlinkat(folder, destination.segment, 0);
    close(folder);
}

bool output_create_segment(int64_t new_started_ns, unsigned index) {
    started_ns = new_started_ns;
    user = index ? user : geteuid();
    written_bytes = reserved_bytes = 0;
    segment_index = index;
    if (!index) { /* any such notes were about an earlier recording */
        segments_with_events[0] = segments_with_events[1] = -1;
        fact_set("note.deleted", "%s", "");
        fact_set("note.disk", "%s", "");
        fact_set("note.output", "%s", "");
    }
    if (!create_somewhere())
        return false;
    fact_set("output", "%s", destination.trace);
    make_room(1);
    if (!index && output_disk_is_low()) {
        delete_segment();
        return false;
    }
    if (index && was_deleted && !destination.is_temporary)
        fact_warn("deleted",
                  "a segment was deleted or moved while it was being written, so the trace goes on in a new one");
    was_deleted = false;
    return true;
}

void output_note_events(void) {
    if (segments_with_events[0] == segment_index)
        return;
    segments_with_events[1] = segments_with_events[0];
    segments_with_events[0] = segment_index;
}

/* Some file systems do not keep inode numbers, so a matching size is accepted too. It is not accepted once another user
 * has had access, as that user could have put a different file there. */
static bool is_the_segment(int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
           (status.st_ino == segment_inode || ((uint64_t)status.st_size == written_bytes && !has_had_other_user));
}

static int open_segment_in(int folder) {
    int segment = path_open(folder, destination.segment, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK);
    if (segment < 0 || is_the_segment(segment))
        return segment;
    close(segment);
    errno = ENOENT;
    return -1;
}

static int open_segment(void) {
    int folder = destination_open();
    if (folder < 0)
        return -1;
    int segment = open_segment_in(folder), error = errno;
    close(folder);
    errno = error;
    return segment;
}

/* If the write fails, this cuts the file back to its last whole chunk, where the file system allows. */
static bool write_all(int segment, const char *bytes, size_t count) {
    for (ssize_t written; count && (written = write(segment, bytes, count)) > 0; count -= written)
        bytes += written;
    if (close(segment) == 0 && !count)
        return true;
    int error = errno;
    if ((segment = open_segment()) >= 0) {
        (void)!ftruncate(segment, (off_t)written_bytes);
        close(segment);
    }
    errno = error;
    return false;
}

enum output_result output_append(const void *bytes, size_t count) {
    if (written_bytes && is_in_others_folder())
        return OUTPUT_LOST;
    make_room(count);
    int segment = open_segment();
    for (int tries = 0; segment < 0 && may_try_again(&tries);)
        segment = open_segment();
    if (segment >= 0 && write_all(segment, bytes, count)) {
        written_bytes += count;
        unchecked_bytes += count;
        return OUTPUT_WRITTEN;
    }
    was_deleted = errno == ENOENT || errno == ESTALE || errno == ENOTDIR;
    if (written_bytes && (was_deleted || errno == EACCES))
        return OUTPUT_LOST;
    output_fail("tracing stopped: cannot write %s/%s: %s", destination.folder->path, destination.segment,
                strerror(errno));
    if (!written_bytes)
        delete_segment();
    return OUTPUT_FAILED;
}

static void transfer_ownership(void) {
    int folder = destination_open(), segment = open_segment_in(folder);
    has_had_other_user |= owner_transfer(folder, segment, has_made_folder());
    if (segment >= 0)
        close(segment);
    if (folder >= 0)
        close(folder);
}

bool output_check_user_change(void) {
    if (!*destination.segment)
        return false;
    owner_restore_root();
    if (owner_must_transfer())
        transfer_ownership();
    uid_t last_user = user;
    user = geteuid();
    if (user && !last_user)
        fact_set("user", "%u", user);
    has_had_other_user |= user != last_user;
    return user != last_user;
}

void output_find_segment(path_t path) {
    int folder = destination_open();
    if (folder >= 0)
        close(folder);
    path_set(path, "%s/%s", destination.folder->reachable_path, destination.segment);
}
