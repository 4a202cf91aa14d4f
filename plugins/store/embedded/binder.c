/* Binds claims and volumes, keeps their phases and protects bound volumes. */
#include "controllers.h"
#include "links.h"
#include "support/base/text.h"
#include "support/kube/quantity.h"
#include "support/schema/selector.h"

#define ANNOTATION_BOUND_BY_CONTROLLER "pv.kubernetes.io/bound-by-controller"

/* Looks for a partner of `object`. */
struct search {
    json_t *object;
    json_t *found;
};

static bool is_kind(json_t *object, const char *kind)
{
    return text_equal(json_text_of(object, "kind"), kind);
}

static bool same_at(json_t *left, json_t *right, const char *path)
{
    return text_equal(text_or(json_text_at(left, path), ""),
                      text_or(json_text_at(right, path), ""));
}

static const char *reserved_uid(json_t *volume)
{
    return json_text_at(volume, "spec.claimRef.uid");
}

static bool is_reserved_for(json_t *volume, json_t *claim)
{
    return text_equal(json_text_at(volume, "spec.claimRef.name"), object_name(claim)) &&
           text_equal(json_text_at(volume, "spec.claimRef.namespace"), object_namespace(claim)) &&
           (!reserved_uid(volume) || text_equal(reserved_uid(volume), object_uid(claim)));
}

static bool can_hold(json_t *volume, json_t *claim)
{
    json_t *modes = json_at(claim, "spec.accessModes");
    for (size_t i = 0; i < json_array_size(modes); i++) {
        if (!json_array_has_text(json_at(volume, "spec.accessModes"),
                                 json_string_value(json_array_get(modes, i))))
            return false;
    }
    return !object_is_deleting(volume) && same_at(volume, claim, "spec.volumeMode") &&
           object_bytes(volume, VOLUME_CAPACITY) >= object_bytes(claim, CLAIM_REQUEST);
}

/* A claim that is being deleted takes no volume: it would at once release it, maybe deleting it. */
static bool may_take(json_t *volume, json_t *claim)
{
    return can_hold(volume, claim) && text_equal(object_class(volume), object_class(claim)) &&
           !object_is_deleting(claim);
}

/* A claim with a source would not get its data from a volume that exists. */
static bool may_choose(json_t *volume, json_t *claim)
{
    return is_kind(volume, KIND_VOLUME) && !json_at(volume, "spec.claimRef") &&
           is_kind(claim, KIND_CLAIM) && !json_at(claim, "spec.volumeName") &&
           !object_data_source(claim) && may_take(volume, claim) &&
           selector_object_matches(json_at(claim, "spec.selector"),
                                   json_at(volume, "metadata.labels"));
}

static bool find_reserved_volume(void *data, json_t *volume)
{
    struct search *search = data;
    if (is_reserved_for(volume, search->object) && can_hold(volume, search->object))
        search->found = json_incref(volume);
    return !search->found;
}

static bool find_free_volume(void *data, json_t *volume)
{
    struct search *search = data;
    if (may_choose(volume, search->object))
        search->found = json_incref(volume);
    return !search->found;
}

static bool find_waiting_claim(void *data, json_t *claim)
{
    struct search *search = data;
    if (may_choose(search->object, claim) && !object_annotation(claim, ANNOTATION_BIND_COMPLETED))
        search->found = json_incref(claim);
    return !search->found;
}

static bool find_newest(void *data, json_t *class)
{
    struct search *search = data;
    const char *path = "metadata.creationTimestamp";
    int order = search->found ? strcmp(text_or(json_text_at(class, path), ""),
                                       text_or(json_text_at(search->found, path), ""))
                              : 1;
    if (order > 0 || (order == 0 && strcmp(object_name(class), object_name(search->found)) < 0)) {
        json_decref(search->found);
        search->found = json_incref(class);
    }
    return true;
}

json_t *binder_default_class(struct transaction *transaction)
{
    struct search search = {0};
    database_visit_linked(transaction->database, tag_of(TAG_DEFAULT, NULL).text, 0, 0, find_newest,
                          &search);
    return search.found;
}

static void edit_volume_phase(struct transaction *transaction, json_t *volume, const char *phase)
{
    if (object_in_phase(volume, phase))
        return;
    edit_set(transaction, volume, "status.phase", json_string(phase));
    edit_set(transaction, volume, "status.lastPhaseTransitionTime",
             transaction_timestamp(transaction));
    json_remove_at(volume, "status.message");
    json_remove_at(volume, "status.reason");
}

static void bind_volume(struct transaction *transaction, json_t *volume, json_t *claim)
{
    json_auto_t *bound = edit_begin(transaction, volume);
    if (!is_reserved_for(volume, claim))
        edit_annotate(transaction, bound, ANNOTATION_BOUND_BY_CONTROLLER, "yes");
    if (!is_reserved_for(volume, claim) || !reserved_uid(volume))
        edit_set(transaction, bound, "spec.claimRef",
                 json_pack("{s:s, s:s, s:s, s:s, s:s, s:s}", "kind", KIND_CLAIM, "namespace",
                           object_namespace(claim), "name", object_name(claim), "uid",
                           object_uid(claim), "apiVersion", "v1", "resourceVersion",
                           object_version(claim)));
    edit_volume_phase(transaction, bound, "Bound");
    transaction_save(transaction, volume, bound);
}

/* A newly bound claim's capacity: the pre-resize size, if the filesystem has yet to grow. */
static json_t *first_capacity(json_t *volume)
{
    json_t *before =
        json_object_get(json_at(volume, "metadata.annotations"), ANNOTATION_PRE_RESIZE);
    int64_t bytes = 0;
    bool usable = quantity_parse(json_string_value(before), &bytes) && bytes >= 0;
    return json_pack("{s:O}", "storage", usable ? before : json_at(volume, VOLUME_CAPACITY));
}

static void bind_both(struct transaction *transaction, json_t *volume, json_t *claim)
{
    bind_volume(transaction, volume, claim);

    json_auto_t *bound = edit_begin(transaction, claim);
    if (!json_at(claim, "spec.volumeName")) {
        edit_set(transaction, bound, "spec.volumeName", json_string(object_name(volume)));
        edit_annotate(transaction, bound, ANNOTATION_BOUND_BY_CONTROLLER, "yes");
    }
    edit_annotate(transaction, bound, ANNOTATION_BIND_COMPLETED, "yes");
    edit_set(transaction, bound, "status.phase", json_string("Bound"));
    edit_set(transaction, bound, "status.accessModes",
             json_deep_copy(json_at(volume, "spec.accessModes")));
    if (!object_in_phase(claim, "Bound"))
        edit_set(transaction, bound, "status.capacity", first_capacity(volume));
    transaction_save(transaction, claim, bound);
}

static void edit_unbound_claim(struct transaction *transaction, json_t *claim, const char *phase)
{
    edit_set(transaction, claim, "status.phase", json_string(phase));
    json_remove_at(claim, "status.accessModes");
    json_remove_at(claim, "status.capacity");
}

/* There is one node and no scheduler, so no binding mode has anything to wait for. */
static void ask_for_volume(struct transaction *transaction, json_t *claim)
{
    if (!class_name_of(claim)) {
        json_auto_t *class = binder_default_class(transaction);
        if (class)
            edit_set(transaction, claim, "spec.storageClassName", json_string(object_name(class)));
        return;
    }
    json_auto_t *class =
        database_get(transaction->database, KIND_CLASS, NULL, class_name_of(claim));
    const char *provisioner = json_text_of(class, "provisioner");
    if (!provisioner || text_starts(provisioner, "kubernetes.io/"))
        return;
    edit_annotate(transaction, claim, ANNOTATION_BETA_PROVISIONER, provisioner);
    edit_annotate(transaction, claim, ANNOTATION_PROVISIONER, provisioner);
    edit_annotate(transaction, claim, ANNOTATION_SELECTED_NODE, transaction->node_name);
}

/* The volume that a claim is, or should now be, bound to. */
static json_t *volume_for(struct transaction *transaction, json_t *claim)
{
    struct database *database = transaction->database;
    bool was_bound = object_annotation(claim, ANNOTATION_BIND_COMPLETED);
    const char *name = json_text_at(claim, "spec.volumeName");
    if (name) {
        json_auto_t *volume = database_get(database, KIND_VOLUME, NULL, name);
        bool fits = json_at(volume, "spec.claimRef") ? is_reserved_for(volume, claim)
                                                     : was_bound || may_take(volume, claim);
        return fits ? json_incref(volume) : NULL;
    }
    if (was_bound)
        return NULL;
    struct search search = {.object = claim};
    struct object_key key = object_key(object_namespace(claim), object_name(claim));
    database_visit_linked(database, tag_of(TAG_RESERVED, key.text).text, 0, 0, find_reserved_volume,
                          &search);
    if (!search.found)
        database_visit_linked(database, tag_of(TAG_FREE, class_name_of(claim)).text,
                              (int64_t)object_bytes(claim, CLAIM_REQUEST), INT64_MAX,
                              find_free_volume, &search);
    return search.found;
}

static void sync_claim(struct transaction *transaction, json_t *claim)
{
    json_auto_t *volume = volume_for(transaction, claim);
    if (volume) {
        bind_both(transaction, volume, claim);
        return;
    }
    json_auto_t *edited = edit_begin(transaction, claim);
    bool was_bound = object_annotation(claim, ANNOTATION_BIND_COMPLETED);
    edit_unbound_claim(transaction, edited, was_bound ? "Lost" : "Pending");
    if (!was_bound && !json_at(claim, "spec.volumeName"))
        ask_for_volume(transaction, edited);
    transaction_save(transaction, claim, edited);
}

/* For a volume reserved for a claim that has since been bound to another volume. */
static void edit_passed_over(struct transaction *transaction, json_t *volume)
{
    if (object_annotation(volume, ANNOTATION_PROVISIONED_BY) &&
        text_equal(json_text_at(volume, "spec.persistentVolumeReclaimPolicy"), "Delete")) {
        if (!object_in_phase(volume, "Failed"))
            edit_volume_phase(transaction, volume, "Released");
        return;
    }
    json_t *annotations = json_at(volume, "metadata.annotations");
    bool chosen = json_object_del(annotations, ANNOTATION_BOUND_BY_CONTROLLER) == 0;
    if (json_object_size(annotations) == 0)
        json_remove_at(volume, "metadata.annotations");
    json_remove_at(volume, chosen ? "spec.claimRef" : "spec.claimRef.uid");
    edit_volume_phase(transaction, volume, "Available");
}

static void offer(struct transaction *transaction, json_t *volume)
{
    struct search search = {.object = volume};
    database_visit_linked(transaction->database, tag_of(TAG_WAITING, class_name_of(volume)).text, 0,
                          (int64_t)object_bytes(volume, VOLUME_CAPACITY), find_waiting_claim,
                          &search);
    json_auto_t *claim = search.found;
    if (claim)
        transaction_mark_object(transaction, claim);
}

static void sync_volume(struct transaction *transaction, json_t *volume)
{
    json_auto_t *edited = edit_begin(transaction, volume);
    if (!reserved_uid(volume)) {
        edit_volume_phase(transaction, edited, "Available");
        if (!json_at(volume, "spec.claimRef"))
            offer(transaction, volume);
    } else {
        json_auto_t *claim = database_get(transaction->database, KIND_CLAIM,
                                          json_text_at(volume, "spec.claimRef.namespace"),
                                          json_text_at(volume, "spec.claimRef.name"));
        const char *taken = json_text_at(claim, "spec.volumeName");
        if (!claim || !is_reserved_for(volume, claim)) {
            if (!object_in_phase(volume, "Failed"))
                edit_volume_phase(transaction, edited, "Released");
        } else if (text_equal(taken, object_name(volume))) {
            edit_volume_phase(transaction, edited, "Bound");
        } else if (taken) {
            edit_passed_over(transaction, edited);
        }
    }
    if (object_is_deleting(volume) && !object_in_phase(edited, "Bound"))
        edit_finalizer(transaction, edited, FINALIZER_VOLUME_PROTECTION, false);
    transaction_save(transaction, volume, edited);
}

void binder_sync(struct transaction *transaction, json_t *object)
{
    bool claim = is_kind(object, KIND_CLAIM);
    if (!claim && !is_kind(object, KIND_VOLUME))
        return;
    const char *protection = claim ? FINALIZER_CLAIM_PROTECTION : FINALIZER_VOLUME_PROTECTION;
    if (!object_is_deleting(object) && !object_has_finalizer(object, protection)) {
        json_auto_t *edited = edit_begin(transaction, object);
        edit_finalizer(transaction, edited, protection, true);
        transaction_save(transaction, object, edited);
    } else if (claim) {
        sync_claim(transaction, object);
    } else {
        sync_volume(transaction, object);
    }
}

void binder_notice(struct transaction *transaction, json_t *old, json_t *object)
{
    json_t *latest = object ? object : old;
    const char *name = object_name(latest);
    if (is_kind(latest, KIND_CLAIM)) {
        transaction_mark_object(transaction, latest);
        if (!old || !object || !same_at(old, object, "spec.volumeName"))
            transaction_mark_linked(transaction, TAG_RESERVED,
                                    object_key(object_namespace(latest), name).text);
    } else if (is_kind(latest, KIND_VOLUME)) {
        /* Claims first: once one is bound, the volume need not be written as Available first. */
        transaction_mark(transaction, KIND_CLAIM, json_text_at(latest, "spec.claimRef.namespace"),
                         json_text_at(latest, "spec.claimRef.name"));
        transaction_mark_linked(transaction, TAG_NAMING, name);
        transaction_mark_object(transaction, latest);
    } else if (is_kind(object, KIND_CLASS)) {
        if (!old)
            transaction_mark_linked(transaction, TAG_WAITING, name);
        if (object_annotation(object, ANNOTATION_DEFAULT_CLASS))
            transaction_mark_linked(transaction, TAG_WAITING, NULL);
    }
}

static bool resume(void *data, json_t *object)
{
    struct transaction *transaction = data;
    if (json_at(object, "spec.claimRef") || json_at(object, "spec.volumeName"))
        return true;
    database_link(transaction->database, object);
    const char *node = object_annotation(object, ANNOTATION_SELECTED_NODE);
    if ((node && !text_equal(node, transaction->node_name)) ||
        object_annotation(object, ANNOTATION_BETA_CLASS))
        transaction_mark_object(transaction, object);
    return true;
}

void binder_resume(struct transaction *transaction)
{
    database_visit_kind(transaction->database, KIND_VOLUME, NULL, resume, transaction);
    database_visit_kind(transaction->database, KIND_CLAIM, NULL, resume, transaction);
}
