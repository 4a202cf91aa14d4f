/* The service's life cycle, and its view of the claims and volumes. */
#include "autogrow.h"

#include "commands.h"
#include "support/base/helper.h"
#include "support/base/text.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#include <orlop/service.h>

struct claim *volume_claim(const struct autogrow *autogrow, const struct volume *volume)
{
    struct claim *claim = volume->claim_key ? map_get(&autogrow->claims, volume->claim_key) : NULL;
    /* A retained volume may still name a claim whose name has since been given to another. */
    return claim && (!volume->claim_uid || text_equal(claim->uid, volume->claim_uid)) ? claim
                                                                                      : NULL;
}

bool volume_is_watched(const struct volume *volume, const struct claim *claim)
{
    return claim && claim->policy.limit && volume->path && !(volume->flags & ORLOP_INFO_UNENFORCED);
}

uint64_t volume_size(const struct volume *volume, const struct claim *claim)
{
    return MAX(volume->bytes, claim ? claim->capacity : 0);
}

/* Ignores the claim's status, which in a cluster lags far behind the filesystem. */
bool volume_is_growing(const struct volume *volume, const struct claim *claim)
{
    return claim->request > volume_size(volume, claim) || volume->flags & ORLOP_INFO_GROWTH_PENDING;
}

void claim_event_ending(const struct autogrow *autogrow, const struct claim *claim, uint32_t flags,
                        const char *ends, const char *reason, const char *message)
{
    struct orlop_event event = {.size = sizeof(event),
                                .flags = flags,
                                .kind = KIND_CLAIM,
                                .namespace_name = claim->namespace_name,
                                .name = claim->name,
                                .uid = claim->uid,
                                .reason = reason,
                                .message = message,
                                .component = autogrow->context->name,
                                .ends = ends};
    autogrow->api->event(autogrow->client, &event);
}

void claim_event(const struct autogrow *autogrow, const struct claim *claim, uint32_t flags,
                 const char *reason, const char *message)
{
    claim_event_ending(autogrow, claim, flags, NULL, reason, message);
}

json_t *claim_class(const struct autogrow *autogrow, json_t *claim)
{
    const char *name = object_class(claim);
    if (text_empty(name))
        return NULL;
    return json_parse(autogrow->api->object_get(autogrow->client, KIND_CLASS, NULL, name));
}

static void claim_free(void *value)
{
    struct claim *claim = value;
    if (!claim)
        return;
    free(claim->namespace_name);
    free(claim->name);
    free(claim->uid);
    free(claim->version);
    free(claim);
}

static void volume_free(void *value)
{
    struct volume *volume = value;
    if (!volume)
        return;
    holder_reset(volume);
    free(volume->fs_type);
    free(volume->id);
    free(volume->pool);
    free(volume->path);
    free(volume->claim_key);
    free(volume->claim_uid);
    free(volume);
}

/* Finds or adds a zeroed entry. */
static void *entry_for(struct map *map, const char *key, size_t bytes)
{
    void *entry = map_get(map, key);
    if (entry)
        return entry;
    AUTO_FREE void *added = calloc(1, bytes);
    return added && map_put(map, key, added) ? TAKE(added) : NULL;
}

/* Something that its decisions rest on has changed. */
static void reconsider(struct autogrow *autogrow, struct volume *volume)
{
    const struct claim *claim = volume_claim(autogrow, volume);
    struct growth *growth = &volume->growth;
    int64_t now = clock_monotonic();
    holder_sync(autogrow, volume);
    if (!claim)
        return;
    /* Time spent failing says nothing about how long growth takes. */
    if (growth->asked_at && (volume->troubled || claim->infeasible || !volume->path)) {
        growth->asked_at = 0;
    } else if (growth->asked_at && !growth->asking && !volume_is_growing(volume, claim)) {
        int64_t duration = now - growth->asked_at;
        growth->usual_duration = growth->duration ? MIN(growth->duration, duration) : duration;
        growth->duration = duration;
        growth->asked_at = 0;
        orlop_log(autogrow->context, ORLOP_LOG_DEBUG, "%s grew in %.0f ms", volume->claim_key,
                  seconds_of(growth->duration) * 1000);
    }
    if (!volume_is_watched(volume, claim))
        growth->obstacle = OBSTACLE_NONE;

    bool unenforced = claim->policy.limit && volume->flags & ORLOP_INFO_UNENFORCED;
    if (unenforced && !growth->warning_hash) {
        growth->warning_hash = 1;
        claim_event(autogrow, claim, 0, "GrowthNotNeeded",
                    "Nothing stops a writer at this volume's size, so it is not grown");
    }
    sampler_wake(autogrow, volume, now);
}

static void read_policy(const struct autogrow *autogrow, struct claim *claim, json_t *object)
{
    json_auto_t *class = claim_class(autogrow, object);
    struct policy_problem problem;
    claim->policy = (struct policy){0};
    /* No policy until the classes have synced, since a class may impose a limit. */
    if (!autogrow->classes_synced || object_is_deleting(object))
        return;
    claim->policy = policy_read(object, class, &problem);

    uint64_t hash = problem.severity == POLICY_FINE ? 0 : text_hash(problem.text);
    if (hash && hash != claim->problem_hash)
        claim_event(autogrow, claim, ORLOP_EVENT_WARNING, "InvalidGrowthPolicy", problem.text);
    else if (!hash)
        claim_event_ending(autogrow, claim, ORLOP_EVENT_UNRECORDED, "InvalidGrowthPolicy",
                           "ValidGrowthPolicy", "Its growth settings are valid");
    claim->problem_hash = hash;
}

void claim_update(struct autogrow *autogrow, const char *json)
{
    json_auto_t *object = json_parse(json);
    if (!object_name(object))
        return;
    struct object_key key = object_key(object_namespace(object), object_name(object));
    struct claim *claim = entry_for(&autogrow->claims, key.text, sizeof(*claim));
    if (!claim || !text_replace(&claim->namespace_name, object_namespace(object)) ||
        !text_replace(&claim->name, object_name(object)) ||
        !text_replace(&claim->uid, object_uid(object)) ||
        !text_replace(&claim->version, object_version(object))) {
        orlop_log(autogrow->context, ORLOP_LOG_ERROR, "out of memory: %s is not watched", key.text);
        claim_free(map_remove(&autogrow->claims, key.text));
        return;
    }
    claim->request = object_bytes(object, CLAIM_REQUEST);
    claim->capacity = object_bytes(object, CLAIM_CAPACITY);
    claim->infeasible =
        text_equal(json_text_at(object, CLAIM_RESIZE_STATUS), "ControllerResizeInfeasible") &&
        object_bytes(object, CLAIM_ALLOCATED) == claim->request;
    int64_t ours = 0;
    claim->request_is_ours =
        quantity_parse(object_annotation(object, ANNOTATION_AUTO_REQUEST), &ours) &&
        (uint64_t)ours == claim->request;
    read_policy(autogrow, claim, object);

    struct volume *volume = map_get(&autogrow->volumes_by_claim, claim->uid);
    if (volume)
        reconsider(autogrow, volume);
}

static void claim_changed(void *data, const struct orlop_object_change *change)
{
    struct autogrow *autogrow = data;
    if (change->type == ORLOP_OBJECT_PUT)
        claim_update(autogrow, change->json);
    else if (change->type == ORLOP_OBJECT_GONE)
        claim_free(
            map_remove(&autogrow->claims, object_key(change->namespace_name, change->name).text));
}

static void class_changed(void *data, const struct orlop_object_change *change)
{
    struct autogrow *autogrow = data;
    autogrow->classes_synced |= change->type == ORLOP_OBJECT_SYNCED;
    if (!autogrow->classes_synced)
        return;
    struct claim *claim;
    map_foreach (&autogrow->claims, claim)
        claim_update(autogrow, autogrow->api->object_get(autogrow->client, KIND_CLAIM,
                                                         claim->namespace_name, claim->name));
}

static void forget_its_claim(struct autogrow *autogrow, const char *id)
{
    const struct volume *volume = map_get(&autogrow->volumes, id);
    if (volume && map_get(&autogrow->volumes_by_claim, volume->claim_uid) == volume)
        map_remove(&autogrow->volumes_by_claim, volume->claim_uid);
}

static void volume_gone(struct autogrow *autogrow, const char *id)
{
    volume_free(map_remove(&autogrow->volumes, id));
    struct volume *volume;
    map_foreach (&autogrow->volumes, volume) {
        if (volume->growth.obstacle == OBSTACLE_POOL) {
            volume->growth.retry_at = 0;
            reconsider(autogrow, volume);
        }
    }
}

static void volume_changed(void *data, const struct orlop_volume_info *info)
{
    struct autogrow *autogrow = data;
    forget_its_claim(autogrow, info->id);
    if (info->flags & ORLOP_INFO_GONE) {
        volume_gone(autogrow, info->id);
        return;
    }
    bool mounted = info->staged == ORLOP_PRESENT &&
                   !(info->flags & (ORLOP_INFO_BLOCK | ORLOP_INFO_HELD_ELSEWHERE));
    const char *path = mounted ? info->path : NULL;
    struct object_key key = object_key(info->claim_namespace, info->claim_name);
    struct volume *volume = entry_for(&autogrow->volumes, info->id, sizeof(*volume));
    if (volume && !text_equal(volume->path, path)) {
        volume->history = (struct history){0};
        volume->wire = WIRE_OFF;
        holder_reset(volume);
    }
    if (!volume || !text_replace(&volume->id, info->id) ||
        !text_replace(&volume->pool, info->pool) || !text_replace(&volume->path, path) ||
        !text_replace(&volume->fs_type, info->fs_type) ||
        !text_replace(&volume->claim_key, info->claim_name ? key.text : NULL) ||
        !text_replace(&volume->claim_uid, info->claim_uid) ||
        (info->claim_uid && !map_put(&autogrow->volumes_by_claim, info->claim_uid, volume))) {
        orlop_log(autogrow->context, ORLOP_LOG_ERROR, "out of memory: %s is not watched", info->id);
        volume_free(map_remove(&autogrow->volumes, info->id));
        return;
    }
    volume->bytes = info->bytes;
    volume->flags = info->flags;
    volume->troubled = info->problem;
    reconsider(autogrow, volume);
}

static orlop_status autogrow_open(void *instance, struct orlop_call *call,
                                  const struct orlop_client *client)
{
    struct autogrow *autogrow = instance;
    const struct orlop_api *api = client->api;
    autogrow->client = client;
    autogrow->api = api;
    if (sampler_open(autogrow) != ORLOP_OK || review_open(autogrow) != ORLOP_OK ||
        report_open(autogrow) != ORLOP_OK || holder_open(autogrow) != ORLOP_OK ||
        api->object_watch(client, KIND_CLASS, class_changed, autogrow) != ORLOP_OK ||
        api->object_watch(client, KIND_CLAIM, claim_changed, autogrow) != ORLOP_OK ||
        api->volume_watch(client, volume_changed, autogrow) != ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL, "%s", api->error(client));
    if (call->host->setting_number(call->context, "notice_writes"))
        tripwire_open(autogrow);
    api->volume_list(client, NULL, volume_changed, autogrow);
    return ORLOP_OK;
}

static orlop_status autogrow_create(struct orlop_call *call, void **instance)
{
    struct autogrow settings = {
        .context = call->context,
        .horizon = call->host->setting_number(call->context, "horizon"),
        .follow_interval = call->host->setting_number(call->context, "follow_interval"),
        .hold_deadline = call->host->setting_number(call->context, "hold_deadline"),
        .notify_fd = -1};
    if (settings.horizon < ORLOP_SECOND || settings.horizon > 3600 * ORLOP_SECOND)
        return orlop_fail(call, ORLOP_INVALID, "horizon must be from 1s to 1h");
    if (settings.follow_interval < 100 * ORLOP_MILLISECOND)
        return orlop_fail(call, ORLOP_INVALID, "follow_interval must be at least 100ms");
    if (settings.hold_deadline < ORLOP_SECOND || settings.hold_deadline > 3600 * ORLOP_SECOND)
        return orlop_fail(call, ORLOP_INVALID, "hold_deadline must be from 1s to 1h");

    AUTO_FREE struct autogrow *autogrow = malloc(sizeof(*autogrow));
    if (!autogrow || !(settings.gate_program = helper_find(GATE_PROGRAM)))
        return orlop_fail(call, ORLOP_FINAL, "out of memory");
    *autogrow = settings;
    *instance = TAKE(autogrow);
    return ORLOP_OK;
}

static void autogrow_destroy(void *instance)
{
    struct autogrow *autogrow = instance;
    tripwire_close(autogrow);
    map_clear(&autogrow->volumes_by_claim, NULL);
    map_clear(&autogrow->volumes, volume_free);
    map_clear(&autogrow->claims, claim_free);
    free(autogrow->gate_program);
    free(autogrow);
}

static const struct orlop_setting autogrow_settings[] = {
    {.name = "horizon",
     .type = ORLOP_SETTING_DURATION,
     .default_value = "3s",
     .help = "grow a volume that would be full within this time"},
    {.name = "hold_deadline",
     .type = ORLOP_SETTING_DURATION,
     .default_value = "10s",
     .help = "the longest that a writer is held while its volume grows"},
    {.name = "notice_writes",
     .type = ORLOP_SETTING_BOOLEAN,
     .default_value = "true",
     .help = "have the kernel report the first write to an idle volume"},
    {.name = "follow_interval",
     .type = ORLOP_SETTING_DURATION,
     .default_value = "10s",
     .help = "how often to look for an enlarged disk under a claim with orlop.io/follow-disk"},
    {0},
};

static const struct orlop_service_ops autogrow_ops = {
    .size = sizeof(autogrow_ops),
    .open = autogrow_open,
    .parameters = policy_parameters,
    .annotations = policy_annotations,
    .commands = (const struct orlop_command *const[]){&command_top_volumes, NULL},
    .claim_options = autogrow_options,
    .views = autogrow_views,
};

ORLOP_PLUGIN(.oldest_level = 2, .name = "autogrow", .summary = "grows volumes before they fill",
             .version = ORLOP_VERSION, .threads = ORLOP_THREADS_CONCURRENT,
             .settings = autogrow_settings, .create = autogrow_create, .destroy = autogrow_destroy,
             .service = &autogrow_ops);
