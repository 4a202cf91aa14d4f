/* Waiting until what was asked for is true. Each wait ends at --timeout. */
#ifndef CLI_WAIT_H
#define CLI_WAIT_H

#include "support/cli/invocation.h"

/* Follows a claim that was just written until it is Ready, Resting or Unhealthy, and shows its
 * progress on a terminal. Returns the new last reply of /orlop/v1/progress, or NULL having printed
 * the cause. */
json_t *wait_for_claim(struct invocation *call, json_t *claim);
/* The same, but growth that has failed ends the wait and is no failure. */
json_t *wait_for_mount(struct invocation *call, json_t *claim);
/* The same for a claim or a PersistentVolume whose settings were changed, until its pool knows. */
bool wait_until_recorded(struct invocation *call, json_t *object);
/* The same for a claim or a PersistentVolume that was deleted, until it is Gone. False on failure,
 * having printed the cause. */
bool wait_until_gone(struct invocation *call, json_t *object);
/* The same for a PersistentVolume whose claim was deleted, until it is bound no more. */
bool wait_until_released(struct invocation *call, json_t *volume);

/* For a command that is run again, and so writes nothing new: has the agent retry at once, lest the
 * wait end with the failure of the time before. False on failure, having said why. */
bool ask_again(struct client *client, json_t *object);
/* The new progress of a claim or a PersistentVolume, with no waiting; or NULL having said why. */
json_t *progress_now(struct client *client, json_t *object);
bool progress_is(json_t *progress, const char *state);

/* Gets an event of a watch: "ADDED", "MODIFIED" or "DELETED". Returns false to end it. */
typedef bool watch_handler(void *context, const char *type, json_t *object);

/* Hands over what exists of a kind, or just the object with this name, and then each change.
 * `deadline` is client_deadline(), or 0 for none. True once the handler has ended it; otherwise
 * the cause was printed. */
bool watch_objects(struct client *client, const char *kind, const char *namespace_name,
                   const char *name, int64_t deadline, watch_handler *handler, void *context);

#endif
