#include "agent/blocking.h"

#include "agent/kept_reply.h"
#include "client/client.h"

#include <event2/event.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#define STOPPED "the agent was asked to stop"
#define FREED "the agent has been freed"

/* Where an agent's loop and its blocking callers meet. It outlives the agent for as long as a
 * handle or a request refers to it. */
struct blocking_queue {
    atomic_uint references;
    /* Guards the rest, and each request's `reply`. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* NULL once the agent is being freed. */
    struct orlop_agent *agent;
    /* The kernel's id: a new thread often gets the pthread_t of one that has ended. */
    long loop_thread;
    /* The thread whose blocking call runs the loop now, or 0. */
    long running_thread;
    /* The loop has stopped, and has not been run again. */
    bool stopped;
    /* The loop stopped in a blocking call; orlop_agent_run() or _dispatch() must report it. */
    bool stop_unreported;
    LIST_HEAD(, request) waiting;
};

struct orlop_blocking {
    struct blocking_queue *queue;
    /* Valid only while the queue has its agent. */
    const struct orlop_client *client;
};

/* One blocking call. It is on the heap, since the loop may answer after it was cancelled. */
struct request {
    struct work work;
    /* One for the caller, and one for the loop from the post to the answer. */
    atomic_uint references;
    struct blocking_queue *queue;
    const struct orlop_client *client;
    blocking_start_fn *start;
    /* The caller's, so valid only until `reply` is set. */
    const void *arguments;
    /* NULL while the request is in `waiting`. Once it is set, it belongs to the caller. */
    const struct orlop_reply *reply;
    LIST_ENTRY(request) link;
};

static long this_thread(void)
{
    return syscall(SYS_gettid);
}

static struct blocking_queue *queue_hold(struct blocking_queue *queue)
{
    queue->references++;
    return queue;
}

static void queue_release(struct blocking_queue *queue)
{
    if (--queue->references > 0)
        return;
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

static void request_release(struct request *request)
{
    if (--request->references > 0)
        return;
    queue_release(request->queue);
    free(request);
}

/* ---- With the lock ---- */

/* The first answer counts, and wakes the caller. */
static void answer(struct request *request, const struct orlop_reply *reply)
{
    if (request->reply)
        return;
    const struct orlop_reply *kept = reply_keep(reply);
    request->reply = kept ? kept : reply_out_of_memory(true);
    LIST_REMOVE(request, link);
    pthread_cond_broadcast(&request->queue->changed);
}

static void refuse(struct request *request, orlop_status status, const char *message)
{
    answer(request, &(struct orlop_reply){.status = status, .message = message});
}

static void cancel_all(struct blocking_queue *queue, const char *message)
{
    while (!LIST_EMPTY(&queue->waiting))
        refuse(LIST_FIRST(&queue->waiting), ORLOP_CANCELLED, message);
}

/* Runs the loop until the request has its answer, and gives up the lock meanwhile. */
static void run_loop_for(struct request *request)
{
    struct blocking_queue *queue = request->queue;
    struct orlop_agent *agent = queue->agent;
    queue->running_thread = queue->loop_thread;
    while (!request->reply) {
        pthread_mutex_unlock(&queue->lock);
        orlop_status status = agent_run_loop(agent, EVLOOP_ONCE);
        pthread_mutex_lock(&queue->lock);
        if (status != ORLOP_OK)
            refuse(request, ORLOP_UNCERTAIN, agent->error.text);
    }
    /* This call used up a stop: ask again, so that orlop_agent_run() or _dispatch() sees it. */
    if (agent->stop_asked) {
        agent->stop_asked = false;
        queue->stop_unreported = true;
        orlop_agent_stop(agent);
    }
    agent_poke(agent);
    queue->running_thread = 0;
    pthread_cond_broadcast(&queue->changed);
}

static void send_and_wait(struct request *request)
{
    struct blocking_queue *queue = request->queue;
    long self = this_thread();
    bool on_loop_thread = self == queue->loop_thread || self == queue->running_thread;
    if (!queue->agent) {
        refuse(request, ORLOP_CANCELLED, FREED);
    } else if (on_loop_thread && queue->agent->in_loop) {
        refuse(request, ORLOP_INVALID, "a callback of the agent's must not make a blocking call");
    } else if (on_loop_thread ? queue->stop_unreported : queue->stopped) {
        refuse(request, ORLOP_CANCELLED, STOPPED);
    } else {
        request->references++;
        workers_post(queue->agent->runtime.workers, &request->work);
        if (on_loop_thread)
            run_loop_for(request);
    }
    while (!request->reply)
        pthread_cond_wait(&queue->changed, &queue->lock);
}

static void take_loop(struct blocking_queue *queue)
{
    queue->loop_thread = this_thread();
    while (queue->running_thread && queue->running_thread != this_thread())
        pthread_cond_wait(&queue->changed, &queue->lock);
}

/* ---- On the loop thread ---- */

static void on_answer(void *data, const struct orlop_reply *reply)
{
    struct request *request = data;
    pthread_mutex_lock(&request->queue->lock);
    answer(request, reply);
    pthread_mutex_unlock(&request->queue->lock);
    request_release(request);
}

static void on_posted(struct work *work)
{
    struct request *request = CONTAINER_OF(work, struct request, work);
    pthread_mutex_lock(&request->queue->lock);
    bool cancelled = request->reply;
    pthread_mutex_unlock(&request->queue->lock);
    if (cancelled) {
        request_release(request);
        return;
    }
    /* Only this thread cancels requests, so the caller still waits and `arguments` are valid. */
    const struct orlop_client *client = request->client;
    orlop_status status = request->start(client, request->arguments, on_answer, request);
    if (status != ORLOP_OK)
        on_answer(request,
                  &(struct orlop_reply){.status = status, .message = client->api->error(client)});
}

void blocking_take_loop(struct orlop_agent *agent)
{
    struct blocking_queue *queue = agent->blocking;
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    take_loop(queue);
    queue->stopped = queue->stop_unreported = false;
    pthread_mutex_unlock(&queue->lock);
}

void blocking_stopped(struct orlop_agent *agent)
{
    struct blocking_queue *queue = agent->blocking;
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->stopped = true;
    cancel_all(queue, STOPPED);
    pthread_mutex_unlock(&queue->lock);
}

void blocking_close(struct orlop_agent *agent)
{
    struct blocking_queue *queue = agent->blocking;
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    if (queue->running_thread)
        orlop_agent_stop(agent);
    take_loop(queue);
    queue->agent = NULL;
    cancel_all(queue, FREED);
    pthread_mutex_unlock(&queue->lock);
    queue_release(TAKE(agent->blocking));
}

static struct blocking_queue *queue_new(struct orlop_agent *agent)
{
    struct blocking_queue *queue = malloc(sizeof(*queue));
    if (queue)
        *queue = (struct blocking_queue){.references = 1,
                                         .lock = PTHREAD_MUTEX_INITIALIZER,
                                         .changed = PTHREAD_COND_INITIALIZER,
                                         .agent = agent,
                                         .loop_thread = this_thread()};
    return queue;
}

struct orlop_blocking *orlop_blocking_new(const struct orlop_client *client)
{
    if (!client)
        return NULL;
    struct orlop_agent *agent = client_of(client)->agent;
    if (!agent->started || agent->runtime.stopping) {
        error_set(&agent->error, "blocking calls need an agent that is started");
        return NULL;
    }
    if (!agent->blocking)
        agent->blocking = queue_new(agent);
    struct orlop_blocking *blocking = agent->blocking ? malloc(sizeof(*blocking)) : NULL;
    if (blocking)
        *blocking = (struct orlop_blocking){queue_hold(agent->blocking), client};
    else
        error_set(&agent->error, "out of memory");
    return blocking;
}

/* ---- On any thread ---- */

void orlop_blocking_free(struct orlop_blocking *blocking)
{
    if (blocking)
        queue_release(blocking->queue);
    free(blocking);
}

static const struct orlop_reply *ask(struct orlop_blocking *blocking, blocking_start_fn *start,
                                     const void *arguments)
{
    struct request *request = malloc(sizeof(*request));
    if (!request)
        return reply_out_of_memory(false);
    struct blocking_queue *queue = queue_hold(blocking->queue);
    *request = (struct request){.work.done = on_posted,
                                .references = 1,
                                .queue = queue,
                                .client = blocking->client,
                                .start = start,
                                .arguments = arguments};
    /* If this thread were cancelled while waiting, the loop would use its dead `arguments`. */
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&queue->lock);
    LIST_INSERT_HEAD(&queue->waiting, request, link);
    send_and_wait(request);
    const struct orlop_reply *reply = request->reply;
    pthread_mutex_unlock(&queue->lock);
    pthread_setcancelstate(cancel_state, NULL);
    request_release(request);
    return reply;
}

orlop_status blocking_call(struct orlop_blocking *blocking, blocking_start_fn *start,
                           const void *arguments, const struct orlop_reply **reply)
{
    const struct orlop_reply *answered = ask(blocking, start, arguments);
    orlop_status status = answered->status;
    if (reply)
        *reply = answered;
    else
        orlop_reply_free(answered);
    return status;
}
