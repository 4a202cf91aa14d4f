#include "links.h"

#include "support/base/text.h"

struct tag tag_of(const char *type, const char *value)
{
    struct tag tag;
    snprintf(tag.text, sizeof(tag.text), "%s:%s", type, text_or(value, ""));
    return tag;
}

const char *class_name_of(json_t *object)
{
    const char *annotated = object_annotation(object, ANNOTATION_BETA_CLASS);
    return annotated ? annotated : json_text_at(object, "spec.storageClassName");
}

static bool add(json_t *links, const char *type, const char *value, uint64_t rank)
{
    return json_object_set_new_nocheck(links, tag_of(type, value).text,
                                       json_integer((json_int_t)rank)) == 0;
}

static bool add_by_class(json_t *links, const char *type, const char *type_by_field, json_t *object,
                         const char *size_path)
{
    uint64_t bytes = object_bytes(object, size_path);
    return add(links, type, class_name_of(object), bytes) &&
           add(links, type_by_field, json_text_at(object, "spec.storageClassName"), bytes);
}

static bool add_for_kind(json_t *links, json_t *object)
{
    const char *kind = json_text_of(object, "kind");
    if (text_equal(kind, KIND_VOLUME)) {
        json_t *claim = json_at(object, "spec.claimRef");
        if (!claim)
            return add_by_class(links, TAG_FREE, TAG_FREE_BY_FIELD, object, VOLUME_CAPACITY);
        return add(links, TAG_RESERVED,
                   object_key(json_text_of(claim, "namespace"), json_text_of(claim, "name")).text,
                   0);
    }
    if (text_equal(kind, KIND_CLAIM)) {
        const char *volume = json_text_at(object, "spec.volumeName");
        if (volume)
            return add(links, TAG_NAMING, volume, 0);
        return add_by_class(links, TAG_WAITING, TAG_WAITING_BY_FIELD, object, CLAIM_REQUEST);
    }
    if (text_equal(kind, KIND_CLASS) &&
        text_equal(object_annotation(object, ANNOTATION_DEFAULT_CLASS), "true"))
        return add(links, TAG_DEFAULT, NULL, 0);
    return true;
}

json_t *links_of(json_t *object)
{
    json_auto_t *links = json_object();
    json_t *owners = json_at(object, "metadata.ownerReferences");
    for (size_t i = 0; i < json_array_size(owners); i++) {
        if (!add(links, TAG_OWNED, json_text_of(json_array_get(owners, i), "uid"), 0))
            return NULL;
    }
    return add_for_kind(links, object) ? json_incref(links) : NULL;
}
