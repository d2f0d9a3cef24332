#include "seccomp_filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>

#ifdef __x86_64__
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

enum { SYSTEM_CALLS = 512 };

/* The system calls that filters often forbid, and the shim never makes. */
static const bool IS_UNUSED[SYSTEM_CALLS] = {
    [SYS_accept] = true,
    [SYS_accept4] = true,
    [SYS_acct] = true,
    [SYS_add_key] = true,
    [SYS_bind] = true,
    [SYS_bpf] = true,
    [SYS_chroot] = true,
    [SYS_delete_module] = true,
    [SYS_execve] = true,
    [SYS_execveat] = true,
    [SYS_finit_module] = true,
    [SYS_init_module] = true,
    [SYS_kexec_load] = true,
    [SYS_keyctl] = true,
    [SYS_listen] = true,
    [SYS_mount] = true,
    [SYS_perf_event_open] = true,
    [SYS_pivot_root] = true,
    [SYS_ptrace] = true,
    [SYS_reboot] = true,
    [SYS_request_key] = true,
    [SYS_setns] = true,
    [SYS_swapoff] = true,
    [SYS_swapon] = true,
    [SYS_umount2] = true,
    [SYS_userfaultfd] = true,
    [SYS_process_vm_writev] = true,
};

/* What the accumulator holds on the way to an instruction. Jumps go only forward, so one pass follows every path. */
struct accumulator_state {
    bool is_reached, is_known;
    uint32_t value;
};

struct analysis {
    const struct sock_filter *program;
    size_t length;
    struct accumulator_state *states;
};

static void propagate(const struct analysis *analysis, size_t index, struct accumulator_state from) {
    if (index >= analysis->length) /* the kernel will refuse it */
        return;
    struct accumulator_state *to = &analysis->states[index];
    from.is_known &= !to->is_reached || (to->is_known && to->value == from.value);
    *to = from;
}

static bool is_fatal(const struct sock_filter *instruction) {
    /* This mask treats killing the process like killing the thread. */
    uint32_t action = instruction->k & SECCOMP_RET_ACTION;
    return BPF_RVAL(instruction->code) != BPF_K || action == SECCOMP_RET_KILL || action == SECCOMP_RET_TRAP;
}

static void follow_jump(const struct analysis *analysis, size_t index, struct accumulator_state here) {
    const struct sock_filter *jump = &analysis->program[index];
    unsigned test = BPF_OP(jump->code);
    if (test == BPF_JA) {
        propagate(analysis, index + 1 + jump->k, here);
        return;
    }
    bool is_decided = here.is_known && BPF_SRC(jump->code) == BPF_K;
    bool holds = test == BPF_JEQ   ? here.value == jump->k
                 : test == BPF_JGT ? here.value > jump->k
                 : test == BPF_JGE ? here.value >= jump->k
                                   : (here.value & jump->k) != 0;
    if (!is_decided || holds)
        propagate(analysis, index + 1 + jump->jt, here);
    if (!is_decided || !holds)
        propagate(analysis, index + 1 + jump->jf, here);
}

static bool may_kill_for(const struct analysis *analysis, uint32_t number) {
    for (size_t index = 0; index < analysis->length; index++)
        analysis->states[index] = (struct accumulator_state){.is_reached = index == 0};
    for (size_t index = 0; index < analysis->length; index++) {
        const struct sock_filter *instruction = &analysis->program[index];
        struct accumulator_state here = analysis->states[index];
        if (!here.is_reached)
            continue;
        if (BPF_CLASS(instruction->code) == BPF_JMP) {
            follow_jump(analysis, index, here);
        } else if (BPF_CLASS(instruction->code) != BPF_RET) {
            bool loads = instruction->code == (BPF_LD | BPF_W | BPF_ABS);
            bool is_number = loads && instruction->k == offsetof(struct seccomp_data, nr);
            bool is_architecture = loads && instruction->k == offsetof(struct seccomp_data, arch);
            propagate(
                analysis, index + 1,
                (struct accumulator_state){true, is_number || is_architecture, is_number ? number : OWN_ARCHITECTURE});
        } else if (is_fatal(instruction)) {
            return true;
        }
    }
    return false;
}

bool seccomp_filter_may_kill(const struct sock_filter *program, size_t length) {
    struct analysis analysis = {program, length, calloc(length + 1, sizeof(struct accumulator_state))};
    bool may_kill = !analysis.states;
    for (uint32_t number = 0; number < SYSTEM_CALLS && !may_kill; number++)
        may_kill = !IS_UNUSED[number] && may_kill_for(&analysis, number);
    free(analysis.states);
    return may_kill;
}
