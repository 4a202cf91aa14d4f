/* The steps that are the volume plugin's work. */
#include "node/clearance.h"
#include "node/consent.h"
#include "node/holders.h"
#include "node/probe.h"
#include "node/restore.h"
#include "node/secrets.h"
#include "support/kube/quantity.h"

#include <inttypes.h>

/* Copies the plugin's description to the outcome. */
static orlop_status take_result(struct operation *operation,
                                const struct orlop_volume_result *result, uint64_t least)
{
    struct outcome *outcome = &operation->outcome;
    json_auto_t *handle = json_string(result->handle);
    outcome->attributes = json_from_pairs(result->attributes);
    if (text_empty(result->handle) || !handle || !outcome->attributes || result->bytes < least)
        return operation_fail(operation, ORLOP_UNCERTAIN,
                              "%s described the volume with no handle, with text that is not "
                              "UTF-8, or as smaller than was asked",
                              operation->record.pool);
    outcome->handle = call_keep(&operation->call, strdup(result->handle));
    outcome->bytes = result->bytes;
    outcome->flags = result->flags;
    if (!text_empty(result->label))
        outcome->label = operation_keep_text(operation, result->label);
    return outcome->handle ? ORLOP_OK : ORLOP_UNCERTAIN;
}

/* Whether the pool can show that it has no volume of this name. */
static bool is_absent(struct operation *operation, const char *name)
{
    struct orlop_volume_result result;
    return operation->pool->plugin->volume.adopt &&
           operation_adopt(operation, name, &result) == ORLOP_NOT_FOUND;
}

/* Destroys a volume that came out above the limit. Only for one that this very step has made. */
static orlop_status undo_oversized(struct operation *operation,
                                   const struct orlop_volume_result *made)
{
    struct orlop_volume volume;
    if (operation_volume(operation, &volume) != ORLOP_OK)
        return ORLOP_UNCERTAIN;
    volume.handle = made->handle;
    volume.bytes = made->bytes;
    volume.attributes = made->attributes;
    if (POOL_CALL(operation, destroy, &volume) != ORLOP_OK)
        return ORLOP_UNCERTAIN;
    return operation_fail(operation, ORLOP_INFEASIBLE,
                          "the pool %s rounds this size up to %" PRIu64 " bytes, above the limit",
                          operation->record.pool, made->bytes);
}

static orlop_status step_create(struct operation *operation)
{
    const struct record *record = &operation->record;
    const struct safe_name name = safe_name(record->id);
    struct orlop_volume_spec spec;
    struct orlop_volume_create request = {
        .size = sizeof(request),
        .name = name.text,
        .spec = &spec,
        .label = record->label,
        .secrets = call_keep(&operation->call, json_to_pairs(operation->secrets))};
    if (!request.secrets)
        return ORLOP_TRANSIENT;
    orlop_status status = spec_for_plugin(&operation->call, operation->pool, record, &spec);
    struct orlop_volume_result result = {.size = sizeof(result)};
    if (status == ORLOP_OK && record_is_copy(record)) {
        status = restore_volume(operation, &request, &result);
        return status == ORLOP_OK ? take_result(operation, &result, record->bytes) : status;
    }
    if (status == ORLOP_OK)
        status = spec_plan(&operation->call, operation->registry, record, &request.bytes,
                           &operation->outcome.warning);
    if (status != ORLOP_OK)
        return status;
    if (operation->most_bytes && request.bytes > operation->most_bytes)
        return operation_fail(operation, ORLOP_INFEASIBLE, "%s needs at least %s, above the limit",
                              record->fs_type, quantity_approximate(request.bytes).text);
    if (!operation->pool->plugin->volume.create)
        return operation_fail(operation, ORLOP_UNSUPPORTED, "%s cannot create volumes",
                              record->pool);

    bool is_new = operation->most_bytes && is_absent(operation, name.text);
    operation->outcome.backend_asked = true;
    status = POOL_CALL(operation, create, &request, &result);
    if (status == ORLOP_OK && is_new && text_equal(result.handle, name.text) &&
        result.bytes > operation->most_bytes)
        return undo_oversized(operation, &result);
    return status == ORLOP_OK ? take_result(operation, &result, request.bytes) : status;
}

static bool created(struct volume *volume, UNUSED const struct action *action,
                    const struct outcome *outcome)
{
    struct record *record = &volume->record;
    if (!text_replace(&record->handle, outcome->handle) ||
        !text_replace(&volume->warning, outcome->warning))
        return false;
    json_decref(record->attributes);
    record->attributes = json_incref(outcome->attributes);
    record->phase = PHASE_READY;
    record->bytes = outcome->bytes;
    record->unenforced = outcome->flags & ORLOP_VOLUME_UNENFORCED;
    record->format = outcome->flags & ORLOP_VOLUME_MAY_FORMAT ? FORMAT_BLANK : FORMAT_DONE;
    record->filesystem_bytes = record->adopted || record_is_copy(record) ? 0 : record->bytes;
    volume->dirty = true;
    return true;
}

/* The record is dropped, unless some attempt may have left storage behind. */
static void creation_failed(struct volume *volume, UNUSED const struct action *action,
                            const struct outcome *outcome)
{
    orlop_status status = outcome->status;
    bool refused = outcome->backend_asked && status != ORLOP_FINAL && status != ORLOP_TRANSIENT &&
                   status != ORLOP_UNCERTAIN && status != ORLOP_CANCELLED;
    volume->maybe_created |= status == ORLOP_UNCERTAIN;
    if (volume->record.adopted || refused || !volume->maybe_created)
        volume->record.phase = PHASE_GONE;
}

const struct step_type create_step = {
    .name = "create",
    .retry = RETRY_BY_CALLER,
    .needs_pool = true,
    .moves_volume = true,
    .secret = SECRET_PROVISIONER,
    .run = step_create,
    .succeeded = created,
    .failed = creation_failed,
};

static orlop_status step_adopt(struct operation *operation)
{
    const struct record *record = &operation->record;
    struct orlop_volume recorded;
    orlop_status status = operation_volume(operation, &recorded);
    if (status != ORLOP_OK)
        return status;

    struct orlop_volume_result result = {.size = sizeof(result)};
    if (operation->pool->plugin->volume.adopt) {
        status = operation_adopt(operation, record->handle, &result);
    } else {
        result.bytes = record->bytes;
        result.attributes = recorded.attributes;
    }
    result.handle = text_or(result.handle, record->handle);
    /* Storage with no size of its own, such as a plain directory, is as large as it is said to be.
     */
    if (result.bytes == 0)
        result.bytes = record->bytes;
    return status == ORLOP_OK ? take_result(operation, &result, 0) : status;
}

/* Two names for one piece of storage would let it be mounted twice, or destroyed while in use. */
static orlop_status refuse_second_name(struct operation *operation)
{
    const struct volume *other = node_volume_by_handle(
        operation->volume->node, operation->record.pool, operation->outcome.handle);
    if (!other)
        return ORLOP_OK;
    return operation_fail(operation, ORLOP_EXISTS,
                          "that storage is the volume %s already: give that as the volumeHandle",
                          other->record.id);
}

const struct step_type adopt_step = {
    .name = "adopt",
    .retry = RETRY_BY_CALLER,
    .needs_pool = true,
    .moves_volume = true,
    .secret = SECRET_PROVISIONER,
    .run = step_adopt,
    .confirm = refuse_second_name,
    .succeeded = created,
    .failed = creation_failed,
};

orlop_status step_attach(struct operation *operation)
{
    struct orlop_volume volume;
    struct orlop_volume_attached result = {.size = sizeof(result)};
    orlop_status status = clearance_take(operation);
    if (status == ORLOP_OK)
        status = operation_volume(operation, &volume);
    if (status == ORLOP_OK)
        status = POOL_CALL(operation, attach, &volume, &result);
    if (status != ORLOP_OK)
        return status;
    if (text_empty(result.source))
        return operation_fail(operation, ORLOP_UNCERTAIN, "%s attached the volume, but not where",
                              operation->record.pool);
    operation->source = call_keep(&operation->call, strdup(result.source));
    operation->source_fresh = true;
    operation->source_flags = result.flags;
    operation->outcome.source = operation->source;
    operation->outcome.source_flags = result.flags;
    return operation->source ? ORLOP_OK : ORLOP_UNCERTAIN;
}

static bool attached(struct volume *volume, UNUSED const struct action *action,
                     UNUSED const struct outcome *outcome)
{
    volume->attached = PRESENT;
    return true;
}

static void attach_failed(struct volume *volume, UNUSED const struct action *action,
                          const struct outcome *outcome)
{
    presence_after_failure(&volume->attached, outcome->status);
}

const struct step_type attach_step = {
    .name = "attach",
    .retry = RETRY_MOUNTING,
    .needs_pool = true,
    .moves_volume = true,
    .attaches = true,
    .secret = SECRET_STAGE,
    .run = step_attach,
    .succeeded = attached,
    .failed = attach_failed,
    .fails_waiter = waiter_needs_setup,
};

orlop_status operation_grow_device(struct operation *operation, uint64_t bytes)
{
    struct path_info source;
    struct orlop_volume volume;
    orlop_status status = operation_source(operation, &source);
    if (status == ORLOP_OK)
        status = operation_volume(operation, &volume);
    if (status == ORLOP_OK && operation->pool->plugin->volume.grow)
        status = POOL_CALL(operation, grow, &volume, NULL);
    uint64_t measured = 0;
    if ((status != ORLOP_OK && status != ORLOP_UNSUPPORTED) ||
        device_size(operation->source, &measured, &operation->call.error) != ORLOP_OK)
        return ORLOP_UNCERTAIN;
    if (measured < bytes)
        return operation_fail(operation, ORLOP_UNCERTAIN, "the storage grew, but %s still has %s",
                              operation->source, quantity_approximate(measured).text);
    return ORLOP_OK;
}

/* For storage that another agent has grown. */
static orlop_status measure_again(struct operation *operation)
{
    struct orlop_volume_result result;
    orlop_status status = operation_adopt(operation, operation->record.handle, &result);
    operation->outcome.bytes = result.bytes ? result.bytes : operation->action.bytes;
    if (status == ORLOP_OK && operation->outcome.bytes < operation->action.bytes)
        return operation_fail(operation, ORLOP_TRANSIENT,
                              "the storage still has %s, and only the agent that holds its pool's "
                              "Lease grows it",
                              quantity_approximate(result.bytes).text);
    return status;
}

static orlop_status step_expand(struct operation *operation)
{
    if (!operation->leads)
        return measure_again(operation);
    if (!operation->pool->plugin->volume.expand)
        return operation_fail(operation, ORLOP_UNSUPPORTED, "volumes of the pool %s cannot grow",
                              operation->record.pool);
    struct orlop_volume volume;
    const struct orlop_volume_size wanted = {sizeof(wanted), 0, operation->action.bytes};
    struct orlop_volume_size result = {.size = sizeof(result)};
    orlop_status status = operation_volume(operation, &volume);
    if (status == ORLOP_OK)
        status = POOL_CALL(operation, expand, &volume, &wanted, &result);
    if (status != ORLOP_OK)
        return status;
    if (result.bytes < wanted.bytes)
        return operation_fail(operation, ORLOP_UNCERTAIN, "%s reported success at only %s",
                              operation->record.pool, quantity_approximate(result.bytes).text);
    operation->outcome.bytes = result.bytes;
    /* A local raw device gets no grow step, so this is where its new size is checked. */
    if (operation->record.form == FORM_BLOCK && operation->source && !operation->record.shared)
        return operation_grow_device(operation, result.bytes);
    return ORLOP_OK;
}

static bool expanded(struct volume *volume, UNUSED const struct action *action,
                     const struct outcome *outcome)
{
    volume->record.grown_bytes += outcome->bytes - MIN(outcome->bytes, volume->record.bytes);
    volume->record.bytes = outcome->bytes;
    volume->stale = true;
    volume->generation++;
    volume->growing.due = 0;
    return true;
}

static bool waiter_needs_size(const struct waiter *waiter, const struct action *action)
{
    bool grows = waiter->goal == GOAL_STORAGE || waiter->goal == GOAL_FILESYSTEM;
    return grows && waiter->bytes >= action->bytes;
}

const struct step_type expand_step = {
    .name = "expand",
    .retry = RETRY_BY_CALLER,
    .needs_pool = true,
    .urgent = true,
    .secret = SECRET_EXPAND,
    .run = step_expand,
    .succeeded = expanded,
    .fails_waiter = waiter_needs_size,
};

static orlop_status step_label(struct operation *operation)
{
    struct orlop_volume volume;
    orlop_status status = consent_by_label(operation);
    if (status == ORLOP_OK)
        status = operation_volume(operation, &volume);
    if (status == ORLOP_OK && operation->pool->plugin->volume.relabel)
        status = POOL_CALL(operation, relabel, &volume, operation->new_label);
    if (status == ORLOP_OK)
        operation->outcome.label = operation->new_label;
    return status;
}

static bool prepare_label(struct operation *operation, const struct volume *volume)
{
    operation->new_label = call_keep(&operation->call, strdup(volume->new_label));
    return operation->new_label;
}

/* After a conflict the record has the storage's label, and whoever asked for the new one decides
 * again. */
static void label_failed(struct volume *volume, UNUSED const struct action *action,
                         const struct outcome *outcome)
{
    if (outcome->status == ORLOP_CONFLICT)
        free(TAKE(volume->new_label));
}

const struct step_type label_step = {
    .name = "label",
    .retry = RETRY_LABELING,
    .needs_pool = true,
    .secret = SECRET_PROVISIONER,
    .run = step_label,
    .prepare = prepare_label,
    .failed = label_failed,
    .fails_waiter = waiter_is_unaffected,
};

orlop_status step_detach(struct operation *operation)
{
    if (!operation->pool->plugin->volume.detach)
        return clearance_return(operation);
    /* Detaching for a deletion may discard the only copy of the data, so the plugin is told of the
     * deletion only if the labels agree. If they differ, the destroy step reports that. */
    if (operation->destroying && consent_by_label(operation) != ORLOP_OK) {
        operation->destroying = false;
        operation->outcome.label = NULL;
    }
    struct orlop_volume volume;
    orlop_status status = operation_volume(operation, &volume);
    if (status == ORLOP_OK)
        status = POOL_CALL(operation, detach, &volume);
    if (status == ORLOP_IN_USE && operation->record.form != FORM_DIRECTORY) {
        struct error refusal = operation->call.error;
        if (operation->source || (!operation->record.shared && step_attach(operation) == ORLOP_OK))
            holders_blame_device(operation->source, &refusal);
        operation->call.error = refusal;
    }
    return status == ORLOP_OK || status == ORLOP_NOT_FOUND ? clearance_return(operation) : status;
}

static bool detached(struct volume *volume, UNUSED const struct action *action,
                     UNUSED const struct outcome *outcome)
{
    volume->attached = ABSENT;
    volume->revoked = false;
    free(TAKE(volume->source));
    volume->dirty |= volume->record.grant_id != NULL;
    return record_set_grant(&volume->record, NULL, NULL);
}

static void detach_failed(struct volume *volume, UNUSED const struct action *action,
                          UNUSED const struct outcome *outcome)
{
    volume->attached = MAYBE;
}

const struct step_type detach_step = {
    .name = "detach",
    .retry = RETRY_MOUNTING,
    .needs_pool = true,
    .moves_volume = true,
    .tears_down = true,
    .run = step_detach,
    .succeeded = detached,
    .failed = detach_failed,
    .fails_waiter = waiter_needs_teardown,
};

static orlop_status step_destroy(struct operation *operation)
{
    struct orlop_volume volume;
    bool unused = true;
    orlop_status status = operation->rolling_back ? consent_to_roll_back(operation, &unused)
                                                  : consent_to_destroy(operation);
    operation->outcome.was_used = status == ORLOP_OK && !unused;
    if (operation->outcome.was_used)
        return operation_fail(operation, ORLOP_EXISTS,
                              "its claim is gone, but it may hold data, and is kept: see orlop "
                              "recover");
    /* Storage that is gone may still have left something for its plugin to remove. */
    if (status == ORLOP_OK || status == ORLOP_NOT_FOUND)
        status = operation_volume(operation, &volume);
    if (status == ORLOP_OK)
        status = POOL_CALL(operation, destroy, &volume);
    return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
}

static bool destroyed(struct volume *volume, UNUSED const struct action *action,
                      UNUSED const struct outcome *outcome)
{
    volume->record.phase = PHASE_GONE;
    return true;
}

static void destroy_failed(struct volume *volume, UNUSED const struct action *action,
                           const struct outcome *outcome)
{
    volume->record.used |= outcome->was_used;
    if (outcome->status == ORLOP_UNCERTAIN) {
        volume->maybe_destroyed = true;
        return;
    }
    /* The backend has done nothing, so the deletion can still be called off. */
    volume->record.phase = PHASE_READY;
    volume->attached = outcome->status == ORLOP_IN_USE ? MAYBE : ABSENT;
    volume->dirty = true;
}

const struct step_type destroy_step = {
    .name = "destroy",
    .retry = RETRY_MOUNTING,
    .needs_pool = true,
    .moves_volume = true,
    .secret = SECRET_PROVISIONER,
    .run = step_destroy,
    .succeeded = destroyed,
    .failed = destroy_failed,
};
