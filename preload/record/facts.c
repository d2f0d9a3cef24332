#include "facts.h"

#include "descriptors.h"
#include "health.h"
#include "intern.h"
#include "lock.h"
#include "map.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MAX_FACT_ROWS = 1 << 16 }; /* each change of a fact adds a row, and every segment repeats them all */

struct latest {
    trace_string_id key, value;
};

static struct map latest; /* under the tables' lock */
static atomic_int fact_rows;
static struct persistent_row *_Atomic first;
static struct persistent_row *last;
static const struct constant_fact *_Atomic deferred;

static void free_text(char **text) {
    free(*text);
}

/* Declares `text`, which is NULL if memory ran out. It is on the heap, as the job's thread may have little stack. */
#define FORMAT(text, format)                        \
    __attribute__((cleanup(free_text))) char *text; \
    va_list arguments;                              \
    va_start(arguments, format);                    \
    if (vasprintf(&text, format, arguments) < 0)    \
        text = NULL;                                \
    va_end(arguments)

void persistent_row_add(enum trace_table table, const void *row, size_t row_bytes) {
    struct persistent_row *kept = calloc(1, sizeof *kept + row_bytes);
    if (!kept)
        return;
    kept->table = table;
    memcpy(kept->cells, row, row_bytes);
    lock_tables();
    STORE(*(last ? &last->next : &first), kept);
    last = kept;
    const struct trace_fact *fact = row;
    if (table == TRACE_FACTS)
        map_put(&latest, &(struct latest){fact->key, fact->value}, sizeof(struct latest));
    unlock_tables();
}

const struct persistent_row *persistent_row_next(const struct persistent_row *row) {
    return row ? LOAD(row->next) : LOAD(first);
}

static trace_string_id value_of(trace_string_id key) {
    lock_tables();
    const struct latest *fact = map_find(&latest, key);
    trace_string_id value = fact ? fact->value : 0;
    unlock_tables();
    return value;
}

const char *fact_get(const char *key) {
    return string_text(value_of(string_intern(key)));
}

bool fact_set(const char *key, const char *format, ...) {
    FORMAT(value, format);
    struct trace_fact fact = {clock_now(), string_intern(key), string_intern(value)};
    if (fact.value == value_of(fact.key))
        return false;
    if (fact_rows >= MAX_FACT_ROWS) {
        health.lost_names++;
        return false;
    }
    fact_rows++;
    persistent_row_add(TRACE_FACTS, &fact, sizeof fact);
    return true;
}

void fact_set_later(const struct constant_fact *fact) {
    deferred = fact;
}

void facts_apply_deferred(void) {
    const struct constant_fact *fact = atomic_exchange(&deferred, NULL);
    if (fact)
        fact_set(fact->key, "%s", fact->value);
}

void fact_warn(const char *topic, const char *format, ...) {
    char key[128];
    snprintf(key, sizeof key, "note.%s", topic);
    FORMAT(text, format);
    if (text && fact_set(key, "%s", text))
        print_warning("%s", text);
}

/* This writes straight to the descriptor, as the job owns the stdio stream and its lock. It blocks the signals by which
 * a closed pipe or a file at its size limit would kill the job. */
static void write_line(void *text) {
    if (!descriptors_is_stderr_unchanged())
        return;
    sigset_t fatal, saved, pending;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &saved);
    sigpending(&pending);
    struct iovec line[] = {{"zernel: ", strlen("zernel: ")}, {text, strlen(text)}, {"\n", 1}};
    if (writev(STDERR_FILENO, line, COUNT_OF(line)) < 0 && (errno == EPIPE || errno == EFBIG)) {
        int raised = errno == EPIPE ? SIGPIPE : SIGXFSZ;
        sigdelset(&fatal, raised == SIGPIPE ? SIGXFSZ : SIGPIPE);
        if (!sigismember(&pending, raised))
            sigtimedwait(&fatal, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
}

void print_warning(const char *format, ...) {
    FORMAT(text, format);
    if (text)
        with_job_descriptors(write_line, text);
}

void facts_reset(void) {
    first = last = NULL;
    latest = (struct map){0};
    fact_rows = 0;
    deferred = NULL;
}
