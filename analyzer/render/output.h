/* Where a command's report goes, and in what form. Zeroed, that is text on standard output. */
#pragma once

#include "cli/options.h"
#include "render/render.h"

struct output {
    renderer *render;
    const char *path;
    size_t top;
};

option_parser option_format; /* renderer * */

/* Rows for a command whose request has an `output`, and whose FIELD gives a field's offset. */
// clang-format off
#define OUTPUT_OPTIONS \
    {"format", "FORMAT", "text (the default), json, markdown or html", option_format, FIELD(output.render)}, \
    {"output", "FILE", "write the report to FILE", option_output, FIELD(output.path), 'o'}, \
    {"top", "N", "show N rows of each ranking (JSON has them all)", option_count, FIELD(output.top)}
// clang-format on

static inline bool output_is_page(const struct output *output) {
    return output->render == render_html;
}

/* Refuses, before long work, a report that could not be written. */
int output_check(const struct output *output, struct error *err);

struct render_options output_look(const struct output *output, FILE *out);
int output_write(const struct output *output, const struct report *report, struct error *err);

/* Standard error, if it is a terminal that can show a progress bar; else NULL. */
FILE *terminal_for_progress(void);
