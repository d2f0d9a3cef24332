/* Reads a module's .eh_frame_hdr and .eh_frame, as the LSB and section 6.4 of DWARF 4 describe them, for what a walk of
 * return addresses needs. It reads nothing outside the spans that it is given, takes no lock and allocates nothing. */
#ifndef ZERNEL_STACK_EH_FRAME_H
#define ZERNEL_STACK_EH_FRAME_H

#include <stdbool.h>
#include <stdint.h>

struct span {
    uintptr_t start, end;
};

struct eh_frame {
    struct span header;
    struct span entries; /* any readable memory that holds .eh_frame */
};

/* The CFA, or canonical frame address, is the caller's stack pointer. */
enum frame_base { BASE_UNKNOWN, BASE_UNCHANGED, BASE_STACK_POINTER, BASE_FRAME_POINTER, BASE_CFA };

struct frame_location {
    enum frame_base base;
    int64_t offset;
};

/* How to get from a frame to its caller's. */
struct frame_rule {
    struct frame_location cfa;
    bool is_cfa_saved; /* `cfa` says where it is stored, as in a frame that was realigned */
    struct frame_location return_address, frame_pointer; /* where each is stored */
};

/* Where the header says that .eh_frame begins, or 0. */
uintptr_t eh_frame_address(struct span header);

/* False if the tables do not cover this instruction, or say something that is not understood. */
bool eh_frame_find_rule(const struct eh_frame *tables, uintptr_t instruction, struct frame_rule *rule);

#endif
