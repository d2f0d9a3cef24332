#include "tune/sweep/grid.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/strtab.h"

#define BATCH "batch"

static char dash_to_underscore(char letter) {
    return letter == '-' ? '_' : letter;
}

/* Returns the length of `{name}` if the text starts with it; else 0. */
static size_t placeholder_length(const char *text, const char *name) {
    size_t length = 0;
    if (*text++ != '{')
        return 0;
    while (name[length] && dash_to_underscore(text[length]) == dash_to_underscore(name[length]))
        length++;
    return !name[length] && text[length] == '}' ? length + strlen("{}") : 0;
}

bool word_has_placeholder(const char *word, const char *name) {
    while (*word && !placeholder_length(word, name))
        word++;
    return *word;
}

static int by_value(const void *left, const void *right) {
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static int set_batches(struct value_grid *grid, const struct axis *axis, struct error *err) {
    for (size_t i = 0; i < axis->count; i++) {
        const char *value = axis->values[i];
        long batch = strtol(value, NULL, 10);
        if (value[strspn(value, "0123456789")] || *value == '0' || batch > MAX_BATCH)
            return error_set(err, "a batch is a whole number from 1 to %d, not '%s'", MAX_BATCH, value);
        array_push(&grid->batches, batch);
    }
    array_sort(&grid->batches, by_value);
    return 0;
}

static int split(struct axis *axis, const char *list, struct arena *arena, struct error *err) {
    struct strtab seen = {0};
    int rc = 0;
    axis->values = arena_alloc(arena, (strlen(list) / 2 + 1) * sizeof *axis->values);
    for (char *rest = arena_strdup(arena, list), *value; rc == 0 && (value = strsep(&rest, ","));) {
        if (!*value)
            rc = error_set(err, "%s needs values with commas between them, not '%s'", axis->name, list);
        else if (strtab_id(&seen, value) <= axis->count)
            rc = error_set(err, "%s has the value '%s' twice", axis->name, value);
        else
            axis->values[axis->count++] = value;
    }
    strtab_free(&seen);
    return rc;
}

int value_grid_add(struct value_grid *grid, const char *name, const char *list, struct arena *arena,
                   struct error *err) {
    static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    if (!*name || name[strspn(name, LETTERS)])
        return error_set(err, "a value's name has only letters, digits, - and _, unlike '%s'", name);
    bool is_batch = strcmp(name, BATCH) == 0, is_given = is_batch && grid->batches.count;
    is_given |=
        array_find(other, &grid->axes, placeholder_length(arena_printf(arena, "{%s}", other->name), name) > 0) != NULL;
    if (is_given)
        return error_set(err, "%s is given twice; list all its values at once, with commas", name);
    struct axis axis = {.name = name};
    if (split(&axis, list, arena, err) < 0)
        return -1;
    if (is_batch)
        return set_batches(grid, &axis, err);
    array_push(&grid->axes, axis);
    return 0;
}

static bool has_placeholder(const struct workload *workload, const char *name) {
    return array_find(word, array_view(workload->words, workload->count), word_has_placeholder(*word, name));
}

static int check_uses(const struct value_grid *grid, const struct workload *workload, struct error *err) {
    if (has_placeholder(workload, BATCH) != (grid->batches.count > 0))
        return error_set(err, grid->batches.count ? "the command has no {batch}, so every run would be the same"
                                                  : "{batch} has no values; give --batch 16,32,64 or --find-max");
    if (!grid->batches.count && !grid->axes.count)
        return error_set(err,
                         "there is nothing to sweep; try `zernel optimize sweep --batch 16,32 -- COMMAND {batch}`");
    const struct axis *unused = array_find(axis, &grid->axes, !has_placeholder(workload, axis->name));
    return unused ? error_set(err, "the command has no {%s}, so its values would change nothing", unused->name) : 0;
}

static struct series series_at(const struct value_grid *grid, size_t point) {
    struct series series = {0};
    array_append(&series.batches, &grid->batches);
    if (!series.batches.count)
        array_push(&series.batches, UNKNOWN);
    /* The last axis varies fastest. */
    for (size_t i = grid->axes.count; i-- > 0; point /= grid->axes.items[i].count) {
        const struct axis *axis = &grid->axes.items[i];
        *array_at(&series.values, i) = (struct named_text){axis->name, axis->values[point % axis->count]};
    }
    return series;
}

int value_grid_expand(const struct value_grid *grid, const struct workload *workload, int64_t max_batch,
                      struct sweep *sweep, struct error *err) {
    if (check_uses(grid, workload, err) < 0)
        return -1;
    size_t points = 1;
    array_each(axis, &grid->axes) {
        points = MIN(points * axis->count, MAX_SWEEP_RUNS + 1);
    }
    for (size_t point = 0; point < points; point++) {
        struct series series = series_at(grid, point);
        series.command = sweep->commands.count;
        series.max_batch = max_batch;
        array_push(&sweep->series, series);
        if (points * series_most_runs(&series) > MAX_SWEEP_RUNS)
            return error_set(err, "that grid could take more than %d runs; give it fewer values", MAX_SWEEP_RUNS);
    }
    return 0;
}

void value_grid_free(struct value_grid *grid) {
    array_free(&grid->batches);
    array_free(&grid->axes);
}

/* Writes the value that the text starts with, or else its first character. Returns how much of the text that took. */
static size_t write_next(const char *text, const struct series *series, int64_t batch, FILE *out) {
    size_t length = placeholder_length(text, BATCH);
    if (length) {
        fprintf(out, "%ld", batch);
        return length;
    }
    array_each(value, &series->values) {
        length = placeholder_length(text, value->name);
        if (length) {
            fputs(value->value, out);
            return length;
        }
    }
    fputc(*text, out);
    return 1;
}

struct workload workload_filled(const struct workload *workload, const struct series *series, int64_t batch,
                                struct arena *arena) {
    const char **words = arena_alloc(arena, workload->count * sizeof *words);
    for (size_t i = 0; i < workload->count; i++) {
        char *text;
        size_t length;
        FILE *out = must_have(open_memstream(&text, &length));
        for (const char *at = workload->words[i]; *at;)
            at += write_next(at, series, batch, out);
        fclose(out);
        words[i] = arena_strndup(arena, must_have(text), length);
        free(text);
    }
    struct workload filled = *workload;
    filled.words = words;
    return filled;
}
