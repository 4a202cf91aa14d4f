#include "client/client.h"

#include "http/http.h"
#include "http/metrics.h"
#include "plugin/routing.h"
#include "support/base/file.h"

orlop_status client_check(struct client *client, const void *part)
{
    agent_poke(client->agent);
    if (client->agent->runtime.stopping)
        return fail(&client->error, ORLOP_CANCELLED, "the agent is stopping");
    return part ? ORLOP_OK : fail(&client->error, ORLOP_INVALID, "the agent has not been started");
}

struct hook *client_add_hook(struct client *client, const struct hook *hook)
{
    struct hook *copy = malloc(sizeof(*copy));
    if (!copy) {
        error_set(&client->error, "out of memory");
        return NULL;
    }
    *copy = *hook;
    TAILQ_INSERT_TAIL(&client->hooks, copy, link);
    return copy;
}

struct callback *callback_new(struct client *client, orlop_done_fn *done, void *data)
{
    struct callback *callback = malloc(sizeof(*callback));
    if (callback)
        *callback = (struct callback){done, data};
    else
        error_set(&client->error, "out of memory");
    return callback;
}

void callback_finish(struct callback *callback, struct orlop_reply reply)
{
    reply.size = sizeof(reply);
    reply.message = text_or(reply.message, "");
    if (callback->done)
        callback->done(callback->data, &reply);
    free(callback);
}

orlop_status callback_started(struct callback *callback, orlop_status status)
{
    if (status != ORLOP_OK)
        free(callback);
    return status;
}

static const char *api_error(const struct orlop_client *client)
{
    return client_of(client)->error.text;
}

static void api_set_unready(const struct orlop_client *public, const char *reason)
{
    struct client *client = client_of(public);
    text_replace(&client->unready, reason);
    agent_changed(client->agent);
}

static void api_explain_again(const struct orlop_client *client)
{
    agent_changed(client_of(client)->agent);
}

static orlop_status api_sample(const struct orlop_client *public,
                               const struct orlop_sample_request *given, orlop_sample_fn *sampled,
                               orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    struct orlop_sample_request request;
    sized_copy(&request, sizeof(request), given);
    orlop_status status = client_check(client, client->agent->node);
    return status == ORLOP_OK ? collector_sample(&client->agent->collector, &request, sampled, done,
                                                 data, &client->error)
                              : status;
}

static const char *api_growth_obstacle(const struct orlop_client *public, const char *type)
{
    struct client *client = client_of(public);
    struct instance *instance = NULL;
    if (route_filesystem(&client->agent->registry, type, &instance, &type, &client->error) ||
        !instance->plugin->filesystem.growth_obstacle)
        return NULL;
    return instance->plugin->filesystem.growth_obstacle(instance->data, type);
}

static orlop_status api_schedule_next(const struct orlop_client *public,
                                      const struct orlop_schedule_query *given,
                                      struct orlop_schedule_result *result)
{
    struct client *client = client_of(public);
    struct orlop_schedule_query query;
    sized_copy(&query, sizeof(query), given);
    query.size = sizeof(query);
    if (!query.expression || !result || !ORLOP_HAS(result, utc_offset))
        return fail(&client->error, ORLOP_INVALID,
                    "give an expression, and a result with its size");
    struct instance *instance = NULL;
    orlop_status status =
        route_schedule(&client->agent->registry, query.expression, &instance, &client->error);
    if (status != ORLOP_OK)
        return status;

    AUTO_CALL struct call call;
    call_init(&call, &client->agent->runtime);
    struct orlop_schedule_result next = {.size = sizeof(next)};
    status = call_leave(&call,
                        instance->plugin->schedule.next(
                            instance->data, call_enter(&call, &instance->context), &query, &next));
    if (status != ORLOP_OK)
        return fail(&client->error, status, "%s", call.error.text);
    /* A time that is not later would keep a controller at this instant for ever. */
    if (next.time <= query.after)
        return fail(&client->error, ORLOP_FINAL, "%s gave a time that is not later",
                    instance->context.name);
    next.size = result->size;
    memcpy(result, &next, MIN(sizeof(next), result->size));
    return ORLOP_OK;
}

static orlop_status api_add_route(const struct orlop_client *public, const char *path,
                                  uint32_t flags, orlop_route_fn *handle, void *data)
{
    struct client *client = client_of(public);
    struct http *http = client->agent->http;
    orlop_status status = client_check(client, http);
    return status == ORLOP_OK ? http_add_route(http, path, flags, handle, data, &client->error)
                              : status;
}

static orlop_status api_add_socket(const struct orlop_client *public, const char *path,
                                   orlop_route_fn *handle, void *data)
{
    struct client *client = client_of(public);
    struct http *http = client->agent->http;
    orlop_status status = client_check(client, http);
    return status == ORLOP_OK ? http_add_socket(http, path, handle, data, &client->error) : status;
}

static const char *api_claim_progress(const struct orlop_client *public, const char *namespace_name,
                                      const char *name)
{
    struct client *client = client_of(public);
    const struct claims *claims = client->agent->claims;
    json_auto_t *progress = claims && claims_synced(claims) && namespace_name && name
                                ? claims_progress(claims, namespace_name, name)
                                : NULL;
    free(client->progress);
    return client->progress = json_print(progress);
}

static const struct orlop_claim_option *const *api_claim_options(const struct orlop_client *client)
{
    return client_of(client)->agent->registry.additions.claim_options;
}

static orlop_status api_add_metrics(const struct orlop_client *client, orlop_metrics_fn *collect,
                                    void *data)
{
    const struct hook hook = {.type = HOOK_METRICS, .collect = collect, .data = data};
    return client_add_hook(client_of(client), &hook) ? ORLOP_OK : ORLOP_TRANSIENT;
}

static orlop_status api_add_doctor(const struct orlop_client *client, orlop_doctor_fn *examine,
                                   void *data)
{
    const struct hook hook = {.type = HOOK_DOCTOR, .examine = examine, .data = data};
    return client_add_hook(client_of(client), &hook) ? ORLOP_OK : ORLOP_TRANSIENT;
}

static const struct orlop_api api = {
    .size = sizeof(api),
    .error = api_error,
    .set_unready = api_set_unready,
    .object_watch = api_object_watch,
    .object_get = api_object_get,
    .object_request = api_object_request,
    .event = api_event,
    .volume_create = api_volume_create,
    .volume_grow = api_volume_grow,
    .volume_destroy = api_volume_destroy,
    .volume_list = api_volume_list,
    .volume_watch = api_volume_watch,
    .volume_room = api_volume_room,
    .consumer_mount = api_consumer_mount,
    .consumer_release = api_consumer_release,
    .consumer_list = api_consumer_list,
    .sample = api_sample,
    .schedule_next = api_schedule_next,
    .timer_new = api_timer_new,
    .timer_set = api_timer_set,
    .timer_free = api_timer_free,
    .io_new = api_io_new,
    .io_set = api_io_set,
    .io_free = api_io_free,
    .task = api_task,
    .add_validator = api_add_validator,
    .review_finish = review_finish,
    .add_route = api_add_route,
    .respond = http_respond,
    .add_metrics = api_add_metrics,
    .metric = metrics_add,
    .add_doctor = api_add_doctor,
    .object_watch_some = api_object_watch_some,
    .add_explainer = api_add_explainer,
    .explain_again = api_explain_again,
    .add_source = api_add_source,
    .fill_finish = claims_fill_finish,
    .snapshot_create = api_snapshot_create,
    .snapshot_destroy = api_snapshot_destroy,
    .snapshot_list = api_snapshot_list,
    .volume_copy = api_volume_copy,
    .volume_suspend = api_volume_suspend,
    .volume_resume = api_volume_resume,
    .volume_revert = api_volume_revert,
    .add_origin = api_add_origin,
    .lookup_finish = claims_lookup_finish,
    .add_recovery = api_add_recovery,
    .recovery_finish = claims_recovery_finish,
    .growth_obstacle = api_growth_obstacle,
    .volume_create_for = api_volume_create_for,
    .volume_hand_over = api_volume_hand_over,
    .pool_reach = api_pool_reach,
    .volume_context = api_volume_context,
    .volume_control = api_volume_control,
    .volume_admit = api_volume_admit,
    .volume_secrets = api_volume_secrets,
    .snapshot_place = api_snapshot_place,
    .add_socket = api_add_socket,
    .peer_has_left = http_peer_has_left,
    .claim_progress = api_claim_progress,
    .claim_options = api_claim_options,
    .event_watch = api_event_watch,
};

static struct client *client_new(struct orlop_agent *agent, const char *name,
                                 const struct context *context)
{
    struct client *client = calloc(1, sizeof(*client));
    if (!client)
        return NULL;
    TAILQ_INIT(&client->hooks);
    client->agent = agent;
    client->context = context ? context : &client->own_context;
    client->public = (struct orlop_client){
        sizeof(client->public),
        registry_store_is_shared(&agent->registry) ? ORLOP_CLIENT_SHARED_STORE : 0, &api,
        &client->context->public};
    bool usable = context || (context_init(&client->own_context, &agent->runtime, name) &&
                              (!agent->started || folder_make(client->context->state_dir, 0700)));
    if (usable && map_put(&agent->clients, name, client))
        return client;
    client_free(client);
    return NULL;
}

struct client *client_for_instance(struct orlop_agent *agent, struct instance *instance)
{
    return client_new(agent, instance->context.name, &instance->context);
}

struct client *client_for_embedder(struct orlop_agent *agent, const char *name)
{
    struct client *client = map_get(&agent->clients, name);
    return client ? client : client_new(agent, name, NULL);
}

void client_free(void *data)
{
    struct client *client = data;
    while (!LIST_EMPTY(&client->timers))
        api_timer_free(LIST_FIRST(&client->timers));
    while (!LIST_EMPTY(&client->ios))
        api_io_free(LIST_FIRST(&client->ios));
    for (struct hook *hook = TAILQ_FIRST(&client->hooks), *next; hook; hook = next) {
        next = TAILQ_NEXT(hook, link);
        free(hook);
    }
    context_clear(&client->own_context);
    free(client->unready);
    free(client->progress);
    free(client->lent);
    json_decref(client->lent_from);
    free(client);
}
