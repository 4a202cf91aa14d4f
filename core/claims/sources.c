#include "claims/sources.h"

#include "claims/facts.h"

struct source {
    const struct orlop_kind *kind;
    /* One of these two. */
    orlop_fill_fn *fill;
    orlop_lookup_fn *look_up;
    void *data;
};

struct filling {
    struct orlop_fill public;
    struct task *task;
    node_done_fn *done;
    /* These own the text above. */
    json_t *claim;
    char *claim_json;
    char volume[];
};

static orlop_status add(struct claims *claims, struct source added, struct error *error)
{
    const struct orlop_kind *kind = added.kind;
    if (!kind || !kind_is_namespaced(kind) || (!added.fill && !added.look_up))
        return fail(error, ORLOP_INVALID, "a source needs a function, and a kind with namespaces");
    if (map_get(&claims->sources, kind->name))
        return fail(error, ORLOP_EXISTS, "a service fills claims from a %s already", kind->name);
    struct source *source = malloc(sizeof(*source));
    if (!source || !map_put(&claims->sources, kind->name, source)) {
        free(source);
        return fail_memory(error);
    }
    *source = added;
    return ORLOP_OK;
}

orlop_status claims_add_source(struct claims *claims, const struct orlop_kind *kind,
                               orlop_fill_fn *fill, void *data, struct error *error)
{
    return add(claims, (struct source){kind, .fill = fill, .data = data}, error);
}

orlop_status claims_add_origin(struct claims *claims, const struct orlop_kind *kind,
                               orlop_lookup_fn *look_up, void *data, struct error *error)
{
    return add(claims, (struct source){kind, .look_up = look_up, .data = data}, error);
}

bool claim_has_source(json_t *claim)
{
    return object_data_source(claim);
}

bool source_is_due(json_t *claim, const struct volume *volume)
{
    json_auto_t *label = json_parse(volume->record.label);
    return claim_has_source(claim) && !record_is_copy(&volume->record) && !volume->filled &&
           !volume->record.delivered && !json_at(label, "object");
}

bool volume_is_being_filled(const struct claims *claims, const struct volume *volume)
{
    json_auto_t *label = json_parse(volume->record.label);
    json_auto_t *claim = objects_get(claims->objects, KIND_CLAIM, json_text_of(label, "namespace"),
                                     json_text_of(label, "claim"));
    return claim_has_source(claim) && text_equal(object_uid(claim), json_text_of(label, "uid")) &&
           claim_awaits_provisioning(claims, claim);
}

static const struct source *find(const struct claims *claims, json_t *reference)
{
    const struct source *source = map_get(&claims->sources, json_text_of(reference, "kind"));
    if (!source)
        return NULL;
    const char *version = source->kind->api_version;
    const char *group = text_or(json_text_of(reference, "apiGroup"), "");
    size_t length = strchr(version, '/') ? strcspn(version, "/") : 0;
    return strlen(group) == length && text_starts(version, group) ? source : NULL;
}

orlop_status source_check(const struct claims *claims, json_t *object, struct error *error)
{
    json_t *reference = object_data_source(object);
    if (!reference)
        return ORLOP_OK;
    if (!find(claims, reference))
        return fail(error, ORLOP_UNSUPPORTED,
                    "no plugin fills a claim from a %.63s of the apiGroup \"%.253s\", so this "
                    "dataSource would give an empty volume: remove it, and copy the data in",
                    text_or(json_text_of(reference, "kind"), ""),
                    text_or(json_text_of(reference, "apiGroup"), ""));
    json_t *older = json_at(object, "spec.dataSource");
    if (older && (find(claims, older) != find(claims, reference) ||
                  !text_equal(json_text_of(older, "name"), json_text_of(reference, "name"))))
        return fail(error, ORLOP_INVALID, "dataSource and dataSourceRef differ: give only one");
    const char *namespace_name = object_namespace(object);
    if (!text_equal(text_or(json_text_of(reference, "namespace"), namespace_name), namespace_name))
        return fail(error, ORLOP_FORBIDDEN,
                    "a dataSource must be in the claim's own namespace: make the claim there");
    return ORLOP_OK;
}

bool claim_has_origin(const struct claims *claims, json_t *claim)
{
    const struct source *source = find(claims, object_data_source(claim));
    return source && source->look_up;
}

void lookup_clear(struct source_lookup *lookup)
{
    json_decref(lookup->claim);
    free(lookup->claim_json);
    free(lookup->snapshot);
    free(lookup->volume);
    *lookup = (struct source_lookup){0};
}

void source_look_up(struct task *task, json_t *claim,
                    void (*done)(struct task *task, orlop_status status, const char *message))
{
    const struct source *source = find(task->claims, object_data_source(claim));
    struct source_lookup *lookup = &task->lookup;
    lookup_clear(lookup);
    *lookup = (struct source_lookup){
        .done = done, .claim = json_incref(claim), .claim_json = json_print(claim)};
    lookup->public = (struct orlop_lookup){.size = sizeof(lookup->public),
                                           .claim_json = lookup->claim_json,
                                           .namespace_name = object_namespace(claim),
                                           .name = json_text_of(object_data_source(claim), "name")};
    task->busy = true;
    task->waiting = true;
    if (lookup->claim_json)
        source->look_up(source->data, &lookup->public);
    else
        done(task, ORLOP_TRANSIENT, "out of memory");
}

void claims_lookup_finish(const struct orlop_lookup *public, orlop_status status,
                          const char *message, const struct orlop_origin *given)
{
    struct task *task = CONTAINER_OF(public, struct task, lookup.public);
    struct orlop_origin origin;
    sized_copy(&origin, sizeof(origin), given);
    task->lookup.flags = origin.flags;
    if (!text_replace(&task->lookup.snapshot, origin.snapshot) ||
        !text_replace(&task->lookup.volume, origin.snapshot ? NULL : origin.volume))
        task->lookup.done(task, ORLOP_TRANSIENT, "out of memory");
    else
        task->lookup.done(task, status_known(status), text_or(message, "no cause is known"));
}

static void filling_free(void *data)
{
    struct filling *filling = data;
    if (!filling)
        return;
    json_decref(filling->claim);
    free(filling->claim_json);
    free(filling);
}

void source_fill(struct task *task, json_t *claim, const char *volume, node_done_fn *done)
{
    struct claims *claims = task->claims;
    const struct source *source = find(claims, object_data_source(claim));
    struct filling *filling =
        source && source->fill ? calloc(1, sizeof(*filling) + strlen(volume) + 1) : NULL;
    if (!filling || !(filling->claim_json = json_print(claim)) ||
        !map_put(&claims->fillings, volume, filling)) {
        filling_free(filling);
        done(task, ORLOP_TRANSIENT, "out of memory", NULL);
        return;
    }
    filling->task = task;
    filling->done = done;
    filling->claim = json_incref(claim);
    filling->public =
        (struct orlop_fill){.size = sizeof(filling->public),
                            .volume = memcpy(filling->volume, volume, strlen(volume) + 1),
                            .claim_json = filling->claim_json,
                            .namespace_name = object_namespace(claim),
                            .name = json_text_of(object_data_source(claim), "name")};
    source->fill(source->data, &filling->public);
}

void claims_fill_finish(const struct orlop_fill *fill, orlop_status status, const char *message)
{
    struct filling *filling = CONTAINER_OF(fill, struct filling, public);
    struct claims *claims = filling->task->claims;
    struct volume *volume = node_volume(claims->node, filling->volume);
    struct error error;
    error_set(&error, "it cannot be filled from %s: %s", fill->name,
              text_or(volume ? message : "its volume has gone", "no cause is known"));
    map_remove(&claims->fillings, filling->volume);
    /* Whatever the cause, the volume stays on this node and the fill is tried again. */
    if (status == ORLOP_OK && volume) {
        volume->filled = true;
        filling->done(filling->task, ORLOP_OK, "", volume);
    } else {
        filling->done(filling->task, ORLOP_FINAL, error.text, volume);
    }
    filling_free(filling);
}

void sources_clear(struct claims *claims)
{
    map_clear(&claims->fillings, filling_free);
    map_clear(&claims->sources, free);
}
