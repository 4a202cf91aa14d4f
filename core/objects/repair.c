#include "objects/repair.h"

#define JOB_POD "spec.template.spec"
#define CRONJOB_POD "spec.jobTemplate." JOB_POD
#define CONTAINERS "[{\"name\": \"main\", \"image\": \"host\", \"command\": [\"true\"]}]"

/* Values that no validator objects to. A NULL kind is any. */
static const struct {
    const char *kind;
    const char *path;
    const char *json;
} STAND_INS[] = {
    {NULL, "metadata.name", "\"unnamed\""},
    {KIND_VOLUME, "spec.accessModes", "[\"ReadWriteOnce\"]"},
    {KIND_VOLUME, VOLUME_CAPACITY, "\"1\""},
    {KIND_CLAIM, "spec.accessModes", "[\"ReadWriteOnce\"]"},
    {KIND_CLAIM, CLAIM_REQUEST, "\"1\""},
    {KIND_JOB, JOB_POD ".restartPolicy", "\"Never\""},
    {KIND_JOB, JOB_POD ".containers", CONTAINERS},
    {KIND_CRONJOB, "spec.schedule", "\"0 0 * * *\""},
    {KIND_CRONJOB, CRONJOB_POD ".restartPolicy", "\"Never\""},
    {KIND_CRONJOB, CRONJOB_POD ".containers", CONTAINERS},
};

json_t *repair_body(const struct store_request *request, json_t *causes)
{
    json_t *body = json_deep_copy(request->body);
    size_t index = 0;
    json_t *cause = NULL;
    json_array_foreach (causes, index, cause) {
        /* A list goes whole. */
        const char *field = text_or(json_text_of(cause, "field"), "");
        AUTO_FREE char *path = strndup(field, strcspn(field, "["));
        if (path)
            json_remove_at(body, path);
    }
    /* What a patch leaves out stays as it is stored. */
    for (size_t i = 0; request->verb != ORLOP_VERB_PATCH && i < ARRAY_SIZE(STAND_INS); i++) {
        json_t *present = json_at(body, STAND_INS[i].path);
        if (text_equal(text_or(STAND_INS[i].kind, request->kind), request->kind) &&
            (!present || json_is_null(present)))
            json_put_at(body, STAND_INS[i].path,
                        json_loads(STAND_INS[i].json, JSON_DECODE_ANY, NULL));
    }
    return body;
}

bool repair_may_explain(json_t *cause)
{
    const char *reason = json_text_of(cause, "reason");
    return text_equal(reason, "FieldValueRequired") || text_equal(reason, "FieldValueForbidden") ||
           text_equal(reason, "FieldValueNotFound");
}
