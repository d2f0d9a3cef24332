/* An exporter writes a run for another tool. Adding one means a file and a row in export.c. */
#pragma once

#include "export/tracks.h"
#include "report/report.h"

/* The caller sets the first four fields, and export_run the rest. */
struct export {
    FILE *out;
    const char *path;   /* of `out`, or NULL if that is standard output */
    const char *table;  /* for csv */
    enum weight weight; /* for pprof and folded */

    void *state;                 /* the exporter's own, which starts zeroed */
    struct run_options options;  /* `begin` may add an optional analysis */
    const struct report *report; /* for `end`; NULL if the run failed */
    const struct flame_graph *flame_graph;
    struct error *err;
};

struct exporter {
    const char *format;
    const char *default_file; /* NULL if the format is text, which goes to standard output */
    size_t state_size;
    int (*begin)(struct export *export); /* optional; if it fails, `end` is not called */
    int (*end)(struct export *export);   /* frees what the state holds, and leaves write errors in `out` */
    const struct track_format *tracks;   /* set for a timeline; its functions are given the state */
    bool wants_flame_graph;
};

extern const struct exporter perfetto_exporter, chrome_exporter, pprof_exporter, folded_exporter, sqlite_exporter,
    csv_exporter;

#define EXPORT_FORMATS "perfetto, chrome, pprof, folded, sqlite or csv"

/* Returns NULL if there is no such format. */
const struct exporter *exporter_named(const char *format);

/* Returns "function (file:line)", or as much of that as is known. It need not be valid UTF-8. */
const char *frame_text(struct arena *arena, const struct flame_graph *flame_graph, uint32_t frame);

/* Analyses the traces and writes them out. Few formats can hold the report's cautions, so those go to `warnings`,
 * if it is not NULL. */
int export_run(const struct exporter *exporter, struct export *export, const char *const *paths, size_t path_count,
               struct run_options options, FILE *warnings, struct error *err);
