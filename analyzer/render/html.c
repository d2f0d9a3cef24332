/* The report as one page that needs nothing else: its data, and the styles and scripts in page/ that draw it. */
#include "base/alloc.h"
#include "base/embed.h"
#include "render/html_data.h"
#include "render/render.h"

EMBED(page_body, "analyzer/render/page/body.html");
EMBED(theme_css, "analyzer/render/page/theme.css");
EMBED(layout_css, "analyzer/render/page/layout.css");
EMBED(charts_css, "analyzer/render/page/charts.css");
EMBED(data_js, "analyzer/render/page/data.js");
EMBED(units_js, "analyzer/render/page/units.js");
EMBED(dom_js, "analyzer/render/page/dom.js");
EMBED(colours_js, "analyzer/render/page/colours.js");
EMBED(plot_js, "analyzer/render/page/plot.js");
EMBED(verdict_js, "analyzer/render/page/verdict.js");
EMBED(cards_js, "analyzer/render/page/cards.js");
EMBED(change_js, "analyzer/render/page/change.js");
EMBED(phases_js, "analyzer/render/page/phases.js");
EMBED(time_tree_js, "analyzer/render/page/time_tree.js");
EMBED(steps_js, "analyzer/render/page/steps.js");
EMBED(time_breakdown_js, "analyzer/render/page/time_breakdown.js");
EMBED(timeline_model_js, "analyzer/render/page/timeline_model.js");
EMBED(timeline_paint_js, "analyzer/render/page/timeline_paint.js");
EMBED(timeline_input_js, "analyzer/render/page/timeline_input.js");
EMBED(timeline_js, "analyzer/render/page/timeline.js");
EMBED(flame_js, "analyzer/render/page/flame.js");
EMBED(memory_js, "analyzer/render/page/memory.js");
EMBED(roofline_js, "analyzer/render/page/roofline.js");
EMBED(ranks_js, "analyzer/render/page/ranks.js");
EMBED(tables_js, "analyzer/render/page/tables.js");
EMBED(main_js, "analyzer/render/page/main.js");

static const char *const styles[] = {theme_css, layout_css, charts_css};

/* They make one module, so each sees the names of the others. */
static const char *const scripts[] = {
    data_js,           units_js,    dom_js,       colours_js, plot_js,           verdict_js,        cards_js,
    change_js,         phases_js,   time_tree_js, steps_js,   time_breakdown_js, timeline_model_js, timeline_paint_js,
    timeline_input_js, timeline_js, flame_js,     memory_js,  roofline_js,       ranks_js,          tables_js,
    main_js,
};

/* Nothing may be fetched or sent, and no script may turn text into markup. */
#define POLICY                                                                                                    \
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; " \
    "form-action 'none'; require-trusted-types-for 'script'"

enum { MAX_DATA_BYTES = 9500000 }; /* which leaves the page under 10 MB */

/* They are tried in turn. The last leaves so little that it fits whatever the report holds. */
static const struct html_limits attempts[] = {
    {.rows = 4096, .chart_rows = SIZE_MAX, .text_bytes = 4096},
    {.rows = 2048, .chart_rows = SIZE_MAX, .text_bytes = 512},
    {.rows = 1024, .chart_rows = SIZE_MAX, .text_bytes = 128},
    {.rows = 128, .chart_rows = SIZE_MAX, .text_bytes = 48},
    {.rows = 128, .chart_rows = 16384, .text_bytes = 48},
    {.rows = 16, .chart_rows = 512, .text_bytes = 24},
};

static void write_data(const struct report *report, size_t top, FILE *out) {
    for (const struct html_limits *limits = attempts;; limits++) {
        char *data = NULL;
        size_t size = 0;
        FILE *draft = must_have(open_memstream(&data, &size));
        html_write_data(report, limits, top, draft);
        bool fits = fclose(draft) == 0 && (size <= MAX_DATA_BYTES || limits == &attempts[COUNT_OF(attempts) - 1]);
        if (fits)
            fwrite(data, 1, size, out);
        free(data);
        if (fits || limits == &attempts[COUNT_OF(attempts) - 1])
            return;
    }
}

void render_html(const struct report *report, const struct render_options *options, FILE *out) {
    fputs("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"" POLICY "\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<title>Zernel report</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>\n",
          out);
    for (size_t i = 0; i < COUNT_OF(styles); i++)
        fputs(styles[i], out);
    fprintf(out, "</style>\n%s", page_body);
    write_data(report, options->top, out);
    fputs("<script type=\"module\">\n", out);
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        fprintf(out, "%s\n", scripts[i]);
    fputs("</script>\n</html>\n", out);
}
