/* A copy of a reply that outlasts its callback, until orlop_reply_free(). */
#ifndef AGENT_KEPT_REPLY_H
#define AGENT_KEPT_REPLY_H

#include <orlop/blocking.h>
#include <stdbool.h>

/* NULL if memory ran out. */
const struct orlop_reply *reply_keep(const struct orlop_reply *reply);
/* A reply that only says "out of memory" and takes none, with ORLOP_TRANSIENT or, if a request had
 * been `sent`, ORLOP_UNCERTAIN. */
const struct orlop_reply *reply_out_of_memory(bool sent);

#endif
