#include "knowledge/blocking_function.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"

/* A function's name lacks its module, so `read` and `write` are not listed: their descriptor may be anything. */
static const struct {
    const char *types; /* whose methods these are, or NULL for functions */
    const char *names;
    enum thread_state state;
} builtins[] = {
    {NULL, "sleep", STATE_SLEEPING},
    {NULL, "collect", STATE_COLLECTING},
    {NULL, "waitpid waitid wait3 wait4 system", STATE_WAITS_FOR_CHILD},
    {NULL, "open stat lstat listdir scandir fsync fdatasync pread preadv pwrite pwritev", STATE_WAITS_FOR_FILE},
    {NULL, "select", STATE_BLOCKED},
    {"select.poll select.epoll", "poll", STATE_BLOCKED},
    {"_thread.lock _thread.RLock _multiprocessing.SemLock", "acquire __enter__", STATE_WAITS_FOR_LOCK},
    {"_thread._ThreadHandle", "join", STATE_WAITS_FOR_LOCK},
    {"_queue.SimpleQueue", "get", STATE_WAITS_FOR_LOCK},
    {"socket _socket.socket", "recv recv_into recvfrom recvfrom_into recvmsg send sendall sendmsg connect _accept",
     STATE_WAITS_FOR_SOCKET},
    {"_ssl._SSLSocket", "read write do_handshake", STATE_WAITS_FOR_SOCKET},
    {"_io.FileIO _io.BufferedReader _io.BufferedWriter _io.BufferedRandom _io.TextIOWrapper",
     "read read1 readall readinto readline readlines write writelines flush close __exit__", STATE_WAITS_FOR_FILE},
};

static const struct {
    enum thread_state state;
    const char *names;
} os_calls[] = {
    {STATE_SLEEPING, "sleep usleep nanosleep clock_nanosleep"},
    {STATE_WAITS_FOR_CHILD, "wait waitpid waitid wait3 wait4 system pclose"},
    {STATE_WAITS_FOR_LOCK, "futex pthread_mutex_lock pthread_mutex_timedlock pthread_cond_wait pthread_cond_timedwait "
                           "pthread_cond_clockwait pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_barrier_wait "
                           "pthread_join sem_wait sem_timedwait sem_clockwait"},
    {STATE_WAITS_FOR_SOCKET, "recv recvfrom recvmsg recvmmsg send sendto sendmsg sendmmsg connect accept accept4"},
    {STATE_WAITS_FOR_FILE, "open open64 openat openat64 fopen fopen64 stat stat64 lstat lstat64 statx pread pread64 "
                           "preadv preadv64 pwrite pwrite64 pwritev pwritev64 fsync fdatasync msync"},
    {STATE_BLOCKED, "poll ppoll select pselect epoll_wait epoll_pwait pause sigwait sigtimedwait"},
};

/* Python writes "<built-in function NAME>" and "<built-in method NAME of TYPE object at ADDRESS>". */
enum thread_state state_in_python_builtin(const char *text) {
    static const char FUNCTION[] = "<built-in function ", METHOD[] = "<built-in method ";
    if (strcmp(text, "Python GC") == 0) /* with record_python_gc_info */
        return STATE_COLLECTING;
    bool is_method = text_starts_with(text, METHOD);
    if (!is_method && !text_starts_with(text, FUNCTION))
        return STATE_UNKNOWN;

    const char *name = text + strlen(is_method ? METHOD : FUNCTION);
    size_t length = strcspn(name, " >");
    const char *type = text_starts_with(name + length, " of ") ? name + length + strlen(" of ") : "";
    array_each(row, array_of(builtins)) {
        bool fits = row->types ? text_is_among(type, strcspn(type, " "), row->types) : !is_method;
        if (fits && text_is_among(name, length, row->names))
            return row->state;
    }
    return STATE_UNKNOWN;
}

enum thread_state state_in_os_call(const char *name) {
    __auto_type found = array_find(row, array_of(os_calls), name_is_among(name, row->names));
    return found ? found->state : STATE_UNKNOWN;
}
