/* Reads notes.txt, in which start-up hooks record facts about the job that a trace lacks. patches/note.py writes it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/arena.h"

enum { MAX_NOTE_BYTES = 2048 };

/* Opens the notes in a job's folder, or returns NULL if there are none yet. The caller closes the file. */
FILE *notes_open(const char *folder);

/* notes_find returns the rest of the first line that begins with this text, or NULL. */
const char *notes_find(struct arena *arena, const char *folder, const char *text);
bool notes_have(const char *folder, const char *text);
