/* How the commands that control running processes choose them: by pid, or with --all. */
#pragma once

#include "cli/command.h"
#include "job/control.h"
#include "job/target_report.h"

// clang-format off
#define ALL_OPTION {"all", NULL, "every process that `zernel ps` shows using CUDA", option_flag, REQUEST(wants_all), .letter = 'a'}
// clang-format on

/* Adds the processes that the operands name to request->targets. */
int targets_add_named(struct request *request, struct error *err);

/* Adds those, or with --all every one, and asks for their status. Fails unless each of them answers. */
int targets_choose(struct request *request, struct error *err);
