/* Gives each distinct string, frame and GEMM a small id for the life of the process. Adding takes the tables' lock;
 * reading by id takes none, as entries never move. The tables are bounded: once full they count the loss and give 0. */
#ifndef ZERNEL_RECORD_INTERN_H
#define ZERNEL_RECORD_INTERN_H

#include "../format/trace_tables.h"

#include <stddef.h>
#include <stdint.h>

enum { MAX_STRINGS = 1 << 18, MAX_FRAMES = 1 << 19, MAX_GEMMS = 1 << 16 };

/* The fields are those of struct trace_frame. */
struct frame {
    uint64_t address;
    uint32_t module;
    uint32_t parent;
    uint32_t function;
    uint32_t file;
    uint64_t line;
};

/* NULL and "" are 0. */
uint32_t string_intern(const char *text);
uint32_t string_intern_bytes(const char *text, size_t length);
uint32_t string_intern_hex(const void *bytes, size_t count);

/* Sets the text of one of a few reserved ids, which exist even when the table is full. For the writer thread only,
 * which may use each slot once in a segment. */
__attribute__((format(printf, 2, 3))) uint32_t string_set_reserved(unsigned slot, const char *format, ...);

const char *string_text(uint32_t id);

/* Strings that the job registers with NVTX for later use. A compiler may register very many and use none, so they have
 * a table of their own. One that did not fit is counted as lost only when its text is asked for. No id is 0. */
uint32_t registered_string_intern(const char *text, size_t length);
const char *registered_string_text(uintptr_t id);

uint32_t frame_intern(const struct frame *frame);
const struct frame *frame_get(uint32_t id);

/* These are for samples, which must leave the tables to the hooks. They find any entry, but add one only while samples
 * have taken less than a quarter of the table, or an eighth unless `is_urgent`. A 0 is not counted as a loss. */
uint32_t string_intern_for_sample(const char *text, size_t length, bool is_urgent);
uint32_t frame_intern_for_sample(const struct frame *frame, bool is_urgent);

/* How many frames samples have added. For the sampler's thread only. */
uint32_t frames_added_for_samples(void);

/* The `id` field of these rows is 0. */
uint32_t gemm_intern(const struct trace_gemm *gemm);
const struct trace_gemm *gemm_get(uint32_t id);

#endif
