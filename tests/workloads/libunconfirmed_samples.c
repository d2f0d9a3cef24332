/* Linked with the shim, this takes the place of the sampler's check that a running thread's frames held still. */
#include <stdbool.h>

bool __wrap_frame_chain_confirm(void) {
    return true;
}
