/* The kubelet can lose track of a mount, say when it restarts between unpublishing and unstaging,
 * and then no call ever removes it. Kubernetes releases a volume only once its claim is gone, and
 * with that every pod that named it. So what is still mounted a while later is released here. */
#include "lookup.h"
#include "support/kube/object.h"

/* How long the kubelet gets to unmount by itself; also the delay after a failure. */
#define GRACE (5 * ORLOP_SECOND)

struct stale {
    struct csi *csi;
    /* By the name of the PersistentVolume. */
    struct map suspects;
};

struct suspect {
    struct stale *stale;
    struct orlop_timer *timer;
    char name[];
};

/* The id of a volume of this driver whose claim is gone, or NULL. */
static const char *released_id(const struct csi *csi, json_t *volume)
{
    bool ours = text_equal(json_text_at(volume, "spec.csi.driver"), csi->context->driver_name);
    return ours && (object_in_phase(volume, "Released") || object_in_phase(volume, "Failed"))
               ? json_text_at(volume, "spec.csi.volumeHandle")
               : NULL;
}

static bool is_suspect(const struct csi *csi, const char *json)
{
    json_auto_t *volume = json_parse(json);
    const char *id = released_id(csi, volume);
    return id && has_consumers(csi, id);
}

struct tenancy {
    const char *released_claim;
    bool taken;
};

static void note_tenant(void *data, const struct orlop_volume_info *volume)
{
    struct tenancy *tenancy = data;
    tenancy->taken = volume->claim_uid && !text_equal(volume->claim_uid, tenancy->released_claim);
}

/* A second PersistentVolume may have the same handle, and then the mounts are its claim's. */
static bool has_new_claim(const struct csi *csi, const char *id, json_t *volume)
{
    struct tenancy tenancy = {.released_claim = json_text_at(volume, "spec.claimRef.uid")};
    csi->api->volume_list(csi->client, id, note_tenant, &tenancy);
    return tenancy.taken;
}

static void suspect_free(void *data)
{
    struct suspect *suspect = data;
    suspect->stale->csi->api->timer_free(suspect->timer);
    free(suspect);
}

static void dismiss(struct suspect *suspect)
{
    map_remove(&suspect->stale->suspects, suspect->name);
    suspect_free(suspect);
}

static bool release_consumers(const struct csi *csi, const char *id)
{
    AUTO_CONSUMERS struct consumers consumers = {0};
    struct refusal unused;
    bool released = find_consumers(csi, id, &consumers, &unused);
    for (size_t i = 0; released && i < consumers.count; i++) {
        const char *path = consumers.items[i].path;
        orlop_log(csi->context, ORLOP_LOG_WARNING,
                  "releasing %s: the claim of volume %s is gone, and the kubelet has not asked",
                  path, id);
        released = csi->api->consumer_release(csi->client, path, NULL, NULL) == ORLOP_OK;
    }
    return released;
}

static void volume_read(void *data, const struct orlop_reply *reply)
{
    struct suspect *suspect = data;
    const struct csi *csi = suspect->stale->csi;
    bool settled = reply->status == ORLOP_NOT_FOUND;
    if (reply->status == ORLOP_OK) {
        json_auto_t *volume = json_parse(reply->json);
        const char *id = released_id(csi, volume);
        settled = volume && (!id || has_new_claim(csi, id, volume) || release_consumers(csi, id));
    }
    if (settled)
        dismiss(suspect);
    else
        csi->api->timer_set(suspect->timer, GRACE);
}

static void grace_ended(void *data)
{
    struct suspect *suspect = data;
    const struct csi *csi = suspect->stale->csi;
    if (!is_suspect(csi, csi->api->object_get(csi->client, KIND_VOLUME, NULL, suspect->name))) {
        dismiss(suspect);
        return;
    }
    /* Reads the object from the store, since the cache may not yet show that the volume is bound
     * again and has a new pod. */
    const struct orlop_object_request request = {.size = sizeof(request),
                                                 .verb = ORLOP_VERB_GET,
                                                 .kind = KIND_VOLUME,
                                                 .name = suspect->name};
    tell_if_refused(csi, csi->api->object_request(csi->client, &request, volume_read, suspect),
                    volume_read, suspect);
}

static void volume_changed(void *data, const struct orlop_object_change *change)
{
    struct stale *stale = data;
    const struct csi *csi = stale->csi;
    if (change->type != ORLOP_OBJECT_PUT || map_get(&stale->suspects, change->name) ||
        !is_suspect(csi, change->json))
        return;
    size_t name_bytes = strlen(change->name) + 1;
    struct suspect *suspect = malloc(sizeof(*suspect) + name_bytes);
    if (!suspect)
        return;
    suspect->stale = stale;
    memcpy(suspect->name, change->name, name_bytes);
    suspect->timer = csi->api->timer_new(csi->client, grace_ended, suspect);
    if (suspect->timer && map_put(&stale->suspects, suspect->name, suspect))
        csi->api->timer_set(suspect->timer, GRACE);
    else
        suspect_free(suspect);
}

orlop_status stale_open(struct csi *csi, struct orlop_call *call)
{
    csi->stale = calloc(1, sizeof(*csi->stale));
    if (!csi->stale)
        return orlop_fail(call, ORLOP_FINAL, "out of memory");
    csi->stale->csi = csi;
    if (csi->api->object_watch(csi->client, KIND_VOLUME, volume_changed, csi->stale) != ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL, "%s", csi->api->error(csi->client));
    return ORLOP_OK;
}

void stale_free(struct stale *stale)
{
    if (stale)
        map_clear(&stale->suspects, suspect_free);
    free(stale);
}
