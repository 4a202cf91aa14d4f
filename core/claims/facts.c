#include "claims/facts.h"

#include "claims/attachments.h"
#include "claims/secret_names.h"
#include "claims/sharing.h"
#include "claims/sources.h"
#include "node/spec.h"
#include "support/kube/quantity.h"

bool wants_block(json_t *object)
{
    return text_equal(json_text_at(object, "spec.volumeMode"), "Block");
}

orlop_status check_supported(const struct claims *claims, json_t *object, struct error *error)
{
    json_t *modes = json_at(object, "spec.accessModes");
    for (size_t i = 0; i < json_array_size(modes); i++) {
        const char *mode = text_or(json_string_value(json_array_get(modes, i)), "");
        uint32_t needed =
            text_equal(mode, "ReadWriteMany") ? ORLOP_MODE_MANY_WRITERS : ORLOP_MODE_MANY_READERS;
        if (!text_starts(mode, "ReadWriteOnce") && !(served_modes(claims, object) & needed))
            return fail(error, ORLOP_UNSUPPORTED,
                        "the access mode %s spans nodes, and this volume can be on only one at a "
                        "time: use ReadWriteOnce, which several consumers on a node can share",
                        mode);
    }
    return source_check(claims, object, error);
}

const char *claim_provisioner(json_t *claim)
{
    return text_or(object_annotation(claim, ANNOTATION_PROVISIONER),
                   object_annotation(claim, ANNOTATION_BETA_PROVISIONER));
}

struct volume_request claim_request(const struct claims *claims, json_t *claim, json_t *class)
{
    const char *largest = largest_size_name(claims->node->registry->additions.annotations);
    json_auto_t *limit =
        json_pack("{s:s?}", "size", largest ? object_annotation(claim, largest) : NULL);
    return (struct volume_request){.creator = CLAIMS_CREATOR,
                                   .parameters = json_at(class, "parameters"),
                                   .block = wants_block(claim),
                                   .bytes = object_bytes(claim, CLAIM_REQUEST),
                                   .limit_bytes = object_bytes(limit, "size")};
}

orlop_status claim_secret_names(const struct claims *claims, json_t *claim,
                                const struct volume_request *request, json_t **names,
                                struct error *error)
{
    CLEANUP(record_clear) struct record record = {0};
    const struct registry *registry = claims->node->registry;
    spec_resolve_stored(registry, request->parameters, request->block, &record, error);
    return pool_takes_secrets(map_get(&registry->instances, record.pool))
               ? secret_names_resolve(request->parameters, claim, request->id, names, error)
               : ORLOP_OK;
}

json_t *claim_bound_volume(const struct claims *claims, json_t *claim)
{
    json_auto_t *pv =
        objects_get(claims->objects, KIND_VOLUME, NULL, json_text_at(claim, "spec.volumeName"));
    return pv_is_bound_to(pv, claim) ? json_incref(pv) : NULL;
}

bool claim_awaits_provisioning(const struct claims *claims, json_t *claim)
{
    const char *node = object_annotation(claim, ANNOTATION_SELECTED_NODE);
    bool begun = object_has_finalizer(claim, FINALIZER_PROVISIONING);
    if ((!claim_wants_volume(claim) && !begun) ||
        !text_equal(claim_provisioner(claim), claims->runtime->driver_name))
        return false;
    const struct lead *lead = claim_lead(claims, claim);
    if (lead || begun)
        return lead ? lead_is_active(lead) : leads_any(claims, lead_is_active);
    return !claims->shared || text_empty(node) || text_equal(node, claims->runtime->node_name) ||
           claim_has_origin(claims, claim);
}

bool claim_wants_volume(json_t *claim)
{
    return text_empty(json_text_at(claim, "spec.volumeName")) && !object_is_deleting(claim);
}

/* The nodes that a PersistentVolume's affinity names. */
struct named_nodes {
    const char *first;
    bool several;
    /* The one that was looked for is among them. */
    bool found;
    /* Whether any node is named by host name; and whether this one is, by a host name that is not
     * its Node's name. */
    bool by_hostname;
    bool by_own_hostname;
};

static void note_node(const struct claims *claims, struct named_nodes *named, const char *key,
                      const char *node, const char *wanted)
{
    const char *own = claims->runtime->node_name;
    if (text_equal(key, HOST_LABEL)) {
        named->by_hostname = true;
        if (text_equal(node, claims->own_node.hostname) && !text_equal(node, own)) {
            named->by_own_hostname = true;
            node = own;
        }
    }
    named->first = text_or(named->first, node);
    named->several |= !text_equal(node, named->first);
    named->found |= text_equal(node, wanted);
}

static struct named_nodes nodes_of(const struct claims *claims, json_t *pv, const char *wanted)
{
    json_t *terms = json_at(pv, "spec.nodeAffinity.required.nodeSelectorTerms");
    struct named_nodes named = {0};
    for (size_t i = 0; i < json_array_size(terms); i++) {
        json_t *expressions = json_object_get(json_array_get(terms, i), "matchExpressions");
        for (size_t j = 0; j < json_array_size(expressions); j++) {
            json_t *expression = json_array_get(expressions, j);
            const char *key = json_text_of(expression, "key");
            json_t *values = json_object_get(expression, "values");
            if ((!text_equal(key, claims->topology_key) && !text_equal(key, HOST_LABEL)) ||
                !text_equal(text_or(json_text_of(expression, "operator"), "In"), "In"))
                continue;
            for (size_t k = 0; k < json_array_size(values); k++)
                note_node(claims, &named, key, json_string_value(json_array_get(values, k)),
                          wanted);
        }
    }
    return named;
}

/* The driver's label counts as this node's name: a Node lacks it until the driver registers. */
static const char *node_label(const struct claims *claims, json_t *node, const char *key)
{
    const char *value = json_text_of(json_at(node, "metadata.labels"), key);
    bool is_name = text_equal(key, claims->topology_key) || (!value && text_equal(key, HOST_LABEL));
    return is_name ? claims->runtime->node_name : value;
}

bool class_allows_node(const struct claims *claims, json_t *class, json_t *node)
{
    json_t *terms = json_at(class, "allowedTopologies");
    for (size_t i = 0; i < json_array_size(terms); i++) {
        json_t *expressions = json_object_get(json_array_get(terms, i), "matchLabelExpressions");
        bool matches = json_array_size(expressions) > 0;
        for (size_t j = 0; matches && j < json_array_size(expressions); j++) {
            json_t *expression = json_array_get(expressions, j);
            const char *value =
                node_label(claims, node, text_or(json_text_of(expression, "key"), ""));
            matches = value && json_array_has_text(json_object_get(expression, "values"), value);
        }
        if (matches)
            return true;
    }
    return json_array_size(terms) == 0;
}

const char *pv_handle(json_t *pv)
{
    return json_text_at(pv, "spec.csi.volumeHandle");
}

bool pv_has_our_driver(const struct claims *claims, json_t *pv)
{
    return text_equal(json_text_at(pv, "spec.csi.driver"), claims->runtime->driver_name) &&
           !text_empty(pv_handle(pv));
}

const char *pv_node(const struct claims *claims, json_t *pv)
{
    const char *server = object_annotation(pv, ANNOTATION_SERVED_BY);
    struct named_nodes named = nodes_of(claims, pv, server);
    bool only_here = !named.several && text_equal(named.first, claims->runtime->node_name);
    /* Other nodes cannot check a host name, so they trust the served-by annotation. */
    if (server && (named.found || (named.by_hostname && !only_here)))
        return server;
    return named.several || named.by_own_hostname ? NULL : named.first;
}

bool pv_names_a_hostname(const struct claims *claims, json_t *pv)
{
    return nodes_of(claims, pv, NULL).by_hostname;
}

bool pv_names_this_node(const struct claims *claims, json_t *pv)
{
    return nodes_of(claims, pv, claims->runtime->node_name).found;
}

const char *pv_pool(json_t *pv)
{
    return text_or(object_annotation(pv, ANNOTATION_MOVED_TO),
                   json_text_of(json_at(pv, "spec.csi.volumeAttributes"), "pool"));
}

bool pv_deletes_storage(json_t *pv)
{
    return text_equal(json_text_at(pv, "spec.persistentVolumeReclaimPolicy"), "Delete");
}

/* With a store of its own, all of this driver's volumes are here, even if the host was renamed. */
bool pv_is_here(const struct claims *claims, json_t *pv)
{
    const struct lead *lead = pv_lead(claims, pv);
    if (lead)
        return lead_is_held(lead) || node_volume(claims->node, pv_handle(pv)) ||
               attachment_of(claims, object_name(pv), claims->runtime->node_name);
    return pv_has_our_driver(claims, pv) &&
           (!claims->shared || text_equal(pv_node(claims, pv), claims->runtime->node_name));
}

bool pv_claim_is_gone(json_t *pv)
{
    return !text_empty(json_text_at(pv, "spec.claimRef.uid")) &&
           (object_in_phase(pv, "Released") || object_in_phase(pv, "Failed"));
}

bool pv_is_bound_to(json_t *pv, json_t *claim)
{
    return pv && claim && text_equal(json_text_at(pv, "spec.claimRef.uid"), object_uid(claim));
}

struct volume *pv_volume(const struct claims *claims, json_t *pv)
{
    struct volume *volume =
        pv_is_here(claims, pv) ? node_volume(claims->node, pv_handle(pv)) : NULL;
    return volume && volume->record.phase != PHASE_CREATING ? volume : NULL;
}

const char *pv_named_by_handle(const struct claims *claims, const char *handle, const char *except)
{
    const char *name = NULL;
    json_t *present = NULL;
    json_object_foreach (json_object_get(claims->names, text_or(handle, "")), name, present) {
        if (!text_equal(name, except))
            return name;
    }
    return NULL;
}

struct volume_request pv_adoption(json_t *pv)
{
    json_t *given = json_at(pv, "spec.csi.volumeAttributes");
    struct volume_request request = {
        .creator = CLAIMS_CREATOR,
        .id = pv_handle(pv),
        .handle = text_or(json_text_of(given, PARAMETER_HANDLE), pv_handle(pv)),
        .parameters = given ? json_copy(given) : json_object(),
        .attributes = json_object(),
        .secret_names = secret_names_of_volume(pv),
        .block = wants_block(pv),
        .bytes = object_bytes(pv, VOLUME_CAPACITY)};
    const char *fs_type = json_text_at(pv, "spec.csi.fsType");
    if (!text_empty(fs_type))
        json_object_set_new(request.parameters, PARAMETER_CSI_FS_TYPE, json_string(fs_type));
    if (pv_pool(pv) && json_object_set_new(request.parameters, "pool", json_string(pv_pool(pv))))
        json_decref(TAKE(request.parameters));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (given, key, value) {
        if (text_starts(key, PARAMETER_ATTRIBUTE))
            json_object_set(request.attributes, key + strlen(PARAMETER_ATTRIBUTE), value);
    }
    return request;
}

void adoption_clear(struct volume_request *request)
{
    json_decref(request->parameters);
    json_decref(request->attributes);
    json_decref(request->secret_names);
}

/* Enough to find the storage again from the PersistentVolume alone. */
json_t *claims_volume_context(const struct record *record)
{
    json_auto_t *attributes = record->parameters ? json_copy(record->parameters) : json_object();
    int failed = json_object_set_new(attributes, "pool", json_string(record->pool));
    if (!text_equal(record->handle, record->id))
        failed |= json_object_set_new(attributes, PARAMETER_HANDLE, json_string(record->handle));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (record->attributes, key, value) {
        AUTO_FREE char *full = text_format(PARAMETER_ATTRIBUTE "%s", key);
        failed |= json_object_set(attributes, full, value);
    }
    return failed ? NULL : json_incref(attributes);
}

json_t *pv_build(const struct claims *claims, const char *name, const struct record *record)
{
    const struct instance *pool = map_get(&claims->node->registry->instances, record->pool);
    json_t *affinity =
        pool_is_shared(pool)
            ? shared_affinity(pool)
            : json_pack("{s:{s:[{s:[{s:s, s:s, s:[s]}]}]}}", "required", "nodeSelectorTerms",
                        "matchExpressions", "key", claims->topology_key, "operator", "In", "values",
                        claims->runtime->node_name);
    json_t *source = json_pack("{s:s, s:s, s:s*, s:o}", "driver", claims->runtime->driver_name,
                               "volumeHandle", record->id, "fsType", record->fs_type,
                               "volumeAttributes", claims_volume_context(record));
    json_t *metadata = json_pack("{s:s, s:{s:s, s:s*}}", "name", name, "annotations",
                                 ANNOTATION_PROVISIONED_BY, claims->runtime->driver_name,
                                 ANNOTATION_SHARED, pool_is_shared(pool) ? "true" : NULL);
    json_t *spec = json_pack("{s:{s:s}, s:s, s:o, s:o}", "capacity", "storage",
                             quantity_format((int64_t)record->bytes).text, "volumeMode",
                             record->form == FORM_BLOCK ? "Block" : "Filesystem", "csi", source,
                             "nodeAffinity", affinity);
    if (json_is_null(json_at(spec, "nodeAffinity")))
        json_object_del(spec, "nodeAffinity");
    json_auto_t *pv = json_pack("{s:s, s:s, s:o, s:o}", "apiVersion", "v1", "kind", KIND_VOLUME,
                                "metadata", metadata, "spec", spec);
    return secret_names_to_volume(record->secret_names, pv) ? TAKE(pv) : NULL;
}

json_t *pv_build_for(const struct claims *claims, json_t *claim, json_t *class,
                     const struct record *record)
{
    const char *policy = text_or(json_text_at(class, "reclaimPolicy"), "Delete");
    json_auto_t *pv = pv_build(claims, record->id, record);
    json_t *reference =
        json_pack("{s:s, s:s, s:s, s:s, s:s*}", "apiVersion", "v1", "kind", KIND_CLAIM, "namespace",
                  object_namespace(claim), "name", object_name(claim), "uid", object_uid(claim));
    json_t *binding =
        json_pack("{s:O, s:s, s:s, s:O*, s:o}", "accessModes", json_at(claim, "spec.accessModes"),
                  "storageClassName", object_name(class), "persistentVolumeReclaimPolicy", policy,
                  "mountOptions", json_at(class, "mountOptions"), "claimRef", reference);
    if (json_object_update_new(json_at(pv, "spec"), binding) != 0 ||
        (text_equal(policy, "Delete") &&
         !json_put_at(pv, "metadata.finalizers", json_pack("[s]", FINALIZER_PROVISIONER))))
        return NULL;
    return json_incref(pv);
}

void mount_options_join(json_t *given, struct buffer *options)
{
    for (size_t i = 0; i < json_array_size(given); i++)
        buffer_join(options, ",", text_or(json_string_value(json_array_get(given, i)), "defaults"));
}
