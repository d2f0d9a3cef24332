/* Writes a report out. Adding a format means one function and one row in render.c. A renderer leaves write errors in
 * the stream, for whoever closes it. */
#pragma once

#include <stdio.h>

#include "report/report.h"

struct render_options {
    size_t top;  /* the rows of a ranking that people are shown, or 0 for the usual; JSON has them all */
    int width;   /* text: in columns */
    bool styled; /* text: may use bold and colour */
};

typedef void renderer(const struct report *report, const struct render_options *options, FILE *out);

renderer render_text, render_json, render_markdown, render_html;

/* Returns NULL if there is no such format. */
renderer *renderer_named(const char *format);
