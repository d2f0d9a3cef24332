#include "base/symbol_name.h"

#include <string.h>

#include "base/text.h"

static const char ANONYMOUS[] = "(anonymous namespace)::";

static const char *skip_template_arguments(const char *at) {
    int depth = 0, parentheses = 0; /* within those, an angle bracket may be a comparison */
    do {
        parentheses += (*at == '(') - (*at == ')');
        depth += parentheses ? 0 : (*at == '<') - (*at == '>');
    } while (*++at && depth > 0);
    return at;
}

struct symbol_parts symbol_split(const char *name) {
    bool is_signature = strpbrk(name, "<(") != NULL;
    struct symbol_parts parts = {.qualified = name, .bare = name};
    const char *at = name;
    while (*at) {
        if ((*at == '(' && text_starts_with(at, ANONYMOUS)) || (at[0] == ':' && at[1] == ':')) {
            at += *at == '(' ? strlen(ANONYMOUS) : strlen("::");
            parts.bare = at;
            parts.end = NULL;
        } else if (*at == '(') {
            break;
        } else if (*at == '<') {
            parts.end = at;
            at = skip_template_arguments(at);
        } else if (*at++ == ' ' && is_signature && *at != '(') { /* what went before was the return type */
            parts = (struct symbol_parts){.qualified = at, .bare = at};
        }
    }
    parts.end = parts.end ? parts.end : at;
    parts.arguments_end = at;
    return parts.end > parts.bare ? parts : (struct symbol_parts){name, name, name + strlen(name), name};
}

const char *symbol_qualified_name(struct arena *arena, const char *name) {
    struct symbol_parts parts = symbol_split(name);
    return arena_strndup(arena, parts.qualified, (size_t)(parts.end - parts.qualified));
}

const char *symbol_with_types(struct arena *arena, const char *name) {
    struct symbol_parts parts = symbol_split(name);
    bool is_template = parts.arguments_end > parts.end;
    return is_template ? arena_strndup(arena, parts.qualified, (size_t)(parts.arguments_end - parts.qualified)) : name;
}
