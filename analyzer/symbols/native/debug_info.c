#include "symbols/native/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

#include "base/alloc.h"
#include "base/arena.h"
#include "symbols/native/spans.h"

enum { MAX_NESTING = 1024 };

/* The values of spans are indices: into `units` for a unit, and into `functions` for a function. */
struct unit {
    Dwarf_Die die;  /* has the address ranges and the lines */
    Dwarf_Die root; /* has the functions; it is `die` except in split DWARF */
    bool indexed;
    code_spans function_spans;
    ARRAY(Dwarf_Die) functions;
};

struct debug_info {
    Dwarf *dwarf;
    code_spans unit_spans;
    ARRAY(struct unit) units;
    struct arena arena;
};

static void add_ranges(code_spans *spans, Dwarf_Die *die, uint64_t value) {
    Dwarf_Addr base, start, end;
    for (ptrdiff_t offset = 0; (offset = dwarf_ranges(die, offset, &base, &start, &end)) > 0;)
        spans_add(spans, start, end, value);
}

/* libdw's own look-up needs .debug_aranges, which clang leaves out. */
struct debug_info *debug_info_open(Elf *elf) {
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!dwarf)
        return NULL;
    struct debug_info *info = xcalloc(1, sizeof *info);
    info->dwarf = dwarf;
    Dwarf_Die die, split;
    uint8_t type;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, &split) == 0;) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        add_ranges(&info->unit_spans, &die, info->units.count);
        array_push(&info->units, (struct unit){.die = die, .root = split.addr ? split : die});
    }
    spans_sort(&info->unit_spans);
    return info;
}

void debug_info_close(struct debug_info *info) {
    if (!info)
        return;
    array_each(unit, &info->units) {
        array_free(&unit->function_spans);
        array_free(&unit->functions);
    }
    array_free(&info->units);
    array_free(&info->unit_spans);
    arena_free(&info->arena);
    dwarf_end(info->dwarf);
    free(info);
}

static int index_function(Dwarf_Die *die, void *user_data) {
    struct unit *unit = user_data;
    add_ranges(&unit->function_spans, die, unit->functions.count);
    array_push(&unit->functions, *die);
    return DWARF_CB_OK;
}

static Dwarf_Die *find_function(struct unit *unit, uint64_t address) {
    if (!unit->indexed) {
        dwarf_getfuncs(&unit->root, index_function, unit, 0);
        spans_sort(&unit->function_spans);
        unit->indexed = true;
    }
    const struct code_span *span = spans_find(&unit->function_spans, address);
    return span ? &unit->functions.items[span->value] : NULL;
}

/* Moves from a function to the one inlined into it at this address, through any blocks. */
static bool enter_inlined(Dwarf_Die *die, uint64_t address) {
    Dwarf_Die at = *die;
    for (int depth = 0; depth < MAX_NESTING && dwarf_child(&at, &at) == 0; depth++) {
        while (dwarf_haspc(&at, address) <= 0)
            if (dwarf_siblingof(&at, &at) != 0)
                return false;
        if (dwarf_tag(&at) == DW_TAG_inlined_subroutine) {
            *die = at;
            return true;
        }
    }
    return false;
}

static const char *text_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise) {
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : otherwise;
}

static bool follow(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr(die, name, &attribute), die) != NULL;
}

/* A static function has no linkage name, so its name is put together from the scopes that it was declared in. */
static const char *function_name(struct debug_info *info, Dwarf_Die die) {
    const char *name = text_of(&die, DW_AT_linkage_name) ?: text_of(&die, DW_AT_MIPS_linkage_name);
    if (name || !(name = text_of(&die, DW_AT_name)))
        return name ?: "";
    for (int hops = 0; hops < 8 && (follow(&die, DW_AT_abstract_origin) || follow(&die, DW_AT_specification)); hops++)
        continue;

    Dwarf_Die *scopes = NULL;
    int count = dwarf_getscopes_die(&die, &scopes);
    for (int i = 1; i < count - 1; i++) {
        const char *scope = dwarf_diename(&scopes[i]);
        if (scope || dwarf_tag(&scopes[i]) == DW_TAG_namespace)
            name = arena_printf(&info->arena, "%s::%s", scope ?: "(anonymous namespace)", name);
    }
    free(scopes);
    return name;
}

static void set_source_line(struct source_frame *frame, const char *file, Dwarf_Word line) {
    frame->file = file ?: "";
    frame->line = file && line <= INT32_MAX ? (uint32_t)line : 0;
}

static void set_line_at(struct source_frame *frame, struct unit *unit, uint64_t address) {
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line = 0;
    dwarf_lineno(row, &line);
    set_source_line(frame, dwarf_linesrc(row, NULL, NULL), (Dwarf_Word)line);
}

/* An inlined function's entry says where it was called from. */
static void set_call_site(struct source_frame *frame, struct unit *unit, Dwarf_Die *inlined) {
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(&unit->root, &files, NULL);
    set_source_line(frame, dwarf_filesrc(files, number_of(inlined, DW_AT_call_file, SIZE_MAX), NULL, NULL),
                    number_of(inlined, DW_AT_call_line, 0));
}

size_t debug_info_frames(struct debug_info *info, uint64_t address, struct source_frame *frames, size_t capacity) {
    const struct code_span *span = info ? spans_find(&info->unit_spans, address) : NULL;
    if (!span)
        return 0;
    struct unit *unit = &info->units.items[span->value];
    const Dwarf_Die *outermost = find_function(unit, address);
    if (!outermost) {
        frames[0].function = "";
        set_line_at(&frames[0], unit, address);
        return 1;
    }

    /* Frames are found from the outside in, so they fill the array from its end. */
    Dwarf_Die die = *outermost;
    size_t first = capacity;
    for (bool inlined = true; inlined && first > 0;) {
        struct source_frame *frame = &frames[--first];
        frame->function = function_name(info, die);
        if ((inlined = enter_inlined(&die, address)))
            set_call_site(frame, unit, &die);
        else
            set_line_at(frame, unit, address);
    }
    memmove(frames, frames + first, (capacity - first) * sizeof *frames);
    return capacity - first;
}
