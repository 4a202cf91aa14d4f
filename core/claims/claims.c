/* Following the objects and the node, and waking the tasks that a change concerns. */
#include "claims/attachments.h"
#include "claims/facts.h"
#include "claims/sharing.h"
#include "claims/sources.h"
#include "claims/warden.h"
#include "node/pools.h"
#include "support/kube/quantity.h"

static bool passes_volume(void *data, json_t *pv)
{
    const struct claims *claims = data;
    if (pv_lead(claims, pv) || object_annotation(pv, ANNOTATION_SHARED))
        return pv_is_here(claims, pv);
    /* Beside this node's volumes, keep those of our driver that name no node (to warn of that),
     * that may turn out to be this node's, or that may need releasing because their node is
     * gone. */
    return pv_is_here(claims, pv) || (pv_has_our_driver(claims, pv) && !pv_node(claims, pv)) ||
           (pv_has_our_driver(claims, pv) &&
            (pv_names_this_node(claims, pv) || pv_names_a_hostname(claims, pv))) ||
           (pv_has_our_driver(claims, pv) && object_has_finalizer(pv, FINALIZER_PROVISIONER) &&
            (object_is_deleting(pv) || pv_claim_is_gone(pv)));
}

static bool passes_claim(void *data, json_t *claim)
{
    const struct claims *claims = data;
    const char *volume = json_text_at(claim, "spec.volumeName");
    /* Its class, which says whether it is shared, may not be known yet. */
    if ((text_empty(volume) || object_has_finalizer(claim, FINALIZER_PROVISIONING)) &&
        text_equal(claim_provisioner(claim), claims->runtime->driver_name) &&
        leads_any(claims, lead_is_held))
        return true;
    if (text_empty(volume))
        return claim_awaits_provisioning(claims, claim);
    return json_object_get(claims->handles, volume) ||
           (text_equal(claim_provisioner(claim), claims->runtime->driver_name) &&
            text_equal(object_annotation(claim, ANNOTATION_SELECTED_NODE),
                       claims->runtime->node_name));
}

bool claims_synced(const struct claims *claims)
{
    return objects_synced(claims->objects, KIND_CLASS) &&
           objects_synced(claims->objects, KIND_VOLUME) &&
           objects_synced(claims->objects, KIND_CLAIM) &&
           (map_count(&claims->leads) == 0 || objects_synced(claims->objects, KIND_ATTACHMENT));
}

static bool wake_object(void *data, json_t *object)
{
    if (text_equal(json_text_of(object, "kind"), KIND_ATTACHMENT))
        claims_wake_attachment(data, object_name(object));
    else if (object_namespace(object))
        claims_wake_claim(data, object_namespace(object), object_name(object));
    else
        claims_wake_volume(data, object_name(object));
    return false;
}

static void tell_health(struct claims *claims, const struct volume *seen)
{
    const struct record *record = &seen->record;
    struct volume *volume = node_volume(claims->node, record->id);
    if (!volume || volume->health_told == volume->health.changes)
        return;
    json_auto_t *subject =
        record->claim_name
            ? objects_get(claims->objects, KIND_CLAIM, record->claim_namespace, record->claim_name)
            : objects_get(claims->objects, KIND_VOLUME, NULL,
                          pv_named_by_handle(claims, record->id, NULL));
    if (!subject)
        return;
    volume->health_told = volume->health.changes;
    if (volume->health.reason) {
        recorder_note(claims->recorder, subject, ORLOP_EVENT_WARNING, "VolumeUnhealthy", "%s: %s",
                      volume->health.reason, volume->health.message);
        return;
    }
    bool mended = volume->health.has_failed;
    volume->health.has_failed = false;
    recorder_note_end(claims->recorder, subject, mended ? 0 : ORLOP_EVENT_UNRECORDED,
                      volume->health.in_doubt ? NULL : "VolumeUnhealthy", "VolumeHealthy",
                      "The volume is healthy again");
    if (mended)
        claims_retry(claims, object_namespace(subject), object_name(subject));
}

static void tell_room(void *data, const struct pool_room *room)
{
    struct claims *claims = data;
    json_auto_t *pool =
        json_pack("{s:s, s:{s:s}}", "kind", KIND_POOL, "metadata", "name", room->name);
    struct quantity_text left = quantity_approximate(room->free_bytes);
    struct quantity_text size = quantity_approximate(room->size_bytes);
    if (room->is_low)
        recorder_note(claims->recorder, pool, ORLOP_EVENT_WARNING, "PoolNearlyFull",
                      "The pool has %s free of %s. Make room, or its volumes will stop growing",
                      left.text, size.text);
    else
        recorder_note_end(claims->recorder, pool, room->was_low ? 0 : ORLOP_EVENT_UNRECORDED,
                          "PoolNearlyFull", "PoolHasRoom", "The pool has %s free of %s", left.text,
                          size.text);
}

static void resync(void *data)
{
    struct claims *claims = data;
    if (claims_synced(claims)) {
        objects_find(claims->objects, KIND_ATTACHMENT, wake_object, claims);
        objects_find(claims->objects, KIND_VOLUME, wake_object, claims);
        objects_find(claims->objects, KIND_CLAIM, wake_object, claims);
        const struct volume *volume = NULL;
        map_foreach (&claims->node->volumes, volume) {
            tell_health(claims, volume);
            if (!volume->record.delivered && text_equal(volume->record.creator, CLAIMS_CREATOR))
                claims_wake_volume(claims, volume->record.id);
            volume_forget_if_returned(claims, volume->record.id);
        }
    }
    timer_set(claims->resync, claims->runtime->resync_interval);
    claims->changed(claims->data);
}

/* Whether a change should wake tasks: not until all kinds have synced. A resync follows. */
static bool is_news(struct claims *claims, const struct change *change)
{
    if (change->type == ORLOP_OBJECT_SYNCED)
        timer_set(claims->resync, 0);
    claims->changed(claims->data);
    return change->type != ORLOP_OBJECT_SYNCED && claims_synced(claims);
}

static void end_conflict(struct task *task)
{
    if (task && task->conflicted)
        task->due = 0;
}

static void on_class(void *data, const struct change *change)
{
    struct claims *claims = data;
    if (is_news(claims, change))
        tasks_hurry(&claims->claim_tasks);
}

static void on_claim(void *data, const struct change *change)
{
    struct claims *claims = data;
    if (change->type == ORLOP_OBJECT_GONE)
        json_object_del(claims->warned, object_key(change->namespace_name, change->name).text);
    if (!is_news(claims, change))
        return;
    end_conflict(claims_wake_claim(claims, change->namespace_name, change->name));
    json_auto_t *claim = json_parse(change->text);
    claims_wake_volume(claims, text_or(json_text_at(claim, "spec.volumeName"), NULL));
    AUTO_FREE char *own = text_format(VOLUME_NAME_PREFIX "%s", text_or(object_uid(claim), ""));
    if (node_volume(claims->node, own))
        claims_wake_volume(claims, own);
}

static void index_volume(struct claims *claims, const char *name, const char *handle)
{
    const char *before = json_text_of(claims->handles, name);
    if (text_equal(before, handle))
        return;
    if (before) {
        json_object_del(json_object_get(claims->names, before), name);
        if (json_object_size(json_object_get(claims->names, before)) == 0)
            json_object_del(claims->names, before);
        json_object_del(claims->handles, name);
    }
    if (!handle)
        return;
    if (!json_object_get(claims->names, handle))
        json_object_set_new(claims->names, handle, json_object());
    json_object_set_new(json_object_get(claims->names, handle), name, json_true());
    json_object_set_new(claims->handles, name, json_string(handle));
}

static void note_policy(struct claims *claims, json_t *pv, bool gone)
{
    if (gone || !pv_deletes_storage(pv))
        json_object_del(claims->inherited, object_name(pv));
    else if (!objects_synced(claims->objects, KIND_VOLUME) &&
             !json_object_get(claims->inherited, object_name(pv)))
        json_object_set(claims->inherited, object_name(pv),
                        json_at(pv, "metadata.resourceVersion"));
    /* Call off a pending destruction here: the task may be busy waiting for that destruction. */
    struct volume *volume = pv_volume(claims, pv);
    if (volume && !gone && !pv_deletes_storage(pv) &&
        !pv_named_by_handle(claims, pv_handle(pv), object_name(pv)))
        node_keep(volume);
}

static void on_volume(void *data, const struct change *change)
{
    struct claims *claims = data;
    json_auto_t *pv = json_parse(change->text);
    bool here = pv_is_here(claims, pv);
    bool gone = change->type == ORLOP_OBJECT_GONE;
    if (pv) {
        index_volume(claims, change->name, here && !gone ? pv_handle(pv) : NULL);
        note_policy(claims, pv, gone);
        if (gone || json_at(pv, "spec.claimRef.uid"))
            json_object_del(claims->unclaimed, change->name);
        else
            json_object_set_new(claims->unclaimed, change->name, json_true());
    }
    if (!is_news(claims, change))
        return;
    struct task *task = claims_wake_volume(claims, change->name);
    /* The edit may have fixed what made the task fail, so skip the backoff. */
    if (task && (task->conflicted || !task->busy))
        task->due = 0;
    if (task && here && gone)
        text_replace(&task->left_volume, pv_handle(pv));
    attachments_wake(claims, change->name);
    if (here)
        end_conflict(claims_wake_claim(claims, json_text_at(pv, "spec.claimRef.namespace"),
                                       json_text_at(pv, "spec.claimRef.name")));
}

static void on_node_volume(void *data, const struct volume *volume, bool gone)
{
    struct claims *claims = data;
    const struct record *record = &volume->record;
    claims->changed(claims->data);
    /* Its pool has more room now, so claims that failed for lack of space may succeed. */
    if (gone && record->handle)
        tasks_hurry(&claims->claim_tasks);
    if (!gone)
        tell_health(claims, volume);
    else if (record->shared)
        sharing_refilter(claims, pv_named_by_handle(claims, record->id, NULL));
    bool in_passing = volume->running != STEP_NONE && volume->running != STEP_GROW &&
                      volume->running != STEP_TRIM;
    if (!claims_synced(claims) || in_passing || gone)
        return;
    claims_wake_claim(claims, record->claim_namespace, record->claim_name);
    volume_forget_if_returned(claims, record->id);
    /* The storage's label may differ from what the record said, so the task must decide again. */
    struct task *task = claims_wake_volume(claims, pv_named_by_handle(claims, record->id, NULL));
    if (task && task->deleting && task->was_in_use && volume->attached == ABSENT &&
        TAILQ_EMPTY(&volume->consumers))
        task_hurry(task);
}

static orlop_status begin(struct claims *claims, struct admission *admission, struct error *error)
{
    claims->topology_key = text_format(TOPOLOGY_KEY_FORMAT, claims->runtime->driver_name);
    claims->handles = json_object();
    claims->names = json_object();
    claims->unclaimed = json_object();
    claims->inherited = json_object();
    claims->spared = json_object();
    claims->warned = json_object();
    claims->attachments = json_object();
    claims->resync = timer_new(claims->runtime->loop, resync, claims);
    if (!claims->topology_key || !claims->handles || !claims->names || !claims->unclaimed ||
        !claims->inherited || !claims->spared || !claims->warned || !claims->attachments ||
        !claims->resync || (claims->shared && !own_node_follow(claims)))
        return fail_memory(error);
    if (claims->shared) {
        objects_filter(claims->objects, KIND_VOLUME, passes_volume, claims);
        objects_filter(claims->objects, KIND_CLAIM, passes_claim, claims);
        warden_open(claims);
    }
    node_observe(claims->node, &claims->observer);
    pools_observe(claims->node->pools, tell_room, claims);
    orlop_status status = claims->shared ? leads_open(claims, error) : ORLOP_OK;
    if (status == ORLOP_OK && map_count(&claims->leads) > 0)
        status = attachments_open(claims, error);
    if (status == ORLOP_OK)
        status = objects_watch(claims->objects, KIND_CLASS, on_class, claims, NULL, error);
    if (status == ORLOP_OK)
        status = objects_watch(claims->objects, KIND_VOLUME, on_volume, claims, NULL, error);
    if (status == ORLOP_OK)
        status = objects_watch(claims->objects, KIND_CLAIM, on_claim, claims, NULL, error);
    return status == ORLOP_OK ? claims_add_validators(claims, admission, error) : status;
}

orlop_status claims_open(const struct claims_setup *setup, struct claims **claims,
                         struct error *error)
{
    *claims = malloc(sizeof(**claims));
    if (!*claims)
        return fail_memory(error);
    **claims = (struct claims){.runtime = setup->node->runtime,
                               .node = setup->node,
                               .objects = setup->objects,
                               .recorder = setup->recorder,
                               .shared = registry_store_is_shared(setup->node->registry),
                               .changed = setup->changed,
                               .data = setup->data,
                               .observer = {.changed = on_node_volume, .data = *claims}};
    return begin(*claims, setup->admission, error);
}

void claims_free(struct claims *claims)
{
    if (!claims)
        return;
    tasks_clear(&claims->claim_tasks);
    tasks_clear(&claims->protection_tasks);
    tasks_clear(&claims->volume_tasks);
    tasks_clear(&claims->modify_tasks);
    tasks_clear(&claims->attachment_tasks);
    leads_clear(claims);
    json_decref(claims->attachments);
    timer_free(claims->resync);
    json_decref(claims->handles);
    json_decref(claims->names);
    json_decref(claims->unclaimed);
    json_decref(claims->inherited);
    json_decref(claims->spared);
    json_decref(claims->warned);
    map_clear(&claims->explainers, free);
    map_clear(&claims->recoverers, free);
    sources_clear(claims);
    own_node_clear(&claims->own_node);
    free(claims->topology_key);
    free(claims);
}
