/* Refusing, before they are stored, the classes, volumes and claims that could never work. */
#include "claims/exclusive.h"
#include "claims/facts.h"
#include "claims/offers.h"
#include "claims/sources.h"
#include "config/settings.h"
#include "node/query.h"
#include "node/spec.h"
#include "support/kube/annotations.h"
#include "support/kube/quantity.h"

/* A review that waits for a plugin's answer. */
struct inquiry {
    struct claims *claims;
    const struct orlop_review *review;
    uint64_t bytes;
};

static struct inquiry *inquiry_new(struct claims *claims, const struct orlop_review *review,
                                   uint64_t bytes)
{
    struct inquiry *inquiry = malloc(sizeof(*inquiry));
    if (inquiry)
        *inquiry = (struct inquiry){claims, review, bytes};
    else
        review_finish(review, ORLOP_TRANSIENT, "out of memory");
    return inquiry;
}

static void inquiry_finish(struct inquiry *inquiry, orlop_status status, const char *message)
{
    const struct orlop_review *review = inquiry->review;
    free(inquiry);
    review_finish(review, status, message);
}

static void conclude(const struct orlop_review *review, orlop_status status,
                     const struct error *error)
{
    review_finish(review, status, status == ORLOP_OK ? NULL : error->text);
}

/* Never with a shared store: the agent that reviews a write may not be the one that serves it. */
static bool checks_storage(const struct claims *claims, const struct orlop_review *review)
{
    return (review->flags & ORLOP_REVIEW_PREFLIGHT) && !claims->shared;
}

static void validate_class(void *data, const struct orlop_review *review)
{
    const struct claims *claims = data;
    json_auto_t *class = json_parse(review->json);
    CLEANUP(record_clear) struct record record = {0};
    struct error error;
    orlop_status status = offers_note(review, class, &error);
    if (status == ORLOP_OK && !review->old_json &&
        text_equal(json_text_at(class, "provisioner"), claims->runtime->driver_name))
        status = spec_resolve(claims->node->registry, json_at(class, "parameters"), false, &record,
                              &error);
    conclude(review, status, &error);
}

static void on_inspected(void *data, const struct answer *answer)
{
    struct inquiry *inquiry = data;
    /* Without preflight, missing or undersized storage is accepted: the volume just waits. */
    bool strict = checks_storage(inquiry->claims, inquiry->review);
    if (answer->status != ORLOP_OK) {
        inquiry_finish(inquiry, strict ? answer->status : ORLOP_OK,
                       strict ? answer->message : NULL);
        return;
    }
    json_auto_t *pv = json_parse(inquiry->review->json);
    const struct volume *other =
        node_volume_by_handle(inquiry->claims->node, answer->pool, answer->handle);
    struct error error;
    orlop_status status = ORLOP_OK;
    if (!pv)
        status = fail_memory(&error);
    else if (other)
        status = fail(&error, ORLOP_EXISTS,
                      "that storage is the volume %s already: give that as the volumeHandle",
                      other->record.id);
    else if (strict && answer->bytes && answer->bytes < inquiry->bytes)
        status = fail(&error, ORLOP_INVALID, "the storage has only %s: give that as its capacity",
                      quantity_format((int64_t)answer->bytes).text);
    else
        status = exclusive_want_storage(inquiry->review, pv, answer->pool, answer->handle, &error);
    inquiry_finish(inquiry, status, status == ORLOP_OK ? NULL : error.text);
}

/* Refuses to repoint a bound volume. Its claimRef could then match no claim, so that the volume
 * would count as released and be deleted. */
static orlop_status check_reference(json_t *pv, json_t *old, struct error *error)
{
    json_t *now = json_at(pv, "spec.claimRef");
    json_t *before = json_at(old, "spec.claimRef");
    const char *uid = json_text_of(now, "uid");
    if (!uid || !object_in_phase(old, "Bound") ||
        (text_equal(uid, json_text_of(before, "uid")) &&
         text_equal(json_text_of(now, "name"), json_text_of(before, "name")) &&
         text_equal(json_text_of(now, "namespace"), json_text_of(before, "namespace"))))
        return ORLOP_OK;
    return fail(error, ORLOP_INVALID,
                "spec.claimRef: the volume is bound to the claim %s; to give it to another, set it "
                "to Retain and delete that claim first",
                text_or(json_text_of(before, "name"), ""));
}

static void validate_volume(void *data, const struct orlop_review *review)
{
    struct claims *claims = data;
    json_auto_t *pv = json_parse(review->json);
    json_auto_t *old = json_parse(review->old_json);
    struct error error;
    orlop_status status = offers_note(review, pv, &error);
    if (status == ORLOP_OK)
        status = check_reference(pv, old, &error);
    if (status != ORLOP_OK || old || !pv_has_our_driver(claims, pv)) {
        conclude(review, status, &error);
        return;
    }
    CLEANUP(adoption_clear) struct volume_request request = pv_adoption(pv);
    CLEANUP(record_clear) struct record record = {.adopted = true};
    if (!claims->shared)
        status = exclusive_want_handle(review, pv, &error);
    if (status == ORLOP_OK)
        status = spec_resolve(claims->node->registry, request.parameters, request.block, &record,
                              &error);
    if (status != ORLOP_OK || claims->shared || node_volume(claims->node, request.id)) {
        conclude(review, status, &error);
        return;
    }
    struct inquiry *inquiry = inquiry_new(claims, review, request.bytes);
    status =
        inquiry ? query_inspect(claims->node, &request, on_inspected, inquiry, &error) : ORLOP_OK;
    if (status != ORLOP_OK)
        inquiry_finish(inquiry, status, error.text);
}

static bool list_name(void *data, json_t *object)
{
    buffer_join(data, ", ", object_name(object));
    return false;
}

static orlop_status check_class(const struct claims *claims, json_t *claim, json_t *class,
                                struct error *error)
{
    AUTO_BUFFER struct buffer names = {0};
    if (!class)
        objects_find(claims->objects, KIND_CLASS, list_name, &names);
    if (!class && object_class(claim))
        return fail(error, ORLOP_INVALID, "there is no storage class \"%s\": the classes are %s",
                    object_class(claim), text_or(names.text, "none"));
    if (!class)
        return fail(error, ORLOP_INVALID,
                    "the claim has no storage class, and no volume matches it: name a class (%s)",
                    text_or(names.text, "there is none yet"));
    const char *provisioner = json_text_at(class, "provisioner");
    if (!text_equal(provisioner, claims->runtime->driver_name))
        return fail(error, ORLOP_INVALID, "the class %s has the provisioner %s, not %s",
                    object_name(class), provisioner, claims->runtime->driver_name);
    if (json_at(claim, "spec.selector"))
        return fail(error, ORLOP_INVALID,
                    "no volume matches the claim's selector: create one, or remove the selector");
    return ORLOP_OK;
}

static void on_preflight(void *data, const struct answer *answer)
{
    inquiry_finish(data, answer->status,
                   answer->status == ORLOP_OK ? answer->warning : answer->message);
}

static void check_new_claim(struct claims *claims, const struct orlop_review *review, json_t *claim)
{
    const char *volume_name = text_or(json_text_at(claim, "spec.volumeName"), NULL);
    json_auto_t *named = volume_name ? offers_find(claims, review, KIND_VOLUME, volume_name) : NULL;
    json_auto_t *class = offers_find(claims, review, KIND_CLASS, object_class(claim));
    struct error error;
    orlop_status status = ORLOP_OK;
    if (volume_name && !named)
        status = fail(&error, ORLOP_INVALID,
                      "there is no PersistentVolume \"%s\": create it, or remove volumeName to "
                      "get a new volume",
                      volume_name);
    /* Its own volume is fine, as when the output of `get` is applied. */
    bool its_own =
        text_equal(json_text_at(named, "spec.claimRef.name"), object_name(claim)) &&
        text_equal(json_text_at(named, "spec.claimRef.namespace"), object_namespace(claim));
    if (named && !its_own && claim_has_source(claim))
        status = fail(&error, ORLOP_INVALID,
                      "only a new volume is filled from a dataSource: remove that, or volumeName");
    bool is_static = volume_name || offers_might_bind(claims, review, claim);
    if (!is_static)
        status = check_class(claims, claim, class, &error);
    if (status != ORLOP_OK || is_static) {
        conclude(review, status, &error);
        return;
    }
    const struct volume_request request = claim_request(claims, claim, class);
    struct inquiry *inquiry = inquiry_new(claims, review, request.bytes);
    status =
        inquiry ? query_preflight(claims->node, &request, on_preflight, inquiry, &error) : ORLOP_OK;
    if (status != ORLOP_OK)
        inquiry_finish(inquiry, status, error.text);
}

static void on_room(void *data, const struct answer *answer)
{
    struct inquiry *inquiry = data;
    uint64_t available = answer->capacity.available_bytes;
    uint64_t needed = inquiry->bytes - MIN(inquiry->bytes, answer->bytes);
    struct error error;
    error_set(&error,
              "the pool %s has %s free, and growing to %s needs %s: ask for less, or free "
              "space there",
              answer->pool, quantity_approximate(available).text,
              quantity_approximate(inquiry->bytes).text, quantity_approximate(needed).text);
    if (answer->capacity.flags & ORLOP_CAPACITY_RESCANNED)
        error_set(&error,
                  "its disk lets it have no more than %s: enlarge the disk first, and note that "
                  "only a disk's last partition can grow",
                  quantity_format((int64_t)answer->capacity.total_bytes).text);
    /* If the pool cannot report its room, accept the write and let the attempt decide. */
    bool refused = answer->status == ORLOP_OK && needed > available;
    inquiry_finish(inquiry, refused ? ORLOP_NO_SPACE : ORLOP_OK, refused ? error.text : NULL);
}

static void validate_claim(void *data, const struct orlop_review *review)
{
    struct claims *claims = data;
    json_auto_t *claim = json_parse(review->json);
    json_auto_t *old = json_parse(review->old_json);
    json_auto_t *pv = claim_bound_volume(claims, claim);
    uint64_t request = object_bytes(claim, CLAIM_REQUEST);
    struct error error;
    bool grows = pv_volume(claims, pv) && request > object_bytes(old, CLAIM_REQUEST);
    if (!checks_storage(claims, review) || (old && !grows)) {
        review_finish(review, ORLOP_OK, NULL);
    } else if (!old) {
        check_new_claim(claims, review, claim);
    } else {
        struct inquiry *inquiry = inquiry_new(claims, review, request);
        if (inquiry && query_volume_room(claims->node, pv_handle(pv), on_room, inquiry, &error))
            inquiry_finish(inquiry, ORLOP_OK, NULL);
    }
}

static void validate_support(void *data, const struct orlop_review *review)
{
    const struct claims *claims = data;
    json_auto_t *object = review->old_json ? NULL : json_parse(review->json);
    bool is_ours = text_equal(json_text_of(object, "kind"), KIND_CLAIM)
                       ? !claims->shared
                       : pv_has_our_driver(claims, object);
    struct error error;
    conclude(review, is_ours ? check_supported(claims, object, &error) : ORLOP_OK, &error);
}

/* What is stored already passes, so that such a claim can still be edited. */
static void validate_annotations(void *data, const struct orlop_review *review)
{
    const struct claims *claims = data;
    const struct orlop_setting *declared = claims->node->registry->additions.annotations;
    json_auto_t *claim = json_parse(review->json);
    json_auto_t *old = json_parse(review->old_json);
    AUTO_BUFFER struct buffer mistakes = {0};
    struct annotation_advice advice;
    struct error warning = {""};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_at(claim, "metadata.annotations"), key, value) {
        const struct orlop_setting *setting = setting_find(declared, key);
        const char *text = json_string_value(value);
        struct error error;
        int64_t number = 0;
        if (setting && !text_equal(text, object_annotation(old, key)) &&
            setting_parse(setting, text_or(text, ""), &number, &error) != ORLOP_OK)
            buffer_printf(&mistakes, "%s\n", error.text);
        if (object_annotation(old, key))
            continue;
        if (annotation_is_misspelt(declared, key, &advice)) {
            buffer_printf(&mistakes, "%.64s: %s\n", key, advice.text);
            review_hide_annotation(review, key);
        } else if (advice.text[0]) {
            error_set(&warning, "%.64s: %s", key, advice.text);
        }
    }
    const char *protect = object_annotation(claim, ANNOTATION_PROTECT);
    if (protect && !text_equal(protect, "true") && !text_equal(protect, "false") &&
        !text_equal(protect, object_annotation(old, ANNOTATION_PROTECT)))
        buffer_printf(&mistakes, ANNOTATION_PROTECT " must be \"true\" or \"false\", not \"%.40s\"",
                      protect);
    if (!claim || mistakes.failed)
        review_finish(review, ORLOP_TRANSIENT, "out of memory");
    else
        review_finish(review, mistakes.length ? ORLOP_INVALID : ORLOP_OK,
                      text_or(mistakes.text, warning.text));
}

orlop_status claims_add_validators(struct claims *claims, struct admission *admission,
                                   struct error *error)
{
    static const struct {
        const char *kind;
        orlop_review_fn *validate;
    } validators[] = {
        {KIND_CLASS, validate_class},       {KIND_VOLUME, validate_support},
        {KIND_VOLUME, validate_volume},     {KIND_CLAIM, validate_support},
        {KIND_CLAIM, validate_annotations}, {KIND_CLAIM, validate_claim},
    };
    orlop_status status = ORLOP_OK;
    for (size_t i = 0; status == ORLOP_OK && i < ARRAY_SIZE(validators); i++)
        status =
            admission_add(admission, validators[i].kind, validators[i].validate, claims, error);
    return status != ORLOP_OK || claims->shared ? status : exclusive_open(claims, admission, error);
}
