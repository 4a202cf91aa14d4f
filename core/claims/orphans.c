/* Comparing what the pools hold with what the objects and the records say. */
#include "claims/facts.h"
#include "claims/label.h"
#include "claims/sources.h"
#include "node/query.h"

struct search {
    struct claims *claims;
    claims_orphans_fn *done;
    void *data;
    struct findings found;
    /* By pool and then by handle, the items of each pool that was listed. */
    json_t *listed;
    /* By handle, [{"name", "id", "pool", "node"}] for the PersistentVolumes of this driver. "node"
     * is set if that is another's. NULL if they could not be read. */
    json_t *explained;
    /* By pool and then by handle, the id of each record. */
    json_t *recorded;
    /* Memory ran out, and so nothing can be called an orphan. */
    bool incomplete;
    size_t unanswered;
    /* Makes sure that the callback never runs before the call that starts the search returns. */
    struct work start;
};

static json_t *member(struct search *search, json_t *object, const char *key, json_t *(*make)(void))
{
    if (!json_object_get(object, key))
        search->incomplete |= json_object_set_new(object, key, make()) != 0;
    return json_object_get(object, key);
}

static bool note_object(void *data, json_t *pv)
{
    struct search *search = data;
    const struct claims *claims = search->claims;
    if (!pv_has_our_driver(claims, pv))
        return false;
    CLEANUP(adoption_clear) struct volume_request request = pv_adoption(pv);
    const struct volume *volume = pv_volume(claims, pv);
    const char *node = pv_is_here(claims, pv) ? NULL : text_or(pv_node(claims, pv), "(none)");
    json_t *entry =
        json_pack("{s:s, s:s, s:s*, s:s*}", "name", object_name(pv), "id", request.id, "pool",
                  text_or(pv_pool(pv), volume ? volume->record.pool : NULL), "node", node);
    const char *handle = volume ? volume->record.handle : request.handle;
    search->incomplete |=
        json_array_append_new(member(search, search->explained, handle, json_array), entry) != 0;
    return false;
}

static void note_records(struct search *search)
{
    const struct volume *volume = NULL;
    map_foreach (&search->claims->node->volumes, volume) {
        /* A volume that is being made has no handle yet. Guess the usual one: its name. */
        const struct record *record = &volume->record;
        search->incomplete |=
            json_object_set_new(member(search, search->recorded, record->pool, json_object),
                                text_or(record->handle, safe_name(record->id).text),
                                json_string(record->id)) != 0;
    }
}

/* Whether the storage is known to be absent from the pool, rather than the pool unreachable. */
static bool has_left(const struct search *search, const char *pool, const char *handle)
{
    const struct instance *instance = map_get(&search->claims->node->registry->instances, pool);
    json_t *items = json_object_get(search->listed, pool);
    return items ? !json_object_get(items, handle) : !instance;
}

static json_t *describe(const char *id, const char *pool, json_t *item, const char *recorded_label)
{
    return json_pack("{s:s, s:s, s:O, s:O, s:o?}", "volume", id, "pool", pool, "handle",
                     json_at(item, "handle"), "bytes", json_at(item, "bytes"), "label",
                     label_parse(text_or(json_text_of(item, "label"), recorded_label)));
}

/* False if no PersistentVolume refers to this storage. */
static bool match_object(struct search *search, const char *pool, json_t *item)
{
    const char *handle = json_text_of(item, "handle");
    json_t *objects = json_object_get(search->explained, handle);
    json_t *left_behind = NULL;
    for (size_t i = 0; i < json_array_size(objects); i++) {
        json_t *object = json_array_get(objects, i);
        const char *node = json_text_of(object, "node");
        const char *its_pool = text_or(json_text_of(object, "pool"), pool);
        json_t *counts = search->found.elsewhere;
        if (node)
            json_object_set_new(
                counts, node, json_integer(json_integer_value(json_object_get(counts, node)) + 1));
        if (node || text_equal(its_pool, pool))
            return true;
        if (has_left(search, its_pool, handle) && !json_at(object, "found"))
            left_behind = object;
    }
    if (!left_behind)
        return false;
    json_t *moved = describe(json_text_of(left_behind, "id"), pool, item, NULL);
    json_object_set(moved, "persistentVolume", json_at(left_behind, "name"));
    json_array_append_new(search->found.moved, moved);
    json_object_set_new(left_behind, "found", json_true());
    return true;
}

static bool is_unclaimed(const struct claims *claims, const struct record *record)
{
    return record->phase == PHASE_READY && node_leads(claims->node, record->pool) &&
           (record->delivered || record->used) && text_equal(record->creator, CLAIMS_CREATOR) &&
           !pv_named_by_handle(claims, record->id, NULL) &&
           !volume_is_being_filled(claims, node_volume(claims->node, record->id));
}

static const char *first_pool_with(const struct search *search, const char *handle)
{
    const char *pool = NULL;
    json_t *items = NULL;
    json_object_foreach (search->listed, pool, items) {
        if (json_object_get(items, handle))
            return pool;
    }
    return NULL;
}

static void match_item(struct search *search, const char *pool, json_t *item)
{
    struct claims *claims = search->claims;
    const char *handle = json_text_of(item, "handle");
    if (node_withholds(claims->node, handle, handle) || match_object(search, pool, item))
        return;
    const char *id = json_text_of(json_object_get(search->recorded, pool), handle);
    const struct volume *volume = map_get(&claims->node->volumes, text_or(id, handle));
    bool is_its_own = id || (volume && text_equal(volume->record.handle, handle) &&
                             has_left(search, volume->record.pool, handle));
    if (is_its_own && !is_unclaimed(claims, &volume->record))
        return;
    /* If the handle is taken, as by the volume that this is a copy of, the id is POOL.HANDLE. */
    bool taken = volume || pv_named_by_handle(claims, handle, NULL) ||
                 !text_equal(first_pool_with(search, handle), pool);
    AUTO_FREE char *own_id = text_format("%s.%s", pool, handle);
    id = is_its_own ? volume->record.id : taken ? own_id : handle;
    json_array_append_new(search->found.orphans,
                          describe(id, pool, item, is_its_own ? volume->record.label : NULL));
}

/* Classifies an unclaimed record whose storage is in no pool's listing: vanished, or an orphan. */
static void match_record(struct search *search, const struct volume *volume)
{
    const struct record *record = &volume->record;
    if (!is_unclaimed(search->claims, record) || first_pool_with(search, record->handle) ||
        json_object_get(search->found.failures, record->pool))
        return;
    if (json_object_get(search->listed, record->pool)) {
        json_array_append_new(search->found.vanished, json_string(record->id));
    } else if (!volume->health.broken) {
        json_auto_t *item =
            json_pack("{s:s, s:I}", "handle", record->handle, "bytes", (json_int_t)record->bytes);
        json_array_append_new(search->found.orphans,
                              describe(record->id, record->pool, item, record->label));
    }
}

static void compare(struct search *search)
{
    const char *pool = NULL;
    json_t *items = NULL;
    json_object_foreach (search->listed, pool, items) {
        const char *handle = NULL;
        json_t *item = NULL;
        json_object_foreach (items, handle, item)
            match_item(search, pool, item);
    }
    const struct volume *volume = NULL;
    map_foreach (&search->claims->node->volumes, volume)
        match_record(search, volume);
}

static void answered(struct search *search)
{
    if (--search->unanswered > 0)
        return;
    /* Add the cached objects: in a cluster they are only this node's, but may be more recent. */
    if (search->explained)
        objects_find(search->claims->objects, KIND_VOLUME, note_object, search);
    note_records(search);
    if (search->incomplete)
        json_object_set_new(search->found.failures, "(all)", json_string("out of memory"));
    else if (search->explained)
        compare(search);
    search->done(search->data, &search->found);
    json_t *owned[] = {search->found.orphans,   search->found.moved,    search->found.vanished,
                       search->found.elsewhere, search->found.failures, search->listed,
                       search->explained,       search->recorded};
    for (size_t i = 0; i < ARRAY_SIZE(owned); i++)
        json_decref(owned[i]);
    free(search);
}

static void on_pool_listed(void *data, const struct answer *answer)
{
    struct search *search = data;
    if (answer->status == ORLOP_OK) {
        json_t *items = member(search, search->listed, answer->pool, json_object);
        for (size_t i = 0; i < json_array_size(answer->items); i++) {
            json_t *item = json_array_get(answer->items, i);
            search->incomplete |= json_object_set(items, json_text_of(item, "handle"), item) != 0;
        }
    } else if (answer->status != ORLOP_UNSUPPORTED) {
        json_object_set_new(search->found.failures, answer->pool, json_from_text(answer->message));
    }
    answered(search);
}

static void on_objects_listed(void *data, const struct reply *reply)
{
    struct search *search = data;
    json_t *items = json_at(reply->body, "items");
    for (size_t i = 0; i < json_array_size(items); i++) {
        if (!pv_is_here(search->claims, json_array_get(items, i)))
            note_object(search, json_array_get(items, i));
    }
    if (reply->status != ORLOP_OK) {
        json_decref(TAKE(search->explained));
        json_object_set_new(search->found.failures, "(all)", json_from_text(reply->message));
    }
    answered(search);
}

static void on_started(struct work *work)
{
    answered(CONTAINER_OF(work, struct search, start));
}

orlop_status claims_find_orphans(struct claims *claims, claims_orphans_fn *done, void *data,
                                 struct error *error)
{
    if (!claims_synced(claims))
        return fail(error, ORLOP_TRANSIENT, "the objects have not been read from the store yet");
    struct search *search = malloc(sizeof(*search));
    if (!search)
        return fail_memory(error);
    *search = (struct search){
        .claims = claims,
        .done = done,
        .data = data,
        .found = {json_array(), json_array(), json_array(), json_object(), json_object()},
        .listed = json_object(),
        .explained = json_object(),
        .recorded = json_object(),
        .unanswered = 1,
        .start.done = on_started};
    const struct instance *pool = NULL;
    map_foreach (&claims->node->registry->instances, pool) {
        if (!instance_is_enabled(pool) || !pool->plugin->volume.list ||
            !node_leads(claims->node, pool->context.name))
            continue;
        search->unanswered++;
        const char *name = pool->context.name;
        orlop_status status = query_list(claims->node, name, on_pool_listed, search, error);
        if (status != ORLOP_OK)
            on_pool_listed(search, &(struct answer){status, error->text, name});
    }
    if (claims->shared) {
        const struct store_request all = {.verb = ORLOP_VERB_LIST, .kind = KIND_VOLUME};
        search->unanswered++;
        orlop_status status =
            objects_request(claims->objects, &all, on_objects_listed, search, error);
        if (status != ORLOP_OK)
            on_objects_listed(search, &(struct reply){.status = status, .message = error->text});
    }
    workers_post(claims->runtime->workers, &search->start);
    return ORLOP_OK;
}
