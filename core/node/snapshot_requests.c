/* Requests to cut a snapshot, to copy a volume, and to suspend and revert one. */
#include "node/outcome.h"
#include "node/reconciler.h"
#include "node/snapshots.h"

#define LONGEST_NOTES 2048

orlop_status node_parse_snapshot_id(const struct node *node, const char *text,
                                    struct snapshot_id *id, struct error *error)
{
    orlop_status status = snapshot_id_parse(text, NULL, id, error);
    if (status != ORLOP_OK || !registry_store_is_shared(node->registry))
        return status;
    const struct instance *pool = map_get(&node->registry->instances, id->pool);
    status = snapshot_id_parse(text, snapshot_place(node->runtime, pool).text, id, error);
    return status == ORLOP_OK ? node_check_lead(node, id->pool, error) : status;
}

static bool is_made_from(const struct volume *volume, const struct snapshot_id *id)
{
    const struct record *record = &volume->record;
    struct snapshot_id source = {.name = snapshot_name_for_clone(record->id)};
    struct error ignored;
    return record->phase == PHASE_CREATING &&
           (volume->running == STEP_CREATE || !TAILQ_EMPTY(&volume->waiters)) &&
           (record->source_volume ||
            snapshot_id_parse(record->source_snapshot, NULL, &source, &ignored) == ORLOP_OK) &&
           text_equal(source.name.text, id->name.text);
}

static bool uses(const struct volume *volume, const struct snapshot_id *id, bool reading)
{
    const struct waiter *waiter = NULL;
    TAILQ_FOREACH (waiter, &volume->waiters, link) {
        if (!waiter->answered && text_equal(waiter->snapshot, id->name.text) &&
            (reading || waiter->goal == GOAL_SNAPSHOT))
            return true;
    }
    return (volume->cut_left && text_equal(volume->record.cutting, id->name.text)) ||
           (reading && is_made_from(volume, id));
}

const struct volume *node_snapshot_user(const struct node *node, const struct snapshot_id *id,
                                        bool reading)
{
    const struct volume *volume = NULL;
    map_foreach (&node->volumes, volume) {
        if (text_equal(volume->record.pool, id->pool) && uses(volume, id, reading))
            break;
    }
    return volume;
}

static orlop_status check_not_leaving(const struct node *node, const struct snapshot_id *id,
                                      struct error *error)
{
    AUTO_FREE char *key = snapshot_id_format(id->pool, id->name.text, "");
    if (!key)
        return fail_memory(error);
    return map_get(&node->snapshot_removals, key)
               ? fail(error, ORLOP_IN_USE, "the snapshot %s is being destroyed", id->name.text)
               : ORLOP_OK;
}

/* A volume that is there to stay, in a pool that has snapshots. */
static orlop_status find_source(const struct node *node, const char *id, struct volume **volume,
                                struct instance **pool, struct error *error)
{
    *volume = node_volume(node, id);
    if (!*volume || (*volume)->record.phase != PHASE_READY || volume_awaits(*volume, GOAL_GONE))
        return fail(error, ORLOP_NOT_FOUND,
                    "the volume %s is not on this node, or is being removed", text_or(id, ""));
    orlop_status status = registry_find(node->registry, (*volume)->record.pool, pool, error);
    if (status == ORLOP_OK)
        status = node_check_lead(node, (*volume)->record.pool, error);
    return status == ORLOP_OK ? snapshots_require(*pool, error) : status;
}

static struct waiter *wait_for_snapshot(struct volume *volume, enum goal goal, const char *name,
                                        node_done_fn *done, void *data)
{
    AUTO_FREE char *copy = strdup(name);
    struct waiter *waiter = copy ? waiter_new(volume, goal, NULL, done, data) : NULL;
    if (waiter) {
        waiter->snapshot = TAKE(copy);
        reconciler_hurry(volume);
    }
    return waiter;
}

orlop_status node_snapshot(struct node *node, const char *id, const char *name, json_t *notes,
                           node_done_fn *done, void *data, struct error *error)
{
    if (text_empty(name) || json_dumpb(notes, NULL, 0, JSON_COMPACT) > LONGEST_NOTES)
        return fail(error, ORLOP_INVALID, "a snapshot needs a name, and at most %d bytes of notes",
                    LONGEST_NOTES);
    struct volume *volume = NULL;
    struct instance *pool = NULL;
    orlop_status status = find_source(node, id, &volume, &pool, error);
    if (status != ORLOP_OK)
        return status;
    struct snapshot_id wanted = {.name = safe_name(name)};
    snprintf(wanted.pool, sizeof(wanted.pool), "%s", volume->record.pool);
    const struct volume *other = node_snapshot_user(node, &wanted, false);
    if (other && other != volume)
        return fail(error, ORLOP_IN_USE, "a snapshot %s is being cut of the volume %s",
                    wanted.name.text, other->record.id);
    status = check_not_leaving(node, &wanted, error);
    if (status != ORLOP_OK)
        return status;
    struct waiter *waiter = wait_for_snapshot(volume, GOAL_SNAPSHOT, wanted.name.text, done, data);
    if (!waiter)
        return fail_memory(error);
    waiter->notes = json_incref(notes);
    return ORLOP_OK;
}

orlop_status copy_check_source(const struct node *node, const struct record *record,
                               struct error *error)
{
    struct snapshot_id id;
    struct volume *source = NULL;
    struct instance *pool = NULL;
    if (record->source_snapshot &&
        node_parse_snapshot_id(node, record->source_snapshot, &id, error))
        return ORLOP_NOT_FOUND;
    orlop_status status = record->source_snapshot
                              ? check_not_leaving(node, &id, error)
                              : find_source(node, record->source_volume, &source, &pool, error);
    if (status != ORLOP_OK)
        return status;
    const char *source_pool = source ? source->record.pool : id.pool;
    if (!text_equal(source_pool, record->pool))
        return fail(error, ORLOP_INVALID,
                    "its source is in the pool %s, and a copy cannot be made in the pool %s: use a "
                    "class of the source's pool",
                    source_pool, record->pool);
    status = registry_find(node->registry, record->pool, &pool, error);
    return status == ORLOP_OK ? snapshots_require(pool, error) : status;
}

/* The new volume cannot go meanwhile, since `cloning` holds back its every step but a save. */
static void on_clone_cut(void *data, orlop_status status, const char *message,
                         UNUSED const struct volume *source)
{
    struct volume *volume = data;
    volume->cloning = false;
    reconciler_wake(volume);
    /* With its source gone, an attempt before a crash may still have finished it. */
    if (status == ORLOP_OK || (status == ORLOP_NOT_FOUND && volume->maybe_created))
        return;
    if (!volume->maybe_created)
        volume->record.phase = PHASE_GONE;
    struct waiter *waiter = NULL;
    TAILQ_FOREACH (waiter, &volume->waiters, link) {
        if (waiter->goal == GOAL_EXIST && !waiter->answered)
            waiter_fail(volume, waiter, status, message);
    }
}

static void on_clone_recorded(void *data, orlop_status status, const char *message,
                              UNUSED const struct volume *shown)
{
    struct volume *volume = data;
    const struct record *record = &volume->record;
    json_auto_t *notes = json_pack("{s:s}", NOTE_CLONE, "true");
    struct error error;
    error_set(&error, "%s", message);
    if (status == ORLOP_OK)
        status = notes ? node_snapshot(volume->node, record->source_volume,
                                       snapshot_name_for_clone(record->id).text, notes,
                                       on_clone_cut, volume, &error)
                       : fail_memory(&error);
    if (status != ORLOP_OK)
        on_clone_cut(volume, status, error.text, NULL);
}

orlop_status copy_start_clone(struct volume *volume, struct error *error)
{
    if (!volume->record.source_volume || volume->record.phase != PHASE_CREATING ||
        volume->cloning || volume->running == STEP_CREATE)
        return ORLOP_OK;
    volume->cloning = waiter_new(volume, GOAL_RECORDED, NULL, on_clone_recorded, volume);
    return volume->cloning ? ORLOP_OK : fail_memory(error);
}

orlop_status node_suspend(struct node *node, const char *id, node_done_fn *done, void *data,
                          struct error *error)
{
    struct volume *volume = node_volume(node, id);
    if (!volume || volume->record.phase != PHASE_READY)
        return fail(error, ORLOP_NOT_FOUND, "there is no volume %s on this node", text_or(id, ""));
    if (volume_is_warded(volume))
        return fail(error, ORLOP_UNSUPPORTED,
                    "other nodes can reach the volume, so it cannot be kept idle: make a new claim "
                    "from a snapshot");
    if (volume->suspended || volume_lone_consumer(volume))
        return fail(error, ORLOP_IN_USE, "another command is working on the volume: wait for that");
    orlop_status status = volume_check_idle(volume, error);
    if (status != ORLOP_OK)
        return status;
    if (!waiter_new(volume, GOAL_SUSPENDED, NULL, done, data))
        return fail_memory(error);
    volume->suspended = true;
    /* A folder can be detached while another mount namespace still has it, so its plugin is asked
     * again. */
    if (volume->record.form == FORM_DIRECTORY && volume->attached == ABSENT)
        volume->attached = MAYBE;
    reconciler_hurry(volume);
    return ORLOP_OK;
}

void node_resume(struct node *node, const char *id)
{
    struct volume *volume = node_volume(node, id);
    if (volume) {
        volume->suspended = false;
        reconciler_hurry(volume);
    }
}

orlop_status node_revert(struct node *node, const char *id, const char *snapshot,
                         node_done_fn *done, void *data, struct error *error)
{
    struct volume *volume = NULL;
    struct instance *pool = NULL;
    struct snapshot_id wanted;
    orlop_status status = find_source(node, id, &volume, &pool, error);
    if (status == ORLOP_OK)
        status = node_parse_snapshot_id(node, snapshot, &wanted, error);
    if (status == ORLOP_OK)
        status = check_not_leaving(node, &wanted, error);
    if (status != ORLOP_OK)
        return status;
    if (!pool->plugin->volume.revert)
        return fail(error, ORLOP_UNSUPPORTED,
                    "the pool %s cannot revert a volume: make a new claim from the snapshot",
                    volume->record.pool);
    if (!text_equal(wanted.pool, volume->record.pool))
        return fail(error, ORLOP_INVALID, "the snapshot is in the pool %s, and the volume in %s",
                    wanted.pool, volume->record.pool);
    if (!volume->suspended || volume->attached != ABSENT || volume_awaits(volume, GOAL_REVERTED))
        return fail(error, ORLOP_IN_USE, "the volume is not suspended, or is being reverted");
    if (!wait_for_snapshot(volume, GOAL_REVERTED, wanted.name.text, done, data))
        return fail_memory(error);
    /* The snapshot's filesystem may be the smaller, and no crash may lose that. */
    volume->record.filesystem_bytes = 0;
    volume->dirty = true;
    return ORLOP_OK;
}
