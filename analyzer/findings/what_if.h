/* The changes that the user asks replay to try: "kernels=2x", "fix=input-stall". docs/replay.md lists them. */
#pragma once

#include "analysis/summary.h"
#include "base/error.h"
#include "replay/edits.h"

enum what_if_kind {
    WHAT_IF_KERNELS,
    WHAT_IF_CATEGORY,
    WHAT_IF_KERNEL,
    WHAT_IF_HOST,
    WHAT_IF_COPIES,
    WHAT_IF_FIX,
    WHAT_IF_ALL_FIXES
};

struct what_if {
    enum what_if_kind kind;
    const char *text;    /* as it was given */
    const char *pattern; /* of kernels' names */
    size_t index;        /* the category, or the rule */
    double speed;
};

/* Zeroed, there are none. */
struct what_ifs {
    ARRAY(struct what_if) list;
    struct arena arena;
};

/* Adds one change, or several with commas between. Returns NULL, or else what the text should have been. */
const char *what_ifs_add(struct what_ifs *what_ifs, const char *text);

/* Fails if a kernel or category that they name is not in the run. */
int what_ifs_check(const struct what_ifs *what_ifs, const struct summary *summary, struct error *err);

/* For each name that they give, a space and a sentence on what it matches, which may be more or less than was meant. */
const char *what_ifs_matches_in_words(const struct what_ifs *what_ifs, const struct summary *summary,
                                      struct arena *arena);

/* Adds the edits of all but the fixes, which their rules make. */
void what_ifs_edit(const struct what_ifs *what_ifs, const struct window *window, struct edits *edits);

void what_ifs_free(struct what_ifs *what_ifs);
