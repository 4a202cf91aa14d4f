/* Refusing a deletion, and calling one off.
 *
 * An object that is marked for deletion cannot be unmarked. So the PersistentVolume is made Retain,
 * which is what saves the data, and a new claim then takes the old one's place. If that is cut
 * short, it can be asked for again. */
#include "claims/facts.h"
#include "claims/label.h"
#include "claims/writes.h"

orlop_status claims_check_deletion(const struct claims *claims, const char *kind,
                                   const char *namespace_name, const char *name,
                                   struct error *error)
{
    if (!text_equal(kind, KIND_VOLUME) && !text_equal(kind, KIND_CLAIM))
        return ORLOP_OK;
    if (!claims_synced(claims))
        return fail(error, ORLOP_TRANSIENT, "the objects have not been read from the store yet");
    json_auto_t *object = objects_get(claims->objects, kind, namespace_name, name);
    json_auto_t *bound =
        objects_get(claims->objects, KIND_CLAIM, json_text_at(object, "spec.claimRef.namespace"),
                    json_text_at(object, "spec.claimRef.name"));
    json_t *claim = pv_is_bound_to(object, bound) ? bound : object;
    if (!object_namespace(claim) || !annotations_protect(json_at(claim, "metadata.annotations")))
        return ORLOP_OK;
    return fail(error, ORLOP_FORBIDDEN,
                "the claim %s is protected: to delete it, first run \"orlop set %s --protect off\"",
                object_name(claim), object_name(claim));
}

struct search {
    const struct claims *claims;
    const char *namespace_name;
    const char *name;
    /* The one that has the name now, or NULL. */
    json_t *claim;
    json_t *best;
};

/* Ranks volumes to undelete: first one about to be destroyed, then one left half undeleted. */
static int urgency(json_t *pv)
{
    return pv_deletes_storage(pv) ? 2 : object_annotation(pv, ANNOTATION_UNDELETING) != NULL;
}

static bool consider(void *data, json_t *pv)
{
    struct search *search = data;
    bool in_use = pv_is_bound_to(pv, search->claim) && !object_is_deleting(search->claim);
    if (in_use || !pv_is_here(search->claims, pv) ||
        !text_equal(json_text_at(pv, "spec.claimRef.namespace"), search->namespace_name) ||
        !text_equal(json_text_at(pv, "spec.claimRef.name"), search->name))
        return false;
    int order = search->best ? urgency(pv) - urgency(search->best) : 1;
    if (order == 0)
        order = strcmp(text_or(json_text_at(pv, "metadata.creationTimestamp"), ""),
                       text_or(json_text_at(search->best, "metadata.creationTimestamp"), ""));
    if (order > 0) {
        json_decref(search->best);
        search->best = json_incref(pv);
    }
    return false;
}

/* A new copy of an object that is being deleted, without the fields that the store set. */
static json_t *successor(json_t *object)
{
    json_t *copy = json_deep_copy(object);
    object_drop_stored_fields(copy);
    json_remove_at(copy, "metadata.finalizers");
    /* Its owner may have been deleted, which would get the copy garbage-collected too. */
    json_remove_at(copy, "metadata.ownerReferences");
    json_object_del(json_at(copy, "metadata.annotations"), "pv.kubernetes.io/bind-completed");
    return copy;
}

static json_t *without_finalizers(json_t *object)
{
    return json_pack("{s:{s:s, s:n}}", "metadata", "uid", object_uid(object), "finalizers");
}

static void plan(struct writes *writes, json_t *pv, json_t *old, const struct volume *volume)
{
    const char *namespace_name = json_text_at(pv, "spec.claimRef.namespace");
    const char *name = json_text_at(pv, "spec.claimRef.name");
    bool replaces = pv_is_bound_to(pv, old);
    json_auto_t *label = label_parse(volume_label(volume));
    json_auto_t *claim = replaces ? successor(old) : label_claim(label);
    const struct consumer *holder =
        node_consumer(writes->claims->node, object_annotation(claim, ANNOTATION_MOUNT_PATH));
    if (holder && holder->volume != volume) {
        writes_add_note(writes, "%s is not mounted, since another volume is at %s now", name,
                        holder->spec.path);
        json_object_del(json_at(claim, "metadata.annotations"), ANNOTATION_MOUNT_PATH);
    }
    if (!claim_fit(claim, namespace_name, name, pv) ||
        !json_put_at(claim, "spec.accessModes", json_incref(json_at(pv, "spec.accessModes"))))
        json_decref(TAKE(claim));
    json_t *item =
        writes_add_item(writes, object_name(pv), volume->record.pool, volume->record.bytes, claim);

    /* In a cluster pods may still use the claim, and its finalizer is not the agent's to remove. */
    bool blocked = replaces
                       ? writes->claims->shared
                       : old && !text_equal(json_text_at(old, "spec.volumeName"), object_name(pv));
    blocked |= writes->claims->shared && object_is_deleting(pv);
    const char *was_delete = urgency(pv) > 0 && !blocked ? "true" : NULL;
    json_auto_t *retain = json_pack("{s:{s:s, s:{s:s?}}, s:{s:s}}", "metadata", "uid",
                                    object_uid(pv), "annotations", ANNOTATION_UNDELETING,
                                    was_delete, "spec", "persistentVolumeReclaimPolicy", "Retain");
    writes_patch(writes, item, pv, json_incref(retain));
    if (blocked) {
        json_object_set_new(item, "claim", json_null());
        writes_add_note(writes,
                        "the data is kept, in the PersistentVolume %s. Once no claim is called %s, "
                        "run this again; if the PersistentVolume has gone too, run orlop recover",
                        object_name(pv), name);
        return;
    }
    if (replaces)
        writes_patch(writes, item, old, without_finalizers(old));
    if (object_is_deleting(pv)) {
        json_auto_t *retained = json_merge_patched(pv, retain);
        writes_patch(writes, item, pv, without_finalizers(pv));
        writes_create(writes, item, successor(retained));
    } else {
        writes_patch(writes, item, pv,
                     json_pack("{s:{s:{s:n, s:n}}}", "spec", "claimRef", "uid", "resourceVersion"));
    }
    if (replaces || !old)
        writes_create(writes, item, json_incref(claim));
}

struct undeletion {
    struct claims *claims;
    objects_done_fn *done;
    void *data;
    char volume_name[];
};

static void on_written(void *data, const struct reply *reply)
{
    AUTO_FREE struct undeletion *undeletion = data;
    json_object_del(undeletion->claims->spared, undeletion->volume_name);
    claims_wake_volume(undeletion->claims, undeletion->volume_name);
    undeletion->done(undeletion->data, reply);
}

orlop_status claims_undelete(struct claims *claims, const char *namespace_name, const char *name,
                             objects_done_fn *done, void *data, struct error *error)
{
    if (!claims_synced(claims))
        return fail(error, ORLOP_TRANSIENT, "the objects have not been read from the store yet");
    json_auto_t *old = objects_get(claims->objects, KIND_CLAIM, namespace_name, name);
    struct search search = {claims, namespace_name, name, old};
    objects_find(claims->objects, KIND_VOLUME, consider, &search);
    json_auto_t *pv = search.best;
    if (old && !object_is_deleting(old) && (!pv || urgency(pv) == 0))
        return fail(error, ORLOP_EXISTS, "the claim %s is not being deleted", name);
    if (pv && json_object_get(claims->spared, object_name(pv)))
        return fail(error, ORLOP_CONFLICT, "the deletion of %s is being called off already", name);
    struct volume *volume = pv_volume(claims, pv);
    if (!volume || !node_keep(volume))
        return fail(error, ORLOP_NOT_FOUND,
                    "no data of a claim %s is left%s: it has been destroyed, or there was none. If "
                    "its storage was retained, see orlop recover",
                    name, claims->shared ? " on this node" : "");

    size_t size = strlen(object_name(pv)) + 1;
    AUTO_FREE struct undeletion *undeletion = malloc(sizeof(*undeletion) + size);
    struct writes *writes = undeletion ? writes_new(claims, on_written, undeletion) : NULL;
    if (!writes || json_object_set_new(claims->spared, object_name(pv), json_true()) != 0) {
        if (writes)
            writes_free(writes);
        return fail_memory(error);
    }
    *undeletion = (struct undeletion){claims, done, data};
    memcpy(TAKE(undeletion)->volume_name, object_name(pv), size);
    writes->forbidden = "the data is kept, and waits for its claim, which the agent may not "
                        "create: apply the claim's manifest again";
    plan(writes, pv, old, volume);
    writes_run(writes, false);
    return ORLOP_OK;
}
