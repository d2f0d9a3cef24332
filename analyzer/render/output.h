/* An output says where a command's report goes, and in what format. A zeroed one is text on standard output. */
#pragma once

#include "base/error.h"
#include "render/render.h"

struct output {
    renderer *render;
    const char *path;
    size_t top;       /* see struct render_options */
    bool is_new_file; /* the user did not name the path, so a file there must not be replaced */
};

static inline bool output_is_page(const struct output *output) {
    return output->render == render_html;
}

/* Fails if the report could not be written, so that a command can refuse before long work. */
int output_check(const struct output *output, struct error *err);

struct render_options output_render_options(const struct output *output, FILE *out);
int output_write(const struct output *output, const struct report *report, struct error *err);

/* Returns standard error if it is a terminal that can show a progress bar, and else NULL. */
FILE *terminal_for_progress(void);
