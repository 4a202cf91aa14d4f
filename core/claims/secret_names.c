#include "claims/secret_names.h"

#include "node/secrets.h"
#include "support/kube/object.h"
#include "support/kube/secret_name.h"

/* A PersistentVolume has a reference in spec.csi, or else a pair of annotations. */
static const struct use {
    const char *name;
    const char *reference;
    const char *annotation;
} uses[] = {
    {SECRET_PROVISIONER, NULL, "volume.kubernetes.io/provisioner-deletion-"},
    {SECRET_PUBLISH, "controllerPublishSecretRef"},
    {SECRET_EXPAND, "controllerExpandSecretRef"},
    {SECRET_MODIFY, NULL, "volume.kubernetes.io/controller-modify-"},
    {SECRET_STAGE, "nodeStageSecretRef"},
    {"node-publish", "nodePublishSecretRef"},
    {SECRET_GROW, "nodeExpandSecretRef"},
};

bool secret_is_parameter(const char *key)
{
    for (size_t i = 0; i < ARRAY_SIZE(uses); i++) {
        if (secret_key_is_for(key, uses[i].name))
            return true;
    }
    return secret_key_is_for(key, "");
}

/* A new object: the namespace's tokens, and those that a claim's author chooses. */
static json_t *name_tokens(json_t *for_namespace, json_t *claim)
{
    json_auto_t *tokens = json_pack("{s:s?}", "pvc.name", object_name(claim));
    int failed = json_object_update(tokens, for_namespace);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_at(claim, "metadata.annotations"), key, value) {
        AUTO_FREE char *token = text_format("pvc.annotations['%s']", key);
        failed |= json_object_set(tokens, token, value);
    }
    return failed ? NULL : TAKE(tokens);
}

orlop_status secret_names_resolve(json_t *parameters, json_t *claim, const char *pv_name,
                                  json_t **names, struct error *error)
{
    json_auto_t *found = json_object();
    json_auto_t *fixed =
        json_pack("{s:s?, s:s?}", "pv.name", pv_name, "pvc.namespace", object_namespace(claim));
    json_auto_t *all = name_tokens(fixed, claim);
    const struct secret_tokens for_namespace = {fixed, "${pv.name} and ${pvc.namespace}"};
    const struct secret_tokens for_name = {
        all, "${pv.name}, ${pvc.namespace}, ${pvc.name} and ${pvc.annotations['KEY']}"};
    if (!all)
        return fail_memory(error);
    for (size_t i = 0; i < ARRAY_SIZE(uses); i++) {
        /* The pair with no use stands in for any that is absent. */
        const char *use = secret_is_named(parameters, uses[i].name) ? uses[i].name : "";
        if (!secret_is_named(parameters, use))
            continue;
        AUTO_BUFFER struct buffer name = {0};
        AUTO_BUFFER struct buffer problem = {0};
        if (!secret_name_fill(parameters, use, for_namespace, for_name, &name, &problem))
            return fail(error, ORLOP_INVALID, "%s", buffer_text(&problem));
        if (json_object_set_new(found, uses[i].name, json_string(name.text)) != 0)
            return fail_memory(error);
    }
    *names = json_object_size(found) ? TAKE(found) : NULL;
    return ORLOP_OK;
}

bool secret_names_to_volume(json_t *names, json_t *pv)
{
    int failed = 0;
    for (const struct use *use = uses; use < uses + ARRAY_SIZE(uses); use++) {
        const char *whole = json_text_of(names, use->name);
        const char *slash = whole ? strchr(whole, '/') : NULL;
        if (!slash)
            continue;
        size_t length = (size_t)(slash - whole);
        if (use->reference)
            failed |= json_object_set_new(
                json_at(pv, "spec.csi"), use->reference,
                json_pack("{s:s%, s:s}", "namespace", whole, length, "name", slash + 1));
        else
            failed |= json_object_update_new(
                json_at(pv, "metadata.annotations"),
                json_pack("{s:s%, s:s}", secret_key(use->annotation, "", "namespace").text, whole,
                          length, secret_key(use->annotation, "", "name").text, slash + 1));
    }
    return !failed;
}

static const char *part_of(json_t *pv, const struct use *use, const char *part)
{
    const char *text =
        use->reference
            ? json_text_of(json_object_get(json_at(pv, "spec.csi"), use->reference), part)
            : object_annotation(pv, secret_key(use->annotation, "", part).text);
    return text && secret_part_is_plain(text) ? text : NULL;
}

json_t *secret_names_of_volume(json_t *pv)
{
    json_auto_t *names = json_object();
    for (const struct use *use = uses; use < uses + ARRAY_SIZE(uses); use++) {
        if (part_of(pv, use, "namespace") && part_of(pv, use, "name"))
            json_object_set_new(
                names, use->name,
                json_sprintf("%s/%s", part_of(pv, use, "namespace"), part_of(pv, use, "name")));
    }
    return json_object_size(names) ? TAKE(names) : NULL;
}
