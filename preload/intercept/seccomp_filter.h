/* Reads a seccomp filter, to see whether it could kill the process for a system call of the shim's. */
#ifndef ZERNEL_INTERCEPT_SECCOMP_FILTER_H
#define ZERNEL_INTERCEPT_SECCOMP_FILTER_H

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>

/* It errs towards true: it assumes that any argument is possible, and any call that the shim is not known to avoid. */
bool seccomp_filter_may_kill(const struct sock_filter *program, size_t length);

#endif
