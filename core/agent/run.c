/* Running an agent's loop: on a thread of its own, or from its host's loop. */
#include "agent/agent.h"

#include "agent/blocking.h"

#include <event2/event.h>
#include <signal.h>
#include <sys/eventfd.h>

/* Blocks and discards SIGPIPE while the loop runs: a peer that hangs up must not kill the embedding
 * program, and that program's signal handlers are not ours to change. */
orlop_status agent_run_loop(struct orlop_agent *agent, int flags)
{
    sigset_t broken_pipe;
    sigset_t before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    agent->in_loop = true;
    int result = event_base_loop(agent->runtime.loop, flags);
    agent->in_loop = false;
    while (!sigismember(&before, SIGPIPE) &&
           sigtimedwait(&broken_pipe, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result < 0 ? fail(&agent->error, ORLOP_FINAL, "the event loop failed") : ORLOP_OK;
}

static orlop_status check_runnable(struct orlop_agent *agent)
{
    if (!agent->started || agent->in_loop)
        return fail(&agent->error, ORLOP_INVALID,
                    "the agent has not been started, or this is one of its own callbacks");
    return ORLOP_OK;
}

orlop_status orlop_agent_run(struct orlop_agent *agent)
{
    blocking_take_loop(agent);
    orlop_status status = check_runnable(agent);
    if (status == ORLOP_OK)
        status = agent_run_loop(agent, 0);
    agent->stop_asked = false;
    return status;
}

void agent_poke(struct orlop_agent *agent)
{
    if (!agent->in_loop)
        pollable_wake(&agent->pollable);
}

int32_t orlop_agent_fd(struct orlop_agent *agent)
{
    if (agent->pollable.fd < 0 && !pollable_open(&agent->pollable))
        error_set(&agent->error, "cannot make the agent's descriptor: %m");
    return agent->pollable.fd;
}

orlop_status orlop_agent_dispatch(struct orlop_agent *agent)
{
    blocking_take_loop(agent);
    orlop_status status = check_runnable(agent);
    /* One pass only, so that a busy agent cannot keep the host from its own work. */
    if (status == ORLOP_OK)
        status = agent_run_loop(agent, EVLOOP_NONBLOCK | EVLOOP_ONCE);
    if (status != ORLOP_OK)
        return status;
    if (agent->pollable.fd >= 0 && !pollable_update(&agent->pollable, agent->runtime.loop))
        return fail(&agent->error, ORLOP_TRANSIENT, "cannot watch the agent's descriptors: %m");
    if (!agent->stop_asked)
        return ORLOP_OK;
    agent->stop_asked = false;
    return fail(&agent->error, ORLOP_CANCELLED, "the agent was asked to stop");
}

void orlop_agent_stop(struct orlop_agent *agent)
{
    int saved = errno;
    eventfd_write(agent->stop_fd, 1);
    errno = saved;
}

struct posting {
    struct work work;
    orlop_agent_fn *function;
    void *data;
};

static void on_posted(struct work *work)
{
    AUTO_FREE struct posting *posting = CONTAINER_OF(work, struct posting, work);
    posting->function(posting->data);
}

orlop_status orlop_agent_post(struct orlop_agent *agent, orlop_agent_fn *function, void *data)
{
    if (!agent->checked || !function || agent->runtime.stopping)
        return ORLOP_INVALID;
    struct posting *posting = malloc(sizeof(*posting));
    if (!posting)
        return ORLOP_TRANSIENT;
    *posting = (struct posting){.work.done = on_posted, .function = function, .data = data};
    workers_post(agent->runtime.workers, &posting->work);
    return ORLOP_OK;
}
