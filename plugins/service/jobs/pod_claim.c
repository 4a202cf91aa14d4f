#include "pod_claim.h"

#include "support/base/text.h"
#include "support/kube/quantity.h"

struct object_key pod_claim_name(const char *pod_name, json_t *volume)
{
    struct object_key name;
    snprintf(name.text, sizeof(name.text), "%.100s-%.63s", pod_name,
             text_or(json_text_at(volume, "name"), ""));
    return name;
}

json_t *pod_claim_build(json_t *job, json_t *volume, const char *pod_name, const char *pod_uid,
                        uint64_t least_bytes)
{
    json_t *template = json_at(volume, CLAIM_TEMPLATE);
    json_auto_t *claim = json_pack(
        "{ss ss s{ss ss so* so* s[{ss ss ss ss sb sb}]} so}", "apiVersion", "v1", "kind",
        KIND_CLAIM, "metadata", "name", pod_claim_name(pod_name, volume).text, "namespace",
        object_namespace(job), "labels", json_deep_copy(json_at(template, "metadata.labels")),
        "annotations", json_deep_copy(json_at(template, "metadata.annotations")), "ownerReferences",
        "apiVersion", "batch/v1", "kind", KIND_JOB, "name", object_name(job), "uid",
        object_uid(job), "controller", true, "blockOwnerDeletion", true, "spec",
        json_deep_copy(json_at(template, "spec")));
    json_t *labels = claim ? json_make_at(claim, "metadata.labels") : NULL;
    if (json_object_set_new(labels, LABEL_POD_UID, json_string(pod_uid)) != 0)
        return NULL;
    if (object_bytes(claim, CLAIM_REQUEST) < least_bytes &&
        !json_put_at(claim, CLAIM_REQUEST, json_string(quantity_format((int64_t)least_bytes).text)))
        return NULL;
    return TAKE(claim);
}

struct claim_owner pod_claim_owner(json_t *claim)
{
    const char *pod = json_text_of(json_at(claim, "metadata.labels"), LABEL_POD_UID);
    const char *job = json_text_at(batch_controller(claim, KIND_JOB), "uid");
    return job && text_starts(pod, job) ? (struct claim_owner){job, pod} : (struct claim_owner){0};
}

json_t *pod_claims_named(json_t *job, const char *pod_name)
{
    json_auto_t *copy = json_deep_copy(job);
    size_t i = 0;
    json_t *volume = NULL;
    json_array_foreach (json_at(copy, "spec.template.spec.volumes"), i, volume) {
        if (json_at(volume, CLAIM_TEMPLATE) &&
            !json_put_at(volume, "persistentVolumeClaim.claimName",
                         json_string(pod_claim_name(pod_name, volume).text)))
            return NULL;
        json_object_del(volume, "ephemeral");
    }
    return TAKE(copy);
}
