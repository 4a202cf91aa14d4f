#include "support/kube/object.h"

#include "support/base/text.h"
#include "support/kube/quantity.h"

const char *object_name(json_t *object)
{
    return json_text_at(object, "metadata.name");
}

const char *object_namespace(json_t *object)
{
    return json_text_at(object, "metadata.namespace");
}

const char *object_uid(json_t *object)
{
    return json_text_at(object, "metadata.uid");
}

const char *object_version(json_t *object)
{
    return json_text_at(object, "metadata.resourceVersion");
}

const char *object_annotation(json_t *object, const char *key)
{
    return json_text_of(json_at(object, "metadata.annotations"), key);
}

json_t *object_data_source(json_t *claim)
{
    json_t *reference = json_at(claim, "spec.dataSourceRef");
    return reference ? reference : json_at(claim, "spec.dataSource");
}

const char *object_class(json_t *object)
{
    const char *annotated = object_annotation(object, ANNOTATION_BETA_CLASS);
    return text_or(annotated ? annotated : json_text_at(object, "spec.storageClassName"), NULL);
}

bool object_is_deleting(json_t *object)
{
    return json_at(object, "metadata.deletionTimestamp");
}

bool object_has_finalizer(json_t *object, const char *finalizer)
{
    return json_array_has_text(json_at(object, "metadata.finalizers"), finalizer);
}

bool object_in_phase(json_t *object, const char *phase)
{
    return text_equal(json_text_at(object, "status.phase"), phase);
}

json_t *object_condition(json_t *object, const char *type)
{
    json_t *conditions = json_at(object, "status.conditions");
    for (size_t i = 0; i < json_array_size(conditions); i++) {
        if (text_equal(json_text_of(json_array_get(conditions, i), "type"), type))
            return json_array_get(conditions, i);
    }
    return NULL;
}

uint64_t object_bytes(json_t *object, const char *path)
{
    json_t *quantity = json_at(object, path);
    int64_t value = json_integer_value(quantity);
    if (json_is_string(quantity) && !quantity_parse(json_string_value(quantity), &value))
        return 0;
    return (uint64_t)MAX(value, 0);
}

struct object_key object_key(const char *namespace_name, const char *name)
{
    struct object_key key;
    snprintf(key.text, sizeof(key.text), "%s%s%s", text_or(namespace_name, ""),
             text_empty(namespace_name) ? "" : "/", text_or(name, ""));
    return key;
}

void object_drop_stored_fields(json_t *object)
{
    static const char *const paths[] = {
        "status",
        "metadata.uid",
        "metadata.resourceVersion",
        "metadata.generation",
        "metadata.creationTimestamp",
        "metadata.deletionTimestamp",
        "metadata.deletionGracePeriodSeconds",
        "metadata.managedFields",
        "metadata.selfLink",
        "spec.claimRef.uid",
        "spec.claimRef.resourceVersion",
    };
    /* A null in the spec stays: it asks for the stored field to be removed. */
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        if (json_at(object, paths[i]) || !text_starts(paths[i], "spec."))
            json_remove_at(object, paths[i]);
    }
    json_object_del(json_at(object, "metadata.annotations"), ANNOTATION_LAST_APPLIED);
}

json_t *object_guarded_patch(json_t *object)
{
    return json_pack("{s:{s:s}}", "metadata", "resourceVersion", object_version(object));
}

json_t *object_finalizer_patch(json_t *object, const char *finalizer, bool present)
{
    json_t *before = json_at(object, "metadata.finalizers");
    json_t *after = present ? json_pack("[s]", finalizer) : json_array();
    for (size_t i = 0; i < json_array_size(before); i++) {
        json_t *entry = json_array_get(before, i);
        if (!text_equal(json_string_value(entry), finalizer) &&
            json_array_append(after, entry) != 0)
            json_decref(TAKE(after));
    }
    return json_pack("{s:{s:o}}", "metadata", "finalizers", after);
}

json_t *object_failure(int code, const char *reason, const char *message)
{
    return json_pack("{s:s, s:s, s:{}, s:s, s:o, s:s, s:i}", "kind", "Status", "apiVersion", "v1",
                     "metadata", "status", "Failure", "message", json_from_text(message), "reason",
                     reason, "code", code);
}
