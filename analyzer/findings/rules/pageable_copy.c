/* A large copy of pageable memory goes through a buffer of the driver's: it is slower, and its caller waits for it. */
#include "findings/shared/op_set.h"

static bool is_staged(const struct op *op, const struct op_facts *facts) {
    return op_crosses_bus(facts) && op->host_memory == HOST_MEMORY_PAGEABLE && op->bytes >= BATCH_BYTES;
}

/* Pinning costs more than it saves on data that is copied only once, before the work begins. */
static bool only_loads(const struct window *window) {
    bool has_begun = window->steps.count;
    for (size_t i = 0; i < window->events.ops.count; i++) {
        has_begun |= window->op_facts[i].kernel != NULL;
        if (has_begun && is_staged(&window->events.ops.items[i], &window->op_facts[i]))
            return false;
    }
    return true;
}

static void pin(const struct rule_context *context, struct edits *edits) {
    const struct window *window = context->window;
    struct link_rate link = link_rate_of(context->platform.capability);
    for (uint32_t i = 0; i < window->events.ops.count; i++) {
        const struct op *op = &window->events.ops.items[i];
        if (!is_staged(op, &window->op_facts[i]))
            continue;
        double rate = (double)op->bytes / (double)MAX(op->end_ns - op->start_ns, 1);
        edit_scale(edits, EDIT_SCALE_OP, i, SCALE(MIN(rate / link.best, 1), MIN(rate / link.likely, 1), 1));
        if (window->op_facts[i].roles & ROLE_UPLOAD) /* the caller of a download most likely needs the result */
            unblock_copy(context, i, edits);
    }
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    struct op_set copies = op_set_of(context, is_staged);
    if (!copies.exposed_ns || only_loads(window))
        return;
    pin(context, &out->edits);

    out->title = "Copies use pageable host memory";
    out->site = copies.site;
    out->unblocks_host = true;
    out->involved_ns = rule_per_step(context, copies.exposed_ns);
    out->evidence = rule_printf(context, "Pageable copies move %s %s at %s, and no kernel runs for %s of them.",
                                units_bytes(window_per_step(window, copies.bytes)).text, rule_period_in_words(context),
                                units_rate(1e9 * (double)copies.bytes / (double)MAX(copies.total_ns, 1)).text,
                                units_duration(out->involved_ns).text);
    out->cuda = (struct fix){"Allocate the host buffers pinned, once, and copy asynchronously.",
                             "cudaMallocHost(&host, bytes);\n"
                             "cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream);\n"
                             "cudaEventRecord(copied, stream);\n"
                             "cudaEventSynchronize(copied);  // later, before host is refilled"};
    out->pytorch =
        (struct fix){"Pin the host tensors, and do not wait for uploads. After a non-blocking download, "
                     "synchronize before reading it; after an upload, before writing to the host tensor again.",
                     "loader = DataLoader(..., pin_memory=True)  # or torch.empty(..., pin_memory=True)\n"
                     "batch = batch.to(\"cuda\", non_blocking=True)"};
    out->trainer = (struct fix){"Pin the batches, and do not wait for their upload.",
                                "TrainingArguments(..., dataloader_pin_memory=True,\n"
                                "                  accelerator_config={\"non_blocking\": True})"};
    out->expect = "These transfers are listed as pinned, and no idle time is put down to staging.";
}

const struct rule rule_pageable_copy = {
    .id = "pageable-copy", .check = check, .explains = CATEGORY_BIT(BUSY_COPY) | CATEGORY_BIT(IDLE_STAGING)};
