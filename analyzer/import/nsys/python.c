/* Reads the NVTX events that Nsight itself adds to a Python process. The GIL's trace is ranges with fixed names. A
 * Python sample is a mark with no name, whose payload is the stack. The payload also has a state, which is not used: it
 * says "Running" of a thread that sleeps. */
#include "base/text.h"
#include "import/nsys/loader.h"
#include "model/bounds.h"

struct sample_payload {
    struct payload_header header;
    uint64_t thread_state_id;
    uint32_t state, frame_count;
};

/* These follow the payload, innermost first. The names are ids in StringIds. */
struct sample_frame {
    int64_t function, file;
    uint32_t line, padding;
};

/* The export lists each payload's layout, and samples are read only if it is the one above. */
static bool has_known_layout(struct nsys_loader *loader, int64_t domain) {
    static const struct {
        const char *name;
        int64_t offset;
    } fields[] = {
        {"Frames count", offsetof(struct sample_payload, frame_count) - sizeof(struct payload_header)},
        {"Frames", sizeof(struct sample_payload) - sizeof(struct payload_header)},
        {"Function", offsetof(struct sample_frame, function)},
        {"File", offsetof(struct sample_frame, file)},
        {"Line", offsetof(struct sample_frame, line)},
    };
    unsigned found = 0;
    database_each(loader->database, "NVTX_PAYLOAD_SCHEMA_ENTRIES", row, domainId, name, offset) {
        for (size_t i = 0; row.domainId.number == domain && i < COUNT_OF(fields); i++)
            found |=
                (unsigned)(strcmp(row.name.text, fields[i].name) == 0 && cell_or(row.offset, 0) == fields[i].offset)
                << i;
    }
    return found == (1U << COUNT_OF(fields)) - 1;
}

void nsys_find_python_samples(struct nsys_loader *loader) {
    int64_t domain = UNKNOWN;
    database_each(loader->database, "NVTX_PAYLOAD_SCHEMAS", row, domainId, name) {
        if (strcmp(row.name.text, "Python Periodic Sampling") == 0)
            *idmap_slot(&loader->python_domains, (uint64_t)(domain = row.domainId.number)) = true;
    }
    loader->knows_python_layout = domain != UNKNOWN && has_known_layout(loader, domain);
}

/* Nsight escapes Python's names as for HTML: "&lt;module&gt;". */
static uint32_t unescaped_label(struct nsys_loader *loader, int64_t string_id) {
    static const char *const entities[] = {"&lt;", "&gt;", "&amp;", "&quot;", "&apos;"};
    uint32_t *label = idmap_slot(&loader->python_names, (uint64_t)string_id);
    if (*label)
        return *label;
    char plain[MAX_LABEL_BYTES];
    size_t length = 0;
    for (const char *text = nsys_text(loader, (struct cell){.number = string_id}); *text && length < sizeof plain;) {
        const char *const *entity = array_find(known, array_of(entities), text_starts_with(text, *known));
        plain[length++] = *(entity ? &"<>&\"'"[entity - entities] : text);
        text += entity ? strlen(*entity) : 1;
    }
    return *label = strtab_intern(&loader->trace->strings, plain, length);
}

static uint32_t stack_of(struct nsys_loader *loader, struct cell blob) {
    struct sample_payload payload;
    struct sample_frame frame;
    if (blob.blob_bytes < sizeof payload)
        return 0;
    memcpy(&payload, blob.blob, sizeof payload);
    if (payload.frame_count != (blob.blob_bytes - sizeof payload) / sizeof frame)
        return 0;

    struct stacks *stacks = &loader->trace->stacks;
    uint32_t stack = 0;
    for (size_t i = MIN(payload.frame_count, MAX_FRAMES); i-- > 0;) {
        memcpy(&frame, blob.blob + sizeof payload + i * sizeof frame, sizeof frame);
        struct location location = {LOCATION_PYTHON, .line = frame.line};
        location.function = unescaped_label(loader, frame.function);
        location.file = unescaped_label(loader, frame.file);
        stack = stacks_add_frame(stacks, stack, stacks_add_location(stacks, location));
    }
    return stack;
}

bool nsys_take_python_sample(struct nsys_loader *loader, struct cell domain, struct cell thread, struct cell time,
                             struct cell payload) {
    if (!idmap_get(&loader->python_domains, (uint64_t)domain.number))
        return false;
    loader->lacks_python_payloads |= !payload.blob_bytes;
    uint32_t stack = loader->knows_python_layout ? stack_of(loader, payload) : 0;
    struct observation *seen = stack ? nsys_observe(loader, SOURCE_PYTHON_SAMPLE, thread, time, time) : NULL;
    if (seen)
        seen->stack = stack;
    return true;
}

bool nsys_take_gil_range(struct nsys_loader *loader, const char *name, struct cell thread, struct cell start,
                         struct cell end) {
    bool holds = strcmp(name, "Holding GIL") == 0;
    if (!holds && strcmp(name, "Waiting for GIL") != 0)
        return false;
    nsys_observe(loader, holds ? SOURCE_GIL_HOLD : SOURCE_GIL_WAIT, thread, start, end);
    return true;
}
