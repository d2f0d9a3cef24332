/* The shim's two mutexes, both for slow paths only. A fork waits for them, so a child finds both free and what they
 * guard whole. Neither is recursive; take the loader's first. Never hold one across a call to CUDA or CUPTI. */
#ifndef ZERNEL_RECORD_LOCK_H
#define ZERNEL_RECORD_LOCK_H

/* Guards the tables that threads share. */
void lock_tables(void);
void unlock_tables(void);

/* Held around dl_iterate_phdr and unwinding: glibc would leave a child with the loader's own lock taken. */
void lock_loader(void);
void unlock_loader(void);

/* Around a call that the shim makes unasked to dlopen, NVML or CUPTI's start. A child forked in the midst of one would
 * find that library locked or half loaded. A fork waits half a second at most. Take this before either mutex. */
void block_forks(void);
void unblock_forks(void);

/* For pthread_atfork. */
void lock_for_fork(void);
void unlock_after_fork(void);
void unlock_in_child(void);

#endif
