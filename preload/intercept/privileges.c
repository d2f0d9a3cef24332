/* Tells the writer when the job gives up root or takes it back: see record/owner.h.
 * These may run in a child of vfork. */
#include "../record/destination.h"
#include "../record/owner.h"
#include "../record/process.h"
#include "../record/writer.h"
#include "../session/session.h"
#include "glibc_hook.h"

#include <errno.h>
#include <unistd.h>

static void wait_for_writer(void) {
    int saved_errno = errno;
    writer_save(SECOND);
    errno = saved_errno;
}

static bool is_traced(void) {
    return session_is_open() && getpid() == process.pid;
}

/* Root must not write in another user's folder in $TMPDIR, so the queued rows are written before root returns. */
static void before_change(uid_t user) {
    if (!is_traced() || user == (uid_t)-1)
        return;
    if (geteuid() == 0 ? user != 0 && owner_expect(user) : user == 0 && destination.is_temporary)
        wait_for_writer();
}

/* The call may have failed, or have brought root back. */
static void after_change(void) {
    if (is_traced() && geteuid() == 0 && owner_expect(0))
        wait_for_writer();
}

/* Each has the new effective user as `user`. */
#define SETTER_HOOK(name, params, args) \
    GLIBC_HOOK(name);                   \
    EXPORT int name params {            \
        before_change(user);            \
        int result = REAL(name) args;   \
        after_change();                 \
        return result;                  \
    }
SETTER_HOOK(setuid, (uid_t user), (user))
SETTER_HOOK(seteuid, (uid_t user), (user))
SETTER_HOOK(setreuid, (uid_t real_user, uid_t user), (real_user, user))
SETTER_HOOK(setresuid, (uid_t real_user, uid_t user, uid_t saved), (real_user, user, saved))
