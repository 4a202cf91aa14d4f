/* What the commands and the views share. These run in the orlop command. */
#ifndef SNAPSHOTS_VIEW_H
#define SNAPSHOTS_VIEW_H

#include "facts.h"
#include "support/cli/invocation.h"

/* A new object with what the agent knows of the snapshots, by the name of their contents. Either
 * name may be NULL, for all. */
json_t *details_by_content(struct client *client, const char *namespace_name, const char *name);
/* For a snapshot with these details: what instant it holds. */
struct short_text consistency_text(json_t *details);

#endif
