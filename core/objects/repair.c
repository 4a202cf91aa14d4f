#include "objects/repair.h"

#include "support/schema/schema.h"

static void fill_in(json_t *body, const struct orlop_pair *stand_ins)
{
    for (; stand_ins && stand_ins->key; stand_ins++) {
        json_t *present = json_at(body, stand_ins->key);
        if (!present || json_is_null(present))
            json_put_at(body, stand_ins->key, json_parse_any(stand_ins->value));
    }
}

json_t *repair_body(const struct orlop_kind *kind, const struct store_request *request,
                    json_t *causes)
{
    json_t *body = json_deep_copy(request->body);
    size_t index = 0;
    json_t *cause = NULL;
    json_array_foreach (causes, index, cause) {
        /* For a mistake inside a list, remove the whole list. */
        const char *field = text_or(json_text_of(cause, "field"), "");
        AUTO_FREE char *path = strndup(field, strcspn(field, "["));
        if (path)
            json_remove_at(body, path);
    }
    /* What a patch leaves out stays as it is stored. */
    if (request->verb != ORLOP_VERB_PATCH) {
        fill_in(body, (const struct orlop_pair[]){{"metadata.name", "\"unnamed\""}, {0}});
        fill_in(body, kind->rules ? kind->rules->stand_ins : NULL);
    }
    return body;
}

bool repair_may_explain(json_t *cause)
{
    const char *reason = json_text_of(cause, "reason");
    return text_equal(reason, "FieldValueRequired") || text_equal(reason, "FieldValueForbidden") ||
           text_equal(reason, "FieldValueNotFound");
}
