#include "base/clock.h"
#include "base/text.h"
#include "job/interrupt.h"
#include "job/nvml.h"
#include "job/profile/profile.h"
#include "report/profile/seconds.h"
#include "report/sections.h"

/* NVML's own period is between a sixth of a second and one. */
enum { READINGS_PER_SECOND = 5 };

/* Adds one second to every GPU. */
static void read_second(gpu_seconds_list *gpus, int64_t start_ns) {
    array_each(gpu, gpus) {
        array_push(&gpu->seconds, (struct second){0});
    }
    const int64_t period_ns = SECOND / READINGS_PER_SECOND;
    for (int i = 1; i <= READINGS_PER_SECOND && (i == 1 || !interrupted()); i++) {
        int64_t left_ns = start_ns + i * period_ns - clock_ns(CLOCK_MONOTONIC);
        clock_sleep(MAX(left_ns, 0));
        array_each(gpu, gpus) {
            struct nvml_reading reading = nvml_read((int)gpu->device);
            struct second *second = array_last(&gpu->seconds);
            mean_add(&second->utilization, reading.utilization, period_ns);
            mean_add(&second->used_bytes, reading.used_bytes == UNKNOWN ? NAN : (double)reading.used_bytes, period_ns);
            mean_add(&second->power_w, reading.power_w, period_ns);
        }
    }
}

static void print_second(const gpu_seconds_list *gpus) {
    struct arena arena = {0};
    array_each(gpu, gpus) {
        const struct second *second = array_last(&gpu->seconds);
        double bytes = mean_of(second->used_bytes), watts = mean_of(second->power_w);
        printf("%4zu s  GPU %ld  %s  %7s  %9s  %7s\n", gpu->seconds.count - 1, gpu->device,
               second_bar(&arena, second) ?: arena_printf(&arena, "%20s", ""),
               units_share(mean_of(second->utilization)).text,
               units_bytes(isnan(bytes) ? UNKNOWN : (int64_t)bytes).text,
               isnan(watts) ? "unknown" : arena_printf(&arena, "%.0f W", watts));
    }
    fflush(stdout);
    arena_free(&arena);
}

int profile_timeline_live(size_t limit, bool prints, struct report *report, struct error *err) {
    struct error why;
    int count = nvml_open(&why);
    if (count < 0)
        return error_set(err, "there is no GPU to watch: %s. A trace from another machine needs none", why.message);
    struct seconds seconds = {0};
    for (int index = 0; index < count; index++) {
        const char *name = nvml_name(&report->arena, index);
        array_push(&seconds.gpus, (struct gpu_seconds){.device = index, .name = name, .is_sampled = true});
        if (prints)
            printf("GPU %d: %s\n", index, text_printable(&report->arena, name ?: "unknown"));
    }
    interrupts_catch();
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (size_t i = 0; i < limit && !interrupted(); i++, start_ns += SECOND) {
        read_second(&seconds.gpus, start_ns);
        if (prints)
            print_second(&seconds.gpus);
    }
    interrupts_release();
    if (prints)
        putchar('\n');
    report_seconds(report, &seconds.gpus, NULL, !prints);
    seconds_free(&seconds);
    return 0;
}

int profile_timeline(const char *const *paths, size_t count, size_t limit, struct run_result *run,
                     struct report *report, struct error *err) {
    if (is_python_script(paths[0]))
        return error_set(err, "timeline runs no job: start %s first and give no argument, or give its trace", paths[0]);
    struct seconds seconds = {.limit = limit};
    struct run_options options = {.optional = {&seconds_analysis, .result = &seconds},
                                  .terminal = terminal_for_progress()};
    int rc = run_analyze(paths, count, &options, run, err);
    if (rc == 0 && !seconds.gpus.count)
        rc = error_set(err, "%s holds neither samples of a GPU nor work that was timed on one", paths[0]);
    if (rc == 0) {
        seconds_sort(&seconds);
        report_seconds(report, &seconds.gpus, &run->summary, true);
        report_copy_cautions(report, run, "");
        if (seconds.is_cut)
            CAUTION(report, "This is only the first %zu s of the trace.", limit);
    }
    seconds_free(&seconds);
    return rc;
}
