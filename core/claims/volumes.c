/* Keeping a PersistentVolume and the node's volume in step, and reclaiming both. Deletion depends
 * on the PersistentVolume alone, and never waits for a resize. */
#include "claims/attachments.h"
#include "claims/facts.h"
#include "claims/label.h"
#include "claims/sharing.h"

#define DELETE_FAILED "VolumeFailedDelete"

/* Deletes the object, then removes the finalizer, so a crash in between only repeats this. */
void volume_remove_object(struct task *task, json_t *pv)
{
    if (!object_is_deleting(pv)) {
        json_auto_t *options = json_pack("{s:{s:s}}", "preconditions", "uid", object_uid(pv));
        const struct store_request request = {
            .verb = ORLOP_VERB_DELETE, .kind = KIND_VOLUME, .name = task->name, .body = options};
        task_request(task, &request, task_finish_sent);
    } else if (object_has_finalizer(pv, FINALIZER_PROVISIONER)) {
        task_set_finalizer(task, pv, FINALIZER_PROVISIONER, false);
    }
}

static void on_destroyed(void *data, orlop_status status, const char *message,
                         UNUSED const struct volume *volume)
{
    struct task *task = data;
    task->destroyed = status == ORLOP_OK || status == ORLOP_NOT_FOUND;
    /* The next attempt asks the store afresh. */
    free(TAKE(task->confirmed_version));
    task_finish_warning(task, task->destroyed ? ORLOP_OK : status, DELETE_FAILED, message);
}

static void destroy(struct task *task, const char *id)
{
    struct error error;
    task_started(task,
                 node_destroy(task->claims->node, id, CLAIMS_CREATOR, on_destroyed, task, &error),
                 &error, on_destroyed);
}

static void on_adopted(void *data, orlop_status status, const char *message,
                       const struct volume *volume)
{
    struct task *task = data;
    if (task->deleting && status != ORLOP_OK) {
        on_destroyed(task, status, message, volume);
        return;
    }
    json_auto_t *pv = task_object(task);
    json_auto_t *claim =
        objects_get(task->claims->objects, KIND_CLAIM, json_text_at(pv, "spec.claimRef.namespace"),
                    json_text_at(pv, "spec.claimRef.name"));
    if (status != ORLOP_OK && status != ORLOP_CANCELLED && claim)
        recorder_note(task->claims->recorder, claim, ORLOP_EVENT_WARNING, "AdoptionFailed", "%s",
                      message);
    task_finish_warning(task, status, "AdoptionFailed", message);
}

/* For a static volume, and for one whose record is lost. */
static void adopt(struct task *task, json_t *pv)
{
    CLEANUP(adoption_clear) struct volume_request request = pv_adoption(pv);
    request.made_by_orlop = object_annotation(pv, ANNOTATION_PROVISIONED_BY);
    struct error error;
    orlop_status status = request.parameters && request.attributes
                              ? node_create(task->claims->node, &request, on_adopted, task, &error)
                              : fail_memory(&error);
    task_started(task, status, &error, on_adopted);
}

static void on_confirmed(void *data, const struct reply *reply)
{
    struct task *task = data;
    json_auto_t *cached = task_object(task);
    if (reply->status != ORLOP_OK ||
        !text_equal(object_version(reply->body), object_version(cached))) {
        task_finish_sent(task, reply);
        return;
    }
    /* Not task_finish(): an earlier failure to delete still stands. */
    text_replace(&task->confirmed_version, object_version(reply->body));
    task->busy = false;
    timer_set(task->timer, 0);
}

/* Whether the record describes the same storage as the PersistentVolume. */
static orlop_status check_identity(json_t *pv, const struct record *record, struct error *error)
{
    const char *pool = pv_pool(pv);
    if ((record->form == FORM_BLOCK) == wants_block(pv) &&
        (!pool || text_equal(pool, record->pool)))
        return ORLOP_OK;
    return fail(error, ORLOP_EXISTS,
                "the handle %s is a %s volume in the pool %s, which is not what the "
                "PersistentVolume says: mend its volumeMode or pool",
                record->id, volume_form_names[record->form], record->pool);
}

static void reclaim(struct task *task, json_t *pv)
{
    struct claims *claims = task->claims;
    const char *id = pv_handle(pv);
    const char *other = pv_named_by_handle(claims, id, task->name);
    const struct volume *volume = pv_volume(claims, pv);
    struct error mismatch;
    if (!task->destroyed && (other || (volume && check_identity(pv, &volume->record, &mismatch)))) {
        recorder_note(claims->recorder, pv, ORLOP_EVENT_WARNING, "StorageKept",
                      "The storage is kept: it belongs to %s", text_or(other, "another volume"));
        task->destroyed = true;
    }
    if (task->destroyed)
        volume_remove_object(task, pv);
    else if (!text_equal(task->confirmed_version, object_version(pv)))
        /* Read it from the store: the cache may not show a recent edit to Retain. */
        task_get(task, KIND_VOLUME, NULL, task->name, on_confirmed);
    else if (volume)
        destroy(task, id);
    else
        adopt(task, pv);
}

static void tell_node(struct claims *claims, json_t *pv, struct volume *volume)
{
    bool bound = object_in_phase(pv, "Bound");
    /* If two PersistentVolumes name one volume, only the bound one counts. */
    if (!bound && pv_named_by_handle(claims, pv_handle(pv), object_name(pv)))
        return;
    json_t *reference = bound ? json_at(pv, "spec.claimRef") : NULL;
    AUTO_BUFFER struct buffer options = {0};
    mount_options_join(json_at(pv, "spec.mountOptions"), &options);
    if (json_true_at(pv, "spec.csi.readOnly"))
        buffer_join(&options, ",", "ro");
    json_auto_t *label = label_parse(volume_label(volume));
    const struct binding binding = {
        json_text_of(reference, "namespace"),
        json_text_of(reference, "name"),
        json_text_of(reference, "uid"),
        options.text,
        json_array_has_text(json_at(pv, "spec.accessModes"), "ReadWriteOncePod"),
        text_or(object_annotation(pv, ANNOTATION_FS_UUID), json_text_of(label, "fsUuid"))};
    if (!options.failed)
        node_bind(volume, &binding);
    if (pv_lead(claims, pv))
        node_set_held_elsewhere(volume, !text_equal(object_annotation(pv, ANNOTATION_HOLDER),
                                                    claims->runtime->node_name));
    if (pv_is_led_here(claims, pv))
        label_follow(claims, pv, volume);
}

static void sync_bound(struct task *task, json_t *pv, const struct volume *volume)
{
    struct claims *claims = task->claims;
    const char *namespace_name = json_text_at(pv, "spec.claimRef.namespace");
    const char *name = json_text_at(pv, "spec.claimRef.name");
    json_auto_t *claim = objects_get(claims->objects, KIND_CLAIM, namespace_name, name);
    bool finished = pv_is_bound_to(pv, claim) && !json_at(claim, CLAIM_RESIZE_STATUS) &&
                    object_bytes(claim, CLAIM_CAPACITY) >= object_bytes(pv, VOLUME_CAPACITY);
    struct error error;
    orlop_status status = volume ? check_identity(pv, &volume->record, &error) : ORLOP_OK;
    if (status != ORLOP_OK)
        task_started(task, status, &error, on_adopted);
    else if (!volume)
        adopt(task, pv);
    else if (!claim && claims->shared && name)
        /* Fetch the claim: the watch's filter may have dropped it before its volume was known. */
        task_get(task, KIND_CLAIM, namespace_name, name, task_finish_sent);
    else if (object_annotation(pv, ANNOTATION_UNDELETING) && pv_is_bound_to(pv, claim) &&
             !object_is_deleting(claim))
        task_patch(task, pv, 0,
                   json_pack("{s:{s:{s:n}}, s:{s:s}}", "metadata", "annotations",
                             ANNOTATION_UNDELETING, "spec", "persistentVolumeReclaimPolicy",
                             "Delete"),
                   NULL);
    else if (finished && object_annotation(pv, ANNOTATION_PRE_RESIZE))
        task_patch(task, pv, 0,
                   json_pack("{s:{s:{s:n}}}", "metadata", "annotations", ANNOTATION_PRE_RESIZE),
                   NULL);
}

static void on_retained(void *data, const struct reply *reply)
{
    struct task *task = data;
    if (reply->status == ORLOP_OK)
        recorder_note(task->claims->recorder, reply->body, ORLOP_EVENT_WARNING, "StorageKept",
                      "The data is kept, and the policy is now Retain: %s. If its claim is gone, "
                      "orlop undelete %s brings that back",
                      text_or(task->problem, ""),
                      text_or(json_text_at(reply->body, "spec.claimRef.name"), "CLAIM"));
    task_finish_request(task, reply);
}

static void retain(struct task *task, json_t *pv, const char *reason)
{
    text_replace(&task->problem, reason);
    task->retrying = true;
    task_patch(task, pv, 0,
               json_pack("{s:{s:s}}", "spec", "persistentVolumeReclaimPolicy", "Retain"),
               on_retained);
}

static void on_measured(void *data, orlop_status status, const char *message,
                        UNUSED const struct volume *volume)
{
    task_finish(data, status, message);
}

/* A shared volume that another agent leads. This one only keeps its record true. */
static void follow(struct task *task, json_t *pv)
{
    struct claims *claims = task->claims;
    struct volume *volume = pv_volume(claims, pv);
    const char *namespace_name = json_text_at(pv, "spec.claimRef.namespace");
    const char *name = json_text_at(pv, "spec.claimRef.name");
    uint64_t bytes = object_bytes(pv, VOLUME_CAPACITY);
    struct error error;
    if (volume)
        tell_node(claims, pv, volume);
    volume_forget_if_returned(claims, pv_handle(pv));
    if (!attachment_of(claims, task->name, claims->runtime->node_name) || task_is_held(task))
        return;
    if (!volume)
        adopt(task, pv);
    else if (bytes > volume->record.bytes)
        task_started(task,
                     node_grow(claims->node, volume->record.id, bytes, ORLOP_GROW_STORAGE,
                               on_measured, task, &error),
                     &error, on_measured);
    else if (object_in_phase(pv, "Bound") &&
             !objects_text(claims->objects, KIND_CLAIM, namespace_name, name))
        task_get(task, KIND_CLAIM, namespace_name, name, task_finish_sent);
}

void volume_sync(struct task *task, json_t *pv)
{
    struct claims *claims = task->claims;
    bool shared = pv_lead(claims, pv);
    if (!pv_is_led_here(claims, pv)) {
        if (shared)
            follow(task, pv);
        else if (pv_has_our_driver(claims, pv))
            volume_sync_foreign(task, pv);
        return;
    }
    struct volume *volume = pv_volume(claims, pv);
    const char *moved_to = object_annotation(pv, ANNOTATION_MOVED_TO);
    if (volume && !text_empty(moved_to) && !text_equal(moved_to, volume->record.pool))
        node_move(volume, moved_to);
    struct error mismatch;
    bool matches = volume && check_identity(pv, &volume->record, &mismatch) == ORLOP_OK;
    if (matches && !(pv_deletes_storage(pv) && pv_claim_is_gone(pv)) &&
        !pv_named_by_handle(claims, pv_handle(pv), task->name))
        node_keep(volume);
    if (matches)
        tell_node(claims, pv, volume);
    if (task_is_held(task) || json_object_get(claims->spared, task->name))
        return;
    if (shared && attachments_tend_volume(task, pv))
        return;
    const char *objection = matches ? label_objection(claims, pv, volume) : NULL;
    if (objection) {
        retain(task, pv, objection);
        return;
    }

    bool held = object_has_finalizer(pv, FINALIZER_PROVISIONER);
    bool terminating = object_is_deleting(pv);
    bool bound = object_in_phase(pv, "Bound");
    bool unclaimed = text_empty(json_text_at(pv, "spec.claimRef.uid"));
    /* Whoever removed the finalizer from a deleted object has asked for the storage to be left. */
    bool deleting = pv_deletes_storage(pv) && pv_claim_is_gone(pv) && (held || !terminating);
    if (deleting != task->deleting)
        free(TAKE(task->problem));
    task->deleting = deleting;
    if (task->deleting)
        reclaim(task, pv);
    else if (held && (!pv_deletes_storage(pv) || (terminating && unclaimed)))
        task_set_finalizer(task, pv, FINALIZER_PROVISIONER, false);
    else if (!held && bound && pv_deletes_storage(pv) && !terminating)
        task_set_finalizer(task, pv, FINALIZER_PROVISIONER, true);
    else if (bound)
        sync_bound(task, pv, volume);
}

/* Whether it was made for a claim that no longer wants it, and was never handed over or used. */
static bool is_abandoned(const struct claims *claims, const struct volume *volume)
{
    /* In a shared pool, only the leader sees every claim. */
    if (!volume || volume->record.delivered || volume->record.used ||
        !node_leads(claims->node, volume->record.pool) ||
        !text_equal(volume->record.creator, CLAIMS_CREATOR))
        return false;
    json_auto_t *label = json_parse(volume->record.label);
    const char *namespace_name = json_text_of(label, "namespace");
    const char *name = json_text_of(label, "claim");
    json_auto_t *claim = objects_get(claims->objects, KIND_CLAIM, namespace_name, name);
    bool wanted = text_ends(volume->record.id, text_or(object_uid(claim), "/")) &&
                  claim_awaits_provisioning(claims, claim);
    return label && !wanted && !pv_named_by_handle(claims, volume->record.id, NULL);
}

static void on_absence_checked(void *data, const struct reply *reply)
{
    struct task *task = data;
    struct claims *claims = task->claims;
    bool absent = reply->status == ORLOP_NOT_FOUND ||
                  (reply->status == ORLOP_OK && !pv_is_here(claims, reply->body));
    struct error error;
    if (absent && is_abandoned(claims, node_volume(claims->node, task->name)))
        task_started(
            task,
            node_roll_back(claims->node, task->name, CLAIMS_CREATOR, on_destroyed, task, &error),
            &error, on_destroyed);
    else
        task_finish_sent(task, reply);
}

void volume_forget_if_returned(struct claims *claims, const char *id)
{
    /* Keep a record that still names a claim: its objects were lost, not deleted. */
    struct volume *volume = node_volume(claims->node, id);
    sharing_forget_if_idle(claims, volume);
    if (volume && volume->record.adopted && !volume->record.claim_uid &&
        !pv_named_by_handle(claims, id, NULL))
        node_forget(volume);
}

void volume_sync_absent(struct task *task)
{
    struct claims *claims = task->claims;
    struct volume *left = node_volume(claims->node, task->left_volume);
    if (left && !pv_named_by_handle(claims, left->record.id, NULL))
        node_bind(left, &(struct binding){0});
    volume_forget_if_returned(claims, task->left_volume);
    free(TAKE(task->left_volume));
    if (is_abandoned(claims, node_volume(claims->node, task->name)) && !task_is_held(task))
        task_get(task, KIND_VOLUME, NULL, task->name, on_absence_checked);
}
