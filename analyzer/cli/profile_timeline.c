#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/selection_options.h"
#include "job/interrupt.h"
#include "job/nvml.h"
#include "job/workload.h"
#include "render/output.h"
#include "report/profile/seconds.h"
#include "report/sections.h"

/* NVML's own period is between a sixth of a second and one. */
enum { LIVE_SECONDS = 30, READINGS_PER_SECOND = 5 };

struct request {
    struct output output;
    int64_t duration_ns;
    bool wants_help;
};

#define FIELD(name) .offset = offsetof(struct request, name)

static const struct option_row rows[] = {
    {.help = "Options"},
    {"duration", "TIME", "how long to watch (default 30s), or how much\nof a trace to show (default: all)",
     option_duration, FIELD(duration_ns)},
    {"format", "FORMAT", "text (the default), json, markdown or html", option_format, FIELD(output.render)},
    {"output", "FILE", "write the report to FILE", option_output, FIELD(output.path), 'o'},
    {"help", NULL, "show this help", option_flag, FIELD(wants_help), 'h'},
};

static const struct option_table options = {"profile timeline", rows, COUNT_OF(rows)};

static int print_help(void) {
    puts("Usage: zernel profile timeline [OPTION]... [TRACE]...\n\n"
         "Draws a bar a second for each GPU, with its utilisation, memory and power, and\n"
         "then their average, minimum and maximum. Without a trace it watches this\n"
         "machine's GPUs, until the time is up or Ctrl-C.\n\n"
         "Example: zernel profile timeline --duration 60");
    options_print_help(&options);
    return 0;
}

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

static int watch(const struct request *request, struct seconds *seconds, struct report *report, struct error *err) {
    struct error why;
    int count = nvml_open(&why);
    if (count < 0)
        return error_set(err, "there is no GPU to watch: %s. A trace from another machine needs none", why.message);
    bool prints = !request->output.path && (request->output.render ?: render_text) == render_text;
    for (int index = 0; index < count; index++) {
        const char *name = nvml_name(&report->arena, index);
        array_push(&seconds->gpus, (struct gpu_seconds){.device = index, .name = name, .is_sampled = true});
        if (prints)
            printf("GPU %d: %s\n", index, text_printable(&report->arena, name ?: "unknown"));
    }
    interrupts_catch();
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (size_t i = 0; i < seconds->limit && !interrupted(); i++, start_ns += SECOND) {
        read_second(&seconds->gpus, start_ns);
        if (prints)
            print_second(&seconds->gpus);
    }
    interrupts_release();
    if (prints)
        putchar('\n');
    report_seconds(report, &seconds->gpus, NULL, !prints);
    return 0;
}

/* The trace's own cautions, but for the one on a simulated GPU, which is there already. */
static void add_cautions(struct report *report, const struct summary *summary) {
    struct report audit = {0};
    report_health(&audit, summary);
    for (size_t i = audit.simulated; i < audit.cautions.count; i++)
        CAUTION(report, "%s", audit.cautions.items[i]);
    report_free(&audit);
}

static int read_traces(const char *const *paths, size_t count, struct seconds *seconds, struct summary *summary,
                       struct report *report, struct error *err) {
    if (is_python_script(paths[0]))
        return error_set(err, "timeline runs no job: start %s first and give no argument, or give its trace", paths[0]);
    struct visitor visitor = seconds_visitor(seconds);
    struct run_options run = {.visitor = &visitor, .terminal = terminal_for_progress()};
    if (run_analyze(paths, count, &run, summary, err) < 0)
        return -1;
    if (!seconds->gpus.count)
        return error_set(err, "%s holds neither samples of a GPU nor work that was timed on one", paths[0]);
    seconds_finish(seconds, summary);
    report_seconds(report, &seconds->gpus, summary, true);
    add_cautions(report, summary);
    if (seconds->is_cut)
        CAUTION(report, "This is only the first %zu s of the trace.", seconds->limit);
    return 0;
}

static int run(int argc, char **argv, struct error *err) {
    struct request request = {0};
    int first = options_parse(&options, &request, argc, argv, err);
    if (first < 0 || request.wants_help)
        return first < 0 ? -1 : print_help();
    if (request.duration_ns > MAX_SECONDS * SECOND)
        return error_set(err, "--duration can be at most %d s", MAX_SECONDS);
    if (output_check(&request.output, err) < 0)
        return -1;

    size_t asked = (size_t)((request.duration_ns + SECOND - 1) / SECOND);
    struct seconds seconds = {.limit = asked ?: first == argc ? LIVE_SECONDS : MAX_SECONDS};
    struct summary summary = {0};
    struct report report = {0};
    int rc = first == argc ? watch(&request, &seconds, &report, err)
                           : read_traces((const char *const *)argv + first, (size_t)(argc - first), &seconds, &summary,
                                         &report, err);
    rc = rc ?: output_write(&request.output, &report, err);
    report_free(&report);
    seconds_free(&seconds);
    summary_free(&summary);
    return rc;
}

const struct command profile_timeline_command = {"timeline", "draw each GPU's use, memory and power, second by second",
                                                 run};
