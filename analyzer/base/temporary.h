/* Files and folders that must not outlive this program, even if Ctrl-C or a closed pipe ends it. Only the main thread
 * may change the list, and only while no other runs. */
#pragma once

/* Call this at start-up. A signal that is ignored, as under nohup, stays ignored. */
void temporaries_remove_on_exit(void);

/* The path is copied. */
void temporary_add(const char *path);

/* Deletes it now, with all that is in it, whether or not it was added. Links and mounts are not followed. */
void temporary_remove(const char *path);
