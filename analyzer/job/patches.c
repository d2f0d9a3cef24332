#include "job/patches.h"

#include "base/array.h"
#include "base/embed.h"
#include "base/numbers.h"
#include "base/text.h"

/* The files of job/patches. Each comes after those that it imports from. */
// clang-format off
#define PATCHES(X) \
    X(note) X(stopping) X(tensor_methods) X(checksum) X(loading_check) X(load_ahead) X(pinned_copies) X(pin_batches) \
    X(tune_loaders) X(optimizers) X(precision_choice) X(casts) X(tf32) X(autocast) X(allocator) \
    X(watch_loaders) X(watch_memory) X(watch_precision) X(watch_optimizers) X(after_torch) X(run_script)
// clang-format on

#define EMBED_PATCH(name) EMBED(name, "analyzer/job/patches/" #name ".py");
#define PATCH_ROW(name) {#name, name},
PATCHES(EMBED_PATCH)

static const struct { const char *name, *source; } patches[] = {PATCHES(PATCH_ROW)};

/* Marks the named patches, and those that they import from. */
static void mark_used(struct arena *arena, const char *names, bool *used) {
    for (size_t i = COUNT_OF(patches); i-- > 0;) {
        const char *name = patches[i].name, *import = arena_printf(arena, "\nfrom %s import ", name);
        used[i] = name_is_among(name, names);
        for (size_t later = i + 1; later < COUNT_OF(patches); later++)
            used[i] |= used[later] && strstr(patches[later].source, import);
    }
}

/* `import` comes before `from`. */
static int compare_imports(const void *left, const void *right) {
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    return COMPARE(*b, *a) ?: strcmp(a, b);
}

const char *patches_join(struct arena *arena, const char *names, const char *first, const char *last) {
    ARRAY(const char *) imports = {0};
    const char *head = "", *functions = "";
    bool used[COUNT_OF(patches)];
    mark_used(arena, names, used);
    for (size_t i = 0; i < COUNT_OF(patches); i++) {
        if (!used[i])
            continue;
        const char *line = patches[i].source;
        for (; *line != '\n'; line += strlen(*array_last(&imports)))
            array_push(&imports, arena_strndup(arena, line, strcspn(line, "\n") + 1));
        functions = arena_printf(arena, "%s%s", functions, strstr(patches[i].source, "\n\n\n") + 1);
    }
    array_sort(&imports, compare_imports);
    array_each(line, &imports) {
        if (line == imports.items || strcmp(*line, line[-1]) != 0)
            head = arena_printf(arena, "%s%s", head, *line);
    }
    array_free(&imports);
    return arena_printf(arena, "%s\n%s%s\n\n%s", head, first, functions, last);
}

const char *python_path(struct arena *arena, const char *path) {
    char *escaped = arena_alloc(arena, strlen(path) * strlen("\\xff") + 1), *end = escaped;
    bool is_ascii = true;
    for (const unsigned char *byte = (const unsigned char *)path; *byte; byte++) {
        is_ascii &= *byte < 0x80;
        if (*byte < ' ' || *byte > '~' || strchr("\\\"", *byte))
            end = stpcpy(end, arena_printf(arena, "\\x%02x", *byte));
        else
            *end++ = (char)*byte;
    }
    return arena_printf(arena, is_ascii ? "\"%s\"" : "os.fsdecode(b\"%s\")", escaped);
}
