#include "claims/exclusive.h"

#include "claims/facts.h"
#include "node/state_folder.h"
#include "support/base/file.h"
#include "support/base/path.h"

/* A claim's mount path, sent to a worker to have its symbolic links resolved. */
struct lookup {
    struct work work;
    struct claims *claims;
    /* One is set: the review that asks for the path, or the table that gets a stored claim's. */
    const struct orlop_review *review;
    struct holdings *stored;
    json_t *claim;
    json_t *old;
    const char *state_dir;
    /* The results. Each is NULL if it cannot be told. */
    char *real_path;
    char *real_old_path;
    char *real_state_dir;
};

/* A holding with room for its text. */
struct entry {
    struct holding holding;
    char owner[400];
    char name[PATH_MAX + 128];
    char refusal[640];
};

static const char *mount_path(json_t *claim)
{
    const char *path = object_annotation(claim, ANNOTATION_MOUNT_PATH);
    return path_is_clean(path) && !text_equal(path, "/") ? path : NULL;
}

static const struct holding *begin_entry(struct entry *entry, json_t *object)
{
    snprintf(entry->owner, sizeof(entry->owner), "%s",
             object_key(object_namespace(object), object_name(object)).text);
    entry->holding = (struct holding){entry->owner, entry->name, entry->refusal};
    return &entry->holding;
}

static const struct holding *path_entry(struct entry *entry, json_t *claim, const char *path)
{
    snprintf(entry->name, sizeof(entry->name), "%s", path);
    snprintf(entry->refusal, sizeof(entry->refusal),
             "the claim %s is to be mounted at %.200s; use a path that neither holds that nor lies "
             "within it",
             object_name(claim), text_or(mount_path(claim), ""));
    return begin_entry(entry, claim);
}

/* With no pool, `handle` is the volumeHandle as it is written. */
static const struct holding *storage_entry(struct entry *entry, json_t *pv, const char *pool,
                                           const char *handle)
{
    snprintf(entry->name, sizeof(entry->name), "storage %s:%s", text_or(pool, ""), handle);
    snprintf(entry->refusal, sizeof(entry->refusal),
             "the PersistentVolume %s has that %s already: use that one, or set it to Retain and "
             "delete it first",
             object_name(pv), pool ? "storage" : "volumeHandle");
    return begin_entry(entry, pv);
}

orlop_status exclusive_want_storage(const struct orlop_review *review, json_t *pv, const char *pool,
                                    const char *handle, struct error *error)
{
    struct entry entry;
    return review_want(review, storage_entry(&entry, pv, pool, handle), pv_handle(pv), error);
}

orlop_status exclusive_want_handle(const struct orlop_review *review, json_t *pv,
                                   struct error *error)
{
    return exclusive_want_storage(review, pv, NULL, pv_handle(pv), error);
}

static void follow_links(struct work *work)
{
    struct lookup *lookup = CONTAINER_OF(work, struct lookup, work);
    lookup->real_path = path_resolve(mount_path(lookup->claim));
    if (mount_path(lookup->old))
        lookup->real_old_path = path_resolve(mount_path(lookup->old));
    if (lookup->state_dir)
        lookup->real_state_dir = path_resolve(lookup->state_dir);
}

/* Refuses a new path that overlaps the claim's present mount once links are resolved. The node
 * compares paths as text, and would miss that. */
static orlop_status check_own_mount(const struct lookup *lookup, const char *real,
                                    struct error *error)
{
    const char *old = mount_path(lookup->old);
    const char *real_old = lookup->real_old_path;
    if (!real_old || !node_consumer(lookup->claims->node, old) ||
        (!path_within(real, real_old) && !path_within(real_old, real)))
        return ORLOP_OK;
    return fail(error, ORLOP_EXISTS,
                "%s is in use: the claim is mounted at %s; keep that path, or unmount it first",
                mount_path(lookup->claim), old);
}

static orlop_status check_path(const struct lookup *lookup, struct error *error)
{
    const struct node *node = lookup->claims->node;
    json_auto_t *pv = claim_bound_volume(lookup->claims, lookup->claim);
    const char *path = mount_path(lookup->claim);
    /* If the path cannot be resolved, use it as written: the service that mounts it says why. */
    const char *real = text_or(lookup->real_path, path);
    struct entry entry;
    orlop_status status = node_check_path(node, path, pv_handle(pv), error);
    if (status == ORLOP_OK)
        status = path_check_state_folder(real, text_or(lookup->real_state_dir, lookup->state_dir),
                                         error);
    if (status == ORLOP_OK && !text_equal(real, path))
        status = node_check_path(node, real, pv_handle(pv), error);
    if (status == ORLOP_OK)
        status = check_own_mount(lookup, real, error);
    if (status == ORLOP_OK)
        status = review_want(lookup->review, path_entry(&entry, lookup->claim, real), real, error);
    if (status != ORLOP_OK && !text_equal(real, path) && text_starts(error->text, real))
        return fail(error, status, "%s leads to %s, and %s", path, real, error->text);
    if (status == ORLOP_OK && !text_equal(real, path))
        status = review_want(lookup->review, path_entry(&entry, lookup->claim, path), path, error);
    return status;
}

static void on_links_followed(struct work *work)
{
    AUTO_FREE struct lookup *lookup = CONTAINER_OF(work, struct lookup, work);
    struct entry entry;
    struct error error;
    if (lookup->review) {
        orlop_status status = check_path(lookup, &error);
        if (status != ORLOP_OK)
            review_hide_annotation(lookup->review, ANNOTATION_MOUNT_PATH);
        review_finish(lookup->review, status, status == ORLOP_OK ? NULL : error.text);
    } else if (lookup->real_path) {
        const struct holding *real = path_entry(&entry, lookup->claim, lookup->real_path);
        if (holdings_have(lookup->stored, real->owner, mount_path(lookup->claim)))
            holdings_add(lookup->stored, real);
    }
    json_decref(lookup->claim);
    json_decref(lookup->old);
    free(lookup->real_path);
    free(lookup->real_old_path);
    free(lookup->real_state_dir);
}

/* False if memory ran out. */
static bool start_lookup(struct runtime *runtime, const struct lookup *setup)
{
    struct lookup *lookup = malloc(sizeof(*lookup));
    if (!lookup)
        return false;
    *lookup = *setup;
    lookup->work = (struct work){.run = follow_links, .done = on_links_followed};
    json_incref(lookup->claim);
    json_incref(lookup->old);
    workers_submit(runtime->workers, &lookup->work);
    return true;
}

static void validate_mount_path(void *data, const struct orlop_review *review)
{
    struct claims *claims = data;
    json_auto_t *claim = json_parse(review->json);
    json_auto_t *old = json_parse(review->old_json);
    const struct lookup lookup = {.claims = claims,
                                  .review = review,
                                  .claim = claim,
                                  .old = old,
                                  .state_dir = claims->runtime->state_dir};
    if (claim && (!mount_path(claim) || text_equal(mount_path(claim), mount_path(old))))
        review_finish(review, ORLOP_OK, NULL);
    else if (!claim || !start_lookup(claims->runtime, &lookup))
        review_finish(review, ORLOP_TRANSIENT, "out of memory");
}

/* A claim that is being deleted is unmounted, and so gives up its path. */
static void on_claim(void *data, const struct change *change)
{
    struct admission *admission = data;
    struct holdings *stored = &admission->reservations.stored;
    json_auto_t *claim = json_parse(change->text);
    struct entry entry;
    if (!claim)
        return;
    if (change->type == ORLOP_OBJECT_GONE || object_is_deleting(claim) || !mount_path(claim))
        holdings_release(stored, begin_entry(&entry, claim)->owner);
    else if (!reservations_note_stored(&admission->reservations,
                                       path_entry(&entry, claim, mount_path(claim))))
        start_lookup(admission->runtime, &(struct lookup){.stored = stored, .claim = claim});
}

static void on_volume(void *data, const struct change *change)
{
    struct admission *admission = data;
    json_auto_t *pv = json_parse(change->text);
    if (!text_equal(json_text_at(pv, "spec.csi.driver"), admission->runtime->driver_name) ||
        !pv_handle(pv))
        return;
    struct entry entry;
    const struct holding *holding = storage_entry(&entry, pv, NULL, pv_handle(pv));
    if (change->type == ORLOP_OBJECT_GONE)
        holdings_release(&admission->reservations.stored, holding->owner);
    else
        reservations_note_stored(&admission->reservations, holding);
}

orlop_status exclusive_open(struct claims *claims, struct admission *admission, struct error *error)
{
    orlop_status status = admission_add(admission, KIND_CLAIM, validate_mount_path, claims, error);
    if (status == ORLOP_OK)
        status = objects_watch(claims->objects, KIND_CLAIM, on_claim, admission, NULL, error);
    if (status == ORLOP_OK)
        status = objects_watch(claims->objects, KIND_VOLUME, on_volume, admission, NULL, error);
    return status;
}
