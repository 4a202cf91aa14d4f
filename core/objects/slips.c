#include "objects/slips.h"

#include "config/settings.h"
#include "support/kube/quantity.h"
#include "support/schema/schema.h"

#define MOST_WARNINGS 20

struct search {
    struct walker walker;
    json_t *mistakes;
    json_t *warnings;
};

static void add(json_t *list, const struct place *place, const char *what)
{
    AUTO_BUFFER struct buffer path = {0};
    place_write(&path, place);
    AUTO_FREE char *text = text_format("%.300s: %s", buffer_text(&path), what);
    if (text)
        json_array_append_new(list, json_from_text(text));
}

static void warn(const struct search *search, const struct place *place, const char *what)
{
    if (json_array_size(search->warnings) < MOST_WARNINGS)
        add(search->warnings, place, what);
}

static bool examine(struct walker *walker, const struct visit *visit)
{
    const struct search *search = CONTAINER_OF(walker, struct search, walker);
    if (!visit->field) {
        if (!visit->old && !json_is_null(visit->value))
            warn(search, visit->place, "unknown field, which has no effect: check its spelling");
        return false;
    }
    const char *text = json_string_value(visit->value);
    int64_t amount = 0;
    uint64_t bytes = 0;
    struct size_problem problem;
    /* The store itself refuses what is negative, or no quantity at all. */
    if (visit->field->type == TYPE_SIZE && quantity_parse(text, &amount) && amount > 0 &&
        !size_parse(text, &bytes, &problem) && !json_equal(visit->value, visit->old))
        add(search->mistakes, visit->place, problem.text);
    return schema_is_complete(visit->field);
}

void slips_find(const struct orlop_kind *kind, const struct orlop_setting *claim_annotations,
                json_t *written, json_t *old, json_t *mistakes, json_t *warnings)
{
    struct search search = {{examine}, mistakes, warnings};
    /* Programs write Events, and the table has only some of their fields. */
    if (kind->fields && !text_equal(kind->name, KIND_EVENT))
        schema_walk(&search.walker, NULL, schema_of(kind).fields, written, old);
    if (text_equal(kind->name, KIND_CLAIM))
        return;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_at(written, "metadata.annotations"), key, value) {
        const struct orlop_setting *declared = setting_find(claim_annotations, key);
        if (declared && !(declared->flags & ORLOP_SETTING_INTERNAL) && json_is_string(value) &&
            !object_annotation(old, key))
            warn(&search, FIELD(key), "it has no effect here: put it on the claim");
    }
}
