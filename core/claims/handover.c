/* Volumes that a service makes and fills before their claim exists, and then hands over. */
#include "claims/facts.h"
#include "claims/unsupported.h"

static orlop_status check_synced(const struct claims *claims, struct error *error)
{
    return claims && claims_synced(claims)
               ? ORLOP_OK
               : fail(error, ORLOP_TRANSIENT, "the objects have not been read from the store yet");
}

/* The volume gets no label. After a loss of the state, `recover` would take a half-filled one for
 * the claim's data. */
orlop_status claims_create_ahead(struct claims *claims, const char *creator, const char *id,
                                 json_t *claim, node_done_fn *done, void *data, struct error *error)
{
    orlop_status status = check_synced(claims, error);
    if (status != ORLOP_OK)
        return status;
    json_auto_t *class = objects_get(claims->objects, KIND_CLASS, NULL, object_class(claim));
    status = unsupported_refuse(claims, claim, class, error);
    if (status != ORLOP_OK)
        return status;
    AUTO_BUFFER struct buffer options = {0};
    mount_options_join(json_at(class, "mountOptions"), &options);
    if (options.failed)
        return fail_memory(error);
    struct volume_request request = claim_request(claims, claim, class);
    request.creator = creator;
    request.id = id;
    request.mount_options = options.text;
    json_auto_t *secret_names = NULL;
    status = claim_secret_names(claims, claim, &request, &secret_names, error);
    request.secret_names = secret_names;
    return status == ORLOP_OK ? node_create(claims->node, &request, done, data, error) : status;
}

struct handover {
    struct claims *claims;
    /* NULL if it is to get none. */
    json_t *pv;
    node_done_fn *done;
    void *data;
};

static void finish(struct handover *handover, orlop_status status, const char *message)
{
    handover->done(handover->data, status, message, NULL);
    json_decref(handover->pv);
    free(handover);
}

static void on_pv_created(void *data, const struct reply *reply)
{
    bool made = reply->status == ORLOP_OK || reply->status == ORLOP_EXISTS;
    finish(data, made ? ORLOP_OK : reply->status, made ? "" : reply->message);
}

static void on_given(void *data, orlop_status status, const char *message,
                     UNUSED const struct volume *volume)
{
    struct handover *handover = data;
    if (status != ORLOP_OK || !handover->pv) {
        finish(handover, status, message);
        return;
    }
    const struct store_request request = {
        .verb = ORLOP_VERB_CREATE, .kind = KIND_VOLUME, .body = handover->pv};
    struct error error;
    status = objects_request(handover->claims->objects, &request, on_pv_created, handover, &error);
    if (status != ORLOP_OK)
        finish(handover, status, error.text);
}

/* If the class has been deleted meanwhile, nothing says that the data may go with its claim. */
static json_t *build_pv(const struct claims *claims, json_t *claim, const struct record *record)
{
    json_auto_t *class = objects_get(claims->objects, KIND_CLASS, NULL, object_class(claim));
    if (!class)
        class = json_pack("{s:{s:s}, s:s}", "metadata", "name", text_or(object_class(claim), ""),
                          "reclaimPolicy", "Retain");
    return pv_build_for(claims, claim, class, record);
}

orlop_status claims_take_over(struct claims *claims, const char *creator, const char *id,
                              json_t *claim, node_done_fn *done, void *data, struct error *error)
{
    orlop_status status = check_synced(claims, error);
    if (status != ORLOP_OK)
        return status;
    const struct volume *volume = node_volume(claims->node, id);
    bool wants_pv = claim && volume && volume->record.phase == PHASE_READY;
    json_auto_t *pv = wants_pv ? build_pv(claims, claim, &volume->record) : NULL;
    AUTO_FREE struct handover *handover = pv || !wants_pv ? malloc(sizeof(*handover)) : NULL;
    if (!handover)
        return fail_memory(error);
    *handover = (struct handover){claims, pv, done, data};
    status = node_give(claims->node, id, creator, CLAIMS_CREATOR, on_given, handover, error);
    if (status == ORLOP_OK) {
        pv = NULL;
        handover = NULL;
    }
    return status;
}
