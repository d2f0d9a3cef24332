/* CUPTI serves one client, and any other has right of way. The functions by which a client begins are hooked: at the
 * first call or look-up of one, the shim lets go of CUPTI for good, and only then passes the call on. */
#ifndef ZERNEL_INTERCEPT_OTHER_CUPTI_CLIENTS_H
#define ZERNEL_INTERCEPT_OTHER_CUPTI_CLIENTS_H

/* For dlsym. A client that fetches such a function is about to call it, so it needs no wrapper. */
void other_cupti_clients_note_lookup(const char *symbol, const void *caller);

#endif
