#include "job/patches.h"

#include <stdbool.h>

#include "base/array.h"
#include "base/embed.h"
#include "base/numbers.h"

EMBED(note, "analyzer/job/patches/note.py");
EMBED(stopping, "analyzer/job/patches/stopping.py");
EMBED(tensor_methods, "analyzer/job/patches/tensor_methods.py");
EMBED(checksum, "analyzer/job/patches/checksum.py");
EMBED(loading_check, "analyzer/job/patches/loading_check.py");
EMBED(load_ahead, "analyzer/job/patches/load_ahead.py");
EMBED(pinned_copies, "analyzer/job/patches/pinned_copies.py");
EMBED(pin_batches, "analyzer/job/patches/pin_batches.py");
EMBED(tune_loaders, "analyzer/job/patches/tune_loaders.py");
EMBED(optimizers, "analyzer/job/patches/optimizers.py");
EMBED(precision_choice, "analyzer/job/patches/precision_choice.py");
EMBED(casts, "analyzer/job/patches/casts.py");
EMBED(tf32, "analyzer/job/patches/tf32.py");
EMBED(autocast, "analyzer/job/patches/autocast.py");
EMBED(allocator, "analyzer/job/patches/allocator.py");
EMBED(watch_loaders, "analyzer/job/patches/watch_loaders.py");
EMBED(watch_precision, "analyzer/job/patches/watch_precision.py");
EMBED(watch_optimizers, "analyzer/job/patches/watch_optimizers.py");
EMBED(after_torch, "analyzer/job/patches/after_torch.py");
EMBED(run_script, "analyzer/job/patches/run_script.py");

static const struct {
    enum patch patch;
    const char *source;
    unsigned needs;
} patches[] = {
    {PATCH_NOTE, note, 0},
    {PATCH_STOPPING, stopping, PATCH_NOTE},
    {PATCH_TENSOR_METHODS, tensor_methods, 0},
    {PATCH_CHECKSUM, checksum, 0},
    {PATCH_LOADING_CHECK, loading_check, PATCH_CHECKSUM},
    {PATCH_LOAD_AHEAD, load_ahead, PATCH_LOADING_CHECK | PATCH_STOPPING},
    {PATCH_PINNED_COPIES, pinned_copies, PATCH_TENSOR_METHODS},
    {PATCH_PIN_BATCHES, pin_batches, PATCH_PINNED_COPIES},
    {PATCH_TUNE_LOADERS, tune_loaders, 0},
    {PATCH_OPTIMIZERS, optimizers, 0},
    {PATCH_PRECISION_CHOICE, precision_choice, 0},
    {PATCH_CASTS, casts, PATCH_PRECISION_CHOICE | PATCH_TENSOR_METHODS},
    {PATCH_TF32, tf32, PATCH_CASTS | PATCH_STOPPING},
    {PATCH_AUTOCAST, autocast, PATCH_CASTS | PATCH_STOPPING},
    {PATCH_ALLOCATOR, allocator, 0},
    {PATCH_WATCH_LOADERS, watch_loaders, PATCH_LOADING_CHECK | PATCH_NOTE},
    {PATCH_WATCH_PRECISION, watch_precision, PATCH_PRECISION_CHOICE | PATCH_NOTE},
    {PATCH_WATCH_OPTIMIZERS, watch_optimizers, PATCH_NOTE},
    {PATCH_AFTER_TORCH, after_torch, 0},
    {PATCH_RUN_SCRIPT, run_script, 0},
};

/* `import` comes before `from`. */
static int by_convention(const void *left, const void *right) {
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    return COMPARE(*b, *a) ?: strcmp(a, b);
}

const char *patches_join(struct arena *arena, unsigned used, const char *first, const char *last) {
    ARRAY(const char *) imports = {0};
    const char *head = "", *functions = "";
    for (size_t i = COUNT_OF(patches); i-- > 0;)
        used |= used & patches[i].patch ? patches[i].needs : 0;
    for (size_t i = 0; i < COUNT_OF(patches); i++) {
        if (!(used & patches[i].patch))
            continue;
        const char *line = patches[i].source;
        for (; *line != '\n'; line += strlen(*array_last(&imports)))
            array_push(&imports, arena_strndup(arena, line, strcspn(line, "\n") + 1));
        functions = arena_printf(arena, "%s%s", functions, strstr(patches[i].source, "\n\n\n") + 1);
    }
    array_sort(&imports, by_convention);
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
