/* The steps that make, mount and grow a volume's filesystem. */
#include "node/consent.h"
#include "node/examine.h"
#include "node/mountpoint.h"
#include "node/ownership.h"
#include "node/probe.h"
#include "node/secrets.h"
#include "plugin/routing.h"
#include "support/kube/quantity.h"

#include <sys/statvfs.h>

struct filesystem {
    struct instance *plugin;
    struct orlop_filesystem public;
};

#define FILESYSTEM_CALL(operation, found, slot, ...)                                               \
    INSTANCE_CALL((found)->plugin, &(operation)->call, filesystem.slot, __VA_ARGS__)

static orlop_status find_filesystem(struct operation *operation, const char *type,
                                    struct filesystem *filesystem)
{
    struct error *error = &operation->call.error;
    filesystem->public =
        (struct orlop_filesystem){.size = sizeof(filesystem->public), .device = operation->source};
    orlop_status status = route_filesystem(operation->registry, type, &filesystem->plugin,
                                           &filesystem->public.type, error);
    return status == ORLOP_OK
               ? device_size(operation->source, &filesystem->public.device_bytes, error)
               : status;
}

static orlop_status step_probe(struct operation *operation)
{
    struct path_info source;
    orlop_status status = operation_source(operation, &source);
    return status == ORLOP_OK ? consent_to_format(operation, &operation->outcome.found_nothing)
                              : status;
}

static void note_format(struct volume *volume, enum format_state format, uint64_t filesystem_bytes)
{
    volume->record.format = format;
    volume->record.filesystem_bytes = filesystem_bytes;
    volume->dirty = true;
    /* Forces the attach before mounting that ORLOP_STATE_UNFORMATTED promises the plugin. */
    if (format == FORMAT_DONE)
        volume->source_fresh = false;
}

static bool probed(struct volume *volume, UNUSED const struct action *action,
                   const struct outcome *outcome)
{
    note_format(volume, outcome->found_nothing ? FORMAT_STARTED : FORMAT_DONE, 0);
    return true;
}

const struct step_type probe_step = {
    .name = "probe",
    .retry = RETRY_MOUNTING,
    .needs_pool = true,
    .moves_volume = true,
    .attaches = true,
    .secret = SECRET_STAGE,
    .run = step_probe,
    .succeeded = probed,
    .fails_waiter = waiter_needs_setup,
};

/* Reads the filesystem's UUID for the record. A failure is ignored, since the next stage reads it
 * again. */
static void note_uuid(struct operation *operation, const char *type)
{
    struct signature found;
    struct error ignored;
    if (device_probe_for(operation->source, type, &found, &ignored) == ORLOP_OK && found.uuid[0])
        operation->outcome.fs_uuid = operation_keep_text(operation, found.uuid);
}

static orlop_status step_format(struct operation *operation)
{
    struct path_info source;
    struct filesystem filesystem;
    struct orlop_filesystem_spec spec;
    orlop_status status = operation_source(operation, &source);
    if (status == ORLOP_OK)
        status = find_filesystem(operation, operation->record.fs_type, &filesystem);
    if (status == ORLOP_OK)
        status = spec_for_filesystem(&operation->call, &operation->record, &spec);
    bool blank = false;
    if (status == ORLOP_OK)
        status = consent_to_format(operation, &blank);
    operation->outcome.left_alone = !blank;
    if (status != ORLOP_OK || !blank)
        return status;
    if (device_is_busy(operation->source))
        return operation_fail(operation, ORLOP_IN_USE,
                              "%s is in use, so it is not formatted: see lsblk and findmnt",
                              operation->source);
    if (filesystem.public.device_bytes < operation->record.bytes)
        return operation_fail(operation, ORLOP_FINAL, "%s has only %s, less than its volume",
                              operation->source,
                              quantity_approximate(filesystem.public.device_bytes).text);
    if (operation->source_flags & ORLOP_ATTACHED_PREALLOCATED)
        spec.flags |= ORLOP_FORMAT_PREALLOCATED;
    spec.type = filesystem.public.type;
    spec.device = operation->source;
    spec.bytes = filesystem.public.device_bytes;
    operation->outcome.fs_type = spec.type;
    operation->outcome.ran_mkfs = true;
    status = FILESYSTEM_CALL(operation, &filesystem, format, &spec);
    if (status == ORLOP_OK)
        note_uuid(operation, spec.type);
    return status;
}

static bool formatted(struct volume *volume, UNUSED const struct action *action,
                      const struct outcome *outcome)
{
    note_format(volume, FORMAT_DONE, outcome->left_alone ? 0 : volume->record.bytes);
    return true;
}

const struct step_type format_step = {
    .name = "format",
    .retry = RETRY_MOUNTING,
    .needs_pool = true,
    .moves_volume = true,
    .attaches = true,
    .secret = SECRET_STAGE,
    .run = step_format,
    .succeeded = formatted,
    .fails_waiter = waiter_needs_setup,
};

static orlop_status identify(struct operation *operation, struct filesystem *filesystem)
{
    struct signature signature;
    orlop_status status = device_probe(operation->source, &signature, &operation->call.error);
    if (status != ORLOP_OK)
        return status;
    const char *expected = operation->record.fs_type;
    if (!signature.type[0])
        return operation_fail(operation, ORLOP_FINAL,
                              "%s shows no filesystem, and is not formatted since it may hold "
                              "data: repair it (xfs_repair, e2fsck, btrfs rescue), or make a "
                              "filesystem on it yourself",
                              operation->source);
    if (!signature.is_filesystem)
        return operation_fail(operation, ORLOP_FINAL, "%s holds %s, which is not a filesystem",
                              operation->source, signature.type);
    if (expected && !text_equal(expected, signature.type))
        return operation_fail(operation, ORLOP_FINAL,
                              "%s holds %s, not %s, and is left as it is: use a volume whose "
                              "fsType is %s",
                              operation->source, signature.type, expected, signature.type);
    status = examine_identity(operation, operation->source, &signature);
    if (status == ORLOP_OK)
        status = find_filesystem(operation, signature.type, filesystem);
    if (status == ORLOP_OK)
        operation->outcome.fs_type = filesystem->public.type;
    if (status == ORLOP_OK && signature.uuid[0])
        operation->outcome.fs_uuid = operation_keep_text(operation, signature.uuid);
    return status;
}

/* Success only once the filesystem has been measured to fill its device. */
static orlop_status resize(struct operation *operation, const struct filesystem *filesystem)
{
    int32_t needed = 0;
    orlop_status status =
        FILESYSTEM_CALL(operation, filesystem, needs_resize, &filesystem->public, &needed);
    if (status != ORLOP_OK || !needed)
        return status;
    status = FILESYSTEM_CALL(operation, filesystem, resize, &filesystem->public);
    if (status != ORLOP_OK)
        return status;
    needed = 0;
    status = FILESYSTEM_CALL(operation, filesystem, needs_resize, &filesystem->public, &needed);
    if (status == ORLOP_OK && needed)
        return operation_fail(operation, ORLOP_FINAL,
                              "%s reported success, but the filesystem still does not fill %s",
                              filesystem->plugin->context.name, operation->source);
    return status;
}

static orlop_status maintain_offline(struct operation *operation,
                                     const struct filesystem *filesystem)
{
    const struct orlop_filesystem_ops *ops = &filesystem->plugin->plugin->filesystem;
    orlop_status status =
        ops->check ? FILESYSTEM_CALL(operation, filesystem, check, &filesystem->public) : ORLOP_OK;
    if (status != ORLOP_OK || !operation->growth_pending ||
        !(ops->flags & ORLOP_FILESYSTEM_GROWS_OFFLINE))
        return status;
    status = resize(operation, filesystem);
    if (status == ORLOP_OK)
        return status;
    /* The volume is still of use at its old size, provided that the attempt left it sound. */
    log_write(&operation->registry->runtime->log, ORLOP_LOG_WARNING, "node",
              "%s did not grow before mounting: %s", operation->record.id,
              operation->call.error.text);
    return ops->check ? FILESYSTEM_CALL(operation, filesystem, check, &filesystem->public)
                      : ORLOP_OK;
}

/* Flags such as ro belong to one consumer's mount, unless that is the staging mount itself. */
static const char *stage_options(struct operation *operation, const char *defaults)
{
    const struct record *record = &operation->record;
    bool stages = text_equal(operation->consumer_spec.path, operation->stage_path);
    AUTO_FREE char *own = mount_filesystem_options(operation->consumer_spec.options);
    const char *parts[] = {
        defaults, record->mount_options, stages ? operation->consumer_spec.options : own,
        stages && (operation->consumer_spec.flags & ORLOP_CONSUMER_READ_ONLY) ? "ro" : ""};
    struct buffer options = {0};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        /* The kubelet repeats the volume's own options. */
        if (!text_empty(parts[i]) && !(i == 2 && text_equal(parts[1], parts[2])))
            buffer_join(&options, ",", parts[i]);
    }
    if (!text_empty(record->stage_context) && !mount_options_have(buffer_text(&options), "context"))
        buffer_printf(&options, "%scontext=\"%s\"", options.length ? "," : "",
                      record->stage_context);
    return call_keep(&operation->call, buffer_take(&options));
}

static orlop_status stage_device(struct operation *operation)
{
    struct filesystem filesystem;
    orlop_status status = identify(operation, &filesystem);
    if (status != ORLOP_OK)
        return status;
    const char *options =
        stage_options(operation, filesystem.plugin->plugin->filesystem.mount_options);
    if (!options)
        return ORLOP_TRANSIENT;
    /* It is busy when only the staging mount was lost, and consumers still have theirs. */
    if (!mount_options_read_only(options) && !device_is_busy(operation->source))
        status = maintain_offline(operation, &filesystem);
    return status == ORLOP_OK
               ? mount_device(operation->source, operation->stage_path, filesystem.public.type,
                              options, &operation->call.error)
               : status;
}

typedef orlop_status mount_slot(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume,
                                const struct orlop_volume_mount *mount);

static orlop_status ask_plugin(struct operation *operation, mount_slot *slot)
{
    struct orlop_volume volume;
    const struct orlop_volume_mount mount = {sizeof(mount), 0, operation->stage_path,
                                             stage_options(operation, NULL)};
    if (!mount.options || operation_volume(operation, &volume) != ORLOP_OK)
        return ORLOP_TRANSIENT;
    struct instance *pool = operation->pool;
    return instance_leave(
        pool, &operation->call,
        slot(pool->data, instance_enter(pool, &operation->call), &volume, &mount));
}

static orlop_status stage_generic(struct operation *operation, const struct path_info *stage,
                                  const struct path_info *source)
{
    if (stage->is_corrupt)
        return operation_fail(operation, ORLOP_FINAL, SHUT_DOWN_MESSAGE);
    if (stage->is_mount && !mount_shows(stage, source))
        return operation_fail(operation, ORLOP_FINAL,
                              "%s holds a mount that is not this volume: unmount it",
                              operation->stage_path);
    if (stage->is_mount) {
        const struct record *record = &operation->record;
        struct filesystem filesystem;
        if (record->form == FORM_FILESYSTEM && !record->fs_type)
            return identify(operation, &filesystem);
        if (record->form == FORM_FILESYSTEM && !record->fs_uuid)
            note_uuid(operation, record->fs_type);
        return ORLOP_OK;
    }
    if (operation->record.form == FORM_FILESYSTEM)
        return stage_device(operation);
    const char *options = stage_options(operation, NULL);
    return options ? mount_bind(operation->source, operation->stage_path, options,
                                &operation->call.error)
                   : ORLOP_TRANSIENT;
}

static orlop_status step_stage(struct operation *operation)
{
    struct error *error = &operation->call.error;
    struct path_info source;
    struct path_info stage;
    orlop_status status = operation_source(operation, &source);
    if (status == ORLOP_OK)
        status = path_inspect(operation->stage_path, &stage, error);
    if (status == ORLOP_OK && !stage.exists)
        status = mountpoint_prepare(operation->stage_path, false, false, error);
    if (status != ORLOP_OK)
        return status;

    mount_slot *own_way = operation->pool->plugin->volume.stage;
    status = own_way ? ask_plugin(operation, own_way) : stage_generic(operation, &stage, &source);
    if (status == ORLOP_OK)
        status = operation_note_mount(operation, operation->stage_path);
    if (status != ORLOP_OK || !text_equal(operation->consumer_spec.path, operation->stage_path))
        return status;
    /* The consumer whose path is the staging point gets no publish step, so its ownership is
     * applied here. */
    status = ownership_apply(operation->stage_path, &operation->record, &operation->consumer_spec,
                             error);
    return status == ORLOP_OK ? status : ORLOP_UNCERTAIN;
}

static bool staged(struct volume *volume, UNUSED const struct action *action,
                   const struct outcome *outcome)
{
    struct consumer *stager = volume_consumer(volume, volume->record.stage_path);
    if (stager)
        stager->fresh = false;
    volume->staged = PRESENT;
    volume->generation++;
    return remember_mount(&volume->stage, &outcome->seen);
}

static void stage_failed(struct volume *volume, UNUSED const struct action *action,
                         const struct outcome *outcome)
{
    presence_after_failure(&volume->staged, outcome->status);
}

const struct step_type stage_step = {
    .name = "stage",
    .retry = RETRY_MOUNTING,
    .needs_pool = true,
    .moves_volume = true,
    .mounts = true,
    .attaches = true,
    .secret = SECRET_STAGE,
    .run = step_stage,
    .succeeded = staged,
    .failed = stage_failed,
    .fails_waiter = waiter_needs_setup,
};

static orlop_status step_grow(struct operation *operation)
{
    if (operation->record.form == FORM_BLOCK)
        return operation_grow_device(operation, operation->record.bytes);
    struct path_info stage;
    orlop_status status = operation_check_stage(operation, &stage);
    if (status != ORLOP_OK)
        return status;
    const struct orlop_volume_ops *ops = &operation->pool->plugin->volume;
    status = ops->grow ? ask_plugin(operation, ops->grow) : ORLOP_UNSUPPORTED;
    if (status != ORLOP_UNSUPPORTED)
        return status;
    if (operation->record.form == FORM_DIRECTORY)
        return ORLOP_OK;

    struct filesystem filesystem;
    status = find_filesystem(operation, operation->record.fs_type, &filesystem);
    if (status != ORLOP_OK)
        return status;
    if (filesystem.public.device_bytes < operation->record.bytes)
        return operation_fail(operation, ORLOP_FINAL, "the storage has %s, but %s still shows %s",
                              quantity_approximate(operation->record.bytes).text, operation->source,
                              quantity_approximate(filesystem.public.device_bytes).text);
    filesystem.public.mount_path = operation->stage_path;
    status = resize(operation, &filesystem);
    struct statvfs mounted;
    if (status != ORLOP_OK && statvfs(operation->stage_path, &mounted) == 0 &&
        (mounted.f_flag & ST_RDONLY))
        return operation_fail(operation, ORLOP_IN_USE,
                              "the filesystem is mounted read-only, so it grows at its next "
                              "writable mount");
    return status;
}

static void begin_grow(struct volume *volume, UNUSED const struct action *action)
{
    volume->generation++;
}

static bool grown(struct volume *volume, UNUSED const struct action *action,
                  UNUSED const struct outcome *outcome)
{
    volume->record.filesystem_bytes = volume->record.bytes;
    volume->stale = true;
    volume->generation++;
    return true;
}

static void grow_failed(struct volume *volume, UNUSED const struct action *action,
                        const struct outcome *outcome)
{
    volume->in_use_mark = outcome->status == ORLOP_IN_USE;
    volume->final_error_mark |= outcome->status == ORLOP_FINAL;
}

static bool waiter_needs_growth(const struct waiter *waiter, UNUSED const struct action *action)
{
    return waiter->goal == GOAL_FILESYSTEM;
}

const struct step_type grow_step = {
    .name = "grow",
    .retry = RETRY_GROWING,
    .needs_pool = true,
    .urgent = true,
    .secret = SECRET_GROW,
    .run = step_grow,
    .begin = begin_grow,
    .succeeded = grown,
    .failed = grow_failed,
    .fails_waiter = waiter_needs_growth,
};

static orlop_status step_unstage(struct operation *operation)
{
    struct error *error = &operation->call.error;
    struct path_info stage;
    orlop_status status = path_inspect(operation->stage_path, &stage, error);
    if (status != ORLOP_OK || !stage.exists)
        return status;
    mount_slot *own_way = operation->pool->plugin->volume.unstage;
    if (own_way)
        return ask_plugin(operation, own_way);
    if (operation->record.form == FORM_FILESYSTEM && stage.is_mount &&
        mount_is_frozen(operation->stage_path))
        return operation_fail(operation, ORLOP_IN_USE,
                              "its filesystem is frozen, and stays mounted until it is thawed: run "
                              "fsfreeze --unfreeze %s",
                              operation->stage_path);
    /* Only the agent mounts at a staging point, so every mount that is stacked there is removed. */
    while (status == ORLOP_OK && stage.is_mount) {
        status = mount_remove(operation->stage_path, error);
        if (status == ORLOP_OK)
            status = path_inspect(operation->stage_path, &stage, error);
    }
    return status;
}

static void begin_unstage(struct volume *volume, UNUSED const struct action *action)
{
    volume->generation++;
    volume->staged = MAYBE;
}

static bool unstaged(struct volume *volume, UNUSED const struct action *action,
                     UNUSED const struct outcome *outcome)
{
    volume->staged = ABSENT;
    return true;
}

const struct step_type unstage_step = {
    .name = "unstage",
    .retry = RETRY_MOUNTING,
    .needs_pool = true,
    .moves_volume = true,
    .tears_down = true,
    .run = step_unstage,
    .begin = begin_unstage,
    .succeeded = unstaged,
    .fails_waiter = waiter_needs_teardown,
};
