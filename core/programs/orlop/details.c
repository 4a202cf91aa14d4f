#include "programs/orlop/details.h"

#include "support/cli/names.h"

static void add_health(struct client *client, json_t *objects, json_t *details)
{
    json_auto_t *unhealthy = client_peek(client, "/orlop/v1/health");
    json_auto_t *by_volume = json_object();
    json_auto_t *by_claim = json_object();
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (json_at(unhealthy, "items"), index, item) {
        const char *claim = json_text_of(item, "claim");
        json_object_set(by_volume, text_or(json_text_of(item, "volume"), ""), item);
        if (claim)
            json_object_set(by_claim, object_key(json_text_of(item, "namespace"), claim).text,
                            item);
    }
    json_array_foreach (objects, index, item) {
        json_t *health =
            object_is(item, KIND_CLAIM)
                ? json_object_get(by_claim,
                                  object_key(object_namespace(item), object_name(item)).text)
                : json_object_get(by_volume,
                                  text_or(json_text_at(item, "spec.csi.volumeHandle"), ""));
        json_object_set(json_array_get(details, index), "health", health);
    }
}

json_t *details_fetch(struct invocation *call, const struct orlop_kind *kind, json_t *objects)
{
    json_t *details = json_array();
    for (size_t i = 0; i < json_array_size(objects); i++)
        json_array_append_new(details, json_object());
    if (text_equal(kind->name, KIND_CLAIM) || text_equal(kind->name, KIND_VOLUME))
        add_health(&call->client, objects, details);
    AUTO_FREE char *json = NULL;
    for (const struct orlop_view *const *view = plugins.views; *view; view++) {
        if (!(*view)->details || !text_equal((*view)->kind, kind->name))
            continue;
        json = json ? json : must(json_print(objects));
        json_auto_t *added = json_parse_any((*view)->details(call->public, json));
        for (size_t i = 0; i < json_array_size(details); i++)
            json_object_update_missing(json_array_get(details, i), json_array_get(added, i));
        plugins_forget_text();
    }
    return details;
}

json_t *column_value(const struct orlop_column *column, json_t *object, json_t *details)
{
    json_t *value =
        column->flags & ORLOP_COLUMN_ANNOTATION
            ? json_object_get(json_at(object, "metadata.annotations"), column->path)
            : json_at(column->flags & ORLOP_COLUMN_DETAIL ? details : object, column->path);
    return json_is_null(value) ? NULL : value;
}
