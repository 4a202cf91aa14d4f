/* A shared volume that a CSI caller wants mounted on a node that has no record of it. */
#include "claims/facts.h"
#include "claims/sharing.h"

struct refusal {
    struct claims *claims;
    node_done_fn *done;
    void *data;
    char id[];
};

static orlop_status adopt_shared(struct claims *claims, const struct volume_request *asked,
                                 json_t *pv, node_done_fn *done, void *data, struct error *error)
{
    CLEANUP(adoption_clear) struct volume_request request = pv_adoption(pv);
    request.creator = asked->creator;
    request.secrets = asked->secrets;
    request.made_by_orlop = true;
    if (!pool_is_shared(map_get(&claims->node->registry->instances, pv_pool(pv))))
        return fail(error, ORLOP_NOT_FOUND, "node %s has no volume %s", claims->runtime->node_name,
                    pv_handle(pv));
    return request.parameters && request.attributes
               ? node_create(claims->node, &request, done, data, error)
               : fail_memory(error);
}

/* No VolumeAttachment has brought it here, so it cannot be mounted. The answer says why. */
static void on_unattached_read(void *data, const struct reply *reply)
{
    AUTO_FREE struct refusal *refusal = data;
    const struct runtime *runtime = refusal->claims->runtime;
    const char *holder = object_annotation(reply->body, ANNOTATION_HOLDER);
    bool elsewhere = holder && !text_equal(holder, runtime->node_name);
    struct error why;
    error_set(&why,
              "the volume %s is not attached to the node %s%s%s. If that lasts, see that the "
              "CSIDriver %s has attachRequired: true",
              refusal->id, runtime->node_name, elsewhere ? ", but to " : "",
              elsewhere ? holder : "", runtime->driver_name);
    refusal->done(refusal->data, ORLOP_IN_USE, why.text, NULL);
}

orlop_status claims_admit(struct claims *claims, const struct volume_request *request,
                          node_done_fn *done, void *data, struct error *error)
{
    const char *id = request->id;
    struct volume *volume = node_volume(claims->node, id);
    /* Until its record knows of a PersistentVolume, the warden would not be asked. */
    bool unwarded = volume && map_get(&claims->leads, volume->record.pool) &&
                    text_equal(volume->record.creator, CLAIMS_CREATOR) && !volume_is_warded(volume);
    if (volume && volume->record.shared && volume->record.phase == PHASE_READY && !unwarded)
        return node_await_record(volume, done, data, error);
    if (volume && !volume->record.shared)
        return fail(error, ORLOP_NOT_FOUND, "the volume %s is not shared", id);
    /* The size is asked of the backend. */
    json_auto_t *pv = json_pack("{s:{s:s, s:{s:s}, s:{s:s, s:O}}}", "spec", "volumeMode",
                                request->block ? "Block" : "Filesystem", "capacity", "storage", "1",
                                "csi", "volumeHandle", id, "volumeAttributes", request->parameters);
    if (!pv)
        return fail(error, ORLOP_INVALID, "a volume's id and context must be UTF-8");
    if (!unwarded && !map_get(&claims->leads, pv_pool(pv)))
        return adopt_shared(claims, request, pv, done, data, error);
    struct refusal *refusal = malloc(sizeof(*refusal) + strlen(id) + 1);
    if (!refusal)
        return fail_memory(error);
    *refusal = (struct refusal){claims, done, data};
    stpcpy(refusal->id, id);
    const struct store_request get = {.verb = ORLOP_VERB_GET, .kind = KIND_VOLUME, .name = id};
    orlop_status status =
        objects_request(claims->objects, &get, on_unattached_read, refusal, error);
    if (status != ORLOP_OK)
        free(refusal);
    return status;
}
