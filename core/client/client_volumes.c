/* The API's volumes and consumers. */
#include "client/client.h"
#include "node/query.h"
#include "node/snapshots.h"
#include "node/spec.h"

static uint32_t shared_flags(const struct volume *volume)
{
    uint32_t modes = spec_modes(volume->node->registry, &volume->record);
    return ORLOP_INFO_SHARED | (modes & ORLOP_MODE_MANY_READERS ? ORLOP_INFO_MANY_READERS : 0U) |
           (modes & ORLOP_MODE_MANY_WRITERS ? ORLOP_INFO_MANY_WRITERS : 0U) |
           (node_leads(volume->node, volume->record.pool) ? 0U : ORLOP_INFO_LED_ELSEWHERE) |
           (volume->held_elsewhere ? ORLOP_INFO_HELD_ELSEWHERE : 0U);
}

/* The result points to `health`. */
static struct orlop_volume_info info_of(const struct volume *volume, struct orlop_health *health)
{
    *health = (struct orlop_health){.size = sizeof(*health),
                                    .flags = volume->health.broken ? ORLOP_HEALTH_BROKEN : 0U,
                                    .reason = volume->health.reason,
                                    .message = volume->health.message};
    const struct record *record = &volume->record;
    uint32_t flags = (record->form == FORM_BLOCK ? ORLOP_INFO_BLOCK : 0U) |
                     (record->form == FORM_DIRECTORY ? ORLOP_INFO_DIRECTORY : 0U) |
                     (record->unenforced ? ORLOP_INFO_UNENFORCED : 0U) |
                     (volume_growth_pending(volume) ? ORLOP_INFO_GROWTH_PENDING : 0U) |
                     (volume->plugin_snapshots ? ORLOP_INFO_SNAPSHOTS : 0U) |
                     (volume->plugin_reverts ? ORLOP_INFO_REVERTS : 0U) |
                     (record->label ? ORLOP_INFO_LABELED : 0U) |
                     (record->shared ? shared_flags(volume) : 0U);
    return (struct orlop_volume_info){.size = sizeof(struct orlop_volume_info),
                                      .flags = flags,
                                      .attached = volume->attached,
                                      .staged = volume->staged,
                                      .id = record->id,
                                      .creator = record->creator,
                                      .pool = record->pool,
                                      .fs_type = record->fs_type,
                                      .bytes = record->bytes,
                                      .path = volume->staged == PRESENT ? volume->stage.path : NULL,
                                      .claim_namespace = record->claim_namespace,
                                      .claim_name = record->claim_name,
                                      .claim_uid = record->claim_uid,
                                      .problem = text_or(health->message, volume_problem(volume)),
                                      .health = health->reason ? health : NULL,
                                      .source_snapshot = record->source_snapshot,
                                      .source_volume = record->source_volume};
}

static void on_node_done(void *data, orlop_status status, const char *message,
                         const struct volume *volume)
{
    struct orlop_health health;
    struct orlop_volume_info info =
        volume ? info_of(volume, &health) : (struct orlop_volume_info){0};
    callback_finish(data, (struct orlop_reply){.status = status,
                                               .message = message,
                                               .volume = volume ? &info : NULL});
}

static orlop_status begin(struct client *client, orlop_done_fn *done, void *data,
                          struct callback **callback)
{
    orlop_status status = client_check(client, client->agent->node);
    *callback = status == ORLOP_OK ? callback_new(client, done, data) : NULL;
    return status == ORLOP_OK && !*callback ? ORLOP_TRANSIENT : status;
}

static orlop_status create(struct client *client, const struct orlop_volume_request *given,
                           struct orlop_origin origin, orlop_done_fn *done, void *data)
{
    struct orlop_volume_request asked;
    sized_copy(&asked, sizeof(asked), given);
    json_auto_t *parameters = json_from_pairs(asked.parameters);
    json_auto_t *secrets = json_from_pairs(asked.secrets);
    if (!parameters || !secrets)
        return fail(&client->error, ORLOP_INVALID, "parameters and secrets must be UTF-8");
    /* Services are exempt: a CSI driver, say, passes on a class's parameters for a real claim. */
    bool embedder = client->context == &client->own_context;
    for (const struct orlop_pair *pair = asked.parameters; embedder && pair && pair->key; pair++) {
        if (additions_is_service_parameter(&client->agent->registry.additions, pair->key))
            return fail(&client->error, ORLOP_UNSUPPORTED,
                        "%s works only for a claim, and this volume would have none: leave it out, "
                        "or apply a class and a claim",
                        pair->key);
    }
    const struct volume_request request = {.creator = client->context->name,
                                           .id = asked.name,
                                           .parameters = parameters,
                                           .secrets = secrets,
                                           .block = asked.flags & ORLOP_SPEC_BLOCK,
                                           .scratch = asked.flags & ORLOP_SPEC_SCRATCH,
                                           .bytes = asked.bytes,
                                           .most_bytes = asked.most_bytes,
                                           .origin = origin};
    struct callback *callback = NULL;
    orlop_status status = begin(client, done, data, &callback);
    if (status == ORLOP_OK)
        status = node_create(client->agent->node, &request, on_node_done, callback, &client->error);
    return callback_started(callback, status);
}

orlop_status api_volume_create(const struct orlop_client *client,
                               const struct orlop_volume_request *given, orlop_done_fn *done,
                               void *data)
{
    return create(client_of(client), given, (struct orlop_origin){0}, done, data);
}

orlop_status api_volume_copy(const struct orlop_client *public,
                             const struct orlop_volume_request *request,
                             const struct orlop_origin *given, orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    struct orlop_origin origin;
    sized_copy(&origin, sizeof(origin), given);
    if (!origin.snapshot == !origin.volume)
        return fail(&client->error, ORLOP_INVALID, "an origin is one snapshot or one volume");
    return create(client, request, origin, done, data);
}

orlop_status api_volume_create_for(const struct orlop_client *public, const char *name,
                                   const char *claim_json, orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    json_auto_t *claim = json_parse(claim_json);
    struct callback *callback = NULL;
    orlop_status status = begin(client, done, data, &callback);
    if (status == ORLOP_OK)
        status = claims_create_ahead(client->agent->claims, client->context->name, name, claim,
                                     on_node_done, callback, &client->error);
    return callback_started(callback, status);
}

orlop_status api_volume_hand_over(const struct orlop_client *public, const char *id,
                                  const char *claim_json, orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    json_auto_t *claim = json_parse(claim_json);
    if (claim_json && (!object_name(claim) || !object_namespace(claim)))
        return fail(&client->error, ORLOP_INVALID, "a claim needs a name and a namespace");
    struct callback *callback = NULL;
    orlop_status status = begin(client, done, data, &callback);
    if (status == ORLOP_OK)
        status = claims_take_over(client->agent->claims, client->context->name, id, claim,
                                  on_node_done, callback, &client->error);
    return callback_started(callback, status);
}

orlop_status api_volume_suspend(const struct orlop_client *public, const char *id,
                                orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    struct callback *callback = NULL;
    orlop_status status = begin(client, done, data, &callback);
    if (status == ORLOP_OK)
        status = node_suspend(client->agent->node, id, on_node_done, callback, &client->error);
    return callback_started(callback, status);
}

void api_volume_resume(const struct orlop_client *public, const char *id)
{
    struct client *client = client_of(public);
    if (client_check(client, client->agent->node) == ORLOP_OK)
        node_resume(client->agent->node, id);
}

orlop_status api_volume_revert(const struct orlop_client *public, const char *id,
                               const char *snapshot, orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    struct callback *callback = NULL;
    orlop_status status = begin(client, done, data, &callback);
    if (status == ORLOP_OK)
        status =
            node_revert(client->agent->node, id, snapshot, on_node_done, callback, &client->error);
    return callback_started(callback, status);
}

orlop_status api_volume_grow(const struct orlop_client *public, const char *id, uint64_t bytes,
                             uint32_t phases, orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    struct callback *callback = NULL;
    orlop_status status = begin(client, done, data, &callback);
    if (status == ORLOP_OK)
        status = node_grow(client->agent->node, id, bytes, phases, on_node_done, callback,
                           &client->error);
    return callback_started(callback, status);
}

orlop_status api_volume_destroy(const struct orlop_client *public, const char *id,
                                orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    struct callback *callback = NULL;
    orlop_status status = begin(client, done, data, &callback);
    if (status == ORLOP_OK)
        status = node_destroy(client->agent->node, id, client->context->name, on_node_done,
                              callback, &client->error);
    return callback_started(callback, status);
}

struct visit {
    const char *service;
    orlop_volume_fn *volume;
    orlop_consumer_fn *consumer;
    void *data;
};

static uint64_t visit_volume(const struct visit *visit, const struct volume *volume)
{
    struct orlop_health health;
    const struct orlop_volume_info info = info_of(volume, &health);
    if (visit->volume)
        visit->volume(visit->data, &info);
    return 1;
}

static uint64_t visit_consumers(const struct visit *visit, const struct volume *volume)
{
    uint64_t count = 0;
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        const struct consumer_spec *spec = &consumer->spec;
        if (!text_equal(spec->service, visit->service))
            continue;
        const struct orlop_consumer shown = {
            .size = sizeof(shown),
            .flags = (uint32_t)spec->flags | (spec->released ? ORLOP_CONSUMER_RELEASED : 0U),
            .volume = volume->record.id,
            .path = spec->path,
            .name = spec->name,
            .alias = spec->alias,
            .options = spec->options,
            .selinux_context = spec->selinux_context,
            .owner = (uint32_t)spec->owner,
            .group = (uint32_t)spec->group,
            .mode = (uint32_t)spec->mode,
            .mounted = consumer_presence(consumer),
            .problem = consumer_problem(consumer)};
        if (visit->consumer)
            visit->consumer(visit->data, &shown);
        count++;
    }
    return count;
}

static bool is_made(const struct volume *volume)
{
    return volume && volume->record.phase != PHASE_CREATING && volume->record.phase != PHASE_GONE;
}

static uint64_t visit_all(const struct node *node, const char *id, const struct visit *visit,
                          uint64_t (*each)(const struct visit *visit, const struct volume *volume))
{
    if (!node)
        return 0;
    const struct volume *volume = node_volume(node, id);
    if (id)
        return is_made(volume) ? each(visit, volume) : 0;
    uint64_t count = 0;
    map_foreach (&node->volumes, volume)
        count += is_made(volume) ? each(visit, volume) : 0;
    return count;
}

uint64_t api_volume_list(const struct orlop_client *client, const char *id, orlop_volume_fn *visit,
                         void *data)
{
    return visit_all(client_of(client)->agent->node, id,
                     &(struct visit){.volume = visit, .data = data}, visit_volume);
}

uint64_t api_consumer_list(const struct orlop_client *client, const char *id,
                           orlop_consumer_fn *visit, void *data)
{
    return visit_all(
        client_of(client)->agent->node, id,
        &(struct visit){.service = client->context->name, .consumer = visit, .data = data},
        visit_consumers);
}

static void on_volume_changed(void *data, const struct volume *volume, bool gone)
{
    const struct hook *hook = data;
    struct orlop_health health;
    struct orlop_volume_info info = info_of(volume, &health);
    info.flags |= gone ? ORLOP_INFO_GONE : 0U;
    if (gone || is_made(volume))
        hook->volume_changed(hook->data, &info);
}

orlop_status api_volume_watch(const struct orlop_client *public, orlop_volume_fn *changed,
                              void *data)
{
    struct client *client = client_of(public);
    orlop_status status = changed ? client_check(client, client->agent->node)
                                  : fail(&client->error, ORLOP_INVALID, "a watch needs a function");
    if (status != ORLOP_OK)
        return status;
    struct hook *hook = client_add_hook(
        client, &(struct hook){.type = HOOK_VOLUMES, .volume_changed = changed, .data = data});
    if (!hook)
        return ORLOP_TRANSIENT;
    hook->observer = (struct node_observer){.changed = on_volume_changed, .data = hook};
    node_observe(client->agent->node, &hook->observer);
    return ORLOP_OK;
}

static void on_room(void *data, const struct answer *answer)
{
    callback_finish(data, (struct orlop_reply){
                              .status = answer->status,
                              .message = answer->message,
                              .capacity = answer->status == ORLOP_OK ? &answer->capacity : NULL});
}

orlop_status api_volume_room(const struct orlop_client *public, const char *id,
                             const struct orlop_pair *parameters, orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    struct node *node = client->agent->node;
    json_auto_t *written = json_from_pairs(parameters);
    if (!written)
        return fail(&client->error, ORLOP_INVALID, "parameters must be UTF-8");
    struct callback *callback = NULL;
    orlop_status status = begin(client, done, data, &callback);
    if (status == ORLOP_OK)
        status = id ? query_safe_room(node, id, on_room, callback, &client->error)
                    : query_pool_room(node, written, on_room, callback, &client->error);
    return callback_started(callback, status);
}

orlop_status api_consumer_mount(const struct orlop_client *public,
                                const struct orlop_consumer *given, orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    struct orlop_consumer consumer;
    sized_copy(&consumer, sizeof(consumer), given);
    struct callback *callback = NULL;
    orlop_status status = begin(client, done, data, &callback);
    if (status == ORLOP_OK)
        status = node_mount(client->agent->node, client->context->name, &consumer, on_node_done,
                            callback, &client->error);
    return callback_started(callback, status);
}

struct late_reply {
    struct work work;
    struct callback *callback;
};

static void on_late_reply(struct work *work)
{
    AUTO_FREE struct late_reply *late = CONTAINER_OF(work, struct late_reply, work);
    callback_finish(late->callback, (struct orlop_reply){.status = ORLOP_OK});
}

static orlop_status succeed_later(struct client *client, struct callback *callback)
{
    struct late_reply *late = malloc(sizeof(*late));
    if (!late)
        return fail_memory(&client->error);
    *late = (struct late_reply){.work.done = on_late_reply, .callback = callback};
    workers_post(client->agent->runtime.workers, &late->work);
    return ORLOP_OK;
}

orlop_status api_consumer_release(const struct orlop_client *public, const char *path,
                                  orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    struct callback *callback = NULL;
    orlop_status status = begin(client, done, data, &callback);
    if (status == ORLOP_OK)
        status = node_release(client->agent->node, client->context->name, path, on_node_done,
                              callback, &client->error);
    if (status == ORLOP_NOT_FOUND)
        status = succeed_later(client, callback);
    return callback_started(callback, status);
}
