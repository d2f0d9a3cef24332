/* The shim's end of format/control.h. For the writer thread only. */
#ifndef ZERNEL_SESSION_CONTROL_H
#define ZERNEL_SESSION_CONTROL_H

#include "../format/control.h"

void control_open(void);

/* If a request is waiting, this calls `handle` to carry it out and fill in the reply. */
void control_poll(void (*handle)(struct control_message *message));

#endif
