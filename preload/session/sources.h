/* Each of these calls the function of that name in every source. See struct source. */
#ifndef ZERNEL_SESSION_SOURCES_H
#define ZERNEL_SESSION_SOURCES_H

#include "../sources/source.h"

void sources_open(void);
void sources_start(void);
void sources_tick(void);
void sources_flush(enum source_flush extent, int64_t timeout_ns);
void sources_stop(int64_t timeout_ns);
void sources_close(int64_t timeout_ns);
void sources_fork(void);

#endif
