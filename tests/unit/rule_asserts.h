/* For testing a rule: play a job into a fake trace, and then ask what was found.
 *
 *     const struct finding *finding = assert_fires(job.fake, "input-stall");
 *     assert_saves(finding, 10 * MS, 0.05);
 */
#pragma once

#include "job.h"
#include "unit.h"

/* Each analyses the fake trace afresh, and checks that the report does not depend on where slices are cut. A finding
 * that fires must have evidence, a fix, what to expect next, and a range that holds its saving. It lasts until the fake
 * trace is next analysed. */
const struct finding *assert_fires(struct fake_trace *fake, const char *id);
void assert_silent(struct fake_trace *fake, const char *id);

/* The saving is within this share of the expected one. */
void assert_saves(const struct finding *finding, int64_t expected_ns, double tolerance);

/* The text is there, and holds the words. */
void assert_says(const char *text, const char *words);

/* What the job runs on. Without these it is plain CUDA on an unknown GPU. A Python frame in "transformers/trainer.py"
 * or under "vllm/" makes it one of theirs. */
void fake_pytorch(struct fake_trace *fake, const char *version);
struct device *fake_gpu(struct fake_trace *fake, int32_t compute_major, int32_t compute_minor);
