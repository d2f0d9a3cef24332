/* Runs libiberty's demanglers with a limit on their output, since a name of a few hundred bytes can expand to
 * terabytes. */
#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/array.h"
#include "base/symbol_name.h"
#include "base/text.h"

/* Real names exceed the demangler's recursion limit, so that is off, and this length bounds its stack instead. */
enum { MAX_MANGLED_BYTES = 16 << 10, MAX_PLAIN_BYTES = 256 << 10 };

struct output {
    ARRAY(char) text;
    jmp_buf too_long;
};

static void append(const char *piece, size_t length, void *user_data) {
    struct output *output = user_data;
    if (output->text.count + length > MAX_PLAIN_BYTES)
        longjmp(output->too_long, 1);
    array_reserve(&output->text, output->text.count + length + 1);
    memcpy(output->text.items + output->text.count, piece, length);
    output->text.count += length;
}

/* The demangler loops once for each lifetime that a Rust type binds, so a huge count would hang it. */
static bool binds_too_many_lifetimes(const char *name) {
    for (const char *at = name; (at = strchr(at + 1, 'G'));) {
        size_t digits = 0;
        while (isalnum((unsigned char)at[1 + digits]))
            digits++;
        if ((at[-1] == 'F' || at[-1] == 'D') && digits > 2 && at[1 + digits] == '_')
            return true;
    }
    return false;
}

/* Rust is tried first, since its older names are valid C++ too, but would keep their hash and escapes as C++. */
static bool demangle(const char *name, struct output *output) {
    if (setjmp(output->too_long))
        return false;
    if (name[1] == 'R' && binds_too_many_lifetimes(name))
        return false;
    if (rust_demangle_callback(name, 0, append, output))
        return true;
    output->text.count = 0;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append, output);
}

const char *symbol_demangle(struct arena *arena, const char *name) {
    struct output output = {0};
    bool is_mangled = text_starts_with_any(name, "_Z _R") && strlen(name) <= MAX_MANGLED_BYTES;
    const char *copy = is_mangled && demangle(name, &output) && output.text.count
                           ? arena_strndup(arena, output.text.items, output.text.count)
                           : arena_strdup(arena, name);
    array_free(&output.text);
    return copy;
}
