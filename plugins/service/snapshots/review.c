/* Refusing a user's write that could never work, so that the error comes to who made it. */
#include "snapshots.h"

static void finish(const struct snapshots *service, const struct orlop_review *review,
                   const char *field, const char *problem)
{
    char message[1024];
    snprintf(message, sizeof(message), "%s: %s", text_or(field, ""), problem);
    service->api->review_finish(review, field ? ORLOP_INVALID : ORLOP_OK, field ? message : NULL);
}

/* What is stored already passes, so that it is no obstacle to other changes. */
static const char *if_changed(json_t *now, json_t *before, const char *key)
{
    const char *text = text_or(json_text_of(now, key), NULL);
    return text_equal(text, json_text_of(before, key)) ? NULL : text;
}

static void review_terms(void *data, const struct orlop_review *review)
{
    const struct snapshots *service = data;
    json_auto_t *object = strstr(review->json, "snapshot") ? json_parse(review->json) : NULL;
    json_auto_t *old = object ? json_parse(review->old_json) : NULL;
    bool is_class = text_equal(json_text_of(object, "kind"), KIND_CLASS);
    const char *path = is_class ? "parameters" : "metadata.annotations";
    const char *schedule_key = is_class ? PARAMETER_SCHEDULE : ANNOTATION_SCHEDULE;
    const char *keep_key = is_class ? PARAMETER_KEEP : ANNOTATION_KEEP;
    AUTO_BUFFER struct buffer problem = {0};
    const char *wrong =
        schedule_check(service, if_changed(json_at(object, path), json_at(old, path), schedule_key),
                       if_changed(json_at(object, path), json_at(old, path), keep_key), &problem);
    if (wrong)
        wrong = text_equal(wrong, ANNOTATION_KEEP) ? keep_key : schedule_key;
    finish(service, review, wrong, buffer_text(&problem));
}

static void review_source(void *data, const struct orlop_review *review)
{
    json_auto_t *object = json_parse(review->json);
    bool is_content = text_equal(json_text_of(object, "kind"), KIND_CONTENT);
    bool is_single = !json_at(object, is_content ? SOURCE_VOLUME : SOURCE_CLAIM) !=
                     !json_at(object, is_content ? SOURCE_HANDLE : SOURCE_CONTENT);
    finish(data, review, is_single || !json_at(object, "spec.source") ? NULL : "spec.source",
           is_content ? "give either a volumeHandle or a snapshotHandle"
                      : "give either a persistentVolumeClaimName or a volumeSnapshotContentName");
}

static void review_class(void *data, const struct orlop_review *review)
{
    json_auto_t *class = json_parse(review->json);
    bool has_some =
        is_our_driver(data, json_text_of(class, "driver")) && class_unknown_parameter(class);
    finish(data, review, has_some ? "parameters" : NULL,
           "orlop takes none but a secret: remove them");
}

orlop_status review_open(struct snapshots *service)
{
    static const struct {
        const char *kind;
        orlop_review_fn *review;
    } validators[] = {{KIND_CLAIM, review_terms},
                      {KIND_CLASS, review_terms},
                      {KIND_SNAPSHOT, review_source},
                      {KIND_CONTENT, review_source},
                      {KIND_SNAPSHOT_CLASS, review_class}};
    orlop_status status = ORLOP_OK;
    for (size_t i = 0; status == ORLOP_OK && i < ARRAY_SIZE(validators); i++)
        status = service->api->add_validator(service->client, validators[i].kind,
                                             validators[i].review, service);
    return status;
}
