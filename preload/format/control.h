/* How `zernel` controls a running shim. The two share a file, so the job needs no signal, socket or open descriptor.
 *
 * The controller creates the request file exclusively, with mode 0600 and owned by the job's user, writes one message,
 * and keeps the file open. Once the job uses CUDA, the shim checks for the file ten times a second. If the file belongs
 * to its own user, the shim unlinks it, carries out the request, and writes the message back with the reply filled in.
 * It writes `answered` last. A controller that gives up unlinks the file itself. Fields are only ever appended. */
#ifndef ZERNEL_FORMAT_CONTROL_H
#define ZERNEL_FORMAT_CONTROL_H

#include <stdint.h>

/* The arguments are the inode of /proc/PID/ns/pid, as uintmax_t, and the pid within that namespace. Both are needed
 * because containers can share /dev/shm. That folder is writable even where the root file system is not. */
#define CONTROL_PATH_FORMAT "/dev/shm/zernel.%ju.%d"
#define CONTROL_MAGIC 0x4C54435Au           /* "ZCTL" */
#define CONTROL_THREAD_NAME "zernel-writer" /* a process can answer once it has this thread */

enum control_command {
    CONTROL_STATUS = 1,
    CONTROL_START = 2, /* with no duration, fails if it is recording already */
    CONTROL_STOP = 3,  /* answers when the trace is whole; fails if it is not recording */
    CONTROL_FLUSH = 4, /* answers when all that has finished is on disk; fails if it is not recording */
};

struct control_message {
    uint32_t magic;
    uint32_t command;
    int64_t expires_ns; /* CLOCK_REALTIME; a request found after this is dropped, as its controller has gone */
    union {
        /* For START, a value other than 0 takes a lease, which keeps the recording on for this long. A recording that
         * was begun with a lease stops by itself when its last lease expires. */
        int64_t duration_ns;
        /* For STOP, a value other than 0 releases only the lease with this `lease_until_ns`. */
        int64_t released_lease;
    };

    uint32_t answered;
    uint32_t recording;
    int64_t rank;              /* -1 if it has none */
    int64_t started_ns;        /* CLOCK_REALTIME, of the current or last recording, as in its segments' names; else 0 */
    char error[512];           /* empty on success */
    char no_device_times[512]; /* why CUPTI is not, or was not, recording; else empty */
    char segment[4096];        /* the newest segment of that recording, as the job names it; else empty */
    char output[256];          /* the name of the link beside that segment's folder, such as trace.zst; else empty */
    int64_t lease_until_ns;    /* on the job's CLOCK_MONOTONIC, if this request took a lease; else 0 */
    int64_t stopped_ns;        /* on the same clock, when the last recording stopped; else 0 */
};

#endif
