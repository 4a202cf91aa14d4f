/* Blocking forms of the common requests of <orlop/api.h>, for a program that embeds the agent. Each
 * returns when its request has been answered, and any number of threads may call them at once.
 * Since level 2.
 *
 * On the loop thread (see <orlop/agent.h>), a call runs the loop itself until it has its answer, so
 * the agent's other callbacks come during it. On any other thread, it waits for the loop thread.
 * Never make one from a callback of the agent's: in one that the loop runs, it is ORLOP_INVALID.
 *
 * ORLOP_CANCELLED may mean that the agent was stopped or freed. The request may then have taken
 * effect, or may still do so if the loop runs again.
 *   - When the loop acts on orlop_agent_stop(), every waiting call returns that. So does each later
 *     one from another thread than the loop's, until orlop_agent_run() or orlop_agent_dispatch() is
 *     called again.
 *   - A blocking call does not use up a stop. Until one of those two functions has returned for it,
 *     the loop thread's calls are cancelled too.
 *   - From orlop_agent_free() on, every call returns that.
 */
#ifndef ORLOP_BLOCKING_H
#define ORLOP_BLOCKING_H

#include <orlop/api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A handle on a client, for any thread. Unlike the client, it outlives the agent. */
struct orlop_blocking;

/* On the loop thread, for what orlop_agent_client() gave once the agent had started. NULL on
 * failure, with the cause in orlop_agent_error(). */
ORLOP_EXPORT struct orlop_blocking *orlop_blocking_new(const struct orlop_client *client);
/* From any thread, once no other uses it; before or after orlop_agent_free(). Takes NULL. */
ORLOP_EXPORT void orlop_blocking_free(struct orlop_blocking *blocking);

/* Each call below returns its reply's status. Unless `reply` is NULL, it also sets `*reply`, after
 * a failure too and never to NULL. That is the caller's until it gives it to this function, from
 * any thread and at any time. Takes NULL. */
ORLOP_EXPORT void orlop_reply_free(const struct orlop_reply *reply);

/* Each is as the function of struct orlop_api that its name ends with. */
ORLOP_EXPORT orlop_status orlop_blocking_volume_create(struct orlop_blocking *blocking,
                                                       const struct orlop_volume_request *request,
                                                       const struct orlop_reply **reply);
ORLOP_EXPORT orlop_status orlop_blocking_volume_grow(struct orlop_blocking *blocking,
                                                     const char *id, uint64_t bytes,
                                                     uint32_t phases,
                                                     const struct orlop_reply **reply);
ORLOP_EXPORT orlop_status orlop_blocking_volume_destroy(struct orlop_blocking *blocking,
                                                        const char *id,
                                                        const struct orlop_reply **reply);
ORLOP_EXPORT orlop_status orlop_blocking_volume_room(struct orlop_blocking *blocking,
                                                     const char *id,
                                                     const struct orlop_pair *parameters,
                                                     const struct orlop_reply **reply);
ORLOP_EXPORT orlop_status orlop_blocking_consumer_mount(struct orlop_blocking *blocking,
                                                        const struct orlop_consumer *consumer,
                                                        const struct orlop_reply **reply);
ORLOP_EXPORT orlop_status orlop_blocking_consumer_release(struct orlop_blocking *blocking,
                                                          const char *path,
                                                          const struct orlop_reply **reply);
ORLOP_EXPORT orlop_status orlop_blocking_object_request(struct orlop_blocking *blocking,
                                                        const struct orlop_object_request *request,
                                                        const struct orlop_reply **reply);

/* The reply carries `volume` as `volume_list` shows it, or is ORLOP_NOT_FOUND. */
ORLOP_EXPORT orlop_status orlop_blocking_volume_get(struct orlop_blocking *blocking, const char *id,
                                                    const struct orlop_reply **reply);

#ifdef __cplusplus
}
#endif

#endif
