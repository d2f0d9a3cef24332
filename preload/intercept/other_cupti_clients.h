/* CUPTI serves one client at a time, and the shim yields to any other. It hooks the functions with which a client
 * starts. At the first call or look-up of one, the shim releases CUPTI permanently, and only then passes the call
 * on. */
#ifndef ZERNEL_INTERCEPT_OTHER_CUPTI_CLIENTS_H
#define ZERNEL_INTERCEPT_OTHER_CUPTI_CLIENTS_H

/* The hook on dlsym calls this. A client that looks up such a function is about to call it, so no wrapper is needed. */
void other_cupti_clients_note_lookup(const char *symbol, const void *caller);

#endif
