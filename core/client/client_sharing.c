/* The API's calls for volumes that several nodes reach. */
#include "client/client.h"
#include "node/clearance.h"
#include "node/control.h"
#include "node/snapshots.h"
#include "node/spec.h"

static uint32_t verbs_of(const struct instance *pool)
{
    const struct orlop_volume_ops *ops = &pool->plugin->volume;
    bool publishes = pool_is_shared(pool) && ops->publish;
    return (publishes ? ORLOP_CONTROL_PUBLISH | ORLOP_CONTROL_UNPUBLISH : 0U) |
           (publishes && ops->fence ? ORLOP_CONTROL_FENCE : 0U) |
           (ops->modify ? ORLOP_CONTROL_MODIFY : 0U);
}

static uint32_t reach_of_all(struct client *client, struct orlop_reach *reach)
{
    uint32_t verbs = 0;
    json_auto_t *labels = json_object();
    const struct instance *pool = NULL;
    map_foreach (&client->agent->registry.instances, pool) {
        if (!instance_is_enabled(pool))
            continue;
        verbs |= verbs_of(pool);
        reach->scope = MAX(reach->scope, pool->reach.scope);
        reach->modes |= pool->reach.modes;
        json_object_update_new(labels, json_from_pairs(pool->reach.topology));
    }
    free(client->lent);
    json_decref(client->lent_from);
    client->lent_from = json_incref(labels);
    reach->topology = client->lent = json_to_pairs(labels);
    return verbs;
}

uint32_t api_pool_reach(const struct orlop_client *public, const struct orlop_pair *parameters,
                        uint32_t flags, struct orlop_reach *reach)
{
    struct client *client = client_of(public);
    const struct registry *registry = &client->agent->registry;
    *reach = (struct orlop_reach){.size = sizeof(*reach)};
    if (!parameters)
        return reach_of_all(client, reach);
    json_auto_t *written = json_from_pairs(parameters);
    CLEANUP(record_clear) struct record record = {0};
    spec_resolve_stored(registry, written, flags & ORLOP_SPEC_BLOCK, &record, &client->error);
    const struct instance *pool = map_get(&registry->instances, record.pool);
    if (!pool)
        return 0;
    *reach = (struct orlop_reach){sizeof(*reach), pool->reach.scope, spec_modes(registry, &record),
                                  .topology = pool->reach.topology};
    return verbs_of(pool);
}

static orlop_status find(struct client *client, const char *id, struct volume **volume)
{
    orlop_status status = client_check(client, client->agent->node);
    *volume = status == ORLOP_OK ? node_volume(client->agent->node, id) : NULL;
    if (status == ORLOP_OK && (!*volume || (*volume)->record.phase == PHASE_CREATING))
        return fail(&client->error, ORLOP_NOT_FOUND, "there is no volume %s on this node",
                    text_or(id, ""));
    return status;
}

const char *api_volume_context(const struct orlop_client *public, const char *id)
{
    struct client *client = client_of(public);
    struct volume *volume = NULL;
    if (find(client, id, &volume) != ORLOP_OK || !volume->record.shared)
        return NULL;
    json_auto_t *context = claims_volume_context(&volume->record);
    if (volume->record.fs_type)
        json_object_set_new(context, PARAMETER_CSI_FS_TYPE, json_string(volume->record.fs_type));
    free(client->lent);
    return client->lent = json_print(context);
}

static void on_controlled(void *data, const struct ruling *ruling)
{
    AUTO_FREE char *grant = json_print(ruling->values);
    callback_finish(data, (struct orlop_reply){
                              .status = ruling->status, .message = ruling->message, .json = grant});
}

orlop_status api_volume_control(const struct orlop_client *public,
                                const struct orlop_control *given, orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    struct orlop_control asked;
    struct orlop_access access;
    sized_copy(&asked, sizeof(asked), given);
    sized_copy(&access, sizeof(access), asked.access);
    json_auto_t *parameters = json_from_pairs(asked.parameters);
    json_auto_t *secrets = json_from_pairs(asked.secrets);
    const struct control_request request = {asked.verb, access.node, access.flags, parameters,
                                            secrets};
    bool of_node = asked.verb == ORLOP_CONTROL_PUBLISH || asked.verb == ORLOP_CONTROL_FENCE ||
                   asked.verb == ORLOP_CONTROL_UNPUBLISH;
    if (!parameters || !secrets ||
        (of_node ? text_empty(access.node) : asked.verb != ORLOP_CONTROL_MODIFY))
        return fail(&client->error, ORLOP_INVALID, "it needs one verb, a node, and UTF-8 text");
    struct volume *volume = NULL;
    orlop_status status = find(client, asked.volume, &volume);
    if (status != ORLOP_OK)
        return status;
    if (!text_equal(volume->record.creator, client->context->name))
        return fail(&client->error, ORLOP_FORBIDDEN, "the volume %s is managed by %s", asked.volume,
                    volume->record.creator);
    struct callback *callback = callback_new(client, done, data);
    if (callback)
        control_run(client->agent->node, &volume->record, &request, on_controlled, callback);
    return callback ? ORLOP_OK : ORLOP_TRANSIENT;
}

struct admission_of_volume {
    struct callback *callback;
    json_t *grant;
};

static void on_admitted(void *data, orlop_status status, const char *message,
                        const struct volume *shown)
{
    AUTO_FREE struct admission_of_volume *admission = data;
    json_auto_t *grant = admission->grant;
    struct volume *volume = status == ORLOP_OK ? node_volume(shown->node, shown->record.id) : NULL;
    /* The consumer that follows has the record saved. */
    if (volume && !volume_is_warded(volume) &&
        !record_set_grant(&volume->record, GRANT_BROUGHT, grant))
        status = ORLOP_TRANSIENT;
    callback_finish(admission->callback,
                    (struct orlop_reply){.status = status, .message = message});
}

orlop_status api_volume_admit(const struct orlop_client *public,
                              const struct orlop_admission *given, orlop_done_fn *done, void *data)
{
    struct client *client = client_of(public);
    struct orlop_admission asked;
    sized_copy(&asked, sizeof(asked), given);
    json_auto_t *context = json_from_pairs(asked.context);
    json_auto_t *grant = json_from_pairs(asked.grant);
    json_auto_t *secrets = json_from_pairs(asked.secrets);
    orlop_status status = client_check(client, client->agent->claims);
    if (status != ORLOP_OK)
        return status;
    if (!context || !grant || !secrets)
        return fail(&client->error, ORLOP_INVALID, "a volume's context must be UTF-8");
    AUTO_FREE struct admission_of_volume *admission = malloc(sizeof(*admission));
    struct callback *callback = admission ? callback_new(client, done, data) : NULL;
    if (!callback)
        return fail_memory(&client->error);
    *admission = (struct admission_of_volume){callback, grant};
    const struct volume_request request = {.creator = client->context->name,
                                           .id = asked.volume,
                                           .parameters = context,
                                           .secrets = secrets,
                                           .block = asked.flags & ORLOP_SPEC_BLOCK};
    status = claims_admit(client->agent->claims, &request, on_admitted, admission, &client->error);
    if (status == ORLOP_OK) {
        admission = NULL;
        grant = NULL;
    }
    return callback_started(callback, status);
}

orlop_status api_volume_secrets(const struct orlop_client *public, const char *id,
                                const struct orlop_pair *secrets)
{
    struct client *client = client_of(public);
    struct volume *volume = NULL;
    orlop_status status = find(client, id, &volume);
    if (status != ORLOP_OK || !volume->plugin_takes_secrets)
        return status;
    json_decref(volume->secrets);
    volume->secrets = json_from_pairs(secrets);
    return volume->secrets ? ORLOP_OK
                           : fail(&client->error, ORLOP_INVALID, "secrets must be UTF-8");
}

const char *api_snapshot_place(const struct orlop_client *public, const char *pool)
{
    struct client *client = client_of(public);
    struct orlop_agent *agent = client->agent;
    const struct instance *instance = map_get(&agent->registry.instances, pool);
    if (!pool_is_shared(instance))
        return agent->runtime.node_name;
    if (!agent->node || !node_leads(agent->node, pool))
        return NULL;
    free(client->lent);
    return client->lent = strdup(snapshot_place(&agent->runtime, instance).text);
}
