#include "base/text.h"

#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/hash.h"

static const char REPLACEMENT[] = "\xef\xbf\xbd";

/* Returns the length of the first character, and gives WEOF for a byte that starts none. */
static size_t decode(const char *text, wint_t *character) {
    wchar_t wide;
    size_t length = mbrtowc(&wide, text, strnlen(text, 4), &(mbstate_t){0});
    bool valid = length >= 1 && length <= 4 && wide <= 0x10ffff;
    *character = valid ? (wint_t)wide : WEOF;
    return valid ? length : 1;
}

static bool is_valid(wint_t character) {
    return character != WEOF;
}

static bool is_printable(wint_t character) {
    bool reorders = (character >= 0x202a && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
    return iswprint(character) && !reorders;
}

static const char *keep_only(struct arena *arena, const char *text, bool (*allowed)(wint_t)) {
    const char *at = text;
    while (*at >= ' ' && *at <= '~')
        at++;
    if (!*at)
        return text;

    char *clean = arena_alloc(arena, strlen(text) * strlen(REPLACEMENT) + 1), *end = clean;
    for (size_t length; *text; text += length) {
        wint_t character;
        length = decode(text, &character);
        end = allowed(character) ? mempcpy(end, text, length) : stpcpy(end, REPLACEMENT);
    }
    return clean;
}

const char *text_valid(struct arena *arena, const char *text) {
    return keep_only(arena, text, is_valid);
}

const char *text_printable(struct arena *arena, const char *text) {
    return keep_only(arena, text, is_printable);
}

static size_t measure(const char *text, int *width) {
    wint_t character;
    size_t length = decode(text, &character);
    int columns = wcwidth((wchar_t)character);
    *width += columns < 0 ? 1 : columns;
    return length;
}

int text_width(const char *text) {
    int width = 0;
    while (*text)
        text += measure(text, &width);
    return width;
}

size_t text_fitting(const char *text, int width) {
    size_t size = 0;
    for (int used = 0; text[size];) {
        size_t length = measure(text + size, &used);
        if (used > width)
            break;
        size += length;
    }
    return size;
}

bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Moves `word` past the one just seen, and returns the length of the next, or 0 at the end. */
static size_t next_word(const char **word, size_t seen) {
    *word += seen + strspn(*word + seen, " ");
    return strcspn(*word, " ");
}

bool text_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_is_among(const char *text, size_t length, const char *words) {
    for (size_t size = 0; (size = next_word(&words, size));)
        if (size == length && memcmp(text, words, size) == 0)
            return true;
    return false;
}

bool name_is_among(const char *name, const char *words) {
    return name && text_is_among(name, strlen(name), words);
}

bool text_starts_with_any(const char *text, const char *words) {
    for (size_t size = 0; (size = next_word(&words, size));)
        if (strncmp(text, words, size) == 0)
            return true;
    return false;
}

bool text_contains_any(const char *text, const char *words) {
    size_t length = strlen(text);
    for (size_t size = 0; (size = next_word(&words, size));)
        if (memmem(text, length, words, size))
            return true;
    return false;
}

static size_t trigram_hash(const char *at) {
    enum { BITS = 8 * sizeof((struct text_index){0}.trigrams) };
    return XXH3_64bits(at, 3) % BITS;
}

void text_index_build(struct text_index *index, const char *text) {
    *index = (struct text_index){text, .length = strlen(text)};
    for (size_t i = 0; i + 3 <= index->length; i++) {
        size_t hash = trigram_hash(text + i);
        index->trigrams[hash / 64] |= UINT64_C(1) << hash % 64;
    }
}

static bool may_contain(const struct text_index *index, const char *word, size_t size) {
    for (size_t i = 0; i + 3 <= size; i++) {
        size_t hash = trigram_hash(word + i);
        if (!(index->trigrams[hash / 64] >> hash % 64 & 1))
            return false;
    }
    return true;
}

bool text_index_contains_any(const struct text_index *index, const char *words) {
    for (size_t size = 0; (size = next_word(&words, size));)
        if (may_contain(index, words, size) && memmem(index->text, index->length, words, size))
            return true;
    return false;
}
