/* Launches from stacks that are hard to read or to tell apart. Usage: odd_stacks SCENARIO [PLUGIN...]
 * Each launch's grid is its number, and it prints the stack that glibc finds, as FILE+OFFSET for each frame. */
#include <alloca.h>
#include <cuda.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define FRAME __attribute__((noinline)) static void
/* This keeps a call from becoming a jump, and a buffer from being left out. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static CUfunction function;
static CUdeviceptr memory;
static bool can_unwind = true;

FRAME launch(void) {
    static unsigned count;
    void *addresses[100];
    int depth = can_unwind ? backtrace(addresses, 100) : 0;
    for (int i = 1; i < depth; i++) {
        Dl_info object;
        if (dladdr(addresses[i], &object))
            printf("%s+%tx ", basename(object.dli_fname), (char *)addresses[i] - (char *)object.dli_fbase);
    }
    puts("");
    if (cuLaunchKernel(function, ++count, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL))
        abort();
}

/* Whatever the depth above it, the launch is made from one depth, under the stale frames of earlier paths. */
FRAME level_out(const char *top) {
    KEEP(alloca(8192 - (top - (char *)__builtin_frame_address(0))));
    launch();
    KEEP(top);
}

#define PADDED(name, size_bytes)  \
    FRAME name(const char *top) { \
        char unset[size_bytes];   \
        KEEP(unset);              \
        level_out(top);           \
        KEEP(unset);              \
    }
PADDED(shallow, 512)
PADDED(middling, 2048)
PADDED(deep, 4096)

FRAME realigned(const char *top) {
    _Alignas(128) char aligned[128];
    KEEP(aligned);
    KEEP(alloca((uintptr_t)top % 64 + 1));
    level_out(top);
    KEEP(aligned);
}

FRAME huge(const char *top) {
    char unset[1 << 20];
    KEEP(unset);
    launch();
    KEEP(top);
}

static void vary_frames(void) {
    void (*const paths[])(const char *) = {shallow, middling, deep, realigned, huge};
    for (unsigned i = 0, seed = 1; i < 200; i++)
        paths[rand_r(&seed) % 5](__builtin_frame_address(0));
}

/* Each bit of the path picks one of two calls, so no two paths have the same stack. */
FRAME descend(unsigned path) {
    if (path == 1) {
        launch();
    } else if (path % 2) {
        descend(path / 2);
        KEEP(1);
    } else {
        descend(path / 2);
        KEEP(2);
    }
    KEEP(path);
}

static void vary_paths(void) {
    for (unsigned path = 1024; path < 2048; path++)
        descend(path);
}

#define FOUR_TIMES(...) __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__
#define OK(call) \
    if (call)    \
        abort();

FRAME call_neighbours(void) {
    FOUR_TIMES(FOUR_TIMES(OK(cuMemcpyHtoD(memory, "text", 4))
                              OK(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL))))
}

/* Two kinds of call, whose hooks have frames of different sizes, at every alignment of the stack. */
static void vary_alignment(void) {
    for (int i = 0; i < 64; i++) {
        KEEP(alloca(1));
        call_neighbours();
    }
}

static void run_plugins(char **paths) {
    for (; *paths; paths++) {
        void *plugin = dlopen(*paths, RTLD_NOW);
        void (*run)(void (*)(void)) = dlsym(plugin, "plugin_run");
        for (int i = 0; i < 20; i++)
            run(launch);
        dlclose(plugin);
    }
}

static void run_coroutines(void) {
    for (size_t size_bytes = 256 << 10; size_bytes >= 32 << 10; size_bytes /= 2) {
        ucontext_t caller, callee;
        getcontext(&callee);
        void *stack = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size_bytes};
        callee.uc_link = &caller;
        makecontext(&callee, (void (*)(void))descend, 1, 5);
        swapcontext(&caller, &callee);
        munmap(stack, size_bytes);
    }
}

static void on_signal(int number) {
    launch();
    KEEP(number);
}

/* The first claims a frame far past the end of the stack, and the second a return address that is no address. */
void call_with_wrong_tables(void (*callee)(void)), call_with_wrong_return(void (*callee)(void));
__asm__(".text\n"
        "call_with_wrong_tables: .cfi_startproc; push %rax; .cfi_def_cfa_offset 0x800000\n"
        "call *%rdi; pop %rax; ret; .cfi_endproc\n"
        "call_with_wrong_return: .cfi_startproc; push $0x1234; call *%rdi; pop %rax; ret; .cfi_endproc");

static void run_bad_frames(void) {
    static const unsigned char CALL_ARGUMENT[] = {0x50, 0xFF, 0xD7, 0x58, 0xC3};
    void *generated = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    can_unwind = false;
    call_with_wrong_tables(launch);
    call_with_wrong_return(launch);
    ((void (*)(void (*)(void)))memcpy(generated, CALL_ARGUMENT, sizeof CALL_ARGUMENT))(launch);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    raise(SIGUSR1);
}

/* Its tables know nothing of the change of stack, so they lead past the top of the new one. */
void call_on_stack(void (*callee)(void), void *top);
__asm__(".text\n"
        "call_on_stack: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; mov %rsp, %rbx; mov %rsi, %rsp\n"
        "call *%rdi; mov %rbx, %rsp; pop %rbx; ret; .cfi_endproc");

static void outlive_neighbour(void) {
    enum { STACK_BYTES = 1 << 20 };
    char *stacks = mmap(NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    can_unwind = false;
    for (int i = 0; i < 3; i++) {
        call_on_stack(launch, stacks + STACK_BYTES);
        mprotect(stacks + STACK_BYTES, STACK_BYTES, PROT_NONE);
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*play)(void);
    } SCENARIOS[] = {{"frames", vary_frames},        {"paths", vary_paths},          {"alignment", vary_alignment},
                     {"coroutines", run_coroutines}, {"bad-frames", run_bad_frames}, {"fibers", outlive_neighbour}};
    CUcontext context;
    CUmodule module;
    if (argc < 2 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuModuleLoadData(&module, "image") || cuModuleGetFunction(&function, module, "work") || cuMemAlloc(&memory, 4))
        return 1;
    for (size_t i = 0; i < sizeof SCENARIOS / sizeof *SCENARIOS; i++)
        if (strcmp(argv[1], SCENARIOS[i].name) == 0)
            SCENARIOS[i].play();
    run_plugins(argv + 2);
    return cuCtxSynchronize();
}
