#include "digest/codec.h"

#include "format/trace_chunk.h"

static const int64_t MAX_COUNT = INT64_C(1) << 44;

void code_bytes(struct codec *codec, void *bytes, size_t size) {
    if (!size)
        return;
    if (codec->out) {
        array_append(codec->out, &((byte_list){bytes, size, size}));
        return;
    }
    codec->failed |= size > (size_t)(codec->end - codec->next);
    if (codec->failed)
        return;
    memcpy(bytes, codec->next, size);
    codec->next += size;
}

/* The value is zigzag-encoded, and written seven bits to a byte, lowest first. */
static void write_varint(struct codec *codec, int64_t value) {
    uint64_t bits = trace_zigzag((uint64_t)value);
    for (; bits >= 0x80; bits >>= 7)
        array_push(codec->out, (uint8_t)(bits | 0x80));
    array_push(codec->out, (uint8_t)bits);
}

static int64_t read_varint(struct codec *codec) {
    uint64_t bits = 0;
    for (int shift = 0; shift < 64 && codec->next < codec->end && !codec->failed; shift += 7) {
        bits |= (uint64_t)(*codec->next & 0x7f) << shift;
        if (*codec->next++ < 0x80)
            return (int64_t)trace_unzigzag(bits);
    }
    codec->failed = true;
    return 0;
}

void code_within(struct codec *codec, int64_t *value, int64_t least, int64_t most) {
    int64_t coded = codec->out ? *value : read_varint(codec);
    codec->failed |= coded < least || coded > most;
    if (codec->out)
        write_varint(codec, coded);
    else
        *value = codec->failed ? 0 : coded;
}

void code_number(struct codec *codec, int64_t *value) {
    code_within(codec, value, UNKNOWN, EVENT_VALUE_MAX);
    codec->failed |= *value != UNKNOWN && *value < -EVENT_VALUE_MAX;
}

void code_count(struct codec *codec, int64_t *value) {
    code_within(codec, value, 0, MAX_COUNT);
}

size_t code_length(struct codec *codec, size_t count, size_t most) {
    code_integer(codec, &count, 0, (int64_t)MIN(most, (size_t)MAX_COUNT));
    return count;
}

/* A text is stored as its size with the NUL, or 0 for NULL, and then those bytes. */
static void code_optional_borrowed_text(struct codec *codec, const char **text) {
    size_t size = code_length(codec, *text ? strlen(*text) + 1 : 0, SIZE_MAX);
    if (codec->out) {
        code_bytes(codec, (char *)*text, size);
        return;
    }
    codec->failed |= size > (size_t)(codec->end - codec->next) || (size && codec->next[size - 1]);
    if (size && !codec->failed) {
        *text = (const char *)codec->next;
        codec->next += size;
    }
}

void code_borrowed_text(struct codec *codec, const char **name) {
    code_optional_borrowed_text(codec, name);
    codec->failed |= !*name;
}

void code_optional_text(struct codec *codec, const char **text) {
    code_optional_borrowed_text(codec, text);
    if (*text && !codec->out)
        *text = arena_strdup(&codec->owner->arena, *text);
}

void code_text(struct codec *codec, const char **text) {
    code_optional_text(codec, text);
    codec->failed |= !*text;
}

static void code_site_fields(struct codec *codec, const struct site **site, const struct site *library) {
    struct site place = codec->out && *site ? **site : (struct site){.library = library};
    code_optional_borrowed_text(codec, &place.label);
    if (!place.label)
        return;
    code_borrowed_text(codec, &place.kind);
    code_optional_borrowed_text(codec, &place.function);
    code_optional_borrowed_text(codec, &place.file);
    code_optional_borrowed_text(codec, &place.module);
    code_number(codec, &place.line);
    if (!codec->out && !codec->failed)
        *site = site_table_keep(&codec->owner->site_table, place);
}

void code_optional_site(struct codec *codec, const struct site **site) {
    const struct site *library = *site ? (*site)->library : NULL;
    code_site_fields(codec, &library, NULL);
    code_site_fields(codec, site, library);
}

void code_site(struct codec *codec, const struct site **site) {
    code_optional_site(codec, site);
    codec->failed |= !*site;
}

void code_histogram(struct codec *codec, struct histogram *histogram) {
    code_count(codec, &histogram->count);
    code_number(codec, &histogram->total);
    code_number(codec, &histogram->min);
    code_number(codec, &histogram->max);
}
