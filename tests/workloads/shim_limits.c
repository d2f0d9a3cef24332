/* Fills one of the shim's own tables past its limit, and prints what became of the excess. It is linked with the shim's
 * objects and has no writer, as the simulated GPU would take minutes to hand out so many handles. */
#include "../../preload/intercept/kernels.h"
#include "../../preload/record/allocations.h"
#include "../../preload/record/facts.h"
#include "../../preload/record/health.h"
#include "../../preload/record/intern.h"
#include "../../preload/record/process.h"
#include "../../preload/record/queue.h"
#include "../../preload/sources/cupti_buffers.h"
#include "../../preload/sources/cupti_library.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

struct process process;
struct cupti_functions cupti = {.version = 130001};

static long questions, rows_taken;

const char *driver_kernel_name(void *kernel);
const char *driver_kernel_name(void *kernel) {
    questions++;
    return (uintptr_t)kernel % 2 ? "odd" : "even";
}

static void count_row(struct queue *queue, enum trace_table table, const void *row) {
    (void)queue, (void)table, (void)row;
    rows_taken++;
}

static void ignore_change(const struct trace_memory *change) {
    (void)change;
}

/* Each queue stands for a thread that made one call, and lives on. */
static void threads(long count) {
    for (long i = 0; i < count; i++) {
        struct queue *queue = queue_create();
        QUEUE_PUSH(queue, TRACE_CALLS, &(struct trace_call){0});
    }
    queues_drain(count_row);
    printf("%ld rows\n", rows_taken);
}

static void kernels(long count) {
    long named = 0;
    for (int round = 0; round < 2; round++)
        for (long handle = 1; handle <= count; handle++)
            named += strcmp(string_text(kernel_name((void *)handle, true)), handle % 2 ? "odd" : "even") == 0;
    printf("%ld named, %ld asked\n", named, questions);
}

static void allocations(long count) {
    uint64_t freed_bytes = 0;
    for (long address = 1; address <= count; address++) {
        allocation_add((struct trace_memory){.address = address, .bytes = 1}, 0);
        allocations_drain(ignore_change);
    }
    for (long address = 1; address <= count; address++) {
        freed_bytes += allocation_free(&(struct trace_memory){0}, address);
        allocations_drain(ignore_change);
    }
    printf("%lu freed\n", freed_bytes);
}

static void mappings(long count) {
    for (long address = 1; address <= count; address++)
        physical_map(1, address, 1);
    physical_unmap(&(struct trace_memory){0}, 1, count);
    physical_map(1, 1, 1);
    puts("mapped again");
}

static void facts(long count) {
    for (long i = 1; i <= count; i++)
        fact_set("key", "%ld", i);
    printf("%s is the last\n", fact_get("key"));
}

/* Calm samples, urgent ones and the hooks each try to add that many frames, and as many names. */
static void samples(long count) {
    long frames[3] = {0}, names[3] = {0};
    for (int who = 0; who < 3; who++) {
        for (long i = 1; i <= count; i++) {
            char name[32];
            struct frame frame = {.module = who + 1, .address = i};
            size_t length = snprintf(name, sizeof name, "%d %ld", who, i);
            frames[who] += (who < 2 ? frame_intern_for_sample(&frame, who) : frame_intern(&frame)) != 0;
            names[who] += (who < 2 ? string_intern_for_sample(name, length, who) : string_intern(name)) != 0;
        }
    }
    printf("%ld %ld %ld frames, %ld %ld %ld names\n", frames[0], frames[1], frames[2], names[0], names[1], names[2]);
}

static void buffers(long count) {
    uint8_t **lent = calloc(count, sizeof *lent);
    size_t size_bytes, max_records, lent_bytes = 0;
    cupti_buffer_state.is_wanted = true;
    for (long i = 0; i < count; i++) {
        cupti_buffer_lend(&lent[i], &size_bytes, &max_records);
        lent_bytes += size_bytes;
    }
    for (long i = 0; i < count && lent[i]; i++)
        cupti_buffer_return(NULL, 0, lent[i], 0, 0);
    free(lent);
    printf("%zu MiB lent, %zu MiB kept\n", lent_bytes >> 20, (mallinfo2().uordblks + mallinfo2().hblkhd) >> 20);
}

static const struct {
    const char *name;
    void (*fill)(long count);
} TABLES[] = {
    {"threads", threads}, {"kernels", kernels}, {"allocations", allocations}, {"mappings", mappings},
    {"facts", facts},     {"buffers", buffers}, {"samples", samples},
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 3 && i < COUNT_OF(TABLES); i++)
        if (strcmp(argv[1], TABLES[i].name) == 0)
            TABLES[i].fill(strtol(argv[2], NULL, 10));
    printf("%lu lost\n", health.dropped_rows + health.lost_names);
}
