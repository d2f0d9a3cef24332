/* Shortens a demangled kernel name for display, and prepares it for search. Results belong to the arena. */
#pragma once

#include "base/arena.h"

/* What a person would call a kernel: the bare function, with the template argument that says what it does, as in
 * "elementwise<MulFunctor>". Different kernels can share one. */
const char *symbol_short_name(struct arena *arena, const char *name);

/* Prepares a name for search: lower case, with an underscore for all punctuation and at each end. The result has the
 * name twice, the second time split at camel case, so "ns::applyRoPE" holds both "_apply_" and "rope_". */
char *symbol_words(struct arena *arena, const char *name);

/* Blanks out a word that would mislead a search. */
void words_erase(char *words, const char *word);
