#include "render/screen.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

/* These switch to and from the terminal's alternate screen, with no cursor and no wrapping. */
static const char ENTER[] = "\033[?1049h\033[?25l\033[?7l", LEAVE[] = "\033[0m\033[?7h\033[?25h\033[?1049l";
static const char HOME[] = "\033[H\033[0m", CLEAR_LINE[] = "\033[2K", CLEAR_BELOW[] = "\033[J";

static struct termios saved_settings;
static bool has_keyboard;

bool screen_is_possible(void) {
    return isatty(STDOUT_FILENO) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

/* enter and leave also run in a signal handler. */
static bool enter(void) {
    struct termios keys = saved_settings;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    return write(STDOUT_FILENO, ENTER, strlen(ENTER)) > 0;
}

static bool leave(void) {
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &saved_settings);
    return write(STDOUT_FILENO, LEAVE, strlen(LEAVE)) > 0;
}

/* A handled signal interrupts screen_wait, so a resize needs nothing more to be redrawn. */
static void on_signal(int number) {
    if (number != SIGTSTP)
        return;
    leave();
    raise(SIGSTOP);
    enter();
}

void screen_begin(void) {
    has_keyboard = tcgetattr(STDIN_FILENO, &saved_settings) == 0;
    enter();
    signal(SIGWINCH, on_signal);
    signal(SIGTSTP, on_signal);
}

void screen_end(void) {
    signal(SIGTSTP, SIG_DFL);
    leave();
}

static char *render(const struct report *report, const struct render_options *options, int *lines) {
    char *text;
    size_t size;
    FILE *out = must_have(open_memstream(&text, &size));
    render_text(report, options, out);
    fclose(out);
    *lines = 0;
    for (const char *at = must_have(text); *at; at++)
        *lines += *at == '\n';
    return text;
}

void screen_draw(const struct report *report, size_t top) {
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    int height = window.ws_row ?: 24, lines;
    struct render_options options = output_render_options(&(struct output){.top = MIN(top, (size_t)height)}, stdout);
    char *text = render(report, &options, &lines);
    while (lines > height && options.top > 1) {
        free(text);
        options.top--;
        text = render(report, &options, &lines);
    }

    fputs(HOME, stdout);
    const char *line = text;
    for (int row = 0; row < MIN(lines, height); row++) {
        int length = (int)strcspn(line, "\n");
        printf("%s%.*s%s", CLEAR_LINE, length, line, row + 1 < height ? "\n" : "");
        line += length + 1;
    }
    fputs(lines < height ? CLEAR_BELOW : "", stdout);
    fflush(stdout);
    free(text);
}

bool screen_wait(int64_t ns) {
    struct pollfd keys = {has_keyboard ? STDIN_FILENO : -1, POLLIN, 0};
    char key = '\0';
    if (ppoll(&keys, 1, &(struct timespec){ns / SECOND, ns % SECOND}, NULL) <= 0)
        return true;
    return read(STDIN_FILENO, &key, 1) == 1 && key != 'q';
}
