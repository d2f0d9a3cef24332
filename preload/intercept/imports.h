/* Reads the loaded objects' relocations, to see who uses one of NVIDIA's libraries, and which copy of it the loader
 * gave each of them for the functions that the shim does not hook. Slow, and takes the loader's lock. */
#ifndef ZERNEL_INTERCEPT_IMPORTS_H
#define ZERNEL_INTERCEPT_IMPORTS_H

#include "../record/buffer.h"

#include <stdint.h>

struct loaded_object {
    char *path;              /* "" for the program */
    const char *opened_path; /* of the object whose dlopen loaded this one, which may be itself */
    uintptr_t start, end;
    bool is_copy;       /* it is a copy of the library */
    bool uses_library;  /* it refers to some function of it */
    bool uses_symbol;   /* it refers to the symbol that was asked about */
    uintptr_t bound_to; /* a function in the copy that the loader bound it to, or 0 */
};

/* In the order of loading. */
struct loaded_objects {
    struct buffer rows;
};

#define EACH_OBJECT(object, objects)                                                   \
    for (struct loaded_object *object = (struct loaded_object *)(objects)->rows.bytes; \
         (char *)object < (objects)->rows.bytes + (objects)->rows.size; object++)

/* `library` is how the name of a copy's file begins, as "libcudart". */
struct loaded_objects imports_read(const char *library, const char *symbol);

/* NULL if there is none. */
const struct loaded_object *imports_object_at(const struct loaded_objects *objects, const void *address);

void imports_free(struct loaded_objects *objects);

#endif
