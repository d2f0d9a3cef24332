/* Reads PyTorch's details of a collective. They are on the operator `record_param_comms`, and since 2024 on the
 * kernel. */
#include "base/text.h"
#include "import/kineto/loader.h"
#include "knowledge/nccl_name.h"

static struct element_type element_named(const char *name) {
    static const struct {
        const char *prefix; /* of a c10::ScalarType's name; the first match wins */
        struct element_type element;
    } types[] = {
        {"Float8", {"fp8", 8}}, {"Float4", {"fp4", 8}},   {"Float", {"fp32", 32}}, {"BFloat16", {"bf16", 16}},
        {"Half", {"fp16", 16}}, {"Double", {"fp64", 64}}, {"Long", {"int64", 64}}, {"Int", {"int32", 32}},
        {"Byte", {"uint8", 8}}, {"Bool", {"uint8", 8}},   {"Char", {"int8", 8}},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_starts_with(name, types[i].prefix))
            return types[i].element;
    return (struct element_type){0};
}

/* A process group has the same name, or in older traces the same ranks, on each of its members. Digests store this hash
 * of them, so it must stay FNV-1a. */
static uint64_t communicator_of(const struct object *object) {
    const char *name = object_text(object, FIELD_GROUP_NAME), *ranks = object_text(object, FIELD_GROUP_RANKS);
    uint64_t hash = UINT64_C(14695981039346656037);
    for (const char *at = name; *at; at++)
        hash = (hash ^ (uint8_t)*at) * UINT64_C(1099511628211);
    for (const char *at = ranks; *at; at++)
        hash = (hash ^ (uint8_t)*at) * UINT64_C(1099511628211);
    return *name || *ranks ? hash : 0;
}

static int64_t number_below(const struct object *object, enum field field, int64_t limit) {
    int64_t number = object_integer(object, field, UNKNOWN);
    return number >= 0 && number < limit ? number : UNKNOWN;
}

void loader_describe_collective(struct loader *loader, const struct object *object, struct collective where) {
    const char *name = object_text(object, FIELD_COLLECTIVE);
    if (!*name || strcmp(name, "wait") == 0)
        return;
    struct element_type element = element_named(object_text(object, FIELD_ELEMENT_TYPE));
    int64_t count = MAX(number_below(object, FIELD_IN_ELEMENTS, EVENT_VALUE_MAX / 8),
                        number_below(object, FIELD_OUT_ELEMENTS, EVENT_VALUE_MAX / 8));
    enum collective_kind kind = collective_kind_of(name);
    where.kind = collective_is_point_to_point(kind) ? COLLECTIVE_SEND_RECEIVE : kind;
    where.communicator = communicator_of(object);
    where.bytes = element.name && count != UNKNOWN ? count * (element.bits / 8) : UNKNOWN;
    where.type = element.name ? strtab_id(&loader->trace->strings, element.name) : 0;
    where.rank = number_below(object, FIELD_GROUP_RANK, INT32_MAX);
    where.size = number_below(object, FIELD_GROUP_SIZE, INT32_MAX) ?: UNKNOWN;
    uint32_t ranks = strtab_id(&loader->trace->strings, object_text(object, FIELD_GROUP_RANKS));
    array_push(&loader->recording->collective_details, (struct collective_details){where, ranks});
}
