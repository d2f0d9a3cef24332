/* A process whose main thread calls pthread_exit ends with its last thread, so the shim's must not count. */
#ifndef ZERNEL_SESSION_LAST_THREAD_H
#define ZERNEL_SESSION_LAST_THREAD_H

/* For the writer's ticks. Exits as glibc would have, if the job has no thread left. */
void last_thread_check(void);

#endif
