/* If the main thread calls pthread_exit, the process ends with its last thread. The shim's threads must not keep it
 * alive. */
#ifndef ZERNEL_SESSION_LAST_THREAD_H
#define ZERNEL_SESSION_LAST_THREAD_H

/* Call it on each of the writer's ticks. If the job has no thread left, it exits as glibc would have. */
void last_thread_check(void);

#endif
