/* What a traced run needs before it starts: the shim, a GPU, a folder of its own and an environment. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Finds libzernel_trace.so beside this program or in ../lib. Returns NULL after a failure. */
const char *setup_find_shim(struct arena *arena, struct error *err);

/* Fails with the reason unless CUDA starts here and has a device. A child process loads the driver, so this one does
 * not. */
int setup_check_gpu(struct error *err);

/* Makes a new folder and returns its path: PARENT/NAME-1, or the next that is free. A NULL parent means $TMPDIR,
 * and a temporary folder: see base/temporary.h. */
const char *setup_make_folder(struct arena *arena, const char *parent, const char *name, struct error *err);

#define HOOK_FOLDER "hook"

/* Writes a start-up hook to HOOK_FOLDER in the folder. Returns the PYTHONPATH setting that runs it, or NULL. */
const char *setup_install_hook(struct arena *arena, const char *folder, const char *source, struct error *err);

/* Returns "NAME=entry:", followed by what the variable holds now. */
const char *setup_prepend_to_variable(struct arena *arena, const char *name, const char *entry);
