#include "node/restore.h"

#include "node/probe.h"
#include "node/snapshot.h"
#include "plugin/routing.h"
#include "support/kube/quantity.h"

static orlop_status check_fit(struct operation *operation, json_t *label, uint64_t bytes)
{
    const struct record *record = &operation->record;
    bool block = text_equal(json_text_of(label, "form"), volume_form_names[FORM_BLOCK]);
    const char *type = json_text_of(label, "fsType");
    if (block != (record->form == FORM_BLOCK) && !record->source_any_mode)
        return operation_fail(operation, ORLOP_INVALID,
                              "its source has the volumeMode %s: give that",
                              block ? "Block" : "Filesystem");
    if (type && record->fs_type && !text_equal(type, record->fs_type) &&
        !json_true_at(label, "blank"))
        return operation_fail(operation, ORLOP_INVALID,
                              "its source holds %s, not %s: use a class whose fsType is %s", type,
                              record->fs_type, type);
    if (operation->most_bytes && bytes > operation->most_bytes)
        return operation_fail(operation, ORLOP_INFEASIBLE,
                              "its source has %s: ask for that at least",
                              quantity_format((int64_t)bytes).text);
    return ORLOP_OK;
}

static orlop_status separate_attached(struct operation *operation, struct instance *plugin,
                                      const char *type, const char *source_uuid)
{
    struct signature found;
    struct orlop_filesystem filesystem = {sizeof(filesystem), 0, type, operation->source};
    orlop_status status = device_probe(operation->source, &found, &operation->call.error);
    if (status != ORLOP_OK || !text_equal(found.type, type) ||
        (source_uuid && !text_equal(found.uuid, source_uuid)))
        return status;
    status = device_size(operation->source, &filesystem.device_bytes, &operation->call.error);
    return status == ORLOP_OK
               ? INSTANCE_CALL(plugin, &operation->call, filesystem.separate, &filesystem)
               : status;
}

/* Lets the filesystem's plugin make the copy fit to be mounted beside its original. */
static orlop_status separate(struct operation *operation, const struct orlop_volume_result *made,
                             const char *type, const char *source_uuid)
{
    struct record *record = &operation->record;
    struct instance *plugin = NULL;
    if (!type || record->form != FORM_FILESYSTEM || operation->pool->plugin->volume.stage ||
        route_filesystem(operation->registry, type, &plugin, &type, &operation->call.error) ||
        !plugin->plugin->filesystem.separate)
        return ORLOP_OK;
    json_decref(record->attributes);
    record->attributes = json_from_pairs(made->attributes);
    record->bytes = made->bytes;
    if (!record->attributes || !text_replace(&record->handle, made->handle))
        return fail_memory(&operation->call.error);
    orlop_status status = step_attach(operation);
    if (status == ORLOP_OK)
        status = separate_attached(operation, plugin, type, source_uuid);
    struct error cause = operation->call.error;
    orlop_status detached = step_detach(operation);
    operation->outcome.source = NULL;
    return status == ORLOP_OK ? detached : operation_fail(operation, status, "%s", cause.text);
}

static orlop_status create_blank(struct operation *operation, struct orlop_volume_create *request,
                                 struct orlop_volume_result *result, const char *type)
{
    struct record *record = &operation->record;
    if (!record->fs_type && record->form == FORM_FILESYSTEM &&
        !text_replace(&record->fs_type, type))
        return fail_memory(&operation->call.error);
    operation->outcome.fs_type = record->fs_type;
    record->bytes = request->bytes;
    orlop_status status = spec_plan(&operation->call, operation->registry, record, &request->bytes,
                                    &operation->outcome.warning);
    return status == ORLOP_OK ? POOL_CALL(operation, create, request, result) : status;
}

static orlop_status restore_from(struct operation *operation, const char *name,
                                 struct orlop_volume_create *request,
                                 struct orlop_volume_result *result)
{
    const struct record *record = &operation->record;
    json_auto_t *label = NULL;
    struct orlop_snapshot found;
    orlop_status status =
        snapshot_find(operation->pool, &operation->call, name, false, &found, &label);
    /* If the snapshot is gone, an earlier attempt may still have made the whole volume. */
    bool gone = status == ORLOP_NOT_FOUND && !found.name;
    operation->outcome.backend_asked = status == ORLOP_OK || status == ORLOP_NOT_FOUND;
    if (status == ORLOP_OK)
        status = check_fit(operation, label, found.bytes);
    if (status != ORLOP_OK && !gone)
        return status;
    request->bytes = MAX(record->bytes, found.bytes);
    const char *type = text_or(json_text_of(label, "fsType"), record->fs_type);
    if (json_true_at(label, "blank"))
        return create_blank(operation, request, result, type);

    status = POOL_COPY(operation, restore, request, name, result);
    if (status != ORLOP_OK)
        return status;
    result->flags &= ~(uint32_t)ORLOP_VOLUME_MAY_FORMAT;
    if (type && record->form == FORM_FILESYSTEM &&
        !(operation->outcome.fs_type = operation_keep_text(operation, type)))
        return ORLOP_UNCERTAIN;
    /* One that is only being finished so that it can be destroyed is never mounted. */
    bool usable = operation->destroying || operation->rolling_back ||
                  separate(operation, result, type, json_text_of(label, "fsUuid")) == ORLOP_OK;
    return usable ? ORLOP_OK : ORLOP_UNCERTAIN;
}

orlop_status restore_volume(struct operation *operation, struct orlop_volume_create *request,
                            struct orlop_volume_result *result)
{
    const struct record *record = &operation->record;
    struct snapshot_id id = {.name = snapshot_name_for_clone(record->id)};
    orlop_status status = record->source_volume ? ORLOP_OK
                                                : snapshot_id_parse(record->source_snapshot, NULL,
                                                                    &id, &operation->call.error);
    if (status == ORLOP_OK)
        status = restore_from(operation, id.name.text, request, result);
    if (!record->source_volume || status == ORLOP_UNCERTAIN || status == ORLOP_UNSUPPORTED)
        return status;
    struct error cause = operation->call.error;
    if (POOL_CALL(operation, snapshot_destroy, id.name.text) != ORLOP_OK)
        return ORLOP_UNCERTAIN;
    operation->call.error = cause;
    return status;
}
