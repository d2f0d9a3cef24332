#include "job/interrupt.h"

#include <signal.h>
#include <stddef.h>

#include "base/numbers.h"

static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};
static struct sigaction before[COUNT_OF(SIGNALS)];
static int depth;
static volatile sig_atomic_t was_interrupted;

static void remember(int number __attribute__((unused))) {
    was_interrupted = true;
}

void interrupts_catch(void) {
    if (depth++)
        return;
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        sigaction(SIGNALS[i], NULL, &before[i]);
        if (SIGNALS[i] != SIGHUP || before[i].sa_handler != SIG_IGN) /* as nohup leaves it */
            sigaction(SIGNALS[i], &(struct sigaction){.sa_handler = remember, .sa_flags = SA_RESTART}, NULL);
    }
}

bool interrupted(void) {
    return was_interrupted;
}

void interrupts_release(void) {
    if (--depth)
        return;
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        sigaction(SIGNALS[i], &before[i], NULL);
}
