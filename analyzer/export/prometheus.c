#include "export/prometheus.h"

#include "base/output_file.h"
#include "base/text.h"
#include "report/sections.h"

struct page {
    const struct live_status *status;
    FILE *out;
    struct arena arena;
    const char *trace; /* the label that keeps two jobs' files apart */
    const char *metric;
};

/* `,name="value"`, or nothing for NULL. */
static const char *label(struct page *page, const char *name, const char *value) {
    if (!value)
        return "";
    value = text_valid(&page->arena, value);
    char *escaped = arena_alloc(&page->arena, 2 * strlen(value) + 1);
    for (char *end = escaped; *value; value++) {
        if (strchr("\\\"\n", *value))
            *end++ = '\\';
        *end++ = *value == '\n' ? 'n' : *value;
    }
    return arena_printf(&page->arena, ",%s=\"%s\"", name, escaped);
}

static const char *number_label(struct page *page, const char *name, int64_t value) {
    return value == UNKNOWN ? "" : arena_printf(&page->arena, ",%s=\"%ld\"", name, value);
}

static const char *labels_of(struct page *page, const struct process_summary *process, int64_t device) {
    return arena_printf(&page->arena, "%s%s%s%s", label(page, "host", process->host),
                        number_label(page, "pid", process->pid), number_label(page, "rank", process->rank),
                        number_label(page, "gpu", device));
}

static void begin(struct page *page, const char *metric, const char *type, const char *help) {
    fprintf(page->out, "# HELP %s %s\n# TYPE %s %s\n", metric, help, metric, type);
    page->metric = metric;
}

/* What is unknown is left out, and so cannot pass for zero. */
static void sample(const struct page *page, const char *labels, const char *more, double value) {
    if (!isnan(value))
        fprintf(page->out, "%s{%s%s%s} %.15g\n", page->metric, page->trace, labels, more, value);
}

static double amount(int64_t value) {
    return value == UNKNOWN ? NAN : (double)value;
}

static double seconds(int64_t ns) {
    return amount(ns) / 1e9;
}

static void write_processes(struct page *page) {
    const struct live_status *status = page->status;
    begin(page, "zernel_processes", "gauge", "Processes whose traces could be read.");
    sample(page, "", "", (double)status->processes.count);
    begin(page, "zernel_recording", "gauge", "1 while the process is writing its trace, else 0.");
    array_each(process, &status->processes) {
        sample(page, labels_of(page, process->summary, UNKNOWN), "", process->state == PROCESS_RECORDING);
    }
    begin(page, "zernel_simulated", "gauge", "1 if the GPU is simulated, so that its times are not measurements.");
    array_each(process, &status->processes) {
        sample(page, labels_of(page, process->summary, UNKNOWN), "", process->summary->simulated);
    }
    begin(page, "zernel_quiet_seconds", "gauge", "Time since the last CUDA call or GPU work ended.");
    array_each(process, &status->processes) {
        sample(page, labels_of(page, process->summary, UNKNOWN), "", seconds(process->quiet_ns));
    }
    begin(page, "zernel_dropped_records_total", "counter", "Records lost in this recording.");
    array_each(process, &status->processes) {
        sample(page, labels_of(page, process->summary, UNKNOWN), "", amount(process->summary->dropped_records));
    }
    begin(page, "zernel_call_in_progress_seconds", "gauge", "How long a call has been running, if over 0.1 s.");
    array_each(process, &status->processes) {
        array_each(call, &process->summary->unfinished_calls) {
            const char *which = arena_printf(&page->arena, "%s%s", number_label(page, "thread", call->thread),
                                             label(page, "call", call->name));
            if (process->state == PROCESS_RECORDING)
                sample(page, labels_of(page, process->summary, UNKNOWN), which, seconds(call->elapsed_ns));
        }
    }
}

static bool is_current(const struct page *page, const struct process_summary *process) {
    return live_status_process(page->status, process)->is_current;
}

static void write_steps(struct page *page, const char *metric, const char *help, bool is_median) {
    begin(page, metric, "gauge", help);
    array_each(timeline, &page->status->summary.timing.timelines) {
        array_each(group, &timeline->groups) {
            if (!group->warm_up && is_current(page, timeline->process))
                sample(page, labels_of(page, timeline->process, timeline->device),
                       label(page, "kind", step_kind_name(group->kind)),
                       seconds(is_median ? group->p50_ns : group->p95_ns));
        }
    }
}

static double share_of_timeline(const struct page *page, const struct device_timeline *timeline, uint32_t categories) {
    return is_current(page, timeline->process)
               ? share_of(breakdown_sum(&timeline->whole, categories), breakdown_sum(&timeline->whole, ALL_CATEGORIES))
               : NAN;
}

static void write_usage(struct page *page) {
    const struct timing_summary *timing = &page->status->summary.timing;
    begin(page, "zernel_gpu_busy_ratio", "gauge", "Share of the time in which the GPU ran the process's work.");
    array_each(timeline, &timing->timelines) {
        sample(page, labels_of(page, timeline->process, timeline->device), "",
               share_of_timeline(page, timeline, BUSY_CATEGORIES));
    }
    begin(page, "zernel_gpu_idle_ratio", "gauge", "Share of the time in which the GPU was idle, by cause.");
    array_each(timeline, &timing->timelines) {
        for (enum time_category cause = FIRST_IDLE; cause < TIME_CATEGORY_COUNT; cause++)
            sample(page, labels_of(page, timeline->process, timeline->device),
                   label(page, "cause", time_category_name(cause)),
                   share_of_timeline(page, timeline, CATEGORY_BIT(cause)));
    }
}

static void write_memory(struct page *page, const char *metric, const char *help, bool is_peak) {
    begin(page, metric, "gauge", help);
    array_each(memory, &page->status->summary.memory) {
        if (memory->kind == POOL_DEVICE &&
            live_status_process(page->status, memory->process)->state == PROCESS_RECORDING)
            sample(page, labels_of(page, memory->process, memory->device), "",
                   amount(is_peak ? memory->peak_bytes : memory->live_bytes));
    }
}

/* Kernels that differ only in their template arguments share a short name, and so a series. */
static void write_kernels(struct page *page, size_t top) {
    const struct summary *summary = &page->status->summary;
    struct strtab names = {0};
    ARRAY(int64_t) totals_ns = {0};
    bool any_is_current = false;
    array_each(process, &page->status->processes) {
        any_is_current |= process->is_current;
    }
    array_each(kernel, &summary->kernels) {
        uint32_t id = strtab_id(&names, text_valid(&page->arena, kernel->short_name ?: ""));
        if (any_is_current && id <= top)
            accumulate(array_at(&totals_ns, id), kernel->durations.total);
    }
    begin(page, "zernel_kernel_time_ratio", "gauge", "Share of all kernel time, for the top kernels.");
    int64_t all_ns = kernel_time(summary);
    for (uint32_t id = 1; id < totals_ns.count; id++)
        sample(page, "", label(page, "kernel", strtab_text(&names, id)), share_of(totals_ns.items[id], all_ns));
    array_free(&totals_ns);
    strtab_free(&names);
}

static void write_page(struct page *page, size_t top) {
    const char *path = page->status->path;
    char *folder = *path == '/' ? NULL : getcwd(NULL, 0);
    page->trace = label(page, "trace", folder ? arena_printf(&page->arena, "%s/%s", folder, path) : path) + strlen(",");
    free(folder);

    write_processes(page);
    write_steps(page, "zernel_step_median_seconds", "The median step.", true);
    write_steps(page, "zernel_step_p95_seconds", "The 95th percentile of the steps.", false);
    write_usage(page);
    write_memory(page, "zernel_gpu_memory_bytes", "Device memory that the process has taken from CUDA.", false);
    write_memory(page, "zernel_gpu_memory_peak_bytes", "The most that it held in the time watched.", true);
    write_kernels(page, top);
}

int prometheus_write(const struct live_status *status, size_t top, const char *path, struct error *err) {
    struct output_file written;
    if (output_file_open(&written, path, true, err) < 0)
        return -1;
    struct page page = {.status = status, .out = written.file};
    write_page(&page, top);
    arena_free(&page.arena);
    return output_file_close(&written, 0, err);
}
