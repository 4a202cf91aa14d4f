/* A copy of a reply that outlasts its callback, until orlop_reply_free(). */
#ifndef AGENT_KEPT_REPLY_H
#define AGENT_KEPT_REPLY_H

#include <orlop/blocking.h>
#include <stdbool.h>

/* NULL if memory ran out. */
const struct orlop_reply *reply_keep(const struct orlop_reply *reply);
/* An "out of memory" reply that needs no allocation. Its status is ORLOP_UNCERTAIN if the request
 * had been `sent`, and otherwise ORLOP_TRANSIENT. */
const struct orlop_reply *reply_out_of_memory(bool sent);

#endif
