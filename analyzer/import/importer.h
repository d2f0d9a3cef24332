/* An importer turns one kind of file into the model: a `struct trace` and a stream of slices. Adding a format means
 * one `struct importer` and one row in importer.c. An importer keeps no global state, so that several processes can
 * be read at once, and it treats its input as untrusted: bad bytes give an error or a note, never a crash. */
#pragma once

#include "base/error.h"
#include "base/progress.h"
#include "model/slice.h"
#include "model/trace.h"

/* A digest begins with this. It holds no events, so it has no importer: see digest/digest.h. */
#define DIGEST_SIGNATURE "ZRNLDGST"

/* A stretch of a file. */
struct file_region {
    const char *path; /* NULL if it is held open */
    int64_t offset, size_bytes;
    int descriptor;
};

/* The recording of one process. */
struct input {
    const char *const *paths; /* its segments, oldest first; the other formats have one file */
    size_t path_count;
    const struct file_region *regions;  /* optional: where each segment lies, and then its path is only a name */
    const struct symbol_files *symbols; /* optional */
    int64_t part;                       /* which process, in a format that has several to a file */
    size_t slice_events;                /* about how many events of each kind to put in a slice */
    size_t threads;                     /* that reading may use; no event depends on it */
    bool is_live;                       /* the newest part of a running job's trace: it lacks both ends, and no loss */
    bool has_subgroups;                 /* its run has no communicator of all the ranks, so none gives a rank */
    struct progress *progress;          /* optional: for an importer to say how far `open` or `read` has come */
};

/* One process of a file. */
struct part {
    int64_t id;
    bool dispensable; /* failing to read it should not stop the rest */
};

/* Zeroed, it is empty. */
struct contents {
    ARRAY(struct part) parts;
    struct strtab notes;  /* about the run as a whole */
    struct strtab losses; /* likewise, and each makes the report incomplete */
};

struct importer {
    const char *format; /* as the report names it */

    /* Judges a file by its first bytes, as file_reader.h gives them. `size` is at least 1. */
    bool (*recognizes)(const unsigned char *head, size_t size);

    /* Only for a format that has several processes to a file: lists them, at least one, or fails. */
    int (*list_contents)(const char *path, struct contents *contents, struct error *err);

    /* Returns a reader, or NULL on failure. The input and the trace outlive it. */
    void *(*open)(const struct input *input, struct trace *trace, struct error *err);

    /* Feeds every slice to the sink, and leaves the trace whole. It may be called again for another pass, which must
     * give the same events and leave the same trace. A file that merely stops short is a NOTE_LOSS, not a failure. */
    int (*read)(void *reader, const struct slice_sink *sink, struct error *err);

    /* Returns the time from the first event to the last. The start is past the end if there are none. */
    struct interval (*extent)(void *reader);

    /* Called after the last use of the trace's symbolizer, so the reader can own that. */
    void (*close)(void *reader);
};

extern const struct importer zernel_importer, pack_importer, kineto_importer, nsys_importer;

/* Whether a file's first bytes have this text at this offset. */
static inline bool file_head_has(const unsigned char *head, size_t size, size_t offset, const char *magic) {
    return size >= offset + strlen(magic) && memcmp(head + offset, magic, strlen(magic)) == 0;
}

/* The importer for a file, or NULL if the file is unreadable, empty or of no known format. */
const struct importer *importer_for(const char *path, struct error *err);

/* A file of most formats has one part. The caller frees the contents, even after a failure. */
int importer_list_contents(const char *path, struct contents *contents, struct error *err);
void contents_free(struct contents *contents);
