#include "render/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/output_file.h"

enum { DEFAULT_WIDTH = 100, MIN_WIDTH = 60, MAX_WIDTH = 160 };

int output_check(const struct output *output, struct error *err) {
    return output->path ? output_file_check(output->path, !output->is_new_file, err) : 0;
}

static int width_of(FILE *out) {
    long width = strtol(getenv("COLUMNS") ?: "", NULL, 10);
    struct winsize window;
    if (width <= 0 && ioctl(fileno(out), TIOCGWINSZ, &window) == 0)
        width = window.ws_col;
    return width > 0 ? (int)MAX(MIN_WIDTH, MIN(width, MAX_WIDTH)) : DEFAULT_WIDTH;
}

struct render_options output_render_options(const struct output *output, FILE *out) {
    return (struct render_options){
        .top = output->top,
        .width = width_of(out),
        .styled = isatty(fileno(out)) && !*(getenv("NO_COLOR") ?: ""),
    };
}

int output_write(const struct output *output, const struct report *report, struct error *err) {
    struct output_file written = {stdout, .name = "standard output"};
    if (output->path && output_file_open(&written, output->path, !output->is_new_file, err) < 0)
        return -1;
    struct render_options options = output_render_options(output, written.file);
    (output->render ?: render_text)(report, &options, written.file);
    return output_file_close(&written, 0, err);
}

FILE *terminal_for_progress(void) {
    return isatty(STDERR_FILENO) && strcmp(getenv("TERM") ?: "", "dumb") != 0 ? stderr : NULL;
}
