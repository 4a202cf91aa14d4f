/* Listing and destroying snapshots. No volume is involved, so these run beside all steps. */
#include "node/secrets.h"
#include "node/snapshots.h"

struct search {
    struct work work;
    struct node *node;
    orlop_snapshot_fn *visit;
    snapshots_done_fn *done;
    void *data;
    /* With an empty name, all snapshots of all pools. */
    struct snapshot_id id;
    bool measure;
    /* The pool that is being asked. */
    struct instance *pool;
    struct orlop_snapshot_list list;
    /* Of struct found, by id. */
    struct map found;
    /* For a removal: its key in the node's `snapshot_removals`. */
    char *key;
    /* The secret that its label names, until that has been read; and then the secret. */
    const char *secret_name;
    json_t *secrets;
    struct call call;
    orlop_status status;
    struct error error;
};

struct found {
    const char *pool;
    const char *id;
    struct orlop_snapshot snapshot;
};

static void search_free(struct search *search)
{
    map_clear(&search->found, NULL);
    call_clear(&search->call);
    json_decref(search->secrets);
    free(search->key);
    free(search);
}

static struct search *search_new(struct node *node, snapshots_done_fn *done, void *data)
{
    struct search *search = malloc(sizeof(*search));
    if (search) {
        *search = (struct search){.node = node, .done = done, .data = data};
        call_init(&search->call, node->runtime);
    }
    return search;
}

static orlop_status add_found(struct orlop_snapshot_list *list, const struct orlop_snapshot *given)
{
    struct search *search = CONTAINER_OF(list, struct search, list);
    struct call *call = &search->call;
    struct found *found = call_keep(call, calloc(1, sizeof(*found)));
    if (!found)
        return ORLOP_TRANSIENT;
    struct orlop_snapshot *snapshot = &found->snapshot;
    sized_copy(snapshot, sizeof(*snapshot), given);
    if (text_empty(snapshot->name) || text_empty(snapshot->label))
        return ORLOP_OK;
    found->pool = search->pool->context.name;
    found->id =
        call_keep(call, snapshot_id_format(found->pool, snapshot->name,
                                           snapshot_place(call->runtime, search->pool).text));
    snapshot->label = call_keep(call, strdup(snapshot->label));
    return found->id && snapshot->label && map_put(&search->found, found->id, found)
               ? ORLOP_OK
               : fail_memory(&call->error);
}

static void note_status(struct search *search, orlop_status status)
{
    if (status != ORLOP_OK)
        search->status = fail(&search->error, status, "%s", search->call.error.text);
}

static void find_one(struct work *work)
{
    struct search *search = CONTAINER_OF(work, struct search, work);
    json_auto_t *label = NULL;
    struct orlop_snapshot found;
    orlop_status status = snapshot_find(search->pool, &search->call, search->id.name.text,
                                        search->measure, &found, &label);
    found.name = search->id.name.text;
    note_status(search, status == ORLOP_OK ? add_found(&search->list, &found) : status);
}

static void find_all(struct work *work)
{
    struct search *search = CONTAINER_OF(work, struct search, work);
    struct instance *pool = NULL;
    map_foreach (&search->node->registry->instances, pool) {
        search->pool = pool;
        if (instance_is_enabled(pool) && pool->plugin->volume.snapshot_list)
            note_status(search,
                        INSTANCE_CALL(pool, &search->call, volume.snapshot_list, &search->list));
    }
}

static orlop_status show(struct search *search, const struct found *found)
{
    json_auto_t *label = NULL;
    struct error error;
    orlop_status status = snapshot_label_read(&found->snapshot, &label, &error);
    if (status != ORLOP_OK)
        return fail(&search->error, status, "%s: %s", found->id, error.text);
    json_t *notes = json_at(label, "notes");
    AUTO_FREE struct orlop_pair *pairs = json_to_pairs(notes);
    if (!pairs)
        return fail_memory(&search->error);
    bool block = text_equal(json_text_of(label, "form"), volume_form_names[FORM_BLOCK]);
    bool measured = found->snapshot.flags & ORLOP_SNAPSHOT_MEASURED;
    const struct orlop_snapshot_info info = {
        .size = sizeof(info),
        .flags = (block ? ORLOP_SNAPSHOT_INFO_BLOCK : 0U) |
                 (measured ? ORLOP_SNAPSHOT_INFO_MEASURED : 0U),
        .id = found->id,
        .pool = found->pool,
        .volume = json_text_of(label, "volume"),
        .bytes = found->snapshot.bytes,
        .time = json_integer_at(label, "time", 0),
        .pause = json_integer_at(label, "pause", 0),
        .consistency = text_or(json_text_of(label, "consistency"), "instant"),
        .notes = pairs,
        .own_bytes = found->snapshot.own_bytes,
        .shared_bytes = found->snapshot.shared_bytes};
    if (search->visit && !json_object_get(notes, NOTE_CLONE))
        search->visit(search->data, &info);
    return ORLOP_OK;
}

/* A secret that is gone must not leave the snapshot behind for good. */
static void on_secret(void *data, const struct ruling *ruling)
{
    struct search *search = data;
    struct workers *workers = search->node->runtime->workers;
    search->secret_name = NULL;
    search->secrets =
        ruling->status == ORLOP_NOT_FOUND ? json_object() : json_incref(ruling->values);
    search->call.secrets = search->secrets;
    if (search->secrets) {
        workers_submit(workers, &search->work);
    } else {
        search->status = fail(&search->error, ORLOP_TRANSIENT, "%s", ruling->message);
        workers_post(workers, &search->work);
    }
}

static void on_searched(struct work *work)
{
    struct search *search = CONTAINER_OF(work, struct search, work);
    if (search->secret_name) {
        secret_read(search->node, search->secret_name, on_secret, search);
        return;
    }
    if (search->key)
        map_remove(&search->node->snapshot_removals, search->key);
    const struct found *found = NULL;
    map_foreach (&search->found, found) {
        orlop_status status = show(search, found);
        search->status = status == ORLOP_OK ? search->status : status;
    }
    search->done(search->data, search->status,
                 search->status == ORLOP_OK ? "" : search->error.text);
    search_free(search);
}

static orlop_status submit(struct search *search, void (*run)(struct work *work),
                           orlop_status status)
{
    if (status != ORLOP_OK) {
        search_free(search);
        return status;
    }
    search->list = (struct orlop_snapshot_list){.size = sizeof(search->list), .add = add_found};
    search->work = (struct work){.run = run, .done = on_searched};
    workers_submit(search->node->runtime->workers, &search->work);
    return ORLOP_OK;
}

orlop_status snapshots_list(struct node *node, const char *id, bool measure,
                            orlop_snapshot_fn *visit, snapshots_done_fn *done, void *data,
                            struct error *error)
{
    struct search *search = search_new(node, done, data);
    if (!search)
        return fail_memory(error);
    search->visit = visit;
    search->measure = measure;
    if (!id)
        return submit(search, find_all, ORLOP_OK);
    orlop_status status = node_parse_snapshot_id(node, id, &search->id, error) == ORLOP_OK
                              ? registry_find(node->registry, search->id.pool, &search->pool, error)
                              : ORLOP_NOT_FOUND;
    return submit(search, find_one, status);
}

/* One of a newer format is left alone, since this release cannot tell what depends on it. */
static void destroy_one(struct work *work)
{
    struct search *search = CONTAINER_OF(work, struct search, work);
    json_auto_t *label = NULL;
    struct orlop_snapshot found;
    const char *name = search->id.name.text;
    orlop_status status = snapshot_find(search->pool, &search->call, name, false, &found, &label);
    const char *secret = json_text_of(label, "secret");
    /* It runs again once the secret is read. */
    if (secret && !search->secrets && pool_takes_secrets(search->pool)) {
        search->secret_name = call_keep(&search->call, strdup(secret));
        status = search->secret_name ? ORLOP_OK : ORLOP_TRANSIENT;
    } else if (status == ORLOP_OK || status == ORLOP_NOT_FOUND) {
        status = INSTANCE_CALL(search->pool, &search->call, volume.snapshot_destroy, name);
    }
    note_status(search, status == ORLOP_NOT_FOUND ? ORLOP_OK : status);
}

static orlop_status begin_removal(struct search *search, struct error *error)
{
    struct node *node = search->node;
    const struct volume *user = node_snapshot_user(node, &search->id, true);
    if (user)
        return fail(error, ORLOP_IN_USE, "the snapshot is in use for the volume %s",
                    text_or(user->record.claim_name, user->record.id));
    search->key = snapshot_id_format(search->id.pool, search->id.name.text, "");
    if (search->key && map_get(&node->snapshot_removals, search->key))
        return fail(error, ORLOP_IN_USE, "the snapshot is being destroyed");
    return search->key && map_put(&node->snapshot_removals, search->key, search)
               ? ORLOP_OK
               : fail_memory(error);
}

orlop_status snapshots_destroy(struct node *node, const char *id, snapshots_done_fn *done,
                               void *data, struct error *error)
{
    struct search *search = search_new(node, done, data);
    if (!search)
        return fail_memory(error);
    orlop_status status = node_parse_snapshot_id(node, id, &search->id, error);
    if (status == ORLOP_OK)
        status = registry_find(node->registry, search->id.pool, &search->pool, error);
    if (status == ORLOP_OK)
        status = begin_removal(search, error);
    return submit(search, destroy_one, status);
}
