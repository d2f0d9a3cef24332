#include "symbols/native/symbolizer.h"

#include "base/alloc.h"
#include "model/bounds.h"
#include "symbols/native/binary.h"
#include "symbols/native/debug_info.h"

enum { MAX_BINARIES = 1024 };

struct module {
    struct binary *binary; /* NULL if it cannot be used */
    struct debug_info *debug_info;
    const char *failure; /* why it cannot be used */
};

struct native_symbolizer {
    struct trace *trace;
    int64_t started_ns;
    const struct symbol_files *symbols;
    ARRAY(struct module) modules;
    struct idmap positions; /* by path and build id: the index + 1 */
};

static const char *stamp_of(const struct trace *trace, uint32_t path) {
    const struct property *stamp = array_find(binary, &trace->binaries, binary->name == path);
    return stamp ? trace_text(trace, stamp->value) : NULL;
}

static struct module open_module(const struct native_symbolizer *symbolizer, const struct location *location) {
    const char *path = trace_text(symbolizer->trace, location->module), *why;
    const char *build_id = trace_text(symbolizer->trace, location->build_id);
    const char *other_path = symbol_files_find(symbolizer->symbols, build_id);
    struct binary_identity identity = {symbolizer->started_ns, stamp_of(symbolizer->trace, location->module)};
    struct binary *binary = binary_open(path, build_id, &identity, other_path, &why);
    if (!binary)
        return (struct module){.failure = why};
    return (struct module){.binary = binary, .debug_info = debug_info_open(binary_debug_elf(binary))};
}

static const struct module *find_module(struct native_symbolizer *symbolizer, const struct location *location) {
    uint64_t key = idmap_pair(location->module, location->build_id);
    uint32_t position = idmap_get(&symbolizer->positions, key);
    if (!position && location->module && symbolizer->modules.count < MAX_BINARIES) {
        array_push(&symbolizer->modules, open_module(symbolizer, location));
        position = *idmap_slot(&symbolizer->positions, key) = (uint32_t)symbolizer->modules.count;
    }
    return position ? &symbolizer->modules.items[position - 1] : NULL;
}

const char *native_symbolizer_failure(struct trace *trace, const struct location *location) {
    const struct module *module = find_module(trace->stacks.symbolizer.user_data, location);
    return module ? module->failure : NULL;
}

void native_note_failure(struct trace *trace, const struct location *location, const char *why) {
    trace_note(trace, NOTE_INFO, "%s %s, so its frames are shown as offsets.%s", trace_text(trace, location->module),
               why, location->build_id ? " --symbols DIR finds it elsewhere." : "");
}

/* Compilers name the pieces and copies of a function like "advance.constprop.0", and linkers add "@@VERSION".
 * Rust's older mangling has dots of its own, all before the hash. */
static uint32_t function_id(struct trace *trace, const char *symbol) {
    const char *end = strchr(symbol, '$') ? strstr(symbol, "17h") ?: symbol : symbol;
    return label_intern(&trace->strings, symbol, (size_t)(end - symbol) + strcspn(end, ".@"));
}

static size_t name_location(void *user_data, struct location locations[MAX_INLINED_FRAMES]) {
    struct native_symbolizer *symbolizer = user_data;
    struct trace *trace = symbolizer->trace;
    const struct location unnamed = locations[0];
    const struct module *module = find_module(symbolizer, &unnamed);
    if (module && module->failure)
        native_note_failure(trace, &unnamed, module->failure);
    if (!module || !module->binary)
        return 1;

    /* A return address is that of the instruction after the call, which may belong to the next line or function. */
    uint64_t address = unnamed.offset - 1;
    struct source_frame frames[MAX_INLINED_FRAMES];
    size_t count = debug_info_frames(module->debug_info, address, frames, MAX_INLINED_FRAMES);
    for (size_t i = 0; i < count; i++) {
        locations[i] = unnamed;
        locations[i].function = label_id(&trace->strings, frames[i].function);
        locations[i].file = frames[i].line ? label_id(&trace->strings, frames[i].file) : 0;
        locations[i].line = locations[i].file ? frames[i].line : 0;
    }

    count = MAX(count, 1);
    const char *symbol = locations[count - 1].function ? NULL : binary_symbol(module->binary, address);
    if (symbol)
        locations[count - 1].function = function_id(trace, symbol);
    return count;
}

struct native_symbolizer *native_symbolizer_attach(struct trace *trace, int64_t started_ns,
                                                   const struct symbol_files *symbols) {
    struct native_symbolizer *symbolizer = xcalloc(1, sizeof *symbolizer);
    symbolizer->trace = trace;
    symbolizer->started_ns = started_ns;
    symbolizer->symbols = symbols;
    trace->stacks.symbolizer = (struct symbolizer){name_location, symbolizer};
    return symbolizer;
}

void native_symbolizer_free(struct native_symbolizer *symbolizer) {
    if (!symbolizer)
        return;
    symbolizer->trace->stacks.symbolizer = (struct symbolizer){0};
    array_each(module, &symbolizer->modules) {
        debug_info_close(module->debug_info);
        binary_close(module->binary);
    }
    array_free(&symbolizer->modules);
    idmap_free(&symbolizer->positions);
    free(symbolizer);
}
