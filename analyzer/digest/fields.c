/* What a digest holds, in the order that it holds it. Any change here needs a new DIGEST_VERSION, and must leave the
 * older ones readable. The bounds are those that the report relies on. */
#include "digest/codec.h"
#include "model/bounds.h"

_Static_assert(TIME_CATEGORY_COUNT == 18 && PHASE_COUNT == 9 && STEP_KIND_COUNT == 6 && POOL_KIND_COUNT == 3 &&
                   DIRECTION_COUNT == 14 && HOST_MEMORY_COUNT == 3 && MIX_CELLS == 128,
               "the layout of a digest changed");

enum { MAX_LANES = MAX_DEVICE_ID + 1, MAX_FINDINGS = 256, MAX_CURVE_SHIFT = 54 };

static const int64_t MAX_BREAKDOWN_NS = INT64_C(1) << 58; /* so that a step's phases can be added */

/* `CODE(codec, code_number, &a, &b)` */
#define CODE(codec, step, first, ...)                       \
    do {                                                    \
        __typeof__(first) fields_[] = {first, __VA_ARGS__}; \
        for (size_t i_ = 0; i_ < COUNT_OF(fields_); i_++)   \
            step(codec, fields_[i_]);                       \
    } while (0)

#define code_flag(codec, field) code_small(codec, field, 0, 1)

static int use_count(const struct codec *codec) {
    return codec->version >= 2 ? TIME_CATEGORY_COUNT : IDLE_UNKNOWN + 1;
}

static void code_sure_site(struct codec *codec, const struct site **site) {
    code_site(codec, site);
    codec->failed |= !*site;
}

static void code_property(struct codec *codec, struct named_text *property) {
    code_text(codec, &property->name);
    code_word(codec, &property->value);
}

static void code_record(struct codec *codec, struct rank_record *record) {
    code_bytes(codec, &record->ending, sizeof record->ending);
#define CODE_LIST(list)                               \
    code_each(codec, item, &record->list, SIZE_MAX) { \
        code_bytes(codec, item, sizeof *item);        \
    }
    RANK_RECORD_LISTS(CODE_LIST)
    codec->failed |= !rank_record_is_valid(record);
}

static void code_process(struct codec *codec, struct process_summary *process) {
    CODE(codec, code_word, &process->path, &process->format);
    CODE(codec, code_text, &process->host, &process->program, &process->no_device_times);
    CODE(codec, code_number, &process->pid, &process->rank, &process->world_size, &process->span_ns, &process->ops,
         &process->dropped_records, &process->tracer_cpu_ns);
    code_count(codec, &process->calls);
    code_flag(codec, &process->simulated);
    code_each(codec, version, &process->versions, SIZE_MAX) {
        code_property(codec, version);
    }
    code_each(codec, variable, &process->environment, SIZE_MAX) {
        code_property(codec, variable);
    }
    code_each(codec, note, &process->notes, SIZE_MAX) {
        code_small(codec, &note->level, NOTE_INFO, NOTE_LOSS);
        code_word(codec, &note->text);
    }
    code_each(codec, call, &process->unfinished_calls, SIZE_MAX) {
        code_text(codec, &call->name);
        CODE(codec, code_number, &call->thread, &call->elapsed_ns);
        code_sure_site(codec, &call->site);
    }
    code_record(codec, &process->record);
}

static void code_device(struct codec *codec, struct device_summary *device) {
    code_small(codec, &device->id, INT32_MIN, INT32_MAX);
    code_small(codec, &device->compute_major, INT32_MIN, INT32_MAX);
    code_small(codec, &device->compute_minor, INT32_MIN, INT32_MAX);
    CODE(codec, code_text, &device->name, &device->uuid);
    CODE(codec, code_number, &device->memory_bytes, &device->sm_count, &device->span_ns, &device->busy_ns,
         &device->idle_ns, &device->compute_ns, &device->comm_ns, &device->comm_exposed_ns, &device->copy_exposed_ns);
}

static void code_breakdown(struct codec *codec, struct time_breakdown *usage) {
    for (int category = 0; category < use_count(codec); category++)
        code_within(codec, &usage->category_ns[category], 0, MAX_BREAKDOWN_NS);
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        code_within(codec, &usage->busy_ns[phase], 0, MAX_BREAKDOWN_NS);
        code_within(codec, &usage->idle_ns[phase], 0, MAX_BREAKDOWN_NS);
    }
    code_count(codec, &usage->launches);
}

static void code_step(struct codec *codec, struct step_summary *step) {
    CODE(codec, code_number, &step->start_ns, &step->busy_ns);
    code_within(codec, &step->duration_ns, 0, EVENT_VALUE_MAX);
    code_small(codec, &step->index, 0, UINT32_MAX);
    code_small(codec, &step->launches, 0, UINT32_MAX);
    code_small(codec, &step->kind, 0, STEP_KIND_COUNT - 1);
    code_flag(codec, &step->warm_up);
}

static void code_group(struct codec *codec, struct step_group *group) {
    code_small(codec, &group->kind, 0, STEP_KIND_COUNT - 1);
    code_flag(codec, &group->warm_up);
    code_within(codec, &group->count, 1, MAX_STEPS);
    CODE(codec, code_number, &group->total_ns, &group->min_ns, &group->p50_ns, &group->p95_ns, &group->p99_ns,
         &group->max_ns);
    code_bytes(codec, &group->drift, sizeof group->drift);
    code_bytes(codec, &group->tokens_per_second, sizeof group->tokens_per_second);
    CODE(codec, code_breakdown, &group->device, &group->host);
}

static void code_timeline(struct codec *codec, struct device_timeline *timeline) {
    CODE(codec, code_number, &timeline->device, &timeline->block_repeats, &timeline->start_up_ns);
    CODE(codec, code_breakdown, &timeline->whole, &timeline->steady);
    code_small(codec, &timeline->source, STEP_SOURCE_AUTO, STEP_SOURCE_DETECT);
    for (int i = 0; i < MIX_CELLS; i++)
        code_number(codec, &timeline->mix.cells[i]);
    code_each(codec, step, &timeline->steps, DIGEST_STEPS) {
        code_step(codec, step);
    }
    code_each(codec, group, &timeline->groups, (size_t)2 * STEP_KIND_COUNT) {
        code_group(codec, group);
    }
    code_each(codec, slow, &timeline->slow_steps, SIZE_MAX) {
        code_step(codec, &slow->step);
        code_within(codec, &slow->median_ns, 0, EVENT_VALUE_MAX);
        code_count(codec, &slow->median_launches);
        code_number(codec, &slow->excess_ns);
        code_small(codec, &slow->category, 0, use_count(codec));
        if ((int)slow->category == use_count(codec))
            slow->category = TIME_CATEGORY_COUNT;
        code_small(codec, &slow->phase, 0, PHASE_COUNT - 1);
        code_site(codec, &slow->site);
    }
}

static void code_pool(struct codec *codec, struct memory_summary *pool) {
    code_small(codec, &pool->kind, 0, POOL_KIND_COUNT - 1);
    code_small(codec, &pool->device, INT32_MIN, INT32_MAX);
    CODE(codec, code_number, &pool->peak_bytes, &pool->peak_time_ns, &pool->live_bytes, &pool->peak_reserved_bytes,
         &pool->capacity_bytes, &pool->allocations, &pool->live_allocations, &pool->growth.bytes, &pool->failures,
         &pool->largest_failure_bytes, &pool->retries, &pool->retry_ns);
    CODE(codec, code_count, &pool->growth.steps, &pool->out_of_memory);
    code_flag(codec, &pool->growth.ongoing);

    struct usage_curve *curve = &pool->usage;
    code_within(codec, &curve->start_ns, 0, EVENT_VALUE_MAX);
    code_small(codec, &curve->shift, 0, MAX_CURVE_SHIFT);
    code_small(codec, &curve->count, 0, USAGE_BINS);
    for (int bin = 0; bin < curve->count; bin++)
        code_within(codec, &curve->peaks[bin], UNKNOWN, MAX(pool->peak_bytes, 0));

    struct memory_failure *failure = &pool->last_failure;
    if (pool->out_of_memory) {
        code_sure_site(codec, &failure->site);
        CODE(codec, code_number, &failure->time_ns, &failure->request_bytes, &failure->held_bytes,
             &failure->steps_before, &failure->steps_after);
        CODE(codec, code_flag, &failure->is_partial, &failure->recovered);
    }
    code_each(codec, holder, &pool->holders, SIZE_MAX) {
        code_sure_site(codec, &holder->site);
        CODE(codec, code_number, &holder->at_peak_bytes, &holder->at_failure_bytes, &holder->grown_bytes,
             &holder->allocations, &holder->retries, &holder->live_bytes, &holder->live_allocations);
    }
}

static void code_transfer(struct codec *codec, struct transfer_summary *transfer) {
    CODE(codec, code_count, &transfer->count, &transfer->timed_count);
    CODE(codec, code_number, &transfer->bytes, &transfer->timed_bytes, &transfer->total_ns);
}

/* The figures that are added up over the ranks. */
static void code_totals(struct codec *codec, struct summary *summary) {
    code_each(codec, kernel, &summary->kernels, SIZE_MAX) {
        code_name(codec, &kernel->name);
        code_count(codec, &kernel->count);
        code_histogram(codec, &kernel->durations);
    }
    code_each(codec, call, &summary->calls, SIZE_MAX) {
        code_name(codec, &call->name);
        code_count(codec, &call->failed);
        code_histogram(codec, &call->durations);
    }
    for (int direction = 0; direction < DIRECTION_COUNT; direction++)
        for (int memory = 0; memory < HOST_MEMORY_COUNT; memory++)
            code_transfer(codec, &summary->transfers[direction][memory]);
    code_transfer(codec, &summary->memsets);

    struct launch_summary *launch = &summary->launch;
    CODE(codec, code_histogram, &launch->kernel_calls, &launch->graph_calls, &launch->delays,
         &summary->timing.queue_depths);
#define CODE_LAUNCH_TOTAL(field) code_number(codec, &launch->field);
    LAUNCH_TOTALS(CODE_LAUNCH_TOTAL)

    code_each(codec, row, &summary->timing.idle_sites, DIGEST_IDLE_SITES) {
        code_small(codec, &row->cause, FIRST_IDLE, use_count(codec) - 1);
        code_sure_site(codec, &row->site);
        code_count(codec, &row->gaps);
        CODE(codec, code_number, &row->total_ns, &row->steady_ns);
    }
}

static void code_worth(struct codec *codec, struct finding *finding) {
    CODE(codec, code_number, &finding->saving.ns, &finding->saving.low_ns, &finding->saving.high_ns,
         &finding->involved_ns, &finding->out_of_ns);
    CODE(codec, code_flag, &finding->per_step, &finding->urgent);
}

static void code_advice(struct codec *codec, struct advice_summary *advice) {
    code_each(codec, finding, &advice->findings, MAX_FINDINGS) {
        CODE(codec, code_word, &finding->id, &finding->title);
        CODE(codec, code_text, &finding->evidence, &finding->advice, &finding->code, &finding->numerics,
             &finding->next);
        code_site(codec, &finding->site);
        code_worth(codec, finding);
    }
    code_within(codec, &advice->joint.process_count, 0, 1);
    code_worth(codec, &advice->joint);
}

static void code_failed_launches(struct codec *codec, struct summary *summary) {
    code_each(codec, failure, &summary->failed_launches, SIZE_MAX) {
        code_word(codec, &failure->call);
        code_text(codec, &failure->kernel);
        code_sure_site(codec, &failure->site);
        code_small(codec, &failure->status, INT32_MIN, INT32_MAX);
        code_count(codec, &failure->count);
    }
}

void code_digest(struct codec *codec, struct summary *summary) {
    if (!codec->out)
        array_push(&summary->processes, arena_alloc(&codec->keeper->arena, sizeof(struct process_summary)));
    code_process(codec, summary->processes.items[0]);
    code_each(codec, device, &summary->devices, MAX_LANES) {
        code_device(codec, device);
    }
    code_each(codec, timeline, &summary->timing.timelines, MAX_LANES) {
        code_timeline(codec, timeline);
    }
    code_each(codec, pool, &summary->memory, (size_t)POOL_KIND_COUNT * MAX_LANES) {
        code_pool(codec, pool);
    }
    code_totals(codec, summary);
    code_advice(codec, &summary->advice);
    if (codec->version >= 2)
        code_failed_launches(codec, summary);
}
