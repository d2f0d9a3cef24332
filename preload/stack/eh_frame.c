#include "eh_frame.h"

#include <dwarf.h>
#include <stddef.h>
#include <string.h>

/* DWARF's numbers for the registers. */
#ifdef __x86_64__
enum { FRAME_POINTER = 6, STACK_POINTER = 7 };
#else
enum { FRAME_POINTER = 29, STACK_POINTER = 31 };
#endif

enum { MAX_REMEMBERED = 4, FORMAT_BITS = 0x0F, RELATION_BITS = 0x70, OPERAND_BITS = 0x3F };

/* A read past the end gives 0, and sets `has_failed`. */
struct cursor {
    uintptr_t at, end;
    bool has_failed;
};

/* A common information entry, which holds what the entries of many functions share. */
struct cie {
    uint64_t code_scale, data_scale, return_register;
    unsigned address_encoding;
    bool has_augmentation;
    struct cursor program;
};

static struct cursor take(struct cursor *cursor, uint64_t size_bytes) {
    cursor->has_failed |= size_bytes > cursor->end - cursor->at;
    uintptr_t start = cursor->at;
    cursor->at = cursor->has_failed ? cursor->end : start + size_bytes;
    return (struct cursor){start, cursor->at, cursor->has_failed};
}

static uint64_t read_fixed(struct cursor *cursor, size_t size_bytes) {
    struct cursor field = take(cursor, size_bytes);
    uint64_t value = 0;
    if (field.at && !field.has_failed)
        memcpy(&value, (const void *)field.at, size_bytes);
    return value;
}

static uint64_t read_leb128(struct cursor *cursor, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = read_fixed(cursor, 1);
        value |= (byte & 0x7F) << shift;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 ? value | ~UINT64_C(0x7F) << shift : value;
    }
    cursor->has_failed = true;
    return 0;
}

static uint64_t read_address(struct cursor *cursor, unsigned encoding) {
    uintptr_t base = (encoding & RELATION_BITS) == DW_EH_PE_pcrel ? cursor->at : 0;
    switch (encoding & FORMAT_BITS) {
    case DW_EH_PE_udata4:
        return base + read_fixed(cursor, 4);
    case DW_EH_PE_sdata4:
        return base + (int32_t)read_fixed(cursor, 4);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return base + read_fixed(cursor, 8);
    default:
        cursor->has_failed = true;
        return 0;
    }
}

/* The header's table has a row for each function, in order of address. Both numbers are offsets from the header. */
struct index_row {
    int32_t function, entry;
};

struct index {
    uintptr_t entries;
    struct cursor rows;
};

static struct index read_index(struct span header) {
    struct cursor cursor = {header.start, header.end, false};
    unsigned version = read_fixed(&cursor, 1), entries_encoding = read_fixed(&cursor, 1);
    unsigned count_encoding = read_fixed(&cursor, 1), row_encoding = read_fixed(&cursor, 1);
    uintptr_t entries = read_address(&cursor, entries_encoding);
    uint64_t count = read_address(&cursor, count_encoding);
    struct cursor rows = take(&cursor, count * sizeof(struct index_row));
    bool is_usable = version == 1 && row_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) && !rows.has_failed;
    return is_usable ? (struct index){entries, rows} : (struct index){0};
}

uintptr_t eh_frame_address(struct span header) {
    return read_index(header).entries;
}

/* The entry of the last function that begins at or before the instruction, or 0. */
static uintptr_t search_index(struct span header, uintptr_t instruction) {
    struct cursor rows = read_index(header).rows;
    uintptr_t entry = 0;
    for (size_t low = 0, high = (rows.end - rows.at) / sizeof(struct index_row); low < high;) {
        size_t middle = (low + high) / 2;
        struct index_row row;
        memcpy(&row, (const void *)(rows.at + middle * sizeof row), sizeof row);
        if (header.start + row.function <= instruction) {
            entry = header.start + row.entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return entry;
}

static struct cursor open_entry(struct span entries, uintptr_t address) {
    if (address < entries.start || address >= entries.end)
        return (struct cursor){.has_failed = true};
    struct cursor cursor = {address, entries.end, false};
    uint64_t size_bytes = read_fixed(&cursor, 4);
    return take(&cursor, size_bytes);
}

static bool read_cie(struct cursor cursor, struct cie *cie) {
    uint64_t id = read_fixed(&cursor, 4), version = read_fixed(&cursor, 1);
    struct cursor letters = cursor;
    while (read_fixed(&cursor, 1))
        continue;
    *cie = (struct cie){.address_encoding = DW_EH_PE_absptr};
    cie->code_scale = read_leb128(&cursor, false);
    cie->data_scale = read_leb128(&cursor, true);
    cie->return_register = version == 1 ? read_fixed(&cursor, 1) : read_leb128(&cursor, false);

    /* Each letter announces a field of the augmentation data. A signal's frame, 'S', ends the walk. */
    struct cursor data = {0};
    for (uint64_t letter; (letter = read_fixed(&letters, 1));) {
        if (letter == 'z') {
            cie->has_augmentation = true;
            data = take(&cursor, read_leb128(&cursor, false));
        } else if (letter == 'R') {
            cie->address_encoding = read_fixed(&data, 1);
        } else if (letter == 'P') {
            read_address(&data, read_fixed(&data, 1));
        } else if (letter == 'L') {
            read_fixed(&data, 1);
        } else {
            return false;
        }
    }
    cie->program = cursor;
    return !id && (version == 1 || version == 3) && !cursor.has_failed && !data.has_failed;
}

/* The state of the interpreter of an entry's call frame instructions. */
struct interpreter {
    struct cie cie;
    uintptr_t location;
    struct frame_rule rule, initial, remembered[MAX_REMEMBERED];
    unsigned depth;
    struct frame_location ignored;
};

static enum frame_base base_of(uint64_t number) {
    return number == STACK_POINTER ? BASE_STACK_POINTER : number == FRAME_POINTER ? BASE_FRAME_POINTER : BASE_UNKNOWN;
}

static struct frame_location *location_of(struct interpreter *state, struct frame_rule *rule, uint64_t number) {
    if (number == state->cie.return_register)
        return &rule->return_address;
    return number == FRAME_POINTER ? &rule->frame_pointer : &state->ignored;
}

/* Compilers write just one form for functions that make calls: a register plus an offset, perhaps then loaded. */
static struct frame_location read_expression(struct cursor *program, bool is_loaded) {
    struct cursor expression = take(program, read_leb128(program, false));
    struct frame_location slot_location = {.base = base_of(read_fixed(&expression, 1) - DW_OP_breg0)};
    slot_location.offset = read_leb128(&expression, true);
    bool is_known = (!is_loaded || read_fixed(&expression, 1) == DW_OP_deref) && expression.at == expression.end;
    return is_known && !expression.has_failed ? slot_location : (struct frame_location){0};
}

static bool execute_for_register(struct interpreter *state, struct cursor *program, unsigned code, uint64_t number) {
    struct frame_location *slot_location = location_of(state, &state->rule, number);
    switch (code) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        *slot_location = (struct frame_location){BASE_CFA, read_leb128(program, code != DW_CFA_offset_extended) *
                                                               state->cie.data_scale};
        return true;
    case DW_CFA_restore_extended:
        *slot_location = *location_of(state, &state->initial, number);
        return true;
    case DW_CFA_same_value:
        slot_location->base = BASE_UNCHANGED;
        return true;
    case DW_CFA_expression:
        *slot_location = read_expression(program, false);
        return true;
    case DW_CFA_register:
        read_leb128(program, false);
        /* fall through */
    case DW_CFA_undefined:
        slot_location->base = BASE_UNKNOWN;
        return true;
    default:
        return false;
    }
}

static bool execute(struct interpreter *state, struct cursor *program) {
    struct frame_rule *rule = &state->rule;
    unsigned code = read_fixed(program, 1), operand = code & OPERAND_BITS;
    switch (code == operand ? code : code - operand) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state:
        return true;
    case DW_CFA_GNU_args_size:
        read_leb128(program, false);
        return true;
    case DW_CFA_advance_loc:
        state->location += operand * state->cie.code_scale;
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        state->location += read_fixed(program, 1 << (code - DW_CFA_advance_loc1)) * state->cie.code_scale;
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_register:
        rule->cfa.base = base_of(read_leb128(program, false));
        rule->is_cfa_saved = false;
        if (code == DW_CFA_def_cfa_register)
            return true;
        /* fall through */
    case DW_CFA_def_cfa_offset:
        rule->cfa.offset = read_leb128(program, false);
        return true;
    case DW_CFA_def_cfa_expression:
        rule->cfa = read_expression(program, true);
        rule->is_cfa_saved = true;
        return true;
    case DW_CFA_remember_state:
        if (state->depth == MAX_REMEMBERED)
            return false;
        state->remembered[state->depth++] = *rule;
        return true;
    case DW_CFA_restore_state:
        if (!state->depth)
            return false;
        *rule = state->remembered[--state->depth];
        return true;
    case DW_CFA_offset:
        return execute_for_register(state, program, DW_CFA_offset_extended, operand);
    case DW_CFA_restore:
        return execute_for_register(state, program, DW_CFA_restore_extended, operand);
    default:
        return execute_for_register(state, program, code, read_leb128(program, false));
    }
}

static bool run_until(struct interpreter *state, struct cursor program, uintptr_t instruction) {
    while (program.at < program.end && state->location <= instruction)
        if (!execute(state, &program))
            return false;
    return !program.has_failed;
}

bool eh_frame_find_rule(const struct eh_frame *tables, uintptr_t instruction, struct frame_rule *rule) {
    struct interpreter state = {.rule.frame_pointer.base = BASE_UNCHANGED};
    struct cursor entry = open_entry(tables->entries, search_index(tables->header, instruction));
    uintptr_t cie_address = entry.at;
    cie_address -= read_fixed(&entry, 4);
    if (!read_cie(open_entry(tables->entries, cie_address), &state.cie))
        return false;

    state.location = read_address(&entry, state.cie.address_encoding);
    uint64_t function_bytes = read_address(&entry, state.cie.address_encoding & FORMAT_BITS);
    if (state.cie.has_augmentation)
        take(&entry, read_leb128(&entry, false));
    if (instruction - state.location >= function_bytes || !run_until(&state, state.cie.program, instruction))
        return false;
    state.initial = state.rule;
    if (!run_until(&state, entry, instruction))
        return false;
    *rule = state.rule;
    return true;
}
