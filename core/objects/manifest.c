#include "objects/manifest.h"

#include "support/kube/quantity.h"

json_t *manifest_clean(json_t *document, const struct orlop_kind *kind)
{
    json_auto_t *manifest = json_deep_copy(document);
    object_drop_stored_fields(manifest);
    if (!kind_is_namespaced(kind))
        json_remove_at(manifest, "metadata.namespace");
    else if (text_empty(object_namespace(manifest)) &&
             !json_put_at(manifest, "metadata.namespace", json_string("default")))
        return NULL;
    return json_incref(manifest);
}

json_t *manifest_remembered(json_t *manifest)
{
    AUTO_FREE char *text = json_dumps(manifest, JSON_COMPACT | JSON_SORT_KEYS);
    json_auto_t *copy = json_deep_copy(manifest);
    if (json_object_set_new(json_make_at(copy, "metadata.annotations"), ANNOTATION_LAST_APPLIED,
                            json_string(text)) != 0)
        return NULL;
    return json_incref(copy);
}

/* Labels and annotations lose only the keys that the last manifest had: others set the rest. */
static bool add_removals(json_t *patch, json_t *last, json_t *live)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (last, key, value) {
        json_t *wanted = json_object_get(patch, key);
        json_t *present = json_object_get(live, key);
        bool shared_map = text_equal(key, "annotations") || text_equal(key, "labels");
        if (!present)
            continue;
        if (!wanted || json_is_null(wanted)) {
            wanted = shared_map ? json_object() : json_null();
            if (json_object_set_new(patch, key, wanted) != 0)
                return false;
        }
        if (json_is_object(wanted) && !add_removals(wanted, value, present))
            return false;
    }
    return true;
}

/* A manifest whose size has been overtaken by growth does not ask to shrink. One that was edited
 * to a smaller size does, and is left for the store to refuse. A claim that `create` or `recover`
 * made has no earlier manifest, so its first cannot have been edited. */
static void keep_grown_size(json_t *patch, json_t *last, json_t *live, struct error *note)
{
    uint64_t written = object_bytes(patch, CLAIM_REQUEST);
    uint64_t before = object_bytes(last, CLAIM_REQUEST);
    uint64_t requested = object_bytes(live, CLAIM_REQUEST);
    bool overtaken = written > 0 && written >= before && written < requested &&
                     (written == before || written <= object_bytes(live, CLAIM_CAPACITY));
    if (!overtaken)
        return;
    json_remove_at(patch, CLAIM_REQUEST);
    error_set(note, "it has grown to %s, and keeps that size",
              quantity_format((int64_t)requested).text);
}

json_t *manifest_patch(json_t *manifest, json_t *live, struct error *note)
{
    note->text[0] = '\0';
    json_auto_t *last = json_parse(object_annotation(live, ANNOTATION_LAST_APPLIED));
    json_auto_t *patch = manifest_remembered(manifest);
    /* Leave finalizers out: a merge patch replaces a list whole, dropping the controllers'. */
    json_remove_at(last, "metadata.finalizers");
    json_remove_at(patch, "metadata.finalizers");
    if (!patch || !add_removals(patch, last, live))
        return NULL;
    if (text_equal(json_text_at(live, "kind"), KIND_CLAIM))
        keep_grown_size(patch, last, live, note);
    uint64_t capacity = object_bytes(patch, VOLUME_CAPACITY);
    if (capacity && capacity < object_bytes(live, VOLUME_CAPACITY) &&
        (!last || capacity == object_bytes(last, VOLUME_CAPACITY)))
        json_remove_at(patch, VOLUME_CAPACITY);
    return json_incref(patch);
}
