/* The shim's two mutexes, both for slow paths only. A fork waits for them, so a child finds both free and the data that
 * they guard consistent. Neither is recursive. Take the loader's mutex first, and never hold one across a call to CUDA
 * or CUPTI. */
#ifndef ZERNEL_RECORD_LOCK_H
#define ZERNEL_RECORD_LOCK_H

/* Guards the tables that threads share. */
void lock_tables(void);
void unlock_tables(void);

/* Hold this around dl_iterate_phdr and unwinding. A fork during those would leave the child with glibc's loader
 * locked. The shim's own threads block forks instead: a thread of the job may call CUDA while it holds glibc's lock. */
void lock_loader(void);
void unlock_loader(void);

/* Use these around the shim's own calls to dlopen and NVML, and around the start of CUPTI. A child that is forked
 * during one would find that library locked or half loaded. A fork waits half a second at most. Call block_forks before
 * taking either mutex. */
void block_forks(void);
void unblock_forks(void);

/* For pthread_atfork. */
void lock_for_fork(void);
void unlock_after_fork(void);
void unlock_in_child(void);

#endif
