#include "interpreter.h"

#include "../record/proc_file.h"
#include "../stack/cpython.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_STATES = 1 << 14, MAX_STATE_BYTES = 512, PTHREAD_WORDS = 256 };

struct python_build python_build;

static struct {
    uintptr_t runtime, code_type, str_type, bytes_type, type_type;
    uintptr_t base; /* of the file that holds them */
    char file[64];  /* its device and inode, as /proc/PID/maps has them */
    bool may_be_id[PTHREAD_WORDS];
    size_t pthread_id_offset;
} own;

static struct buffer maps;

/* Before 3.11 a thread state has only a pthread_t, and later its native id can be stale after a fork. So the id is read
 * from glibc's descriptor of the thread, at the place where two threads that are known both have theirs. */
static void narrow_id_offset(bool is_first) {
    const pid_t *words = (const pid_t *)pthread_self();
    pid_t id = (pid_t)syscall(SYS_gettid);
    for (size_t i = PTHREAD_WORDS; i--;)
        if ((own.may_be_id[i] = (is_first || own.may_be_id[i]) && words[i] == id))
            own.pthread_id_offset = i * sizeof *words;
}

static void read_published_offsets(struct runtime_layout *layout) {
    uint16_t *fields[] = {&layout->runtime_interpreters, &layout->interpreter_threads, &layout->interpreter_collector,
                          &layout->collector_is_collecting, &layout->state_pthread};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        *fields[i] = (uint16_t)FIELD(uint64_t, own.runtime, *fields[i]);
}

void python_build_find(void) {
    python_build.minor = 0;
    Dl_info file;
    own.runtime = cpython_minor() ? (uintptr_t)dlsym(RTLD_DEFAULT, "_PyRuntime") : 0;
    if (!own.runtime || !dladdr((void *)own.runtime, &file))
        return;
    own.base = (uintptr_t)file.dli_fbase;
    own.code_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyCode_Type");
    own.str_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyUnicode_Type");
    own.bytes_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyBytes_Type");
    own.type_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyType_Type");
    size_t row = cpython_minor() - OLDEST_PYTHON_MINOR;
    python_build = (struct python_build){cpython_minor(), LAYOUTS[row], RUNTIME_LAYOUTS[row]};
    if (python_build.minor >= FIRST_MINOR_WITH_OFFSETS)
        read_published_offsets(&python_build.runtime);
    if (python_build.runtime.state_pthread + sizeof(uintptr_t) > MAX_STATE_BYTES)
        python_build.minor = 0;
    narrow_id_offset(true);
}

void python_build_prepare(void) {
    narrow_id_offset(false);
}

/* Returns where a file's first page is mapped. With `start` it looks the file up by that address, and fills in
 * `file`. */
static uintptr_t find_mapping(const struct target *target, uintptr_t start, char file[static sizeof own.file]) {
    char *text = proc_file_read(&maps, "/proc/%d/maps", target->pid);
    for (const char *line; (line = strsep(&text, "\n"));) {
        const char *offset = strstr(line, " 00000000 ");
        if (!offset)
            continue;
        const char *device = offset + strlen(" 00000000 ");
        size_t length = strcspn(device, " ");
        length += device[length] ? 1 + strcspn(device + length + 1, " ") : 0;
        uintptr_t address = strtoull(line, NULL, 16);
        if (start == address)
            snprintf(file, sizeof own.file, "%.*s", (int)length, device);
        if (strlen(file) == length && strncmp(file, device, length) == 0)
            return address;
    }
    return 0;
}

static bool is_shifted_by(const struct target *target, uintptr_t shift) {
    return target_read_pointer(target, own.code_type + shift + OBJECT_TYPE) == own.type_type + shift &&
           target_read_pointer(target, own.str_type + shift + OBJECT_TYPE) == own.type_type + shift;
}

/* A forked child has this process's addresses. Any other has them shifted by where it has loaded the file. */
bool interpreter_open(struct interpreter *interpreter, const struct target *target) {
    static uint64_t opened;
    *interpreter = (struct interpreter){.target = target, .identity = ++opened};
    if (!python_build.minor || !target_can_read(target))
        return false;
    uintptr_t shift = 0;
    if (!target->is_self && !is_shifted_by(target, 0)) {
        if (!*own.file)
            find_mapping(&(struct target){.pid = getpid()}, own.base, own.file);
        shift = find_mapping(target, 0, own.file) - own.base;
        if (!is_shifted_by(target, shift))
            return false;
    }
    interpreter->runtime = own.runtime + shift;
    interpreter->code_type = own.code_type + shift;
    interpreter->str_type = own.str_type + shift;
    interpreter->bytes_type = own.bytes_type + shift;
    return true;
}

static uintptr_t newest_state(const struct interpreter *interpreter) {
    return target_read_pointer(interpreter->target, interpreter->address + python_build.runtime.interpreter_threads);
}

/* A new state often gets the address of the one that was freed last, so its thread is compared too. */
bool interpreter_has_new_thread(const struct interpreter *interpreter) {
    uintptr_t state = newest_state(interpreter);
    return state != interpreter->newest_state ||
           target_read_pointer(interpreter->target, state + python_build.runtime.state_pthread) !=
               interpreter->newest_pthread;
}

void interpreter_list_threads(struct interpreter *interpreter, void (*visit)(struct python_thread, void *),
                              void *context) {
    const struct runtime_layout *layout = &python_build.runtime;
    const struct target *target = interpreter->target;
    interpreter->address =
        target_read_pointer(target, interpreter->runtime + layout->runtime_interpreters + sizeof(void *));
    interpreter->gil = layout->runtime_gil
                           ? interpreter->runtime + layout->runtime_gil
                           : target_read_pointer(target, interpreter->address + layout->interpreter_gil);
    uintptr_t state = interpreter->newest_state = newest_state(interpreter), earlier = 0;
    interpreter->newest_pthread = 0;
    for (unsigned count = 1; state && state != earlier && count < MAX_STATES; count++) {
        _Alignas(8) char copy[MAX_STATE_BYTES];
        if (!target_read(target, state, copy, layout->state_pthread + sizeof(uintptr_t)) ||
            FIELD(uintptr_t, copy, STATE_INTERPRETER) != interpreter->address)
            break;
        struct python_thread thread = {0, state, FIELD(uintptr_t, copy, layout->state_pthread)};
        if (!thread.pthread ||
            !target_read(target, thread.pthread + own.pthread_id_offset, &thread.id, sizeof thread.id))
            thread.id = 0;
        if (count == 1)
            interpreter->newest_pthread = thread.pthread;
        visit(thread, context);
        /* A list that changes meanwhile may seem to loop. */
        earlier = count & (count - 1) ? earlier : state;
        state = FIELD(uintptr_t, copy, STATE_NEXT);
    }
}

struct gil interpreter_read_gil(const struct interpreter *interpreter) {
    const struct runtime_layout *layout = &python_build.runtime;
    _Alignas(8) char gil[GIL_LOCKED + sizeof(int)];
    int is_collecting;
    if (!target_read(interpreter->target, interpreter->gil, gil, sizeof gil) ||
        !target_read(interpreter->target,
                     interpreter->address + layout->interpreter_collector + layout->collector_is_collecting,
                     &is_collecting, sizeof is_collecting))
        return (struct gil){0};
    return (struct gil){FIELD(uintptr_t, gil, GIL_LAST_HOLDER), FIELD(int, gil, GIL_LOCKED) == 1, is_collecting == 1};
}

bool interpreter_is_gil(const struct interpreter *interpreter, uintptr_t futex) {
    return interpreter->gil &&
           futex - (interpreter->gil + GIL_CONDITION) < 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t));
}
