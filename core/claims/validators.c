/* Refusing, before they are stored, the classes, volumes and claims that could never work. */
#include "claims/facts.h"
#include "common/file.h"
#include "common/quantity.h"
#include "node/query.h"
#include "node/spec.h"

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

/* The agent that sees a write to a shared store is not always the one that will serve it. */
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
    orlop_status status = ORLOP_OK;
    if (!review->old_json &&
        text_equal(json_text_at(class, "provisioner"), claims->runtime->driver_name))
        status = spec_resolve(claims->node->registry, json_at(class, "parameters"), false, &record,
                              &error);
    conclude(review, status, &error);
}

static void on_inspected(void *data, const struct answer *answer)
{
    struct inquiry *inquiry = data;
    struct error error;
    error_set(&error, "%s", answer->message);
    orlop_status status = answer->status;
    const struct volume *other =
        status == ORLOP_OK
            ? node_volume_by_handle(inquiry->claims->node, answer->pool, answer->handle)
            : NULL;
    if (other)
        status = fail(&error, ORLOP_EXISTS,
                      "that storage is the volume %s already: give that as the volumeHandle",
                      other->record.id);
    else if (status == ORLOP_OK && answer->bytes && answer->bytes < inquiry->bytes)
        status = fail(&error, ORLOP_INVALID, "the storage has only %s: give that as its capacity",
                      quantity_format((int64_t)answer->bytes).text);
    inquiry_finish(inquiry, status, error.text);
}

/* With the old uid under a new name it would match no claim, count as released, and be deleted. */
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
    if (old || !pv_has_our_driver(claims, pv)) {
        conclude(review, check_reference(pv, old, &error), &error);
        return;
    }
    CLEANUP(adoption_clear) struct volume_request request = pv_adoption(pv);
    CLEANUP(record_clear) struct record record = {.adopted = true};
    const char *other = pv_named_by_handle(claims, request.id, object_name(pv));
    orlop_status status = check_supported(pv, &error);
    if (status == ORLOP_OK && other && !claims->shared)
        status = fail(&error, ORLOP_EXISTS,
                      "the PersistentVolume %s has that volumeHandle already: use that one, or set "
                      "it to Retain and delete it first",
                      other);
    if (status == ORLOP_OK)
        status = spec_resolve(claims->node->registry, request.parameters, request.block, &record,
                              &error);
    if (status != ORLOP_OK || !checks_storage(claims, review) ||
        node_volume(claims->node, request.id)) {
        conclude(review, status, &error);
        return;
    }
    struct inquiry *inquiry = inquiry_new(claims, review, request.bytes);
    status =
        inquiry ? query_inspect(claims->node, &request, on_inspected, inquiry, &error) : ORLOP_OK;
    if (status != ORLOP_OK)
        inquiry_finish(inquiry, status, error.text);
}

/* Whether the PersistentVolume might be the one that the claim binds to. */
static bool might_bind(json_t *claim, json_t *pv)
{
    const char *reserved = json_text_at(pv, "spec.claimRef.name");
    return text_equal(json_text_at(pv, "kind"), KIND_VOLUME) && !json_at(pv, "spec.claimRef.uid") &&
           (!reserved || text_equal(reserved, object_name(claim))) &&
           text_equal(object_class(pv), object_class(claim)) &&
           object_bytes(pv, VOLUME_CAPACITY) >= object_bytes(claim, CLAIM_REQUEST);
}

static bool has_static_volume(const struct claims *claims, json_t *claim, json_t *earlier)
{
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        if (might_bind(claim, json_array_get(earlier, i)))
            return true;
    }
    const char *name = NULL;
    json_t *present = NULL;
    json_object_foreach (claims->unclaimed, name, present) {
        json_auto_t *pv = objects_get(claims->objects, KIND_VOLUME, NULL, name);
        if (might_bind(claim, pv))
            return true;
    }
    return false;
}

static json_t *find_object(const struct claims *claims, json_t *earlier, const char *kind,
                           const char *name)
{
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        json_t *object = json_array_get(earlier, i);
        bool is_default =
            !name && text_equal(object_annotation(object, ANNOTATION_DEFAULT_CLASS), "true");
        if (is_default || text_equal(object_name(object), name))
            return json_incref(object);
    }
    return objects_get(claims->objects, kind, NULL, name);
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
    json_auto_t *volumes = objects_of_kind(review->earlier, KIND_VOLUME);
    json_auto_t *classes = objects_of_kind(review->earlier, KIND_CLASS);
    const char *volume_name = text_or(json_text_at(claim, "spec.volumeName"), NULL);
    json_auto_t *named =
        volume_name ? find_object(claims, volumes, KIND_VOLUME, volume_name) : NULL;
    json_auto_t *class = find_object(claims, classes, KIND_CLASS, object_class(claim));
    struct error error;
    orlop_status status = ORLOP_OK;
    if (volume_name && !named)
        status = fail(&error, ORLOP_INVALID,
                      "there is no PersistentVolume \"%s\": create it, or remove volumeName to "
                      "get a new volume",
                      volume_name);
    bool is_static = volume_name || has_static_volume(claims, claim, volumes);
    if (!is_static)
        status = check_class(claims, claim, class, &error);
    if (status != ORLOP_OK || is_static) {
        conclude(review, status, &error);
        return;
    }
    const struct volume_request request = claim_request(claim, class);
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
    /* A pool that cannot say leaves the judgement to the attempt. */
    bool refused = answer->status == ORLOP_OK && needed > available;
    inquiry_finish(inquiry, refused ? ORLOP_NO_SPACE : ORLOP_OK, refused ? error.text : NULL);
}

static void validate_claim(void *data, const struct orlop_review *review)
{
    struct claims *claims = data;
    json_auto_t *claim = json_parse(review->json);
    json_auto_t *old = json_parse(review->old_json);
    json_auto_t *pv = claim_bound_volume(claims, claim);
    const char *path = object_annotation(claim, ANNOTATION_MOUNT_PATH);
    uint64_t request = object_bytes(claim, CLAIM_REQUEST);
    struct error error;
    orlop_status status = old || claims->shared ? ORLOP_OK : check_supported(claim, &error);
    /* Kubernetes would take "512m" for half a byte. */
    struct size_problem slip;
    if (status == ORLOP_OK && request != object_bytes(old, CLAIM_REQUEST) &&
        !size_parse(json_text_at(claim, CLAIM_REQUEST), &request, &slip))
        status = fail(&error, ORLOP_INVALID, CLAIM_REQUEST ": %s", slip.text);
    if (status == ORLOP_OK && !claims->shared && path_is_clean(path) &&
        !text_equal(path, object_annotation(old, ANNOTATION_MOUNT_PATH)))
        status = node_check_path(claims->node, path, pv_handle(pv), &error);

    bool grows = pv_volume(claims, pv) && request > object_bytes(old, CLAIM_REQUEST);
    if (status != ORLOP_OK || !checks_storage(claims, review) || (old && !grows)) {
        conclude(review, status, &error);
    } else if (!old) {
        check_new_claim(claims, review, claim);
    } else {
        struct inquiry *inquiry = inquiry_new(claims, review, request);
        if (inquiry && query_volume_room(claims->node, pv_handle(pv), on_room, inquiry, &error))
            inquiry_finish(inquiry, ORLOP_OK, NULL);
    }
}

orlop_status claims_add_validators(struct claims *claims, struct admission *admission,
                                   struct error *error)
{
    orlop_status status = admission_add(admission, KIND_CLASS, validate_class, claims, error);
    if (status == ORLOP_OK)
        status = admission_add(admission, KIND_VOLUME, validate_volume, claims, error);
    if (status == ORLOP_OK)
        status = admission_add(admission, KIND_CLAIM, validate_claim, claims, error);
    return status;
}
