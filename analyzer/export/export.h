/* An exporter writes a run for another tool. Adding one means a file and a row in export.c. */
#pragma once

#include "export/alignment.h"
#include "report/report.h"
#include "run/run.h"

/* One export. It owns nothing but `state`, which is the exporter's. */
struct export {
    FILE *out;
    const char *path;           /* of `out`, or NULL if that is standard output */
    const char *table;          /* csv */
    enum weight weight;         /* pprof and folded */
    struct alignment alignment; /* timelines; set while they are written */
    void *state;
};

struct exporter {
    const char *format;
    const char *usual_name; /* for its file; NULL if it is text, which can go to standard output */

    /* Says in `options` what it needs of the run: an optional analysis, or the profile. It may refuse what was asked.
     */
    int (*begin)(struct export *export, struct run_options *options, struct error *err);

    /* Frees the state. The summary and the report are NULL if the run failed. Write errors stay in `out`. */
    int (*end)(struct export *export, const struct summary *summary, const struct report *report, struct error *err);

    bool is_timeline; /* so its ranks are put on one clock */
};

extern const struct exporter perfetto_exporter, chrome_exporter, pprof_exporter, folded_exporter, sqlite_exporter,
    csv_exporter;

#define EXPORT_FORMATS "perfetto, chrome, pprof, folded, sqlite or csv"

/* NULL if there is no such format. */
const struct exporter *exporter_named(const char *format);

/* Analyses the traces and writes them out. The report's cautions go to `warnings`, since few formats can hold them. */
int export_run(const struct exporter *exporter, struct export *export, const char *const *paths, size_t path_count,
               struct run_options options, FILE *warnings, struct error *err);
