/* Names a trace's native frames from the binaries on this machine, when the report asks for them. A binary is used only
 * if it is the one that ran; otherwise its frames keep their module and offset, and the trace gets a note. */
#pragma once

#include "model/trace.h"
#include "symbols/native/symbol_files.h"

struct native_symbolizer;

/* Becomes the symbolizer of the trace's stacks. `started_ns` is when the process began, on the epoch clock.
 * `symbols` may be NULL. */
struct native_symbolizer *native_symbolizer_attach(struct trace *trace, int64_t started_ns,
                                                   const struct symbol_files *symbols);

/* Returns why the location's binary cannot be used, as a phrase, or NULL if it can. A symbolizer must be attached. */
const char *native_symbolizer_failure(struct trace *trace, const struct location *location);

/* Adds a note to the trace that a binary could not be used. */
void native_note_failure(struct trace *trace, const struct location *location, const char *why);

/* Accepts NULL. */
void native_symbolizer_free(struct native_symbolizer *symbolizer);
