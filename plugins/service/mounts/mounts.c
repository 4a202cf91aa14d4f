/* Host mounts: keeps one consumer for each claim that has a mount path. */
#include "mounts.h"

#include "commands.h"

#define RETRY_DELAY (2 * ORLOP_SECOND)

struct comparison {
    const struct orlop_client *client;
    /* Its path is NULL if nothing is wanted. */
    const struct orlop_consumer *wanted;
    bool declared;
    /* A consumer is not yet as it is wanted. */
    bool unsettled;
    struct complaint problem;
};

static void compare(void *data, const struct orlop_consumer *present)
{
    struct comparison *comparison = data;
    const struct orlop_consumer *wanted = comparison->wanted;
    if (text_equal(present->path, wanted->path))
        comparison->declared = present->flags == wanted->flags && present->owner == wanted->owner &&
                               present->group == wanted->group && present->mode == wanted->mode;
    else if (!(present->flags & ORLOP_CONSUMER_RELEASED))
        comparison->client->api->consumer_release(comparison->client, present->path, NULL, NULL);
    comparison->unsettled |=
        !text_equal(present->path, wanted->path) || present->mounted != ORLOP_PRESENT;
    if (present->problem)
        snprintf(comparison->problem.text, sizeof(comparison->problem.text), "%s",
                 present->problem);
}

static void give_event(const struct mounts *mounts, const struct orlop_volume_info *volume,
                       struct orlop_event event)
{
    event.size = sizeof(event);
    event.kind = KIND_CLAIM;
    event.namespace_name = volume->claim_namespace;
    event.name = volume->claim_name;
    event.uid = volume->claim_uid;
    mounts->client->api->event(mounts->client, &event);
}

/* Each problem becomes an event once, however often the agent tries again. */
static void report(struct mounts *mounts, const struct orlop_volume_info *volume,
                   const char *reason, const char *problem)
{
    if (text_empty(problem)) {
        json_object_del(mounts->reported, volume->id);
        return;
    }
    json_auto_t *text = json_from_text(problem);
    if (json_equal(json_object_get(mounts->reported, volume->id), text))
        return;
    json_object_set(mounts->reported, volume->id, text);
    give_event(
        mounts, volume,
        (struct orlop_event){.flags = ORLOP_EVENT_WARNING, .reason = reason, .message = problem});
}

/* Makes the claim wait, and tries again soon. `problem` is NULL if nothing has failed. */
static void postpone(struct mounts *mounts, const char *volume, const char *problem)
{
    json_object_set_new(mounts->refused, volume, json_from_text(problem));
    mounts->client->api->explain_again(mounts->client);
    mounts->client->api->timer_set(mounts->retry, RETRY_DELAY);
}

/* False if the names are not known yet. What is mounted stays so meanwhile. */
static bool add_named_owner(struct mounts *mounts, const struct orlop_volume_info *volume,
                            const char *names, struct orlop_consumer *wanted)
{
    json_t *entry = owners_look_up(mounts, volume->id, names);
    const char *problem = json_text_of(entry, "problem");
    struct complaint unused = {""};
    if (json_text_of(entry, "numbers"))
        return consumer_set_owner(wanted, json_text_of(entry, "numbers"), &unused);
    if (problem)
        report(mounts, volume, "FailedMount", problem);
    postpone(mounts, volume->id, problem);
    return false;
}

static void sync_volume(void *data, const struct orlop_volume_info *volume)
{
    struct mounts *mounts = data;
    const struct orlop_client *client = mounts->client;
    if (json_object_del(mounts->refused, volume->id) == 0)
        client->api->explain_again(client);
    if (volume->flags & ORLOP_INFO_GONE) {
        json_object_del(mounts->reported, volume->id);
        json_object_del(mounts->owners, volume->id);
    }
    if (!mounts->synced || (volume->flags & ORLOP_INFO_GONE))
        return;
    json_auto_t *claim = json_parse(
        client->api->object_get(client, KIND_CLAIM, volume->claim_namespace, volume->claim_name));
    /* Do not unmount for a claim that is merely missing: the database may have been lost. If the
     * claim was really deleted, the volume soon stops naming it. */
    if (volume->claim_uid && !text_equal(object_uid(claim), volume->claim_uid))
        return;

    struct orlop_consumer wanted = {0};
    struct comparison comparison = {.client = client, .wanted = &wanted};
    /* A mistake in an annotation is no reason to unmount either. */
    if (claim && !object_is_deleting(claim) &&
        !annotations_read(claim, &wanted, &comparison.problem)) {
        report(mounts, volume, "FailedMount", comparison.problem.text);
        return;
    }
    const char *names = wanted.path ? annotations_owner_names(claim) : NULL;
    if (!names)
        json_object_del(mounts->owners, volume->id);
    else if (!add_named_owner(mounts, volume, names, &wanted))
        return;
    wanted.volume = volume->id;
    orlop_status status = ORLOP_OK;
    client->api->consumer_list(client, volume->id, compare, &comparison);
    if (wanted.path && !comparison.declared &&
        (status = client->api->consumer_mount(client, &wanted, NULL, NULL)) != ORLOP_OK) {
        snprintf(comparison.problem.text, sizeof(comparison.problem.text), "%s",
                 client->api->error(client));
        postpone(mounts, volume->id, status == ORLOP_TRANSIENT ? NULL : comparison.problem.text);
    }
    report(mounts, volume, wanted.path ? "FailedMount" : "FailedUnmount", comparison.problem.text);
    if (!*comparison.problem.text && !comparison.unsettled && (comparison.declared || !wanted.path))
        give_event(mounts, volume,
                   (struct orlop_event){
                       .flags = ORLOP_EVENT_UNRECORDED,
                       .reason = wanted.path ? "Mounted" : "Unmounted",
                       .message = wanted.path ? "The volume is mounted"
                                              : "The volume is to have no mount, and has none",
                       .ends = "FailedMount,FailedUnmount"});
}

void mounts_sync(struct mounts *mounts, const char *volume)
{
    mounts->client->api->volume_list(mounts->client, volume, sync_volume, mounts);
}

/* Once the agent has accepted a mount, it says itself how that stands. */
static void explain(void *data, const char *claim_json, const char *volume, struct orlop_wait *wait)
{
    struct mounts *mounts = data;
    json_t *refusal = json_object_get(mounts->refused, volume);
    json_auto_t *claim = refusal ? json_parse(claim_json) : NULL;
    const char *path = object_annotation(claim, ANNOTATION_MOUNT_PATH);
    if (!path)
        return;
    snprintf(mounts->waiting, sizeof(mounts->waiting), "waiting for the mounts service to mount %s",
             path);
    wait->state = "Mounting";
    wait->message = mounts->waiting;
    wait->problem = json_string_value(refusal);
}

static void retry_refused(void *data)
{
    struct mounts *mounts = data;
    json_auto_t *ids = json_copy(mounts->refused);
    const char *id = NULL;
    json_t *present = NULL;
    json_object_foreach (ids, id, present) {
        if (json_text_of(json_object_get(mounts->owners, id), "problem"))
            json_object_del(mounts->owners, id);
        mounts_sync(mounts, id);
    }
}

static void on_claim(void *data, const struct orlop_object_change *change)
{
    struct mounts *mounts = data;
    const struct orlop_client *client = mounts->client;
    if (change->type == ORLOP_OBJECT_SYNCED) {
        mounts->synced = true;
        mounts_sync(mounts, NULL);
        client->api->set_unready(client, NULL);
    } else if (mounts->synced) {
        json_auto_t *claim = json_parse(change->json);
        json_auto_t *pv = json_parse(client->api->object_get(
            client, KIND_VOLUME, NULL, json_text_at(claim, "spec.volumeName")));
        const char *id = json_text_at(pv, "spec.csi.volumeHandle");
        if (id)
            mounts_sync(mounts, id);
    }
}

static void mounts_destroy(void *instance)
{
    struct mounts *mounts = instance;
    json_decref(mounts->refused);
    json_decref(mounts->reported);
    json_decref(mounts->owners);
    free(mounts);
}

static orlop_status mounts_create(struct orlop_call *call, void **instance)
{
    struct mounts *mounts = calloc(1, sizeof(*mounts));
    if (mounts) {
        mounts->refused = json_object();
        mounts->reported = json_object();
        mounts->owners = json_object();
        if (!mounts->refused || !mounts->reported || !mounts->owners)
            mounts_destroy(TAKE(mounts));
    }
    *instance = mounts;
    return mounts ? ORLOP_OK : orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
}

static orlop_status mounts_open(void *instance, struct orlop_call *call,
                                const struct orlop_client *client)
{
    struct mounts *mounts = instance;
    const struct orlop_api *api = client->api;
    if (client->flags & ORLOP_CLIENT_SHARED_STORE)
        return orlop_fail(call, ORLOP_UNSUPPORTED,
                          "with a shared store it would let tenants choose paths on the node: set "
                          "plugins.%s.enabled = false",
                          client->context->name);
    mounts->client = client;
    mounts->retry = api->timer_new(client, retry_refused, mounts);
    api->set_unready(client, "host mounts have not been compared with their claims yet");
    if (!mounts->retry || api->object_watch(client, KIND_CLAIM, on_claim, mounts) != ORLOP_OK ||
        api->add_explainer(client, explain, mounts) != ORLOP_OK ||
        api->volume_watch(client, sync_volume, mounts) != ORLOP_OK ||
        api->add_validator(client, KIND_CLAIM, mounts_validate, mounts) != ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL, "%s", api->error(client));
    return ORLOP_OK;
}

static const struct orlop_setting annotations[] = {
    {ANNOTATION_MOUNT_PATH, .help = "where on the host to mount the volume"},
    {ANNOTATION_MOUNT_READ_ONLY, .help = "\"true\" allows no writes there"},
    {ANNOTATION_MOUNT_OWNER, .help = "USER or USER:GROUP of the volume's top folder"},
    {ANNOTATION_MOUNT_MODE, .help = "that folder's permissions, in octal"},
    {0},
};

static const struct orlop_service_ops mounts_service = {
    .size = sizeof(mounts_service),
    .open = mounts_open,
    .annotations = annotations,
    .commands = mounts_commands,
    .claim_options = mounts_options,
    .views = mounts_views,
};

ORLOP_PLUGIN(.name = "mounts", .summary = "mounts claims at paths on the host",
             .version = ORLOP_VERSION, .flags = ORLOP_PLUGIN_STANDALONE, .create = mounts_create,
             .destroy = mounts_destroy, .service = &mounts_service);
