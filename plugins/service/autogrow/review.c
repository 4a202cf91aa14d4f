/* Refuses a user's write whose growth settings are bad, so that the error comes to who made it. */
#include "autogrow.h"

#include "support/base/text.h"
#include "support/kube/quantity.h"

#define MOST_ERRORS 20

/* The class may be one that the same `apply` has yet to write. Classes lead `earlier`. */
static json_t *class_for(const struct autogrow *autogrow, json_t *claim,
                         const struct orlop_review *review)
{
    const char *name = object_class(claim);
    AUTO_FREE char *quoted = name ? text_format("\"%s\"", name) : NULL;
    for (const struct orlop_pair *entry = review->earlier;
         quoted && text_equal(entry->key, KIND_CLASS); entry++) {
        json_auto_t *class = strstr(entry->value, quoted) ? json_parse(entry->value) : NULL;
        if (text_equal(object_name(class), name))
            return json_incref(class);
    }
    return claim_class(autogrow, claim);
}

static void check_limit(json_t *claim, bool is_new, struct buffer *errors,
                        struct policy_problem *warning)
{
    const char *text = object_annotation(claim, ANNOTATION_GROW_LIMIT);
    uint64_t size = MAX(object_bytes(claim, CLAIM_REQUEST), object_bytes(claim, CLAIM_CAPACITY));
    uint64_t limit = 0;
    struct size_problem ignored;
    if (!size_parse(text, &limit, &ignored) || limit == 0 || limit >= size)
        return;
    /* Only a warning for an existing claim, where a low limit is a way to stop growth. */
    warning->severity = POLICY_WARNING;
    snprintf(warning->text, sizeof(warning->text),
             ANNOTATION_GROW_LIMIT ": the limit %.40s is below the size %s: %s", text,
             quantity_format((int64_t)size).text,
             is_new ? "raise it, or leave it out" : "the volume neither grows nor shrinks");
    if (is_new)
        buffer_printf(errors, "%s\n", warning->text);
}

/* Growth would enlarge the storage, and the writer would still run out. */
static void check_filesystem(const struct autogrow *autogrow, json_t *claim, json_t *class,
                             struct policy_problem *warning)
{
    const struct volume *volume =
        map_get(&autogrow->volumes_by_claim, text_or(object_uid(claim), ""));
    json_t *parameters = json_at(class, "parameters");
    const char *type = text_or(json_text_of(parameters, "fsType"),
                               json_text_of(parameters, "csi.storage.k8s.io/fstype"));
    const char *obstacle =
        autogrow->api->growth_obstacle(autogrow->client, volume ? volume->fs_type : type);
    if (!obstacle || warning->severity != POLICY_FINE ||
        text_equal(json_text_at(claim, "spec.volumeMode"), "Block"))
        return;
    warning->severity = POLICY_WARNING;
    snprintf(warning->text, sizeof(warning->text), "it will not grow by itself while in use: %s",
             obstacle);
}

/* Appends a line for each error in the settings at `path` of the claim, or else of the class.
 * policy_read() tells only one, which begins with its key. So that key is taken out, and the rest
 * is read again. */
static void list_errors(json_t *claim, json_t *class, json_t *old, const char *path,
                        struct buffer *errors)
{
    json_t *settings = json_at(claim ? claim : class, path);
    for (unsigned count = 0; count < MOST_ERRORS; count++) {
        struct policy_problem problem;
        policy_read(claim, class, &problem);
        if (problem.severity != POLICY_ERROR)
            return;
        char key[sizeof(problem.text)];
        snprintf(key, sizeof(key), "%.*s", (int)strcspn(problem.text, ":"), problem.text);
        /* A fault that is there already must not stand in the way of other changes. */
        if (!old || !text_equal(json_text_of(settings, key), json_text_of(json_at(old, path), key)))
            buffer_printf(errors, "%s\n", problem.text);
        if (json_object_del(settings, key) != 0)
            return;
    }
}

static void finish(const struct autogrow *autogrow, const struct orlop_review *review,
                   const struct buffer *errors, const struct policy_problem *warning)
{
    if (errors->failed)
        autogrow->api->review_finish(review, ORLOP_TRANSIENT, "out of memory");
    else if (errors->length)
        autogrow->api->review_finish(review, ORLOP_INVALID, errors->text);
    else
        autogrow->api->review_finish(review, ORLOP_OK,
                                     warning->severity == POLICY_FINE ? NULL : warning->text);
}

static void review_claim(void *data, const struct orlop_review *review)
{
    const struct autogrow *autogrow = data;
    json_auto_t *claim = json_parse(review->json);
    json_auto_t *old = json_parse(review->old_json);
    json_auto_t *class = class_for(autogrow, claim, review);
    AUTO_BUFFER struct buffer errors = {0};
    struct policy_problem warning;
    struct policy_problem ignored;
    struct policy before = old ? policy_read(old, class, &ignored) : (struct policy){0};
    struct policy policy = policy_read(claim, class, &warning);
    if (policy.limit && (policy.limit != before.limit || policy.hold != before.hold))
        check_filesystem(autogrow, claim, class, &warning);
    if (!text_equal(object_annotation(claim, ANNOTATION_GROW_LIMIT),
                    object_annotation(old, ANNOTATION_GROW_LIMIT)))
        check_limit(claim, !old, &errors, &warning);
    list_errors(claim, class, old, "metadata.annotations", &errors);
    finish(autogrow, review, &errors, &warning);
}

static void review_class(void *data, const struct orlop_review *review)
{
    const struct autogrow *autogrow = data;
    json_auto_t *class = json_parse(review->json);
    json_auto_t *old = json_parse(review->old_json);
    AUTO_BUFFER struct buffer errors = {0};
    struct policy_problem warning = {.severity = POLICY_FINE};
    if (text_equal(json_text_of(class, "provisioner"), autogrow->context->driver_name)) {
        policy_read(NULL, class, &warning);
        list_errors(NULL, class, old, "parameters", &errors);
    }
    finish(autogrow, review, &errors, &warning);
}

orlop_status review_open(struct autogrow *autogrow)
{
    const struct orlop_api *api = autogrow->api;
    orlop_status status = api->add_validator(autogrow->client, KIND_CLAIM, review_claim, autogrow);
    if (status != ORLOP_OK)
        return status;
    return api->add_validator(autogrow->client, KIND_CLASS, review_class, autogrow);
}
