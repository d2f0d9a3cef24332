/* Who owns the trace's files. A job that gives up root could no longer open the segment that it began as root, so the
 * files go to its new user first, and come back if it is root again. For the writer thread, unless it says otherwise.
 */
#ifndef ZERNEL_RECORD_OWNER_H
#define ZERNEL_RECORD_OWNER_H

#include <stdbool.h>
#include <sys/types.h>

/* For any thread: the process is about to be this user, or for 0 is root again. Returns whether that is news. */
bool owner_expect(uid_t user);

/* Takes back what another user has, if the process is root and does not expect to be that user. */
void owner_restore_root(void);

/* Whether the process is about to give up root, and has not yet given its files away. */
bool owner_must_transfer(void);

/* Gives the open segment to the expected user, if there is one. `folder` holds trace.d/, which may hold other runs that
 * are not that user's to delete, so it goes too only if this process made it. Returns whether there is one. */
bool owner_transfer(int folder, int segment, bool has_made_folder);

#endif
