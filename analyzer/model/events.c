#include "model/events.h"

const char *direction_name(enum direction direction) {
    static const char *const names[DIRECTION_COUNT] = {
        [DIRECTION_UNKNOWN] = "unknown",  [DIRECTION_HTOD] = "HtoD",        [DIRECTION_DTOH] = "DtoH",
        [DIRECTION_DTOD] = "DtoD",        [DIRECTION_HTOH] = "HtoH",        [DIRECTION_PTOP] = "PtoP",
        [DIRECTION_HTOA] = "HtoA",        [DIRECTION_ATOH] = "AtoH",        [DIRECTION_ATOA] = "AtoA",
        [DIRECTION_ATOD] = "AtoD",        [DIRECTION_DTOA] = "DtoA",        [DIRECTION_UVM_HTOD] = "UvmHtoD",
        [DIRECTION_UVM_DTOH] = "UvmDtoH", [DIRECTION_UVM_DTOD] = "UvmDtoD",
    };
    return names[direction];
}
