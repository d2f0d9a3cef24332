/* The size cap. A recording keeps within it by deleting its own oldest segments. Only if the user has set the cap do
 * earlier runs count too, and then they go first, each as a whole. For the writer thread only. */
#ifndef ZERNEL_RECORD_RETENTION_H
#define ZERNEL_RECORD_RETENTION_H

#include <stdint.h>

/* Makes room for the current segment to grow to `reserved_bytes`. The segments in `protected` are deleted last, so that
 * a long hang does not push out the events that led to it. */
void retention_enforce(uint64_t reserved_bytes, const int64_t protected[2]);

#endif
