#include "job/control.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

/* The shim checks for a request ten times a second, but can spend five seconds waiting for CUPTI on an earlier one. */
static const int64_t POLL_NS = 5 * MILLISECOND, CLAIM_TIMEOUT_NS = 10 * SECOND, ANSWER_TIMEOUT_NS = 30 * SECOND;

struct exchange {
    struct target *target; /* NULL once the exchange is over */
    char path[64];
    const char *name;
    int folder, file; /* the file is -1 until its name is free */
};

enum { FAILED = -1, ANSWERED, WAITING };

#define FAIL(exchange, format, ...) \
    error_set(&(exchange)->target->failure, "process %d " format, (exchange)->target->pid __VA_OPT__(, ) __VA_ARGS__)

/* Links are not followed, since one in a container's file system could send root anywhere in ours. */
static int begin(struct exchange *exchange) {
    const struct target *target = exchange->target;
    const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    if (target_is_suspended(target))
        return FAIL(exchange, "is suspended, so its shim cannot answer; let it continue first");
    snprintf(exchange->path, sizeof exchange->path, CONTROL_PATH_FORMAT, (uintmax_t)target->pid_namespace,
             target->inner_pid);
    exchange->name = basename(exchange->path);
    int devices = openat(target->root, "dev", flags);
    exchange->folder = devices < 0 ? -1 : openat(devices, "shm", flags);
    int rc = exchange->folder < 0 ? FAIL(exchange, "cannot be reached: its /dev/shm: %m") : WAITING;
    if (devices >= 0)
        close(devices);
    return rc;
}

/* Another request has the file's name. One that root sends belongs to root for a moment, before the target's user gets
 * it. */
static int wait_for_other_request(struct exchange *exchange) {
    struct stat other;
    if (fstatat(exchange->folder, exchange->name, &other, AT_SYMLINK_NOFOLLOW) < 0)
        return WAITING;
    if (other.st_uid != exchange->target->user && other.st_uid != 0)
        return FAIL(exchange,
                    "cannot be reached: user %s has taken the name %s, by which it is controlled; it "
                    "ignores that file, which that user or root must remove",
                    user_name(&exchange->target->arena, other.st_uid), exchange->path);
    bool is_abandoned = clock_ns(CLOCK_REALTIME) - timespec_ns(other.st_mtim) > CLAIM_TIMEOUT_NS;
    if (is_abandoned && unlinkat(exchange->folder, exchange->name, 0) < 0 && errno != ENOENT)
        return FAIL(exchange, "cannot be reached: %s is in the way: %m", exchange->path);
    return WAITING;
}

/* The whole message is written, so that the reply needs no more space. The shim claims the file once its user owns
 * it. */
static int write_request(struct exchange *exchange, const struct control_message *request) {
    struct control_message message = *request;
    if (message.command == CONTROL_STOP)
        message.released_lease = exchange->target->lease_until_ns;
    exchange->file = openat(exchange->folder, exchange->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (exchange->file < 0 && errno == EEXIST)
        return wait_for_other_request(exchange);
    errno = exchange->file < 0 ? errno : ENOSPC; /* for a short write */
    if (exchange->file < 0 || write(exchange->file, &message, sizeof message) != sizeof message ||
        fchmod(exchange->file, S_IRUSR | S_IWUSR) < 0 || fchown(exchange->file, exchange->target->user, (gid_t)-1) < 0)
        return FAIL(exchange, "cannot be reached: cannot write %s: %m", exchange->path);
    return WAITING;
}

static bool read_reply(const struct exchange *exchange) {
    struct control_message message = {0};
    /* The reply is read twice, since a read that overlaps the shim's writes may see `answered` without the rest. */
    for (int i = 0; i < 2; i++)
        if (pread(exchange->file, &message, sizeof message, 0) != sizeof message || !message.answered)
            return false;
    message.error[sizeof message.error - 1] = message.no_device_times[sizeof message.no_device_times - 1] = '\0';
    message.segment[sizeof message.segment - 1] = message.output[sizeof message.output - 1] = '\0';
    exchange->target->reply = message;
    return true;
}

static bool is_unclaimed(const struct exchange *exchange) {
    struct stat file;
    return fstat(exchange->file, &file) == 0 && file.st_nlink > 0;
}

static int advance(struct exchange *exchange, const struct control_message *request, int64_t waited_ns) {
    bool was_alive = target_is_alive(exchange->target);
    if (exchange->file >= 0 && read_reply(exchange))
        return ANSWERED;
    if (!was_alive)
        return FAIL(exchange, "has ended");
    if (waited_ns > (exchange->file < 0 || is_unclaimed(exchange) ? CLAIM_TIMEOUT_NS : ANSWER_TIMEOUT_NS))
        return FAIL(exchange, "did not answer within %ld s; it may be frozen, or its trace's file system stalled",
                    waited_ns / SECOND);
    return exchange->file < 0 ? write_request(exchange, request) : WAITING;
}

/* Returns whether the exchange goes on. */
static bool finish_unless_waiting(struct exchange *exchange, int progress) {
    if (progress == WAITING)
        return true;
    if (is_unclaimed(exchange))
        unlinkat(exchange->folder, exchange->name, 0);
    if (exchange->file >= 0)
        close(exchange->file);
    if (exchange->folder >= 0)
        close(exchange->folder);
    exchange->target->has_failed = progress == FAILED;
    exchange->target = NULL;
    return false;
}

void targets_send(target_list *targets, target_test *wanted, enum control_command command, int64_t duration_ns) {
    const struct control_message request = {CONTROL_MAGIC, command, clock_ns(CLOCK_REALTIME) + CLAIM_TIMEOUT_NS,
                                            .duration_ns = duration_ns};
    ARRAY(struct exchange) exchanges = {0};
    array_each(target, targets) {
        if (target->writer && (!wanted || wanted(target)))
            array_push(&exchanges, (struct exchange){target, .folder = -1, .file = -1});
    }
    size_t pending = 0;
    array_each(exchange, &exchanges) {
        pending += finish_unless_waiting(exchange, begin(exchange));
    }
    for (int64_t began_ns = clock_ns(CLOCK_MONOTONIC); pending; clock_sleep(POLL_NS)) {
        array_each(exchange, &exchanges) {
            if (exchange->target)
                pending -=
                    !finish_unless_waiting(exchange, advance(exchange, &request, clock_ns(CLOCK_MONOTONIC) - began_ns));
        }
    }
    array_free(&exchanges);
}

int targets_check(const target_list *targets, struct error *err) {
    const struct target *failed = array_find(target, targets, target->has_failed);
    if (failed)
        *err = failed->failure;
    return failed ? -1 : 0;
}

bool target_is_recording(const struct target *target) {
    return target->reply.recording;
}

bool target_is_dormant(const struct target *target) {
    return !target->reply.recording;
}

int targets_check_state(const target_list *targets, target_test *is_as_wanted, struct error *err) {
    if (targets_check(targets, err) < 0)
        return -1;
    const struct target *refused = array_find(target, targets, !is_as_wanted(target));
    return refused ? error_set(err, "process %d: %s", refused->pid, refused->reply.error) : 0;
}

/* It takes two flushes. CUPTI keeps a whole buffer back while one kernel in it is unfinished, so the first leaves out
 * the newest work. */
void targets_flush(target_list *targets, target_test *wanted) {
    targets_send(targets, wanted, CONTROL_FLUSH, 0);
    clock_sleep(200 * MILLISECOND);
    targets_send(targets, wanted, CONTROL_FLUSH, 0);
}
