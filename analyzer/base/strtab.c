#include "base/strtab.h"

#include "base/hash.h"

struct key {
    const char *text;
    size_t length;
    khint_t hash;
};

#define key_hash(key) ((key).hash)
#define key_equal(a, b) ((a).hash == (b).hash && (a).length == (b).length && !memcmp((a).text, (b).text, (a).length))

KHASH_INIT(strings, struct key, uint32_t, 1, key_hash, key_equal) // NOLINT

static struct key key_of(const char *text, size_t length) {
    return (struct key){text, length, (khint_t)XXH3_64bits(text, length)};
}

uint32_t strtab_find(const struct strtab *table, const char *text, size_t length) {
    if (!table->index)
        return 0;
    khint_t at = kh_get(strings, table->index, key_of(text, length));
    return at == kh_end(table->index) ? 0 : kh_val(table->index, at);
}

uint32_t strtab_intern(struct strtab *table, const char *text, size_t length) {
    if (length == 0)
        return 0;
    if (!table->index)
        table->index = kh_init(strings);

    int added;
    khint_t at = kh_put(strings, table->index, key_of(text, length), &added);
    if (added) {
        const char *copy = arena_strndup(&table->arena, text, length);
        array_push(&table->texts, copy);
        kh_key(table->index, at).text = copy;
        kh_val(table->index, at) = (uint32_t)table->texts.count;
    }
    return kh_val(table->index, at);
}

void strtab_free(struct strtab *table) {
    kh_destroy(strings, table->index);
    table->index = NULL;
    array_free(&table->texts);
    arena_free(&table->arena);
}
