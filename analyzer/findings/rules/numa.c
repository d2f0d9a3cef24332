/* The process is bound to CPUs away from its GPU's NUMA node, so its buffers are too, and copies cross the sockets. */
#include "findings/rules/numa.h"

#include "findings/rule.h"

static const double MAX_RATE_SHARE = 0.9;
/* With no peer to show that the copies are slow, they must at least take much of the time. */
static const double MIN_UNCOMPARED_SHARE = 0.1;

const char *numa_binding(int64_t node, struct arena *arena) {
    return arena_printf(arena, "numactl --cpunodebind=%ld --preferred=%ld COMMAND", node, node);
}

/* Bytes a second; NAN if there were no such copies. */
static double pinned_rate(const struct gpu_telemetry *gpu) {
    return gpu->pinned_ns ? (double)gpu->pinned_bytes / (double)gpu->pinned_ns * 1e9 : NAN;
}

/* A link whose width or generation is unknown is taken to be the same. */
static bool has_same_link(const struct gpu_telemetry *one, const struct gpu_telemetry *other) {
    return !islessgreater(reading_max(&one->stats, GPU_PCIE_WIDTH), reading_max(&other->stats, GPU_PCIE_WIDTH)) &&
           !islessgreater(reading_max(&one->stats, GPU_MAX_PCIE_GENERATION),
                          reading_max(&other->stats, GPU_MAX_PCIE_GENERATION));
}

static double best_local_rate(const struct telemetry_summary *telemetry, const struct gpu_telemetry *gpu) {
    double best = NAN;
    array_each(peer, &telemetry->gpus) {
        if (peer->local_cpus && !peer->is_remote && has_same_link(gpu, peer))
            best = fmax(best, pinned_rate(peer));
    }
    return best;
}

static const struct site *speed_up_copies(const struct window *window, int32_t device, double factor,
                                          struct edits *edits) {
    struct site_tally sites = {0};
    for (size_t i = 0; i < window->events.ops.count; i++) {
        const struct op *op = &window->events.ops.items[i];
        if (op->device != device || !op_is_host_copy(op))
            continue;
        site_tally_add(&sites, window->op_facts[i].site, op->end_ns - op->start_ns);
        if (!isnan(factor) && op->host_memory == HOST_MEMORY_PINNED)
            edit_scale(edits, EDIT_SCALE_OP, i, SCALE(factor, factor, (1 + factor) / 2));
    }
    return site_tally_finish(&sites);
}

static void propose(const struct rule_context *context, const struct gpu_telemetry *gpu, struct proposal *out) {
    double rate = pinned_rate(gpu), peer_rate = best_local_rate(&context->summary->telemetry, gpu);
    double factor = rate / peer_rate, share = (double)gpu->exposed_transfer_ns / (double)MAX(gpu->span_ns, 1);
    if (isnan(factor) ? share < MIN_UNCOMPARED_SHARE : factor > MAX_RATE_SHARE)
        return;

    out->title = "The process runs far from its GPU";
    out->site = speed_up_copies(context->window, gpu->device, factor, &out->edits);
    out->involved_ns = (int64_t)((double)context->step.ns * share * (isnan(factor) ? 1 : 1 - factor));
    out->evidence =
        rule_printf(context,
                    "GPU %d is on NUMA node %ld, and the process may run on none of that node's CPUs (%.60s). "
                    "Copies that no kernel overlaps take %s of the sampled time.",
                    gpu->device, gpu->numa_node, gpu->local_cpus, units_share(share).text);
    if (!isnan(factor))
        out->evidence = rule_printf(context, "%s Pinned ones move %s, against %s for a GPU whose process is near it.",
                                    out->evidence, units_rate(rate).text, units_rate(peer_rate).text);
    out->cuda = (struct fix){"Bind the process to its GPU's node. Under a scheduler, ask for CPUs near the GPU.",
                             numa_binding(gpu->numa_node, context->arena)};
    if (context->platform.pytorch_version >= PYTORCH_WITH_NUMA_BINDING && context->process->world_size > 1)
        out->pytorch =
            (struct fix){"Drop the binding that the job has now, and let torchrun bind each rank.", TORCHRUN_BINDING};
    out->expect = "Transfers shows a higher bandwidth.";
}

/* Of a process's remote GPUs, the finding is about the one that spends longest on copies. */
static void check(const struct rule_context *context, struct proposal *out) {
    const struct gpu_telemetry *worst =
        array_max_by(gpu, &context->summary->telemetry.gpus, gpu->process == context->process && gpu->is_remote,
                     gpu->exposed_transfer_ns);
    if (worst)
        propose(context, worst, out);
}

const struct rule rule_numa = {.id = "numa", .check = check, .explains = CATEGORY_BIT(BUSY_COPY)};
