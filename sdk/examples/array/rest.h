/* One request to the array, with its outcome as a status that the agent can act on. */
#ifndef REST_H
#define REST_H

#include <jansson.h>
#include <orlop/host.h>

/* `kind` is "shares" or "snapshots", and `name` one of them or NULL for all. Steals `body`, which
 * may be NULL. After ORLOP_OK the caller owns `*reply`. Uses the settings url, token and timeout.
 */
orlop_status rest_call(struct orlop_call *call, const char *method, const char *kind,
                       const char *name, json_t *body, json_t **reply);

#endif
