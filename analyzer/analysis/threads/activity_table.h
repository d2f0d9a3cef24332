/* Gives each distinct activity of one process an id, while its names and stacks are still ids too. Ids are dense, and 0
 * is none. A zeroed table is empty. */
#pragma once

#include "analysis/threads/activity.h"

struct analysis_context;

/* It is interned by its bytes, so it has no padding. */
struct activity_key {
    struct thread_key {
        uint32_t name, stack; /* the stack is 0 if it shows no line */
        uint32_t state;       /* enum thread_state */
        uint32_t is_worker;
    } own, other;
    uint32_t has_other;
    uint32_t work;       /* enum host_work */
    uint32_t next_stack; /* that of the call that came next, if `own` has none */
};

struct activity_table {
    struct strtab ids;
    ARRAY(struct activity_key) keys;
    ARRAY(const struct activity *) described;
    ARRAY(uint32_t) site_of_stack; /* a number from 1, or 0 until it is looked up */
    struct idmap site_numbers;
    uint32_t site_count;
    ARRAY(uint16_t) work_of_location, work_of_frame; /* sets of WORK_BITs; the first has them + 1, or 0 */
};

uint32_t activity_table_intern(struct activity_table *table, struct activity_key key);

/* Returns the set of WORK_BITs that a stack has. */
uint32_t activity_table_work(struct activity_table *table, const struct trace *trace, uint32_t stack);

/* Returns a small number that stacks share if they will have the same site. */
uint32_t activity_table_site(struct activity_table *table, struct trace *trace, uint32_t stack);

/* Returns the stack to which the idle time of this cause belongs. */
uint32_t activity_key_stack(const struct activity_key *key, enum time_category cause);

bool activity_has_python_stack(const struct analysis_context *context, uint32_t id);

/* This is only for finishing, and the result belongs to the summary. It returns NULL for the id 0. */
const struct activity *activity_of(struct analysis_context *context, uint32_t id);

void activity_table_free(struct activity_table *table);
