/* Builds Python programs that change how a script runs, from the files in job/patches. Each file must have this form:
 * its imports from Python's library, an empty line, any imports from other patches, two empty lines, its definitions.
 */
#pragma once

#include "base/arena.h"

/* `names` are those of the files, without ".py" and separated by spaces; the patches that they import from are added.
 * The program is their imports, then `first`, their definitions, and `last`. */
const char *patches_join(struct arena *arena, const char *names, const char *first, const char *last);

/* Returns a Python expression for a file's name, whatever its bytes. The expression may need `os`. */
const char *python_path(struct arena *arena, const char *path);
