/* Keeps the agent's workers from a server that is away.
 *
 * On a hard mount a call waits until the server is back. So before each, one thread of the
 * instance's own asks the server first, and the callers wait for it only so long. While it has no
 * answer they fail at once, and it is the only thread that is stuck. */
#ifndef NFS_LINK_H
#define NFS_LINK_H

#include "export.h"

struct link;

orlop_status link_new(struct orlop_call *call, struct link **made);
/* Releases the export, if that takes no longer than a moment. */
void link_stop(struct link *link);
/* A thread that is stuck is left behind, and frees the link if it ever returns. */
void link_free(struct link *link);

/* Only its settings may be read. */
const struct export *link_export(const struct link *link);
/* ORLOP_TRANSIENT unless the export is mounted, and its server has just answered. */
orlop_status link_check(struct link *link, struct orlop_call *call);

#endif
