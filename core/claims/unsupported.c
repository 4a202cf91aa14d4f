#include "claims/unsupported.h"

#include "claims/facts.h"
#include "claims/modify.h"
#include "claims/secret_names.h"
#include "claims/sharing.h"
#include "claims/sources.h"
#include "node/spec.h"

#define RESERVED_PREFIX "csi.storage.k8s.io/"
#define NO_SECRETS "the pool takes no Secret, so give a backend its credentials as settings"
#define NO_ATTRIBUTES "the pool cannot modify volumes, or this is not a cluster"

static bool names_secret(const char *key)
{
    return text_starts(key, RESERVED_PREFIX) &&
           (text_ends(key, "secret-name") || text_ends(key, "secret-namespace"));
}

/* Keys that the node ignores, since volumeAttributes and CSI requests carry them anyway. */
static bool is_reserved(const char *key)
{
    return text_starts(key, RESERVED_PREFIX) || text_starts(key, "storage.kubernetes.io/") ||
           text_equal(key, PARAMETER_HANDLE) || text_starts(key, PARAMETER_ATTRIBUTE);
}

/* NULL if the class names none that exists. */
static const struct instance *pool_of_class(const struct claims *claims, json_t *claim,
                                            json_t *class)
{
    CLEANUP(record_clear) struct record record = {0};
    struct error ignored;
    spec_resolve_stored(claims->node->registry, json_at(class, "parameters"), wants_block(claim),
                        &record, &ignored);
    return map_get(&claims->node->registry->instances, record.pool);
}

orlop_status unsupported_refuse(const struct claims *claims, json_t *claim, json_t *class,
                                struct error *error)
{
    if (!text_equal(json_text_at(class, "provisioner"), claims->runtime->driver_name))
        return fail(error, ORLOP_INVALID,
                    "there is no storage class \"%s\" with the provisioner %s: create it",
                    text_or(object_class(claim), ""), claims->runtime->driver_name);
    if (json_at(claim, "spec.selector"))
        return fail(error, ORLOP_INVALID,
                    "a claim with a selector binds only to a volume that exists: create one that "
                    "matches, or remove the selector");
    const struct instance *pool = pool_of_class(claims, claim, class);
    if (!text_empty(json_text_at(claim, ATTRIBUTES_CLASS)) &&
        !modify_is_served(claims, pool ? pool->context.name : NULL))
        return fail(error, ORLOP_UNSUPPORTED,
                    NO_ATTRIBUTES ": make the claim again without volumeAttributesClassName");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_at(class, "parameters"), key, value) {
        bool is_secret = pool_takes_secrets(pool) ? secret_is_parameter(key) : names_secret(key);
        if (is_reserved(key) && !is_secret && !text_equal(key, PARAMETER_CSI_FS_TYPE))
            return fail(error, ORLOP_INVALID,
                        "the class %s has the unknown parameter %s: make it again without that. "
                        "The one that chooses a filesystem is " PARAMETER_CSI_FS_TYPE,
                        object_name(class), key);
    }
    return check_supported(claims, claim, error);
}

static void warn(const struct claims *claims, json_t *claim, const struct buffer *text)
{
    if (text->length > 0)
        recorder_note(claims->recorder, claim, ORLOP_EVENT_WARNING, "FieldIgnored", "%s",
                      buffer_text(text));
}

static void add(struct buffer *text, const char *owner, const char *field, const char *why)
{
    buffer_printf(text, "%sThe %s's %s has no effect: %s.", text->length ? " " : "", owner, field,
                  why);
}

void unsupported_warn_of_class(const struct claims *claims, json_t *claim, json_t *class)
{
    AUTO_BUFFER struct buffer text = {0};
    const char *key = NULL;
    json_t *value = NULL;
    bool takes_secrets = pool_takes_secrets(pool_of_class(claims, claim, class));
    json_object_foreach (json_at(class, "parameters"), key, value) {
        if (!takes_secrets && names_secret(key) && text_ends(key, "-name"))
            add(&text, "class", key, NO_SECRETS);
    }
    if (!claims->shared && json_array_size(json_at(class, "allowedTopologies")) > 0)
        add(&text, "class", "allowedTopologies", "a lone host makes every volume itself");
    warn(claims, claim, &text);
}

static void list_of_volume(const struct claims *claims, struct buffer *text, json_t *pv,
                           const char *pool)
{
    bool takes_secrets = pool_takes_secrets(map_get(&claims->node->registry->instances, pool));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_at(pv, "spec.csi"), key, value) {
        if (!takes_secrets && text_ends(key, "SecretRef"))
            add(text, "volume", key, NO_SECRETS);
    }
    if (!text_empty(json_text_at(pv, ATTRIBUTES_CLASS)) && !modify_is_served(claims, pool))
        add(text, "volume", "volumeAttributesClassName", NO_ATTRIBUTES);
    json_t *modes = json_at(pv, "spec.accessModes");
    if ((json_array_has_text(modes, "ReadWriteMany") ||
         json_array_has_text(modes, "ReadOnlyMany")) &&
        !(pv_access(claims, pv) & ORLOP_ACCESS_SHARED))
        add(text, "volume", "access mode for many nodes", "it lives on one, so use ReadWriteOnce");
    if (text_equal(json_text_at(pv, "spec.persistentVolumeReclaimPolicy"), "Recycle"))
        add(text, "volume", "policy Recycle", "its data will be kept, so use Retain or Delete");
}

void unsupported_warn_of_bound(struct claims *claims, json_t *claim, json_t *pv)
{
    AUTO_BUFFER struct buffer text = {0};
    const char *pool = pv_volume(claims, pv)->record.pool;
    if (!text_empty(json_text_at(claim, ATTRIBUTES_CLASS)) && !modify_is_served(claims, pool))
        add(&text, "claim", "volumeAttributesClassName", NO_ATTRIBUTES);
    if (json_at(claim, "spec.resources.limits.storage")) {
        const char *largest = largest_size_name(claims->node->registry->additions.annotations);
        AUTO_FREE char *why = largest ? text_format("to bound its growth, set %s", largest) : NULL;
        add(&text, "claim", "resources.limits", text_or(why, "it grows only when it is asked to"));
    }
    if (claim_has_source(claim) && !object_annotation(pv, ANNOTATION_PROVISIONED_BY))
        add(&text, "claim", "dataSource", "it was bound to a volume that existed already");
    list_of_volume(claims, &text, pv, pool);

    struct object_key key = object_key(object_namespace(claim), object_name(claim));
    if (text.length == 0) {
        json_object_del(claims->warned, key.text);
    } else if (!text_equal(json_text_of(claims->warned, key.text), buffer_text(&text))) {
        json_object_set_new(claims->warned, key.text, json_string(buffer_text(&text)));
        warn(claims, claim, &text);
    }
}
