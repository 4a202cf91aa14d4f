#include "admission.h"

#include "controllers.h"
#include "links.h"
#include "support/base/text.h"

#define CLAIM_UID "spec.claimRef.uid"

static void complete_claim(struct transaction *transaction, json_t *claim)
{
    edit_finalizer(transaction, claim, FINALIZER_CLAIM_PROTECTION, true);
    json_auto_t *class = class_name_of(claim) ? NULL : binder_default_class(transaction);
    if (class)
        edit_set(transaction, claim, "spec.storageClassName", json_string(object_name(class)));
}

/* A volume restored from a saved manifest names the uid of a claim that is gone. Kubernetes would
 * release it, and then delete the data. Here it stays reserved for the claim of that name. */
static void forget_stale_claim(struct transaction *transaction, json_t *volume, json_t *old)
{
    const char *uid = json_text_at(volume, CLAIM_UID);
    if (!uid || text_equal(uid, json_text_at(old, CLAIM_UID)))
        return;
    json_auto_t *claim = database_get(transaction->database, KIND_CLAIM,
                                      json_text_at(volume, "spec.claimRef.namespace"),
                                      json_text_at(volume, "spec.claimRef.name"));
    if (text_equal(uid, object_uid(claim)))
        return;
    if (claim && text_equal(object_uid(claim), json_text_at(old, CLAIM_UID)))
        edit_set(transaction, volume, "spec.claimRef",
                 json_deep_copy(json_at(old, "spec.claimRef")));
    else
        json_remove_at(volume, CLAIM_UID);
}

static void complete_volume(struct transaction *transaction, json_t *volume, json_t *old,
                            bool copied)
{
    const char *changed = "status.lastPhaseTransitionTime";
    if (!old)
        edit_finalizer(transaction, volume, FINALIZER_VOLUME_PROTECTION, true);
    if (!object_in_phase(old, json_text_at(volume, "status.phase")))
        edit_set(transaction, volume, changed, transaction_timestamp(transaction));
    if (copied || object_annotation(volume, ANNOTATION_LAST_APPLIED))
        forget_stale_claim(transaction, volume, old);
}

void admission_complete(struct transaction *transaction, json_t *object, json_t *old, bool copied)
{
    const char *kind = json_text_of(object, "kind");
    if (text_equal(kind, KIND_CLAIM) && !old)
        complete_claim(transaction, object);
    else if (text_equal(kind, KIND_VOLUME))
        complete_volume(transaction, object, old, copied);
}

json_t *admission_refusal(struct transaction *transaction, json_t *object, json_t *old)
{
    if (!old || !text_equal(json_text_of(object, "kind"), KIND_CLAIM) ||
        object_bytes(object, CLAIM_REQUEST) <= object_bytes(old, CLAIM_REQUEST))
        return NULL;
    const char *name = text_or(class_name_of(old), "");
    json_auto_t *class = database_get(transaction->database, KIND_CLASS, NULL, name);
    if (json_true_at(class, "allowVolumeExpansion"))
        return NULL;

    AUTO_BUFFER struct buffer message = {0};
    buffer_printf(&message, "the claim \"%s\" cannot grow: ", object_name(object));
    if (class)
        buffer_printf(&message, "set allowVolumeExpansion: true in its class \"%s\"", name);
    else if (*name)
        buffer_printf(&message,
                      "its class \"%s\" does not exist; make it, with allowVolumeExpansion: true",
                      name);
    else
        buffer_printf(&message, "only a claim whose class has allowVolumeExpansion: true can, and "
                                "it has no class");
    json_t *refusal = object_failure(403, "Forbidden", buffer_text(&message));
    database_allocated(transaction->database, refusal);
    return refusal;
}
