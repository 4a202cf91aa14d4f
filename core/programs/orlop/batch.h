/* Writing several objects, all checked before any is written. */
#ifndef CLI_BATCH_H
#define CLI_BATCH_H

#include "support/cli/client.h"

/* Prints why the agent refused the item at `index`. */
typedef void batch_complaint(void *context, size_t index, const char *message);

/* Sends an array of objects to /orlop/v1/apply, with a query that may be empty, and prints its
 * warnings. Returns the new array of {"action", "object"}, or NULL having said why. `complain` may
 * be NULL. */
json_t *batch_apply(struct client *client, json_t *objects, const char *query,
                    batch_complaint *complain, void *context);

/* The agent's driver name, allocated; or NULL having said why. */
char *batch_driver(struct client *client);

#endif
