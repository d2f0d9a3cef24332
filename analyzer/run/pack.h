/* Writes a run as one file that needs nothing else to be read. */
#pragma once

#include <stdio.h>

#include "run/discover.h"
#include "symbols/native/symbol_files.h"

/* Adds a sentence to `lacking` for each binary whose frames have no names. The caller checks `out` for errors. */
int pack_write(const struct discovery *run, const struct symbol_files *symbols, FILE *out,
               struct strtab *missing_binaries, struct error *err);
