/* Requests to create, grow and destroy volumes. */
#include "node/health.h"
#include "node/outcome.h"
#include "node/reconciler.h"
#include "node/snapshots.h"
#include "node/spec.h"
#include "support/kube/quantity.h"

#define LONGEST_ID 1024

static orlop_status wait_for(struct volume *volume, enum goal goal, uint64_t bytes,
                             node_done_fn *done, void *data, struct error *error)
{
    struct waiter *waiter = waiter_new(volume, goal, NULL, done, data);
    if (!waiter)
        return fail_memory(error);
    waiter->bytes = bytes;
    reconciler_hurry(volume);
    return ORLOP_OK;
}

const char *node_withholds(const struct node *node, const char *id, const char *handle)
{
    const char *folder = NULL;
    json_t *entry = NULL;
    json_object_foreach (node->withheld, folder, entry) {
        if (text_equal(folder, safe_name(id).text) ||
            (handle && text_equal(json_text_of(entry, "handle"), handle)))
            return text_or(json_text_of(entry, "message"), "its record cannot be used");
    }
    return NULL;
}

orlop_status node_draft(const struct node *node, const struct volume_request *request,
                        struct record *record, struct error *error)
{
    json_auto_t *id = json_string(request->id);
    if (text_empty(request->id) || !id || strlen(request->id) > LONGEST_ID)
        return fail(error, ORLOP_INVALID, "a volume's name is 1 to %d bytes of UTF-8", LONGEST_ID);
    if (request->bytes == 0 || request->bytes > INT64_MAX)
        return fail(error, ORLOP_INVALID, "a volume's size is at least one byte, and below 8Ei");
    const char *withheld = node_withholds(node, request->id, request->handle);
    if (withheld)
        return fail(error, ORLOP_FINAL, "%s", withheld);
    record->adopted = request->handle;
    record->delivered = record->adopted;
    record->scratch = request->scratch;
    record->bytes = request->bytes;
    record->attributes = json_incref(request->attributes);
    record->secret_names = json_incref(request->secret_names);
    record->source_any_mode = request->origin.flags & ORLOP_ORIGIN_ANY_MODE;
    if (!text_replace(&record->source_snapshot, request->origin.snapshot) ||
        !text_replace(&record->source_volume, request->origin.volume))
        return fail_memory(error);
    orlop_status status = (request->made_by_orlop ? spec_resolve_stored : spec_resolve)(
        node->registry, request->parameters, request->block, record, error);
    if (status != ORLOP_OK)
        return status;
    if (request->limit_bytes &&
        (!record->limit_bytes || request->limit_bytes < record->limit_bytes))
        record->limit_bytes = request->limit_bytes;
    if (!text_replace(&record->id, request->id) ||
        !text_replace(&record->creator, request->creator) ||
        !text_replace(&record->handle, request->handle) ||
        !text_replace(&record->mount_options, request->mount_options) ||
        !text_replace(&record->label, request->label))
        return fail_memory(error);
    return record_is_copy(record) ? copy_check_source(node, record, error) : ORLOP_OK;
}

static orlop_status check_repeat(const struct volume *volume, const struct volume_request *request,
                                 struct error *error)
{
    const struct record *record = &volume->record;
    if (record->phase == PHASE_DESTROYING || record->phase == PHASE_GONE ||
        volume_awaits(volume, GOAL_GONE))
        return fail(error, ORLOP_TRANSIENT, "the volume %s is being removed", record->id);
    if (!text_equal(record->creator, request->creator) ||
        (record->form == FORM_BLOCK) != request->block)
        return fail(error, ORLOP_EXISTS, "the volume %s exists, as a %s volume made by %s",
                    record->id, volume_form_names[record->form], record->creator);
    /* An adopted record has lost its source. */
    if (!request->handle && !record->adopted &&
        (!text_equal(record->source_snapshot, request->origin.snapshot) ||
         !text_equal(record->source_volume, request->origin.volume)))
        return fail(error, ORLOP_EXISTS, "the volume %s exists, made from %s", record->id,
                    text_or(text_or(record->source_snapshot, record->source_volume), "nothing"));
    bool too_large = request->most_bytes && record->bytes > request->most_bytes;
    if (!request->handle && (record->bytes < request->bytes || too_large))
        return fail(error, ORLOP_EXISTS, "the volume %s exists, with %s", record->id,
                    quantity_approximate(record->bytes).text);
    return ORLOP_OK;
}

orlop_status node_create(struct node *node, const struct volume_request *request,
                         node_done_fn *done, void *data, struct error *error)
{
    struct volume *volume = map_get(&node->volumes, request->id);
    if (volume) {
        orlop_status status = check_repeat(volume, request, error);
        if (status != ORLOP_OK)
            return status;
    } else {
        volume = volume_new();
        orlop_status status =
            volume ? node_draft(node, request, &volume->record, error) : fail_memory(error);
        if (status == ORLOP_OK && !request->handle)
            status = node_check_lead(node, volume->record.pool, error);
        if (status != ORLOP_OK) {
            volume_free(volume);
            return status;
        }
        /* Adopting changes no storage, so the record need not be saved before it. */
        volume->dirty = !volume->record.adopted;
        volume->most_bytes = request->most_bytes;
        if (!reconciler_add(node, volume))
            return fail_memory(error);
    }
    if (request->secrets) {
        json_decref(volume->secrets);
        volume->secrets = json_incref(request->secrets);
    }
    orlop_status status = copy_start_clone(volume, error);
    return status == ORLOP_OK ? wait_for(volume, GOAL_EXIST, request->most_bytes, done, data, error)
                              : status;
}

orlop_status node_grow(struct node *node, const char *id, uint64_t bytes, uint32_t phases,
                       node_done_fn *done, void *data, struct error *error)
{
    struct volume *volume = node_volume(node, id);
    if (!volume || volume->record.phase != PHASE_READY)
        return fail(error, ORLOP_NOT_FOUND, "there is no volume %s on this node", text_or(id, ""));
    if (bytes > INT64_MAX)
        return fail(error, ORLOP_INFEASIBLE, "a volume's size is below 8Ei");
    /* Another node may have grown shared storage. */
    if (!(phases & ORLOP_GROW_STORAGE) && bytes > volume->record.bytes && !volume->record.shared)
        return fail(error, ORLOP_INFEASIBLE, "the volume's storage has only %s: expand that first",
                    quantity_approximate(volume->record.bytes).text);
    if (bytes > volume->record.bytes)
        volume->growth_waits = true;
    enum goal goal = phases & ORLOP_GROW_FILESYSTEM ? GOAL_FILESYSTEM : GOAL_STORAGE;
    return wait_for(volume, goal, bytes, done, data, error);
}

orlop_status node_destroy(struct node *node, const char *id, const char *creator,
                          node_done_fn *done, void *data, struct error *error)
{
    struct volume *volume = map_get(&node->volumes, id);
    if (!volume)
        return fail(error, ORLOP_NOT_FOUND, "there is no volume %s on this node", text_or(id, ""));
    if (!text_equal(volume->record.creator, creator))
        return fail(error, ORLOP_FORBIDDEN,
                    "the volume %s was made by %s, which alone may destroy it", id,
                    volume->record.creator);
    if (volume_is_warded(volume) && node_check_lead(node, volume->record.pool, error) != ORLOP_OK)
        return ORLOP_TRANSIENT;
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        if (!consumer->spec.released)
            return fail(error, ORLOP_IN_USE, "the volume is still wanted at %s, by %s",
                        consumer->spec.path, text_or(consumer->spec.name, consumer->spec.service));
    }
    /* An adopted volume may still be attached or mounted from before its record was lost. */
    if (volume->record.adopted && !volume->record.used && volume->record.phase == PHASE_READY) {
        volume->attached = MAYBE;
        volume->staged = volume->record.form == FORM_BLOCK ? ABSENT : MAYBE;
    }
    volume->rolling_back = false;
    return wait_for(volume, GOAL_GONE, 0, done, data, error);
}

orlop_status node_roll_back(struct node *node, const char *id, const char *creator,
                            node_done_fn *done, void *data, struct error *error)
{
    orlop_status status = node_destroy(node, id, creator, done, data, error);
    if (status == ORLOP_OK)
        ((struct volume *)map_get(&node->volumes, id))->rolling_back = true;
    return status;
}

orlop_status node_give(struct node *node, const char *id, const char *creator, const char *heir,
                       node_done_fn *done, void *data, struct error *error)
{
    struct volume *volume = node_volume(node, id);
    if (!volume || volume->record.phase != PHASE_READY || volume_awaits(volume, GOAL_GONE))
        return fail(error, ORLOP_NOT_FOUND,
                    "the volume %s is not on this node, or is being removed", text_or(id, ""));
    struct record *record = &volume->record;
    if (!text_equal(record->creator, creator) && !text_equal(record->creator, heir))
        return fail(error, ORLOP_FORBIDDEN,
                    "the volume %s was made by %s, which alone may give it up", id,
                    record->creator);
    if (!text_replace(&record->creator, heir))
        return fail_memory(error);
    record->delivered = true;
    volume->dirty = true;
    return node_await_record(volume, done, data, error);
}

orlop_status node_await_record(struct volume *volume, node_done_fn *done, void *data,
                               struct error *error)
{
    return wait_for(volume, GOAL_RECORDED, 0, done, data, error);
}

bool node_keep(struct volume *volume)
{
    if (volume->running == STEP_DESTROY || volume->maybe_destroyed)
        return false;
    struct waiter *waiter = NULL;
    TAILQ_FOREACH (waiter, &volume->waiters, link) {
        if (waiter->goal == GOAL_GONE && !waiter->answered) {
            waiter_fail(volume, waiter, ORLOP_CANCELLED, "the deletion was called off");
            reconciler_wake(volume);
        }
    }
    /* A record in this phase may come from a backup, and lack consumers that were added since. So
     * the observers are told, and can ask for them again. */
    if (volume->record.phase == PHASE_DESTROYING) {
        volume->record.phase = PHASE_READY;
        volume->dirty = true;
        volume->rebound = true;
        reconciler_wake(volume);
    }
    return true;
}

void node_relabel(struct volume *volume, const char *label)
{
    if (text_replace(&volume->new_label, label))
        reconciler_wake(volume);
}

bool node_move(struct volume *volume, const char *pool)
{
    if (volume->running != STEP_NONE || volume->staged == PRESENT || volume->attached == PRESENT ||
        !text_replace(&volume->record.pool, pool))
        return false;
    volume->dirty = true;
    node_retry(volume);
    return true;
}

void node_forget(struct volume *volume)
{
    /* Another agent finishes what this one began with a shared volume. */
    bool settled = volume->record.phase == PHASE_READY || volume->record.shared;
    if (settled && volume->running == STEP_NONE && volume->attached == ABSENT &&
        TAILQ_EMPTY(&volume->consumers) && TAILQ_EMPTY(&volume->waiters) && !volume->cut_left) {
        volume->record.phase = PHASE_GONE;
        reconciler_wake(volume);
    }
}

void node_revoke(struct volume *volume, const char *grant_id)
{
    if (grant_id && text_equal(volume->record.grant_id, grant_id) && volume->attached != ABSENT) {
        volume->revoked = true;
        reconciler_hurry(volume);
    }
}

void node_set_held_elsewhere(struct volume *volume, bool elsewhere)
{
    if (volume->held_elsewhere != elsewhere)
        reconciler_wake(volume);
    volume->held_elsewhere = elsewhere;
}

void node_retry(struct volume *volume)
{
    free(TAKE(volume->mounting.message));
    struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link)
        free(TAKE(consumer->retry.message));
    health_await(volume);
    reconciler_hurry(volume);
}

void node_bind(struct volume *volume, const struct binding *binding)
{
    struct record *record = &volume->record;
    const struct {
        char **kept;
        const char *given;
    } texts[] = {{&record->claim_namespace, binding->claim_namespace},
                 {&record->claim_name, binding->claim_name},
                 {&record->claim_uid, binding->claim_uid},
                 {&record->mount_options, binding->mount_options}};
    bool changed = !record->delivered || record->exclusive != binding->exclusive;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        if (!text_equal(*texts[i].kept, texts[i].given))
            changed |= text_replace(texts[i].kept, texts[i].given);
    }
    if (binding->fs_uuid && !text_equal(record->fs_uuid, binding->fs_uuid) &&
        text_replace(&record->fs_uuid, binding->fs_uuid)) {
        changed = true;
        volume->health.image_stamp = 0;
        node_retry(volume);
    }
    record->delivered = true;
    record->exclusive = binding->exclusive;
    if (changed) {
        volume->stale = true;
        volume->rebound = true;
        reconciler_wake(volume);
    }
}
