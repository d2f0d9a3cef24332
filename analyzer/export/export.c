#include "export/export.h"

#include "base/text.h"
#include "base/units.h"

static const struct exporter *const exporters[] = {
    &perfetto_exporter, &chrome_exporter, &pprof_exporter, &folded_exporter, &sqlite_exporter, &csv_exporter,
};

const struct exporter *exporter_named(const char *format) {
    for (size_t i = 0; i < COUNT_OF(exporters); i++)
        if (strcmp(format, exporters[i]->format) == 0)
            return exporters[i];
    return NULL;
}

int export_run(const struct exporter *exporter, struct export *export, const char *const *paths, size_t path_count,
               struct run_options options, FILE *warnings, struct error *err) {
    if ((exporter->is_timeline && alignment_find(&export->alignment, paths, path_count, options, err) < 0) ||
        exporter->begin(export, &options, err) < 0) {
        alignment_free(&export->alignment);
        return -1;
    }
    struct run_result run = {0};
    struct report report = {0};
    int rc = run_analyze(paths, path_count, &options, &run, err);
    if (rc == 0)
        report_build(&report, &run);
    rc |= exporter->end(export, rc ? NULL : &run.summary, rc ? NULL : &report, err);
    for (size_t i = 0; rc == 0 && warnings && i < report.cautions.count; i++)
        fprintf(warnings, "zernel: %s\n", text_printable(&report.arena, report.cautions.items[i]));
    array_each(note, &run.summary.notes) {
        if (rc == 0 && warnings && note->level == NOTE_INFO) /* such as which runs were passed over */
            fprintf(warnings, "zernel: %s\n", text_printable(&report.arena, note->text));
    }
    if (rc == 0 && warnings && export->alignment.most_ns)
        fprintf(warnings, "zernel: The ranks' clocks differ, so their times were moved by up to %s to line up.\n",
                units_duration(export->alignment.most_ns).text);
    alignment_free(&export->alignment);
    report_free(&report);
    run_result_free(&run);
    return rc;
}
