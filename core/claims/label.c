#include "claims/label.h"

#include "claims/facts.h"
#include "claims/sources.h"

#define LABEL_FORMAT 1
/* The longest labels that a plugin's `create` and `relabel` must accept. */
#define LONGEST_FIRST_LABEL 1024
#define LONGEST_LABEL 4096
#define OWN_PREFIX "orlop.io/"

json_t *label_parse(const char *text)
{
    json_auto_t *label = json_parse(text);
    return json_integer_at(label, "version", 0) == LABEL_FORMAT ? json_incref(label) : NULL;
}

bool annotations_protect(json_t *annotations)
{
    return !text_equal(text_or(json_text_of(annotations, ANNOTATION_PROTECT), "false"), "false");
}

/* Sets a member, or with NULL removes it. False if memory ran out. */
static bool set(json_t *label, const char *key, json_t *value)
{
    if (!value)
        json_object_del(label, key);
    return !value || json_object_set(label, key, value) == 0;
}

static bool set_text(json_t *label, const char *key, const char *text)
{
    json_auto_t *value = text ? json_string(text) : NULL;
    return (value || !text) && set(label, key, value);
}

static bool add_claim(json_t *label, json_t *claim)
{
    json_auto_t *own = json_object();
    bool complete = own;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_at(claim, "metadata.annotations"), key, value) {
        if (text_starts(key, OWN_PREFIX) && !text_equal(key, ANNOTATION_MOUNT_PATH))
            complete &= set(own, key, value);
    }
    return complete && set_text(label, "namespace", object_namespace(claim)) &&
           set_text(label, "claim", object_name(claim)) &&
           set_text(label, "uid", object_uid(claim)) &&
           set_text(label, "mountPath", object_annotation(claim, ANNOTATION_MOUNT_PATH)) &&
           set(label, "annotations", json_object_size(own) ? own : NULL) &&
           set(label, "accessModes", json_at(claim, "spec.accessModes"));
}

static bool add_class(json_t *label, json_t *class)
{
    static const char *const fields[] = {"parameters",           "reclaimPolicy",
                                         "volumeBindingMode",    "mountOptions",
                                         "allowVolumeExpansion", "allowedTopologies"};
    json_auto_t *kept = json_object();
    bool complete = kept;
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        complete &= set(kept, fields[i], json_at(class, fields[i]));
    return complete && set(label, "classFields", kept);
}

static bool add_volume(json_t *label, json_t *pv)
{
    /* A PersistentVolume that a user wrote must come back unchanged, to fit their manifest. */
    bool written = !object_annotation(pv, ANNOTATION_PROVISIONED_BY);
    return set_text(label, LABEL_VOLUME, pv_handle(pv)) &&
           set_text(label, "class", object_class(pv)) &&
           set(label, "block", json_boolean(wants_block(pv))) &&
           set(label, "reclaim", json_at(pv, "spec.persistentVolumeReclaimPolicy")) &&
           set(label, "mountOptions", json_at(pv, "spec.mountOptions")) &&
           set_text(label, "volumeName", written ? object_name(pv) : NULL) &&
           set(label, "csi", written ? json_at(pv, "spec.csi") : NULL);
}

/* What lets a recovery notice storage that was swapped or cut short. The size follows the
 * PersistentVolume's, so that writing it does not hold up a growth. */
static bool add_checks(json_t *label, json_t *pv, const struct record *record)
{
    json_auto_t *bytes =
        json_integer((json_int_t)MIN(record->bytes, object_bytes(pv, VOLUME_CAPACITY)));
    return bytes && set(label, "bytes", bytes) &&
           (!record->fs_uuid || set_text(label, "fsUuid", record->fs_uuid));
}

/* The parts that matter least go first. Of the annotations, only the protection must stay. */
static void shorten(json_t *label, size_t longest)
{
    static const char *const dispensable[] = {"classFields", "csi",       "mountOptions",
                                              "annotations", "mountPath", "parameters"};
    bool protected = annotations_protect(json_at(label, "annotations"));
    for (size_t i = 0; i < ARRAY_SIZE(dispensable); i++) {
        if (json_dumpb(label, NULL, 0, JSON_COMPACT) < longest)
            return;
        json_object_del(label, dispensable[i]);
        if (protected && !json_at(label, "annotations"))
            json_object_set_new(label, "annotations",
                                json_pack("{s:s}", ANNOTATION_PROTECT, "true"));
    }
}

char *label_first(const struct claims *claims, json_t *claim, json_t *class, json_t *pv)
{
    /* A copy is whole as soon as it exists. */
    bool filling = claim_has_source(claim) && !claim_has_origin(claims, claim);
    json_auto_t *label = json_pack("{s:i, s:O*}", "version", LABEL_FORMAT, "parameters",
                                   json_at(class, "parameters"));
    if (!label || !add_claim(label, claim) || !add_class(label, class) || !add_volume(label, pv) ||
        !set(label, "filling", filling ? json_true() : NULL))
        return NULL;
    shorten(label, LONGEST_FIRST_LABEL);
    return json_print(label);
}

/* A new label, or NULL if the one in `text` is right or is to stay. Members that this release does
 * not know are kept. */
static json_t *next_label(const struct claims *claims, json_t *pv, const struct volume *volume,
                          const char *text, bool with_checks)
{
    json_auto_t *claim =
        objects_get(claims->objects, KIND_CLAIM, json_text_at(pv, "spec.claimRef.namespace"),
                    json_text_at(pv, "spec.claimRef.name"));
    json_auto_t *present = json_parse(text);
    bool bound = pv_is_bound_to(pv, claim);
    bool retained = present && !pv_deletes_storage(pv) && !object_in_phase(pv, "Bound");
    if ((!bound && !retained) || volume->record.phase != PHASE_READY ||
        json_integer_at(present, "version", 0) > LABEL_FORMAT ||
        pv_named_by_handle(claims, pv_handle(pv), object_name(pv)) ||
        label_objection(claims, pv, volume))
        return NULL;

    json_auto_t *class = objects_get(claims->objects, KIND_CLASS, NULL, object_class(pv));
    json_auto_t *label = json_is_object(present)
                             ? json_copy(present)
                             : json_pack("{s:i, s:O*}", "version", LABEL_FORMAT, "parameters",
                                         volume->record.parameters);
    if (!label || (bound && !add_claim(label, claim)) || (class && !add_class(label, class)) ||
        !add_volume(label, pv) || (with_checks && !add_checks(label, pv, &volume->record)) ||
        !set(label, "filling", NULL) || !set(label, "released", bound ? NULL : json_true()))
        return NULL;
    /* A new "object" version alone is no reason to rewrite the label. Keep 128 bytes for it. */
    json_object_del(label, "object");
    json_object_del(present, "object");
    shorten(label, LONGEST_LABEL - 128);
    if (json_equal(label, present) ||
        json_object_set_new(
            label, "object",
            json_pack("{s:s, s:s}", "uid", object_uid(pv), "version", object_version(pv))) != 0)
        return NULL;
    return json_incref(label);
}

void label_follow(const struct claims *claims, json_t *pv, struct volume *volume)
{
    json_auto_t *label = next_label(claims, pv, volume, volume_label(volume), true);
    AUTO_FREE char *text = json_print(label);
    if (text)
        node_relabel(volume, text);
}

/* Ignores the members from add_checks(): no command should wait for those to be written. */
bool label_is_behind(const struct claims *claims, json_t *pv, const struct volume *volume)
{
    json_auto_t *label = next_label(claims, pv, volume, volume->record.label, false);
    return label && !volume->labeling.message && !volume->saving.message;
}

/* Whether the PersistentVolume at startup was older than the one the label was written from. */
static bool is_from_backup(const struct claims *claims, json_t *pv, json_t *label)
{
    int64_t inherited = 0;
    int64_t followed = 0;
    return text_to_integer(json_text_of(claims->inherited, object_name(pv)), &inherited) &&
           text_to_integer(json_text_at(label, "object.version"), &followed) &&
           (inherited < followed || !text_equal(json_text_at(label, "object.uid"), object_uid(pv)));
}

const char *label_objection(const struct claims *claims, json_t *pv, const struct volume *volume)
{
    if (!pv_deletes_storage(pv))
        return NULL;
    json_auto_t *label = json_parse(volume_label(volume));
    if (json_integer_at(label, "version", 0) > LABEL_FORMAT && pv_claim_is_gone(pv))
        return "a newer orlop has written its label";
    bool protected = annotations_protect(json_at(label, "annotations"));
    if (protected && pv_claim_is_gone(pv) && !json_true_at(label, "released"))
        return "its claim was protected";
    bool kept_since =
        protected || text_equal(json_text_of(label, "reclaim"), "Retain") ||
        !text_equal(json_text_of(label, "uid"), json_text_at(pv, "spec.claimRef.uid"));
    if (kept_since && is_from_backup(claims, pv, label))
        return "the objects are older than the storage, as after a restore, and the data has since "
               "been retained, protected or given to another claim";
    return NULL;
}

json_t *label_claim(json_t *label)
{
    json_t *own = json_at(label, "annotations");
    json_auto_t *annotations = json_is_object(own) ? json_copy(own) : json_object();
    json_t *modes = json_at(label, "accessModes");
    if (!set(annotations, ANNOTATION_MOUNT_PATH, json_at(label, "mountPath")))
        return NULL;
    return json_pack("{s:s, s:s, s:{s:O}, s:{s:o, s:s}}", "apiVersion", "v1", "kind", KIND_CLAIM,
                     "metadata", "annotations", annotations, "spec", "accessModes",
                     modes ? json_incref(modes) : json_pack("[s]", "ReadWriteOnce"),
                     "storageClassName", text_or(json_text_of(label, "class"), ""));
}

json_t *label_class(const struct claims *claims, json_t *label)
{
    json_t *fields = json_at(label, "classFields");
    json_auto_t *class = json_is_object(fields)
                             ? json_copy(fields)
                             : json_pack("{s:b, s:O*}", "allowVolumeExpansion", true, "parameters",
                                         json_at(label, "parameters"));
    json_t *head = json_pack("{s:s, s:s, s:{s:s}, s:s}", "apiVersion", "storage.k8s.io/v1", "kind",
                             KIND_CLASS, "metadata", "name", json_text_of(label, "class"),
                             "provisioner", claims->runtime->driver_name);
    return json_object_update_new(class, head) == 0 ? json_incref(class) : NULL;
}
