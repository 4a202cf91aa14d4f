/* Refuses a user's write whose growth settings are bad, so that the error comes to who made it. */
#include "autogrow.h"

#include "common/quantity.h"
#include "common/text.h"

/* The class may be one that the same `apply` has yet to write. */
static json_t *class_for(const struct autogrow *autogrow, json_t *claim,
                         const struct orlop_review *review)
{
    json_auto_t *classes = objects_of_kind(review->earlier, KIND_CLASS);
    const char *name = object_class(claim);
    for (size_t i = 0; name && i < json_array_size(classes); i++) {
        if (text_equal(object_name(json_array_get(classes, i)), name))
            return json_incref(json_array_get(classes, i));
    }
    return claim_class(autogrow, claim);
}

static void check_limit(json_t *claim, bool is_new, struct policy_problem *problem)
{
    const char *text = object_annotation(claim, ANNOTATION_GROW_LIMIT);
    uint64_t size = MAX(object_bytes(claim, CLAIM_REQUEST), object_bytes(claim, CLAIM_CAPACITY));
    int64_t limit = 0;
    if (!quantity_parse(text, &limit) || limit <= 0 || (uint64_t)limit >= size)
        return;
    /* For a volume that exists, it is a way to stop further growth. */
    problem->severity = is_new ? POLICY_ERROR : POLICY_WARNING;
    snprintf(problem->text, sizeof(problem->text), "the limit %.40s is below the size %s: %s", text,
             quantity_format((int64_t)size).text,
             is_new ? "raise it, or leave it out" : "the volume neither grows nor shrinks");
}

static void finish(const struct autogrow *autogrow, const struct orlop_review *review,
                   const struct policy_problem *problem)
{
    autogrow->api->review_finish(review,
                                 problem->severity == POLICY_ERROR ? ORLOP_INVALID : ORLOP_OK,
                                 problem->severity == POLICY_FINE ? NULL : problem->text);
}

static void review_claim(void *data, const struct orlop_review *review)
{
    const struct autogrow *autogrow = data;
    json_auto_t *claim = json_parse(review->json);
    json_auto_t *old = json_parse(review->old_json);
    json_auto_t *class = class_for(autogrow, claim, review);
    struct policy_problem problem;
    struct policy_problem old_problem;
    policy_read(claim, class, &problem);
    policy_read(old, class, &old_problem);

    /* A fault that is there already must not stand in the way of other changes. */
    if (problem.severity == POLICY_ERROR && text_equal(problem.text, old_problem.text))
        problem.severity = POLICY_WARNING;
    if (problem.severity == POLICY_FINE &&
        !text_equal(object_annotation(claim, ANNOTATION_GROW_LIMIT),
                    object_annotation(old, ANNOTATION_GROW_LIMIT)))
        check_limit(claim, !old, &problem);
    finish(autogrow, review, &problem);
}

static void review_class(void *data, const struct orlop_review *review)
{
    const struct autogrow *autogrow = data;
    json_auto_t *class = json_parse(review->json);
    struct policy_problem problem = {.severity = POLICY_FINE};
    if (text_equal(json_text_of(class, "provisioner"), autogrow->context->driver_name))
        policy_read(NULL, class, &problem);
    finish(autogrow, review, &problem);
}

orlop_status review_open(struct autogrow *autogrow)
{
    const struct orlop_api *api = autogrow->api;
    orlop_status status = api->add_validator(autogrow->client, KIND_CLAIM, review_claim, autogrow);
    if (status != ORLOP_OK)
        return status;
    return api->add_validator(autogrow->client, KIND_CLASS, review_class, autogrow);
}
