/* Tells which collective a kernel, function or range of NCCL's is for. */
#pragma once

#include "model/collective.h"

/* Whether a kernel, mangled or not, is one of NCCL's. */
bool collective_is_kernel(const char *name);

/* The operation that a kernel, a function or a PyTorch collective is named for, in any case and spelling. */
enum collective_kind collective_kind_of(const char *name);

/* Whether PyTorch made this range around a call to NCCL, as in "nccl:all_to_all". */
bool collective_is_range(const char *name);
