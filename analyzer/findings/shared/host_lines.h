/* The lines at which stack samples found the host while the GPU was idle, and the edits that take that work away. */
#pragma once

#include "findings/rule.h"

/* The idle time of one cause at one line, in a mean step. */
struct host_line {
    enum time_category cause;
    const struct time_part *largest;          /* of its parts, which gives its site and its activity */
    int64_t ns, state_ns[THREAD_STATE_COUNT]; /* the states are the culprit's */
    double gaps;                              /* in a step: the most that any one of its sites was seen in */
    uint32_t id;
    bool is_in_framework; /* it is a library's work under a line that runs the job, such as trainer.train() */
    bool is_chosen;       /* for the rule to set */
};

struct host_lines {
    ARRAY(struct host_line) list; /* largest first */
    int64_t total_ns;

    struct strtab ids, launching;
    struct arena arena;
};

/* Of the step, for a finding. A healthy loop that syncs has smaller gaps at many lines. */
static const double MIN_HOST_SHARE = 0.04;

/* A wait for a CPU is no fault of the line at which it happens, and cpu-starvation reports it. */
static inline double host_line_own_ns(const struct host_line *line) {
    return (double)(line->ns - line->state_ns[STATE_WAITS_FOR_CPU]);
}

/* Whether many steps go by without it. */
static inline bool host_line_is_rare(const struct host_line *line) {
    return line->gaps < 0.6;
}

/* Lists the lines in a set of time categories. Time for which no stack was seen is in none. */
struct host_lines host_lines_of(const struct mean_step *step, uint32_t categories);
void host_lines_free(struct host_lines *lines);

/* Returns the line that time of this cause and activity belongs to, or NULL if it is not in the list. */
struct host_line *host_lines_find(struct host_lines *lines, enum time_category cause, const struct activity *activity);

/* Returns in how many gaps of all the steps, or of the whole window, the line was seen. */
double host_line_occurrences(const struct mean_step *step, const struct host_line *line);

/* For a cause that one fix removes wherever it happens. Chooses every line, unless the cause was seen only once or
 * takes little of the step, and returns whether it has. */
bool host_lines_choose_all(const struct mean_step *step, struct host_lines *lines);

static inline const struct thread_status *host_line_culprit(const struct host_line *line) {
    return activity_culprit(line->largest->activity, line->cause);
}

/* Returns, for example, "MainThread is sleeping at train.py:7 in emit (logging)". */
const char *activity_in_words(const struct rule_context *context, enum time_category cause,
                              const struct activity *activity);

/* Returns how to be rid of an activity whose cause is IDLE_HOST. */
const char *activity_advice(const struct rule_context *context, const struct activity *activity);

/* Describes a line as activity_in_words does, with its second state if that is common too. */
const char *host_line_in_words(const struct rule_context *context, const struct host_line *line);

/* Gives a proposal the site of the first chosen line, the sites of the others, and the idle time of all. */
void host_lines_blame(const struct host_lines *lines, struct proposal *out);

/* Gives a proposal the saving from cutting the work at the chosen lines down to `kept`, wherever the GPU hides it too.
 * Returns the host's time in that work, in a step. `out->involved_ns` must be set. */
int64_t host_lines_remove(const struct rule_context *context, struct host_lines *lines, struct scale kept,
                          struct proposal *out);
