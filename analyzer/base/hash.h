/* The hashing libraries, both header-only: xxHash for bytes, and khash for tables, with the allocator that cannot fail.
 * Include this in place of their own headers. */
#pragma once

#include "base/alloc.h"

#define XXH_INLINE_ALL
#define kcalloc(count, size) xcalloc(count, size)
#define kmalloc(size) xreallocarray(NULL, size, 1)
#define krealloc(pointer, size) xreallocarray(pointer, size, 1)

#include <htslib/khash.h>
#include <xxhash.h>
