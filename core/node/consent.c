#include "node/consent.h"

#include "node/probe.h"
#include "support/base/file.h"

/* Whether the pool's `adopt` can say if the volume was ever used. Either the pool remembers that,
 * or it creates nothing and so examines the storage afresh on every call. */
static bool pool_can_tell(const struct operation *operation)
{
    const struct orlop_volume_ops *ops = &operation->pool->plugin->volume;
    return ops->adopt && ((ops->flags & ORLOP_POOL_REMEMBERS_USE) || !ops->create);
}

static orlop_status ask_pool(struct operation *operation, bool *unused)
{
    struct orlop_volume_result result;
    orlop_status status = operation_adopt(operation, operation->record.handle, &result);
    *unused = status == ORLOP_OK && (result.flags & ORLOP_VOLUME_MAY_FORMAT);
    /* ORLOP_INVALID means that the pool examined the storage and refused its content, so it is not
     * unused. Any other failure leaves the question open. */
    return status == ORLOP_INVALID ? ORLOP_OK : status;
}

/* Sets `empty` if the attached volume shows no content. A raw one may hold data that has no
 * signature, so its ends must read as zeroes too. */
static orlop_status shows_nothing(struct operation *operation, bool *empty)
{
    if (operation->record.form == FORM_DIRECTORY) {
        AUTO_CLOSEDIR DIR *folder = opendir(operation->source);
        errno = 0;
        *empty = folder && !folder_next(folder) && errno == 0;
        return ORLOP_OK;
    }
    struct signature signature;
    orlop_status status = device_probe(operation->source, &signature, &operation->call.error);
    *empty = status == ORLOP_OK && !signature.type[0] &&
             (operation->record.form == FORM_FILESYSTEM || signature.is_zeroed);
    return status;
}

orlop_status consent_to_format(struct operation *operation, bool *blank)
{
    bool told = pool_can_tell(operation);
    *blank = true;
    orlop_status status = told ? ask_pool(operation, blank) : ORLOP_OK;
    /* A signature is overwritten only if it is known to come from an unfinished mkfs. */
    bool unfinished = operation->record.format == FORMAT_STARTED && (told || operation->mkfs_tried);
    return status == ORLOP_OK && *blank && !unfinished ? shows_nothing(operation, blank) : status;
}

/* A copy has data from birth. It was never handed over if it still has its first label. */
static orlop_status has_first_label(struct operation *operation, bool *unused)
{
    const struct orlop_volume_ops *ops = &operation->pool->plugin->volume;
    struct orlop_volume_result result = {0};
    orlop_status status = ops->relabel && ops->adopt
                              ? operation_adopt(operation, operation->record.handle, &result)
                              : ORLOP_OK;
    *unused =
        status == ORLOP_OK && result.label && text_equal(result.label, operation->record.label);
    return status;
}

orlop_status consent_to_roll_back(struct operation *operation, bool *unused)
{
    if (record_is_copy(&operation->record) && operation->record.format == FORMAT_DONE)
        return has_first_label(operation, unused);
    if (pool_can_tell(operation))
        return ask_pool(operation, unused);
    orlop_status status = step_attach(operation);
    if (status != ORLOP_OK)
        return status;
    orlop_status looked = shows_nothing(operation, unused);
    /* Storage that could not be examined counts as used. */
    *unused &= looked == ORLOP_OK;
    status = step_detach(operation);
    if (status == ORLOP_OK)
        operation->source = operation->outcome.source = NULL;
    return status == ORLOP_OK && looked == ORLOP_TRANSIENT ? fail_memory(&operation->call.error)
                                                           : status;
}

static orlop_status judge_label(struct operation *operation, const char *label)
{
    const struct record *record = &operation->record;
    if (text_equal(label, record->label))
        return ORLOP_OK;
    json_auto_t *parsed = json_parse(label);
    if (!parsed && errno == ENOMEM)
        return fail_memory(&operation->call.error);
    const char *owner = text_or(json_text_of(parsed, LABEL_VOLUME), record->id);
    if (!text_equal(owner, record->id))
        return operation_fail(operation, ORLOP_FINAL,
                              "%s in the pool %s has the label of the volume %s, and is left "
                              "alone: give each its own name back",
                              record->handle, record->pool, owner);
    operation->outcome.label = label;
    return operation_fail(operation, ORLOP_CONFLICT,
                          "the storage has another label than its record");
}

orlop_status consent_by_label(struct operation *operation)
{
    const struct orlop_volume_ops *ops = &operation->pool->plugin->volume;
    if (!ops->relabel || !ops->adopt)
        return ORLOP_OK;
    struct orlop_volume_result result;
    orlop_status status = operation_adopt(operation, operation->record.handle, &result);
    /* Even if the storage is gone its label may remain, and an attached device may still hold its
     * data. */
    if (status != ORLOP_OK && status != ORLOP_NOT_FOUND)
        return status;
    if (text_empty(result.label))
        return ORLOP_OK;
    const char *label = operation_keep_text(operation, result.label);
    return label ? judge_label(operation, label) : ORLOP_TRANSIENT;
}

orlop_status consent_to_destroy(struct operation *operation)
{
    const struct record *record = &operation->record;
    struct orlop_volume volume;
    struct orlop_health health = {.size = sizeof(health)};
    orlop_status status = consent_by_label(operation);
    if (status != ORLOP_OK || !record->fs_uuid || !operation->pool->plugin->volume.health)
        return status;
    status = operation_volume(operation, &volume);
    if (status == ORLOP_OK)
        status = POOL_CALL(operation, health, &volume, &health);
    struct signature found = {0};
    if (status == ORLOP_OK && health.image)
        status = device_probe(health.image, &found, &operation->call.error);
    if (status != ORLOP_OK || !found.uuid[0] || text_equal(found.uuid, record->fs_uuid))
        return status;
    return operation_fail(operation, ORLOP_FINAL,
                          "%s holds another filesystem than the volume's, and is left alone: move "
                          "it out of the pool, or put the right one back",
                          health.image);
}
