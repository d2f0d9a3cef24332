/* Turns the paths that the user gave into the processes to read.
 *
 *   trace.zst             its whole run, from the trace.d/ beside it (docs/trace-format.md says what a run is)
 *   a file in trace.d/    just that segment
 *   the same, less .N.zst the whole run of that recording
 *   a folder              the latest run in it or in its trace.d/, or else its traces of other formats
 *   any other trace       the processes in it
 *
 * Files are told apart by what they hold, not by name, and each is read once however often it is reached.
 * Segments stay open until the discovery is freed, and are read only up to the size that they had when found. */
#pragma once

#include "import/importer.h"
#include "run/open_segments.h"

typedef ARRAY(const char *) path_list;

struct found_process {
    struct input input;              /* only the fields that say where it lies, and `has_subgroups` */
    bool named;                      /* by the user; if not, failing to read it must not stop the rest */
    const struct identity *identity; /* from its newest segment; NULL for formats other than Zernel's own */
};

/* A discovery owns all that it points to. */
struct discovery {
    ARRAY(struct found_process) processes;
    ARRAY(const char *) notes, losses; /* for the report */
    bool is_following;                 /* set by the caller: see catalog_choose */
    bool has_several_hosts;            /* as far as Zernel's own traces tell */
    struct open_segments segments;
    struct arena arena;
};

/* Fills in a zeroed discovery with at least one process, or fails. The caller frees it either way. */
int discover(struct discovery *discovery, const char *const *paths, size_t path_count, struct error *err);

#define discovery_add_note(discovery, ...) \
    array_push(&(discovery)->notes, arena_printf(&(discovery)->arena, __VA_ARGS__))

/* Prints its notes and losses on standard error, for a command that writes no report. */
void discovery_print_notes(struct discovery *discovery);

void discovery_free(struct discovery *discovery);

/* Whether a file lies in a trace.d/. */
bool is_in_trace_folder(const char *path);

/* Whether a file is a JSON report or a Chrome export that Zernel has made from a trace. */
bool is_own_json(const char *path);
