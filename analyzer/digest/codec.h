/* Encodes and decodes the content of a digest. The same functions do both, so the two cannot disagree. Each takes a
 * pointer to a field: writing leaves it alone, and reading fills it in. Either way a value out of bounds sets `failed`,
 * and later calls then read zeros, so only the end needs a check. */
#pragma once

#include "digest/digest.h"

enum { MAX_CODED_CATEGORIES = 64 };

struct codec {
    uint32_t version;
    byte_list *out; /* when writing */
    struct {
        uint8_t items[MAX_CODED_CATEGORIES];
        size_t count;
    } categories; /* what the digest's numbers for time categories stand for */

    /* These are for reading. */
    const uint8_t *next, *end;
    struct summary *owner; /* of the texts, sites and kernels that are read */

    bool failed;
};

void code_bytes(struct codec *codec, void *bytes, size_t size);
void code_within(struct codec *codec, int64_t *value, int64_t least, int64_t most);
void code_number(struct codec *codec, int64_t *value); /* UNKNOWN, or no further from 0 than EVENT_VALUE_MAX */
void code_count(struct codec *codec, int64_t *value);  /* small enough that those of all ranks can be added */
void code_optional_text(struct codec *codec, const char **text);
void code_text(struct codec *codec, const char **text);
void code_borrowed_text(struct codec *codec, const char **text); /* once read, it lasts only as long as the content */
void code_optional_site(struct codec *codec, const struct site **site);
void code_site(struct codec *codec, const struct site **site);
void code_histogram(struct codec *codec, struct histogram *histogram); /* without its buckets */

/* Codes an integer, flag or enumeration of any type. */
#define code_integer(codec, field, least, most)     \
    do {                                            \
        int64_t wide_ = (int64_t) * (field);        \
        code_within(codec, &wide_, least, most);    \
        if (!(codec)->out)                          \
            *(field) = (__typeof__(*(field)))wide_; \
    } while (0)

/* Codes the length of a list, then runs the statement that follows with `item` pointing to each item in turn. */
#define code_each(codec, item, list, most)                                                                          \
    for (size_t at_ = 0, count_ = code_length(codec, (list)->count, most); at_ < count_ && !(codec)->failed; at_++) \
        for (__typeof__((list)->items) item = array_at(list, at_); item; item = NULL)
#define code_list(codec, code_item, list, most) code_each(codec, item_, list, most) code_item(codec, item_)
size_t code_length(struct codec *codec, size_t count, size_t most);

/* Codes the summary and the diagnosis of one process. When reading, they start zeroed, and their kernels and calls
 * get no table of names. */
void code_digest(struct codec *codec, struct summary *summary, struct diagnosis *diagnosis);
