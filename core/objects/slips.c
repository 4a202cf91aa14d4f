#include "objects/slips.h"

#include "objects/schema.h"
#include "support/base/text.h"
#include "support/kube/annotations.h"
#include "support/kube/quantity.h"

#define MOST_WARNINGS 20

struct findings {
    json_t *mistakes;
    json_t *warnings;
};

static void add(json_t *list, const char *path, const char *what)
{
    AUTO_FREE char *text = text_format("%.300s: %s", path, what);
    if (text)
        json_array_append_new(list, json_from_text(text));
}

static void warn(const struct findings *findings, const char *path, const char *what)
{
    if (json_array_size(findings->warnings) < MOST_WARNINGS)
        add(findings->warnings, path, what);
}

static void search(const struct findings *findings, const struct field *fields, const char *path,
                   json_t *object, json_t *old);

static void search_value(const struct findings *findings, const struct field *field,
                         const char *path, json_t *value, json_t *old)
{
    if (field->type == FIELD_OBJECT)
        search(findings, field->fields, path, value, old);
    const char *text = json_string_value(value);
    int64_t amount = 0;
    uint64_t bytes = 0;
    struct size_problem problem;
    /* The store itself refuses what is negative, or no quantity at all. */
    if (field->type == FIELD_SIZE && quantity_parse(text, &amount) && amount > 0 &&
        !size_parse(text, &bytes, &problem) && !json_equal(value, old))
        add(findings->mistakes, path, problem.text);
}

static void search(const struct findings *findings, const struct field *fields, const char *path,
                   json_t *object, json_t *old)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object, key, value) {
        json_t *before = json_object_get(old, key);
        AUTO_FREE char *below = text_format("%s%s%s", path, *path ? "." : "", key);
        const struct field *field = schema_field(fields, key);
        if (!field)
            field = schema_field(fields, FIELD_OTHERS);
        if (!below || json_is_null(value))
            continue;
        if (!field && !before)
            warn(findings, below, "unknown field, which has no effect: check its spelling");
        if (field && !field->list)
            search_value(findings, field, below, value, before);
        for (size_t i = 0; field && field->list && i < json_array_size(value); i++) {
            AUTO_FREE char *item = text_format("%s[%zu]", below, i);
            search_value(findings, field, text_or(item, below), json_array_get(value, i),
                         json_array_get(before, i));
        }
    }
}

static void search_annotations(const struct findings *findings, json_t *object, json_t *old)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_at(object, "metadata.annotations"), key, value) {
        if (annotation_is_for_claims(key) && json_is_string(value) && !object_annotation(old, key))
            warn(findings, key, "it has no effect here: put it on the claim");
    }
}

void slips_find(const char *kind, json_t *written, json_t *old, json_t *mistakes, json_t *warnings)
{
    const struct findings findings = {mistakes, warnings};
    if (schema_of(kind))
        search(&findings, schema_of(kind), "", written, old);
    if (!text_equal(kind, KIND_CLAIM))
        search_annotations(&findings, written, old);
}
