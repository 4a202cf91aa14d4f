#include "node/spec.h"

#include "config/settings.h"
#include "plugin/routing.h"

/* Kubernetes' sidecars add keys of their own, and so does orlop to the volumes that it makes. */
static bool is_bookkeeping(const char *key)
{
    return text_starts(key, "csi.storage.k8s.io/") || text_starts(key, "storage.kubernetes.io/") ||
           text_equal(key, PARAMETER_HANDLE) || text_starts(key, PARAMETER_ATTRIBUTE);
}

static const char *parameter(json_t *parameters, const char *key)
{
    return text_or(json_text_of(parameters, key), NULL);
}

/* Copies into `kept` the parameters that later calls need. */
static orlop_status check_parameters(const struct orlop_setting *common,
                                     const struct instance *pool, json_t *parameters, json_t *kept,
                                     bool lenient, struct error *error)
{
    static const struct orlop_setting any_text = {""};
    const struct orlop_setting *declared = pool->plugin->parameters;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (parameters, key, value) {
        if (is_bookkeeping(key))
            continue;
        const struct orlop_setting *setting = setting_find(common, key);
        if (!setting)
            setting = setting_find(declared, key);
        if (!setting && lenient)
            setting = &any_text;
        if (!setting)
            return setting_unknown("parameter", key, common, declared, error);
        if (!json_is_string(value))
            return fail(error, ORLOP_INVALID, "the parameter %s must be text: put it in quotes",
                        key);
        int64_t number = 0;
        if (setting_parse(setting, json_string_value(value), &number, error) != ORLOP_OK)
            return fail(error, ORLOP_INVALID, "the parameter %s", error->text);
        if (json_object_set(kept, key, value) != 0)
            return fail_memory(error);
    }
    return settings_complete(declared, kept, "the parameter ", error);
}

static orlop_status choose_filesystem(const struct registry *registry, const struct instance *pool,
                                      json_t *parameters, struct record *record,
                                      struct error *error)
{
    const char *type = parameter(parameters, "fsType");
    const char *csi_type = parameter(parameters, PARAMETER_CSI_FS_TYPE);
    if (type && csi_type && !text_equal(type, csi_type))
        return fail(error, ORLOP_INVALID,
                    "fsType is %s but " PARAMETER_CSI_FS_TYPE " is %s: keep one", type, csi_type);
    type = text_or(type, csi_type);
    if (record->form != FORM_FILESYSTEM || (!type && (record->adopted || record_is_copy(record))))
        return ORLOP_OK;
    struct instance *filesystem = NULL;
    orlop_status status = pool->plugin->volume.stage
                              ? ORLOP_OK
                              : route_filesystem(registry, type, &filesystem, &type, error);
    if (status == ORLOP_OK && !text_replace(&record->fs_type, type))
        return fail_memory(error);
    return status;
}

static orlop_status resolve(const struct registry *registry, json_t *parameters, bool block,
                            bool lenient, struct record *record, struct error *error)
{
    AUTO_FREE struct orlop_pair *pairs = json_to_pairs(parameters);
    record->parameters = json_object();
    if (!pairs || !record->parameters)
        return fail_memory(error);
    const struct orlop_volume_spec spec = {sizeof(spec), block ? ORLOP_SPEC_BLOCK : 0,
                                           parameter(parameters, "type"), pairs};
    const struct orlop_setting *common = registry->additions.parameters;
    struct instance *pool = NULL;
    orlop_status status =
        route_volume(registry, &spec, parameter(parameters, "pool"), &pool, error);
    if (status == ORLOP_OK)
        status = check_parameters(common, pool, parameters, record->parameters, lenient, error);
    if (status != ORLOP_OK)
        return status;
    if (!text_replace(&record->pool, pool->context.name))
        return fail_memory(error);

    record->shared = pool_is_shared(pool);
    bool directory = pool->plugin->volume.form == ORLOP_FORM_DIRECTORY;
    if (block && directory)
        return fail(error, ORLOP_INVALID,
                    "the pool %s holds directories, so it cannot serve volumeMode Block: use "
                    "another class",
                    record->pool);
    record->form = directory ? FORM_DIRECTORY : block ? FORM_BLOCK : FORM_FILESYSTEM;
    const char *largest = largest_size_name(common);
    record->limit_bytes = largest ? (uint64_t)settings_number(common, parameters, largest) : 0;
    return choose_filesystem(registry, pool, parameters, record, error);
}

orlop_status spec_resolve(const struct registry *registry, json_t *parameters, bool block,
                          struct record *record, struct error *error)
{
    return resolve(registry, parameters, block, false, record, error);
}

orlop_status spec_resolve_stored(const struct registry *registry, json_t *parameters, bool block,
                                 struct record *record, struct error *error)
{
    return resolve(registry, parameters, block, true, record, error);
}

uint32_t spec_modes(const struct registry *registry, const struct record *record)
{
    const struct instance *pool = map_get(&registry->instances, record->pool);
    if (!pool_is_shared(pool) || (record->form == FORM_FILESYSTEM && !pool->plugin->volume.stage))
        return 0;
    return pool->reach.modes;
}

orlop_status spec_for_plugin(struct call *call, const struct instance *pool,
                             const struct record *record, struct orlop_volume_spec *spec)
{
    struct orlop_pair *pairs = call_keep(call, json_to_pairs(record->parameters));
    if (!pairs)
        return ORLOP_TRANSIENT;
    struct orlop_pair *end = pairs;
    for (const struct orlop_pair *pair = pairs; pair->key; pair++) {
        if (setting_find(pool->plugin->parameters, pair->key))
            *end++ = *pair;
    }
    *end = (struct orlop_pair){0};
    uint32_t flags = (record->form == FORM_BLOCK ? ORLOP_SPEC_BLOCK : 0U) |
                     (record->scratch ? ORLOP_SPEC_SCRATCH : 0U);
    *spec = (struct orlop_volume_spec){sizeof(*spec), flags, parameter(record->parameters, "type"),
                                       pairs};
    return ORLOP_OK;
}

orlop_status spec_for_filesystem(struct call *call, const struct record *record,
                                 struct orlop_filesystem_spec *spec)
{
    const char *written = text_or(parameter(record->parameters, "mkfsOptions"), "");
    char *text = call_keep(call, strdup(written));
    const char **words = call_keep(call, calloc(strlen(written) / 2 + 2, sizeof(*words)));
    if (!text || !words)
        return ORLOP_TRANSIENT;
    char *rest = NULL;
    for (size_t i = 0; (words[i] = strtok_r(i == 0 ? text : NULL, " \t\n", &rest));)
        i++;
    *spec = (struct orlop_filesystem_spec){.size = sizeof(*spec),
                                           .type = record->fs_type,
                                           .bytes = record->bytes,
                                           .limit_bytes = record->limit_bytes,
                                           .options = words};
    return ORLOP_OK;
}

orlop_status spec_volume(struct call *call, const struct record *record, const char *source,
                         json_t *secrets, struct orlop_volume *volume)
{
    *volume =
        (struct orlop_volume){.size = sizeof(*volume),
                              .handle = record->handle,
                              .bytes = record->bytes,
                              .attributes = call_keep(call, json_to_pairs(record->attributes)),
                              .secrets = call_keep(call, json_to_pairs(secrets)),
                              .source = source,
                              .grant = call_keep(call, json_to_pairs(record->grant))};
    return volume->attributes && volume->secrets && volume->grant ? ORLOP_OK : ORLOP_TRANSIENT;
}

orlop_status spec_plan(struct call *call, const struct registry *registry,
                       const struct record *record, uint64_t *bytes, const char **warning)
{
    *bytes = record->bytes;
    *warning = NULL;
    const struct instance *pool = map_get(&registry->instances, record->pool);
    if (record->form != FORM_FILESYSTEM || pool->plugin->volume.stage)
        return ORLOP_OK;

    struct instance *filesystem = NULL;
    struct orlop_filesystem_spec spec;
    struct orlop_filesystem_plan plan = {.size = sizeof(plan)};
    orlop_status status = spec_for_filesystem(call, record, &spec);
    if (status == ORLOP_OK)
        status = route_filesystem(registry, record->fs_type, &filesystem, &spec.type, &call->error);
    if (status == ORLOP_OK)
        status = INSTANCE_CALL(filesystem, call, filesystem.plan, &spec, &plan);
    *bytes = MAX(*bytes, plan.minimum_bytes);
    *warning = plan.warning;
    return status;
}
