/* Writes a run as one file that needs nothing else to be read. */
#pragma once

#include "import/pack/records.h"
#include "run/discover.h"
#include "symbols/native/symbol_files.h"

#define DEFAULT_PACK "trace" PACK_SUFFIX

/* A NULL path means DEFAULT_PACK, which is never replaced. Prints what was packed, and which binaries were missing. */
int pack_save(struct discovery *run, const struct symbol_files *symbols, const char *path, struct error *err);
