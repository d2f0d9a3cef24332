/* Changes the owner of the trace's files. A job that gives up root could no longer open the segment that it began as
 * root. So the files are transferred to its new user first, and back if it becomes root again. For the writer thread,
 * unless a function says otherwise. */
#ifndef ZERNEL_RECORD_OWNER_H
#define ZERNEL_RECORD_OWNER_H

#include <stdbool.h>
#include <sys/types.h>

/* Notes that the process is about to become this user, or for 0 that it is root again. Returns whether that is a
 * change. Any thread may call it. */
bool owner_expect(uid_t user);

/* Gives transferred files back to root, if the process is root and does not expect to become their owner. */
void owner_restore_root(void);

/* Whether the process is about to give up root, and has not yet given its files away. */
bool owner_must_transfer(void);

/* Transfers the open segment to the expected user, and returns false if there is no such user. `folder` holds trace.d/,
 * which is transferred only if this process made it, since it may hold other runs that the user must not delete. */
bool owner_transfer(int folder, int segment, bool has_made_folder);

#endif
