/* The last part of the first pass: what can be said of a step only once all of them are known. */
#pragma once

#include "analysis/steps/steps.h"

/* Sets each step's kind, and whether it is warm-up or was awaited. Detected steps then grow to meet each other. */
void steps_classify(struct steps *steps);
