#include "control.h"

#include "../record/common.h"
#include "../record/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char path[64];

void control_open(void) {
    struct stat pid_namespace = {0};
    stat("/proc/self/ns/pid", &pid_namespace);
    snprintf(path, sizeof path, CONTROL_PATH_FORMAT, (uintmax_t)pid_namespace.st_ino, process.pid);
}

/* Anyone can create a file in /dev/shm, or a hard link to one of this user's. Only this user and root can make a file
 * that passes these checks. */
static bool is_request(const struct stat *file) {
    return S_ISREG(file->st_mode) && file->st_uid == geteuid() && file->st_nlink == 1 &&
           !(file->st_mode & (S_IRWXG | S_IRWXO)) && file->st_size >= (off_t)offsetof(struct control_message, answered);
}

static bool read_request(int descriptor, struct control_message *message) {
    const ssize_t request_bytes = offsetof(struct control_message, answered);
    return read(descriptor, message, request_bytes) == request_bytes && message->magic == CONTROL_MAGIC &&
           unlink(path) == 0 && clock_read(CLOCK_REALTIME) <= message->expires_ns;
}

static bool reply(int descriptor, const struct control_message *message) {
    const uint32_t yes = 1;
    return pwrite(descriptor, message, sizeof *message, 0) == sizeof *message &&
           pwrite(descriptor, &yes, sizeof yes, offsetof(struct control_message, answered)) == sizeof yes;
}

static bool is_still_open(int descriptor, const struct stat *file) {
    struct stat now;
    return fstat(descriptor, &now) == 0 && now.st_dev == file->st_dev && now.st_ino == file->st_ino;
}

void control_poll(void (*handle)(struct control_message *message)) {
    struct stat file;
    if (lstat(path, &file) != 0 || !is_request(&file))
        return;
    int descriptor = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return;
    struct control_message message = {0};
    if (fstat(descriptor, &file) == 0 && is_request(&file) && read_request(descriptor, &message)) {
        handle(&message);
        /* A request can take seconds, in which the job may have closed the descriptor and reused its number. */
        if (!is_still_open(descriptor, &file))
            return;
        reply(descriptor, &message);
    }
    close(descriptor);
}
