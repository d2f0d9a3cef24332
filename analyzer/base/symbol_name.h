/* Makes C++ and Rust names readable. Results belong to the arena. */
#pragma once

#include "base/arena.h"

/* A copy of the name, demangled if it is mangled and neither form is absurdly long. */
const char *symbol_demangle(struct arena *arena, const char *name);

/* Pointers into a demangled name. */
struct symbol_parts {
    const char *qualified, *bare, *end; /* the function's name, with and without its namespaces */
    const char *arguments_end;          /* template arguments run from `end` to here */
};

struct symbol_parts symbol_split(const char *name);

/* A demangled function's qualified name: no return type, template arguments or parameters. */
const char *symbol_qualified_name(struct arena *arena, const char *name);

/* The same with its template arguments; or, if it has none, with its parameters. */
const char *symbol_with_types(struct arena *arena, const char *name);
