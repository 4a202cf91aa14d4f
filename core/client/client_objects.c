/* The API's objects and events, and the hooks on them. */
#include "client/client.h"
#include "objects/apply.h"

static void on_change(void *data, const struct change *change)
{
    const struct hook *hook = data;
    const struct orlop_object_change public = {sizeof(public), change->type, change->namespace_name,
                                               change->name, change->text};
    hook->changed(hook->data, &public);
}

orlop_status api_object_watch(const struct orlop_client *public, const char *kind,
                              orlop_change_fn *changed, void *data)
{
    struct client *client = client_of(public);
    orlop_status status = changed ? client_check(client, client->agent->claims)
                                  : fail(&client->error, ORLOP_INVALID, "a watch needs a function");
    if (status != ORLOP_OK)
        return status;
    struct hook *hook = client_add_hook(
        client, &(struct hook){.type = HOOK_OBJECTS, .changed = changed, .data = data});
    return hook ? objects_watch(client->agent->objects, kind, on_change, hook, NULL, &client->error)
                : ORLOP_TRANSIENT;
}

static bool passes(void *data, json_t *object)
{
    const struct hook *hook = data;
    AUTO_FREE char *json = json_print(object);
    /* If memory ran out, keep the object: one that is filtered out looks deleted. */
    return !json || hook->keep(hook->data, json);
}

orlop_status api_object_watch_some(const struct orlop_client *public, const char *kind,
                                   orlop_filter_fn *keep, orlop_change_fn *changed, void *data)
{
    struct client *client = client_of(public);
    orlop_status status = keep && changed
                              ? client_check(client, client->agent->claims)
                              : fail(&client->error, ORLOP_INVALID, "a watch needs its functions");
    if (status != ORLOP_OK)
        return status;
    struct hook *hook = client_add_hook(
        client,
        &(struct hook){.type = HOOK_OBJECTS, .changed = changed, .data = data, .keep = keep});
    return hook ? objects_watch_some(client->agent->objects, kind, passes, on_change, hook,
                                     &hook->watcher, &client->error)
                : ORLOP_TRANSIENT;
}

const char *api_object_get(const struct orlop_client *client, const char *kind,
                           const char *namespace_name, const char *name)
{
    const struct objects *objects = client_of(client)->agent->objects;
    const char *text = objects ? objects_text(objects, kind, namespace_name, name) : NULL;
    const struct hook *hook = NULL;
    TAILQ_FOREACH (hook, &client_of(client)->hooks, link) {
        if (!text && hook->watcher)
            text = watcher_text(hook->watcher, kind, namespace_name, name);
    }
    return text;
}

static void on_reply(void *data, const struct reply *reply)
{
    AUTO_FREE char *json = json_print(reply->body);
    callback_finish(data, (struct orlop_reply){
                              .status = reply->status, .message = reply->message, .json = json});
}

orlop_status api_object_request(const struct orlop_client *public,
                                const struct orlop_object_request *given, orlop_done_fn *done,
                                void *data)
{
    struct client *client = client_of(public);
    struct orlop_agent *agent = client->agent;
    orlop_status status = client_check(client, agent->claims);
    if (status != ORLOP_OK)
        return status;
    struct orlop_object_request request;
    sized_copy(&request, sizeof(request), given);
    json_auto_t *body = json_parse(request.json);
    if (request.json && !body)
        return fail(&client->error, ORLOP_INVALID, "the request's text is not JSON");
    if (request.verb < ORLOP_VERB_GET || request.verb > ORLOP_VERB_APPLY || request.verb % 10 != 0)
        return fail(&client->error, ORLOP_UNSUPPORTED, "there is no verb %u", request.verb);
    struct callback *callback = callback_new(client, done, data);
    if (!callback)
        return ORLOP_TRANSIENT;

    if (request.verb == ORLOP_VERB_APPLY)
        return callback_started(
            callback, apply_start(&agent->admission, body,
                                  request.flags & ORLOP_OBJECT_DRY_RUN ? APPLY_DRY_RUN : 0,
                                  on_reply, callback, &client->error));
    const struct store_request passed = {.verb = request.verb,
                                         .flags = request.flags &
                                                  (ORLOP_OBJECT_STATUS | ORLOP_OBJECT_DRY_RUN),
                                         .kind = request.kind,
                                         .namespace_name = request.namespace_name,
                                         .name = request.name,
                                         .body = body,
                                         .field_selector = request.field_selector,
                                         .label_selector = request.label_selector};
    return callback_started(
        callback, objects_request(agent->objects, &passed, on_reply, callback, &client->error));
}

void api_event(const struct orlop_client *public, const struct orlop_event *given)
{
    struct client *client = client_of(public);
    struct orlop_event event;
    sized_copy(&event, sizeof(event), given);
    event.size = sizeof(event);
    if (client_check(client, client->agent->claims) == ORLOP_OK)
        recorder_add(&client->agent->recorder, &event);
}

orlop_status api_event_watch(const struct orlop_client *public, orlop_event_fn *heard, void *data)
{
    struct client *client = client_of(public);
    orlop_status status = heard ? client_check(client, client->agent->claims)
                                : fail(&client->error, ORLOP_INVALID, "a watch needs a function");
    if (status == ORLOP_OK && !recorder_watch(&client->agent->recorder, heard, data))
        return fail_memory(&client->error);
    return status;
}

orlop_status api_add_validator(const struct orlop_client *public, const char *kind,
                               orlop_review_fn *validate, void *data)
{
    struct client *client = client_of(public);
    return admission_add(&client->agent->admission, kind, validate, data, &client->error);
}

orlop_status api_add_explainer(const struct orlop_client *public, orlop_explain_fn *explain,
                               void *data)
{
    struct client *client = client_of(public);
    struct claims *claims = client->agent->claims;
    orlop_status status = client_check(client, claims);
    return status == ORLOP_OK ? claims_add_explainer(claims, explain, data, &client->error)
                              : status;
}

orlop_status api_add_source(const struct orlop_client *public, const char *kind,
                            orlop_fill_fn *fill, void *data)
{
    struct client *client = client_of(public);
    struct orlop_agent *agent = client->agent;
    orlop_status status = client_check(client, agent->claims);
    return status == ORLOP_OK ? claims_add_source(agent->claims, objects_kind(agent->objects, kind),
                                                  fill, data, &client->error)
                              : status;
}

orlop_status api_add_origin(const struct orlop_client *public, const char *kind,
                            orlop_lookup_fn *look_up, void *data)
{
    struct client *client = client_of(public);
    struct orlop_agent *agent = client->agent;
    orlop_status status = client_check(client, agent->claims);
    return status == ORLOP_OK ? claims_add_origin(agent->claims, objects_kind(agent->objects, kind),
                                                  look_up, data, &client->error)
                              : status;
}

orlop_status api_add_recovery(const struct orlop_client *public, orlop_recovery_fn *recover,
                              void *data)
{
    struct client *client = client_of(public);
    struct claims *claims = client->agent->claims;
    orlop_status status = client_check(client, claims);
    return status == ORLOP_OK ? claims_add_recovery(claims, recover, data, &client->error) : status;
}
