/* Carries a request from any thread to the loop, and its reply back. <orlop/blocking.h> has the
 * rules. */
#ifndef AGENT_BLOCKING_H
#define AGENT_BLOCKING_H

#include <orlop/blocking.h>

struct orlop_agent;

/* Starts a request on the loop thread, as a function of the API does. It may also call `done`
 * before it returns ORLOP_OK. */
typedef orlop_status blocking_start_fn(const struct orlop_client *client, const void *arguments,
                                       orlop_done_fn *done, void *data);

orlop_status blocking_call(struct orlop_blocking *blocking, blocking_start_fn *start,
                           const void *arguments, const struct orlop_reply **reply);

/* These three do nothing in an agent that has had no orlop_blocking_new(). */

/* Makes this the loop thread, once no blocking call of another thread runs the loop. */
void blocking_take_loop(struct orlop_agent *agent);
/* The loop has been told to stop: cancels the calls that wait. */
void blocking_stopped(struct orlop_agent *agent);
/* Cancels the calls that wait and all later ones. After it, no other thread touches the agent. */
void blocking_close(struct orlop_agent *agent);

#endif
