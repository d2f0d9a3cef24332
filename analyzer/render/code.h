/* Fits lines of Python, C or shell to a width, so that they still mean the same when pasted. */
#pragma once

#include <stdio.h>

#include "base/arena.h"

/* The code must hold only printable characters and newlines. */
void code_write(struct arena *arena, const char *code, int indent, int width, FILE *out);
