/* Large copies of pinned memory could overlap with kernels, but run alone. */
#include "findings/shared/op_set.h"

static const double MIN_EXPOSED_SHARE = 0.5; /* with less, the job already overlaps them where it can */
enum { MIN_COPIES_WITHOUT_STEPS = 3 };       /* one upload and one download have nothing to overlap with */

static bool could_overlap(const struct op *op, const struct op_facts *facts) {
    return op_crosses_bus(facts) && op->host_memory == HOST_MEMORY_PINNED && op->bytes >= BATCH_BYTES;
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    struct op_set copies = op_set_of(context, could_overlap);
    if ((double)copies.exposed_ns <= MIN_EXPOSED_SHARE * (double)copies.total_ns ||
        (!window->steps.count && copies.count < MIN_COPIES_WITHOUT_STEPS))
        return;
    for (uint32_t i = 0; i < window->events.ops.count; i++) {
        if (could_overlap(&window->events.ops.items[i], &window->op_facts[i])) {
            edit(&out->edits, EDIT_OVERLAP_OP, i);
            unblock_copy(context, i, &out->edits);
        }
    }

    out->title = "Copies do not overlap with kernels";
    out->site = copies.site;
    out->involved_ns = rule_per_step(context, copies.exposed_ns);
    out->evidence =
        rule_printf(context, "Pinned copies move %s %s. They take %s, and %s of that has no kernel beside it.",
                    units_bytes(window_per_step(window, copies.bytes)).text, rule_period_in_words(context),
                    units_duration(rule_per_step(context, copies.total_ns)).text,
                    units_share((double)copies.exposed_ns / (double)copies.total_ns).text);
    out->cuda =
        (struct fix){"Copy the next chunk on a stream of its own while kernels work on this one, with a third "
                     "stream for downloads. If the copies outlast the kernels, only moving less will help.",
                     "cudaStreamWaitEvent(uploads, used, 0);  // recorded after the last kernel that read next\n"
                     "cudaMemcpyAsync(next, host, bytes, cudaMemcpyHostToDevice, uploads);\n"
                     "cudaEventRecord(ready, uploads);\n"
                     "cudaStreamWaitEvent(compute, ready, 0);"};
    out->pytorch = (struct fix){"Upload on a second stream, before the host waits for the previous step.",
                                "with torch.cuda.stream(uploads):  # uploads = torch.cuda.Stream(), made once\n"
                                "    batch = batch.to(\"cuda\", non_blocking=True)\n"
                                "torch.cuda.current_stream().wait_stream(uploads)\n"
                                "batch.record_stream(torch.cuda.current_stream())"};
    out->expect = "The copies take as long, but their exposed time falls.";
}

const struct rule rule_exposed_copy = {.id = "exposed-copy", .check = check, .explains = CATEGORY_BIT(BUSY_COPY)};
