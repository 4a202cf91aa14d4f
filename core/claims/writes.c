#include "claims/writes.h"

struct writes *writes_new(struct claims *claims, objects_done_fn *done, void *data)
{
    struct writes *writes = malloc(sizeof(*writes));
    if (!writes)
        return NULL;
    *writes = (struct writes){.claims = claims,
                              .body = json_pack("{s:[], s:[], s:[]}", "items", "notes", "objects"),
                              .steps = json_array(),
                              .done = done,
                              .data = data};
    if (!writes->body || !writes->steps)
        writes_free(TAKE(writes));
    return writes;
}

void writes_free(struct writes *writes)
{
    json_decref(writes->body);
    json_decref(writes->steps);
    free(writes);
}

json_t *writes_add_item(struct writes *writes, const char *volume, const char *pool, uint64_t bytes,
                        json_t *claim)
{
    json_t *item = json_pack("{s:s?, s:s, s:I, s:s?, s:s?, s:s?, s:n}", "volume", volume, "pool",
                             pool, "bytes", (json_int_t)bytes, "namespace", object_namespace(claim),
                             "claim", object_name(claim), "mountPath",
                             object_annotation(claim, ANNOTATION_MOUNT_PATH), "error");
    return json_array_append_new(json_at(writes->body, "items"), item) == 0 ? item : NULL;
}

void writes_add_note(struct writes *writes, const char *format, ...)
{
    struct error note;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&note, format, arguments);
    va_end(arguments);
    json_array_append_new(json_at(writes->body, "notes"), json_from_text(note.text));
}

static void add(struct writes *writes, json_t *item, uint32_t verb, json_t *object, json_t *body)
{
    json_t *step = json_pack("{s:i, s:O, s:o, s:O}", "verb", (int)verb, "object", object, "body",
                             body, "item", item);
    if (json_array_append_new(writes->steps, step) != 0)
        json_object_set_new(item, "error", json_string("out of memory"));
}

void writes_create(struct writes *writes, json_t *item, json_t *object)
{
    json_array_append(json_at(writes->body, "objects"), object);
    add(writes, item, ORLOP_VERB_CREATE, object, object);
}

void writes_patch(struct writes *writes, json_t *item, json_t *object, json_t *patch)
{
    add(writes, item, ORLOP_VERB_PATCH, object, patch);
}

static void note_failure(struct writes *writes, orlop_status status, const char *message)
{
    json_t *item = json_at(json_array_get(writes->steps, writes->next), "item");
    json_object_set_new(
        item, "error",
        json_from_text(status == ORLOP_FORBIDDEN ? text_or(writes->forbidden, message) : message));
}

static void on_written(void *data, const struct reply *reply)
{
    struct writes *writes = data;
    if (reply->status != ORLOP_OK)
        note_failure(writes, reply->status, reply->message);
    writes->next++;
    writes_run(writes, false);
}

void writes_run(struct writes *writes, bool dry_run)
{
    for (; !dry_run && writes->next < json_array_size(writes->steps); writes->next++) {
        json_t *step = json_array_get(writes->steps, writes->next);
        json_t *object = json_at(step, "object");
        const struct store_request request = {.verb = (uint32_t)json_integer_at(step, "verb", 0),
                                              .kind = json_text_at(object, "kind"),
                                              .namespace_name = object_namespace(object),
                                              .name = object_name(object),
                                              .body = json_at(step, "body")};
        if (json_text_at(step, "item.error"))
            continue;
        struct error error;
        orlop_status status =
            objects_request(writes->claims->objects, &request, on_written, writes, &error);
        if (status == ORLOP_OK)
            return;
        note_failure(writes, status, error.text);
    }
    writes->done(writes->data, &(struct reply){ORLOP_OK, 200, "", writes->body});
    writes_free(writes);
}

bool claim_fit(json_t *claim, const char *namespace_name, const char *name, json_t *pv)
{
    return json_put_at(claim, "metadata.namespace", json_string(namespace_name)) &&
           json_put_at(claim, "metadata.name", json_string(name)) &&
           json_put_at(claim, "spec.volumeName", json_string(object_name(pv))) &&
           json_put_at(claim, "spec.volumeMode", json_incref(json_at(pv, "spec.volumeMode"))) &&
           json_put_at(claim, "spec.storageClassName",
                       json_string(text_or(object_class(pv), ""))) &&
           json_put_at(claim, CLAIM_REQUEST, json_incref(json_at(pv, VOLUME_CAPACITY)));
}
