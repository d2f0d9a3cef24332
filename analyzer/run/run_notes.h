/* Writes the report's notes on which run was chosen, which others were skipped, and what the chosen one lacks. */
#pragma once

#include "run/catalog.h"
#include "run/discover.h"

/* Call it after catalog_choose. */
void run_notes_add(struct discovery *discovery, const struct catalog *catalog);

/* Returns the path that names a whole run: `folder`/<host>.<pid>.<start>, where `folder` is its trace.d/. */
const char *run_path(struct arena *arena, const char *folder, const struct run_info *run);

/* Returns when the run was last seen, in local time: "2025-06-01 14:03:22". */
const char *run_end_in_words(struct arena *arena, const struct run_info *run);
