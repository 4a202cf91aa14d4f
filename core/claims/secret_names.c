#include "claims/secret_names.h"

#include "node/secrets.h"
#include "support/kube/object.h"

#define PREFIX "csi.storage.k8s.io/"
#define ANNOTATION_TOKEN "pvc.annotations['"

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

struct key {
    char text[96];
};

/* `part` is "name" or "namespace". */
static struct key key_of(const char *prefix, const char *use, const char *part)
{
    struct key key;
    snprintf(key.text, sizeof(key.text), "%s%s%ssecret-%s", prefix, use, *use ? "-" : "", part);
    return key;
}

bool secret_is_parameter(const char *key)
{
    for (size_t i = 0; i <= ARRAY_SIZE(uses); i++) {
        const char *use = i < ARRAY_SIZE(uses) ? uses[i].name : "";
        if (text_equal(key, key_of(PREFIX, use, "name").text) ||
            text_equal(key, key_of(PREFIX, use, "namespace").text))
            return true;
    }
    return false;
}

struct filling {
    json_t *claim;
    const char *pv_name;
};

/* A claim's author must not be able to choose the namespace. */
static const char *token_value(const struct filling *filling, char *token, bool is_name)
{
    if (text_equal(token, "pv.name"))
        return filling->pv_name;
    if (text_equal(token, "pvc.namespace"))
        return object_namespace(filling->claim);
    if (is_name && text_equal(token, "pvc.name"))
        return object_name(filling->claim);
    if (!is_name || !text_starts(token, ANNOTATION_TOKEN) ||
        !text_ends(token + strlen(ANNOTATION_TOKEN), "']"))
        return NULL;
    token[strlen(token) - 2] = '\0';
    return object_annotation(filling->claim, token + strlen(ANNOTATION_TOKEN));
}

/* It becomes part of a path on a lone host. */
static bool is_plain(const char *text, size_t longest)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789.-");
    return length > 0 && length <= longest && !text[length] && *text != '.' && *text != '-';
}

static orlop_status fill(const struct filling *filling, json_t *parameters, const char *use,
                         const char *part, struct buffer *out, struct error *error)
{
    struct key key = key_of(PREFIX, use, part);
    bool is_name = text_equal(part, "name");
    const char *at = json_text_of(parameters, key.text);
    size_t start = out->length;
    if (text_empty(at))
        return fail(error, ORLOP_INVALID,
                    "the class lacks %s: a secret needs both a name and a namespace", key.text);
    for (const char *open; (open = strstr(at, "${")) && strchr(open, '}');) {
        int length = (int)strcspn(open + 2, "}");
        AUTO_FREE char *token = strndup(open + 2, (size_t)length);
        const char *value = token ? token_value(filling, token, is_name) : NULL;
        if (!value)
            return fail(error, ORLOP_INVALID,
                        "${%.*s} in the class's %s has no value. It may use ${pv.name}%s", length,
                        open + 2, key.text,
                        is_name ? ", ${pvc.namespace}, ${pvc.name} and ${pvc.annotations['KEY']}"
                                : " and ${pvc.namespace}");
        buffer_printf(out, "%.*s%s", (int)(open - at), at, value);
        at = open + length + 3;
    }
    buffer_printf(out, "%s", at);
    if (out->failed)
        return fail_memory(error);
    if (!is_plain(out->text + start, is_name ? 253 : 63))
        return fail(error, ORLOP_INVALID,
                    "the class's %s gives \"%.80s\": it must be lower-case letters, digits, '-' "
                    "and '.'",
                    key.text, out->text + start);
    return ORLOP_OK;
}

static bool has_pair(json_t *parameters, const char *use)
{
    return json_object_get(parameters, key_of(PREFIX, use, "name").text) ||
           json_object_get(parameters, key_of(PREFIX, use, "namespace").text);
}

orlop_status secret_names_resolve(json_t *parameters, json_t *claim, const char *pv_name,
                                  json_t **names, struct error *error)
{
    const struct filling filling = {claim, pv_name};
    json_auto_t *found = json_object();
    for (size_t i = 0; i < ARRAY_SIZE(uses); i++) {
        /* The pair with no use stands in for any that is absent. */
        const char *use = has_pair(parameters, uses[i].name) ? uses[i].name : "";
        if (!has_pair(parameters, use))
            continue;
        AUTO_BUFFER struct buffer name = {0};
        orlop_status status = fill(&filling, parameters, use, "namespace", &name, error);
        buffer_printf(&name, "/");
        if (status == ORLOP_OK)
            status = fill(&filling, parameters, use, "name", &name, error);
        if (status != ORLOP_OK)
            return status;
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
                json_pack("{s:s%, s:s}", key_of(use->annotation, "", "namespace").text, whole,
                          length, key_of(use->annotation, "", "name").text, slash + 1));
    }
    return !failed;
}

static const char *part_of(json_t *pv, const struct use *use, const char *part)
{
    const char *text =
        use->reference
            ? json_text_of(json_object_get(json_at(pv, "spec.csi"), use->reference), part)
            : object_annotation(pv, key_of(use->annotation, "", part).text);
    return text && is_plain(text, 253) ? text : NULL;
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
