/* A program that also runs without a GPU may refer to the driver or NCCL weakly, and test the address to see whether
 * the library is there. The loader binds such a reference to the shim's hook, so this makes it null if the library is
 * absent. */
#ifndef ZERNEL_INTERCEPT_WEAK_REFERENCES_H
#define ZERNEL_INTERCEPT_WEAK_REFERENCES_H

/* Call it for an object from dlopen, before the job gets one of its symbols. Objects that came with the program are
 * handled at load time. May change errno and dlerror. */
void weak_references_clear(void *handle);

#endif
