/* The API's timers, descriptor watches and tasks. */
#include "client/client.h"

#include <event2/event.h>

struct orlop_timer {
    struct client *client;
    struct timer *timer;
    LIST_ENTRY(orlop_timer) link;
};

struct orlop_io {
    struct client *client;
    struct event *event;
    orlop_io_fn *ready;
    void *data;
    LIST_ENTRY(orlop_io) link;
};

struct client_task {
    struct work work;
    const struct context *context;
    orlop_work_fn *function;
    struct callback *callback;
    struct call call;
    orlop_status status;
};

struct orlop_timer *api_timer_new(const struct orlop_client *public, orlop_timer_fn *fired,
                                  void *data)
{
    struct client *client = client_of(public);
    AUTO_FREE struct orlop_timer *timer = fired ? calloc(1, sizeof(*timer)) : NULL;
    if (!timer || !(timer->timer = timer_new(client->agent->runtime.loop, fired, data))) {
        error_set(&client->error, "a timer needs a function, and memory");
        return NULL;
    }
    timer->client = client;
    LIST_INSERT_HEAD(&client->timers, timer, link);
    return TAKE(timer);
}

void api_timer_set(struct orlop_timer *timer, int64_t delay)
{
    if (!timer || timer->client->agent->runtime.stopping)
        return;
    timer_set(timer->timer, delay);
    agent_poke(timer->client->agent);
}

void api_timer_free(struct orlop_timer *timer)
{
    if (!timer)
        return;
    LIST_REMOVE(timer, link);
    timer_free(timer->timer);
    free(timer);
}

static void on_io(evutil_socket_t fd, short events, void *data)
{
    const struct orlop_io *io = data;
    io->ready(io->data, fd,
              (events & EV_READ ? ORLOP_IO_READ : 0U) | (events & EV_WRITE ? ORLOP_IO_WRITE : 0U));
}

struct orlop_io *api_io_new(const struct orlop_client *public, int32_t fd, uint32_t events,
                            orlop_io_fn *ready, void *data)
{
    struct client *client = client_of(public);
    struct orlop_io *io = ready && fd >= 0 ? malloc(sizeof(*io)) : NULL;
    struct event *event = io ? event_new(client->agent->runtime.loop, fd, 0, on_io, io) : NULL;
    if (!event) {
        free(io);
        error_set(&client->error, "a watch needs a descriptor, a function, and memory");
        return NULL;
    }
    *io = (struct orlop_io){.client = client, .event = event, .ready = ready, .data = data};
    LIST_INSERT_HEAD(&client->ios, io, link);
    if (api_io_set(io, events) != ORLOP_OK)
        api_io_free(TAKE(io));
    return io;
}

orlop_status api_io_set(struct orlop_io *io, uint32_t events)
{
    struct runtime *runtime = &io->client->agent->runtime;
    short wanted =
        (short)((events & ORLOP_IO_READ ? EV_READ : 0) | (events & ORLOP_IO_WRITE ? EV_WRITE : 0));
    if (runtime->stopping || event_pending(io->event, EV_READ | EV_WRITE, NULL) == wanted)
        return ORLOP_OK;
    agent_poke(io->client->agent);
    event_del(io->event);
    event_assign(io->event, runtime->loop, event_get_fd(io->event), (short)(wanted | EV_PERSIST),
                 on_io, io);
    if (wanted && event_add(io->event, NULL) < 0)
        return fail(&io->client->error, ORLOP_FINAL, "cannot watch the descriptor: %m");
    return ORLOP_OK;
}

void api_io_free(struct orlop_io *io)
{
    if (!io)
        return;
    LIST_REMOVE(io, link);
    event_free(io->event);
    free(io);
}

void client_silence(struct client *client)
{
    struct orlop_timer *timer = NULL;
    LIST_FOREACH (timer, &client->timers, link)
        timer_set(timer->timer, -1);
    struct orlop_io *io = NULL;
    LIST_FOREACH (io, &client->ios, link)
        event_del(io->event);
}

static void run_task(struct work *work)
{
    struct client_task *task = CONTAINER_OF(work, struct client_task, work);
    task->status = call_leave(
        &task->call, task->function(task->callback->data, call_enter(&task->call, task->context)));
}

static void on_task_done(struct work *work)
{
    AUTO_FREE struct client_task *task = CONTAINER_OF(work, struct client_task, work);
    callback_finish(task->callback,
                    (struct orlop_reply){.status = task->status, .message = task->call.error.text});
    call_clear(&task->call);
}

orlop_status api_task(const struct orlop_client *public, orlop_work_fn *work, orlop_done_fn *done,
                      void *data)
{
    struct client *client = client_of(public);
    struct orlop_agent *agent = client->agent;
    orlop_status status = work ? client_check(client, agent->runtime.workers)
                               : fail(&client->error, ORLOP_INVALID, "a task needs its work");
    if (status != ORLOP_OK)
        return status;
    struct callback *callback = callback_new(client, done, data);
    struct client_task *task = callback ? malloc(sizeof(*task)) : NULL;
    if (!task)
        return callback_started(callback, fail_memory(&client->error));
    /* Everything waits for the store's commits, so its tasks go ahead of other work. */
    bool urgent = agent->registry.store && client->context == &agent->registry.store->context;
    *task = (struct client_task){.work = {.run = run_task, .done = on_task_done, .urgent = urgent},
                                 .context = client->context,
                                 .function = work,
                                 .callback = callback};
    call_init(&task->call, &agent->runtime);
    workers_submit(agent->runtime.workers, &task->work);
    return ORLOP_OK;
}
