/* The options that say which part of a run is meant and how its steps are found, for any command that reads traces. */
#pragma once

#include "cli/command.h"

option_parser option_duration;    /* int64_t nanoseconds, above 0: "90", "1.5s", "250ms", "10m" */
option_parser option_moment;      /* struct moment: a duration from the start, or "@" and a time from the JSON */
option_parser option_number_list; /* const char * */
option_parser option_step_source; /* enum step_source */

// clang-format off
#define SELECTION_OPTIONS \
    {.help = "Which part of the run (a TIME is like 2.5s or 400ms; a LIST like 3, 0,2 or 4-7)"}, \
    {"from", "TIME", "begin this long after the first event", option_moment, REQUEST(run.selection.from)}, \
    {"to", "TIME", "end this long after the first event", option_moment, REQUEST(run.selection.to)}, \
    {"last", "TIME", "only this much, up to the last event", option_duration, REQUEST(run.selection.last_ns)}, \
    {"steps", "LIST", "only these steps, counting from 0", option_number_list, REQUEST(run.selection.steps)}, \
    {"range", "NAME", "only work launched while an NVTX range or\nannotation was open; NAME may be a glob", option_text, REQUEST(run.selection.range)}, \
    {"device", "LIST", "only these GPUs", option_number_list, REQUEST(run.selection.devices)}, \
    {"rank", "LIST", "only these ranks", option_number_list, REQUEST(run.selection.ranks)}, \
    STEP_OPTIONS
#define STEP_OPTIONS \
    {.help = "Steps"}, \
    {"step-source", "SOURCE", "marks (ProfilerStep ranges), detect (from the\nlaunches) or auto (the default: marks if any)", option_step_source, REQUEST(run.steps.source)}, \
    STEP_RANGE_OPTION
#define STEP_RANGE_OPTION {"step-range", "NAME", "the ranges that mark steps; NAME may be a glob", option_text, REQUEST(run.steps.range)}
#define TOKEN_OPTIONS \
    {"tokens-per-step", "N", "tokens in a step, to get tokens per second", option_count, REQUEST(run.steps.tokens_per_step)}, \
    {"prefill-tokens", "N", "the same for a prefill step", option_count, REQUEST(run.steps.prefill_tokens)}, \
    {"decode-tokens", "N", "the same for a decode step: the batch size", option_count, REQUEST(run.steps.decode_tokens)}
// clang-format on

/* Refuses options that contradict each other. */
int selection_check(const struct run_options *options, struct error *err);
