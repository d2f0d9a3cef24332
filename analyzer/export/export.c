#include "export/export.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

static const struct exporter *const exporters[] = {
    &perfetto_exporter, &chrome_exporter, &pprof_exporter, &folded_exporter, &sqlite_exporter, &csv_exporter,
};

const struct exporter *exporter_named(const char *format) {
    const struct exporter *const *found = array_find(row, array_of(exporters), strcmp(format, (*row)->format) == 0);
    return found ? *found : NULL;
}

const char *frame_text(struct arena *arena, const struct flame_graph *flame_graph, uint32_t frame) {
    const struct location *location = stacks_location(&flame_graph->stacks, frame);
    const char *function = location->function ? strtab_text(&flame_graph->strings, location->function) : "?";
    if (!location->file)
        return function;
    return arena_printf(arena, "%s (%s:%u)", function, strtab_text(&flame_graph->strings, location->file),
                        location->line);
}

static void print_warnings(FILE *warnings, struct report *report, const struct summary *summary,
                           const struct alignment *alignment) {
    array_each(caution, &report->cautions) {
        fprintf(warnings, "zernel: %s\n", text_printable(&report->arena, *caution));
    }
    array_each(note, &summary->notes) {
        if (note->level == NOTE_INFO) /* such as which runs were passed over */
            fprintf(warnings, "zernel: %s\n", text_printable(&report->arena, note->text));
    }
    if (alignment->largest_ns)
        fprintf(warnings, "zernel: The ranks' clocks differ, so their times were moved by up to %s to line up.\n",
                units_duration(alignment->largest_ns).text);
}

int export_run(const struct exporter *exporter, struct export *export, const char *const *paths, size_t path_count,
               struct run_options options, FILE *warnings, struct error *err) {
    struct run_result run = {0};
    struct report report = {0};
    export->state = xcalloc(1, exporter->state_size);
    export->options = options;
    export->options.wants_flame_graph |= exporter->wants_flame_graph;
    export->flame_graph = &run.summary.flame_graph;
    export->err = err;

    struct track_writer tracks = {exporter->tracks, .user_data = export->state};
    int rc = 0;
    if (exporter->tracks) {
        rc = alignment_find(&tracks.alignment, paths, path_count, &options, err);
        export->options.optional = track_writer_analysis(&tracks);
    }
    if (rc == 0 && exporter->begin)
        rc = exporter->begin(export);
    if (rc == 0) {
        rc = run_analyze(paths, path_count, &export->options, &run, err);
        if (rc == 0) {
            report_build(&report, &run);
            export->report = &report;
        }
        rc |= exporter->end(export);
    }
    if (rc == 0 && warnings)
        print_warnings(warnings, &report, &run.summary, &tracks.alignment);
    alignment_free(&tracks.alignment);
    free(export->state);
    report_free(&report);
    run_result_free(&run);
    return rc;
}
