/* Every command writes its files through this. A file is written under a temporary name and renamed when complete, so
 * neither a failure nor Ctrl-C spoils an earlier one or leaves a partial one. It keeps the mode and owner of the file
 * that it replaces, and a symbolic link stays a link. It never replaces an input (see base/inputs.h) or a trace. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

struct output_file {
    FILE *file;
    const char *name;
    char *path;   /* the temporary name; NULL if it is written in place, as a pipe or a device is */
    char *target; /* the name, with links resolved */
    bool replaces;
};

/* Fails as output_file_open would, so that a command can refuse before long work. */
int output_file_check(const char *name, bool replaces, struct error *err);

/* Set `replaces` only for a file that the user has named. */
int output_file_open(struct output_file *output, const char *name, bool replaces, struct error *err);

/* For output that copies all of `source`: removes from a new file the permissions that others lack on the source. */
void output_file_keep_private(const struct output_file *output, const char *source);

/* Keeps the file if `rc` is 0 and all of it was written. Returns `rc`, or -1 if it was not. */
int output_file_close(struct output_file *output, int rc, struct error *err);
