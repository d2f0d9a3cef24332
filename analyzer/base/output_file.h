/* How every command writes a file. The file takes its name only when it is whole, so neither a failure nor Ctrl-C
 * spoils an earlier one or leaves a part behind. It keeps the mode and owner of the one that it replaces, and a
 * symbolic link stays a link. It never replaces an input (see base/inputs.h) or a trace that the shim wrote. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

struct output_file {
    FILE *file;
    const char *name;
    char *path;   /* where it lies meanwhile; NULL if it is written in place, as a pipe or a device is */
    char *target; /* the name, with links resolved */
    bool replaces;
};

/* Fails as output_file_open would, so that a command can refuse before long work. */
int output_file_check(const char *name, bool replaces, struct error *err);

/* Only a file that the user has named may be replaced. */
int output_file_open(struct output_file *output, const char *name, bool replaces, struct error *err);

/* For a copy of all that `source` holds: a new file gives others no right that they lack there. */
void output_file_keep_private(const struct output_file *output, const char *source);

/* Keeps the file if `rc` is 0 and all of it was written. Returns `rc`, or -1 if it was not. */
int output_file_close(struct output_file *output, int rc, struct error *err);
