#include "node/query.h"

#include "node/spec.h"
#include "node/survey.h"
#include "support/kube/quantity.h"

struct query {
    struct work work;
    orlop_status (*ask)(struct query *query);
    query_done_fn *done;
    void *data;

    const struct registry *registry;
    struct instance *pool;
    struct record record;
    json_t *secrets;
    /* For the safe room: see grown_beside(). */
    json_t *grown;
    struct orlop_volume_list list;
    struct call call;
    struct answer answer;
};

static void query_free(struct query *query)
{
    record_clear(&query->record);
    call_clear(&query->call);
    json_decref(query->secrets);
    json_decref(query->grown);
    json_decref(query->answer.items);
    free(query);
}

static void run(struct work *work)
{
    struct query *query = CONTAINER_OF(work, struct query, work);
    query->answer.status = query->ask(query);
    query->answer.message = query->answer.status == ORLOP_OK ? "" : query->call.error.text;
}

static void finish(struct work *work)
{
    struct query *query = CONTAINER_OF(work, struct query, work);
    query->done(query->data, &query->answer);
    query_free(query);
}

/* Takes over the record, whatever the outcome. `status` is that of filling it. */
static orlop_status submit_with(struct node *node, struct record *record, json_t *grown,
                                orlop_status status, orlop_status (*ask)(struct query *query),
                                query_done_fn *done, void *data, struct error *error)
{
    struct instance *pool = NULL;
    if (status == ORLOP_OK)
        status = registry_find(node->registry, record->pool, &pool, error);
    struct query *query = status == ORLOP_OK ? malloc(sizeof(*query)) : NULL;
    if (!query) {
        record_clear(record);
        return status == ORLOP_OK ? fail_memory(error) : status;
    }
    const struct volume *volume = node_volume(node, record->id);
    *query = (struct query){.work = {.run = run, .done = finish, .urgent = volume},
                            .ask = ask,
                            .done = done,
                            .data = data,
                            .registry = node->registry,
                            .pool = pool,
                            .record = *record,
                            .secrets = volume ? json_incref(volume->secrets) : NULL,
                            .grown = json_incref(grown),
                            .answer = {.pool = pool->context.name,
                                       .capacity.size = sizeof(struct orlop_capacity),
                                       .bytes = record->bytes}};
    call_init(&query->call, node->runtime);
    workers_submit(node->runtime->workers, &query->work);
    return ORLOP_OK;
}

static orlop_status submit(struct node *node, struct record *record, orlop_status status,
                           orlop_status (*ask)(struct query *query), query_done_fn *done,
                           void *data, struct error *error)
{
    return submit_with(node, record, NULL, status, ask, done, data, error);
}

static orlop_status ask_capacity(struct query *query)
{
    if (!query->pool->plugin->volume.capacity)
        return fail(&query->call.error, ORLOP_UNSUPPORTED, "the pool %s cannot tell its free space",
                    query->record.pool);
    struct orlop_volume_spec spec;
    orlop_status status = spec_for_plugin(&query->call, query->pool, &query->record, &spec);
    return status == ORLOP_OK ? INSTANCE_CALL(query->pool, &query->call, volume.capacity, &spec,
                                              &query->answer.capacity)
                              : status;
}

static orlop_status ask_room(struct query *query)
{
    if (!query->pool->plugin->volume.rescan)
        return ask_capacity(query);
    struct orlop_volume volume;
    struct orlop_volume_size most = {.size = sizeof(most)};
    orlop_status status = spec_volume(&query->call, &query->record, NULL, query->secrets, &volume);
    if (status == ORLOP_OK)
        status = INSTANCE_CALL(query->pool, &query->call, volume.rescan, &volume, &most);
    query->answer.capacity.flags = status == ORLOP_OK ? ORLOP_CAPACITY_RESCANNED : 0;
    query->answer.capacity.total_bytes = most.bytes;
    query->answer.capacity.available_bytes = most.bytes - MIN(most.bytes, query->record.bytes);
    return status == ORLOP_UNSUPPORTED ? ask_capacity(query) : status;
}

orlop_status query_volume_room(struct node *node, const char *id, query_done_fn *done, void *data,
                               struct error *error)
{
    const struct volume *volume = node_volume(node, id);
    if (!volume || volume->record.phase != PHASE_READY)
        return fail(error, ORLOP_NOT_FOUND, "there is no volume %s on this node", text_or(id, ""));
    struct record record;
    orlop_status status = record_copy(&record, &volume->record) ? ORLOP_OK : fail_memory(error);
    return submit(node, &record, status, ask_room, done, data, error);
}

/* A pool that cannot be surveyed just now has no safe room. That is not a failure, which callers
 * would take to mean that the pool sets no bound. */
static orlop_status ask_safe_room(struct query *query)
{
    orlop_status status = ask_room(query);
    if (status != ORLOP_OK)
        return status;
    AUTO_SURVEY struct survey survey = {.pool = query->pool, .call = &query->call};
    bool surveyed = survey_spaces(&survey, NULL) == ORLOP_OK && survey_volumes(&survey) == ORLOP_OK;
    uint64_t room = surveyed ? survey_safe_room(&survey, query->record.handle, query->grown) : 0;
    query->answer.capacity.available_bytes = MIN(query->answer.capacity.available_bytes, room);
    return ORLOP_OK;
}

/* A new object: how much each volume of the same pool has grown, by its handle; and null for
 * each scratch copy. */
static json_t *grown_beside(const struct volume *volume)
{
    json_auto_t *grown = json_object();
    const struct volume *other = NULL;
    map_foreach (&volume->node->volumes, other) {
        const struct record *record = &other->record;
        if ((!record->grown_bytes && !record->scratch) ||
            !text_equal(record->pool, volume->record.pool))
            continue;
        json_t *gain =
            record->scratch ? json_null() : json_integer((json_int_t)record->grown_bytes);
        if (json_object_set_new_nocheck(grown, text_or(record->handle, record->id), gain) != 0)
            return NULL;
    }
    return TAKE(grown);
}

orlop_status query_safe_room(struct node *node, const char *id, query_done_fn *done, void *data,
                             struct error *error)
{
    const struct volume *volume = node_volume(node, id);
    if (!volume || !volume_is_thin(volume))
        return query_volume_room(node, id, done, data, error);
    json_auto_t *grown = grown_beside(volume);
    struct record record;
    orlop_status status =
        record_copy(&record, &volume->record) && grown ? ORLOP_OK : fail_memory(error);
    return submit_with(node, &record, grown, status, ask_safe_room, done, data, error);
}

orlop_status query_pool_room(struct node *node, json_t *parameters, query_done_fn *done, void *data,
                             struct error *error)
{
    /* Marked as adopted so that no filesystem is chosen: a pool has room even if there is no
     * default filesystem. */
    struct record record = {.adopted = true};
    orlop_status status = spec_resolve(node->registry, parameters, false, &record, error);
    return submit(node, &record, status, ask_capacity, done, data, error);
}

static orlop_status ask_preflight(struct query *query)
{
    struct answer *answer = &query->answer;
    if (!query->pool->plugin->volume.create)
        return fail(&query->call.error, ORLOP_UNSUPPORTED,
                    "the pool %s only adopts storage that exists: give a device or a volume",
                    query->record.pool);
    orlop_status status =
        spec_plan(&query->call, query->registry, &query->record, &answer->bytes, &answer->warning);
    if (status != ORLOP_OK)
        return status;
    status = ask_capacity(query);
    if (status == ORLOP_OK && answer->capacity.available_bytes < answer->bytes)
        return fail(&query->call.error, ORLOP_NO_SPACE,
                    "the pool %s has %s free, and the volume needs %s: ask for less, or free space "
                    "there",
                    query->record.pool, quantity_approximate(answer->capacity.available_bytes).text,
                    quantity_approximate(answer->bytes).text);
    return status == ORLOP_UNSUPPORTED ? ORLOP_OK : status;
}

orlop_status query_preflight(struct node *node, const struct volume_request *request,
                             query_done_fn *done, void *data, struct error *error)
{
    struct record record = {.bytes = request->bytes};
    orlop_status status =
        spec_resolve(node->registry, request->parameters, request->block, &record, error);
    if (request->limit_bytes)
        record.limit_bytes = request->limit_bytes;
    return submit(node, &record, status, ask_preflight, done, data, error);
}

static orlop_status ask_inspect(struct query *query)
{
    struct answer *answer = &query->answer;
    answer->handle = query->record.handle;
    if (!query->pool->plugin->volume.adopt)
        return ORLOP_OK;
    struct orlop_volume_spec spec;
    const struct orlop_volume_adopt request = {sizeof(request), 0, query->record.handle, &spec,
                                               &(const struct orlop_pair){0}};
    struct orlop_volume_result result = {.size = sizeof(result)};
    orlop_status status = spec_for_plugin(&query->call, query->pool, &query->record, &spec);
    if (status == ORLOP_OK)
        status = INSTANCE_CALL(query->pool, &query->call, volume.adopt, &request, &result);
    answer->handle = text_or(result.handle, answer->handle);
    answer->bytes = result.bytes;
    answer->may_format = result.flags & ORLOP_VOLUME_MAY_FORMAT;
    return status;
}

orlop_status query_inspect(struct node *node, const struct volume_request *request,
                           query_done_fn *done, void *data, struct error *error)
{
    if (text_empty(request->handle))
        return fail(error, ORLOP_INVALID, "give the handle of the storage");
    struct record record = {.adopted = true};
    orlop_status status =
        text_replace(&record.handle, request->handle)
            ? spec_resolve(node->registry, request->parameters, request->block, &record, error)
            : fail_memory(error);
    return submit(node, &record, status, ask_inspect, done, data, error);
}

static orlop_status add_listed(struct orlop_volume_list *list,
                               const struct orlop_volume_result *given)
{
    struct query *query = CONTAINER_OF(list, struct query, list);
    struct orlop_volume_result entry;
    sized_copy(&entry, sizeof(entry), given);
    json_t *item =
        json_pack("{s:o, s:I, s:o}", "handle", json_from_text(text_or(entry.handle, "")), "bytes",
                  (json_int_t)entry.bytes, "label", json_from_text(entry.label));
    return json_array_append_new(query->answer.items, item) == 0 ? ORLOP_OK
                                                                 : fail_memory(&query->call.error);
}

static orlop_status ask_list(struct query *query)
{
    if (!query->pool->plugin->volume.list)
        return fail(&query->call.error, ORLOP_UNSUPPORTED, "the pool %s cannot list its volumes",
                    query->record.pool);
    query->answer.items = json_array();
    query->list = (struct orlop_volume_list){.size = sizeof(query->list), .add = add_listed};
    return INSTANCE_CALL(query->pool, &query->call, volume.list, &query->list);
}

orlop_status query_list(struct node *node, const char *pool, query_done_fn *done, void *data,
                        struct error *error)
{
    struct record record = {0};
    orlop_status status = text_replace(&record.pool, pool) ? ORLOP_OK : fail_memory(error);
    return submit(node, &record, status, ask_list, done, data, error);
}
