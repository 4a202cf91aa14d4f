#include "facts.h"
#include "support/kube/secret_name.h"

#include <time.h>

#define LONGEST_STEM 200

bool is_ready(json_t *object)
{
    return json_true_at(object, "status.readyToUse");
}

const char *error_of(json_t *object)
{
    return json_text_at(object, "status.error.message");
}

const char *content_handle(json_t *content)
{
    return text_or(json_text_at(content, "status.snapshotHandle"),
                   text_or(json_text_at(content, SOURCE_HANDLE),
                           object_annotation(content, ANNOTATION_HANDLE)));
}

bool content_deletes_storage(json_t *content)
{
    return text_equal(json_text_at(content, "spec.deletionPolicy"), "Delete");
}

bool content_names(json_t *content, json_t *snapshot)
{
    json_t *reference = json_at(content, CONTENT_REFERENCE);
    const char *uid = json_text_of(reference, "uid");
    return content && snapshot &&
           text_equal(json_text_of(reference, "name"), object_name(snapshot)) &&
           text_equal(json_text_of(reference, "namespace"), object_namespace(snapshot)) &&
           (text_empty(uid) ? json_at(content, SOURCE_HANDLE) != NULL
                            : text_equal(uid, object_uid(snapshot)));
}

bool are_bound(json_t *snapshot, json_t *content)
{
    return content_names(content, snapshot) &&
           !text_empty(json_text_at(content, CONTENT_REFERENCE ".uid")) &&
           text_equal(json_text_at(snapshot, BOUND_CONTENT), object_name(content));
}

json_t *snapshot_build(const char *namespace_name, const char *name, const char *source,
                       const char *source_name)
{
    json_auto_t *snapshot = json_pack("{s:s, s:s, s:{s:o, s:o}}", "apiVersion", SNAPSHOT_API,
                                      "kind", KIND_SNAPSHOT, "metadata", "namespace",
                                      json_from_text(namespace_name), "name", json_from_text(name));
    return json_put_at(snapshot, source, json_from_text(source_name)) ? TAKE(snapshot) : NULL;
}

struct snapshot_name name_with_ending(const char *claim, const char *ending)
{
    size_t length = MIN(strlen(claim), LONGEST_STEM);
    /* A dot must have a letter or a digit after it. */
    if (length > 0 && claim[length - 1] == '.')
        length--;
    struct snapshot_name name;
    snprintf(name.text, sizeof(name.text), "%.*s-%s", (int)length, claim, ending);
    return name;
}

struct snapshot_name name_with_time(const char *claim, int64_t time)
{
    const time_t seconds = time / ORLOP_SECOND;
    struct tm parts = {0};
    char ending[32];
    gmtime_r(&seconds, &parts);
    strftime(ending, sizeof(ending), "%Y%m%d-%H%M%S", &parts);
    return name_with_ending(claim, ending);
}

const char *setting_of(json_t *claim, const char *annotation, json_t *class, const char *parameter)
{
    return text_or(object_annotation(claim, annotation),
                   text_or(json_text_of(json_at(class, "parameters"), parameter), NULL));
}

const char *class_unknown_parameter(json_t *class)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_at(class, "parameters"), key, value) {
        if (!secret_key_is_for(key, SECRET_USE))
            return key;
    }
    return NULL;
}
