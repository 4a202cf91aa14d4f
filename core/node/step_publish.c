/* The steps that give a staged volume, or a raw device, to one consumer. */
#include "node/examine.h"
#include "node/mountpoint.h"
#include "node/ownership.h"

static bool is_guarded(const struct operation *operation)
{
    return operation->consumer_spec.flags & ORLOP_CONSUMER_GUARDED;
}

static orlop_status step_publish(struct operation *operation)
{
    struct error *error = &operation->call.error;
    const struct consumer_spec *spec = &operation->consumer_spec;
    bool raw = operation->record.form == FORM_BLOCK;
    struct path_info source;
    struct path_info target;
    orlop_status status =
        raw ? operation_source(operation, &source) : operation_check_stage(operation, &source);
    if (status == ORLOP_OK)
        status = path_inspect(spec->path, &target, error);
    if (status != ORLOP_OK)
        return status;
    if (target.is_mount && !mount_shows(&target, &source))
        return operation_fail(operation, ORLOP_FINAL,
                              "something else is mounted at %s: unmount it, or use another path",
                              spec->path);
    if (!target.is_mount)
        status = examine_before_use(operation);
    if (status != ORLOP_OK)
        return status;

    const char *from = raw ? operation->source : operation->stage_path;
    AUTO_FREE char *options =
        text_format("%s,%s", text_or(spec->options, "defaults"),
                    spec->flags & ORLOP_CONSUMER_READ_ONLY ? "ro" : "defaults");
    if (!options)
        return fail_memory(error);
    if (!raw)
        status = ownership_apply(from, &operation->record, spec, error);
    if (status != ORLOP_OK)
        return status;
    if (target.is_mount) {
        status = mount_rebind(from, spec->path, options, error);
    } else {
        status = mountpoint_prepare(spec->path, raw, is_guarded(operation), error);
        if (status == ORLOP_OK)
            status = mount_bind(from, spec->path, options, error);
    }
    return status == ORLOP_OK ? operation_note_mount(operation, spec->path) : status;
}

static void note_ownership(struct volume *volume, const struct consumer_spec *spec)
{
    struct record *record = &volume->record;
    if (consumer_spec_is_read_only(spec) || mount_options_read_only(record->mount_options))
        return;
    const struct {
        uint64_t flag;
        uint64_t wanted;
        uint64_t *applied;
    } parts[] = {{ORLOP_CONSUMER_SET_OWNER, spec->owner, &record->applied_owner},
                 {ORLOP_CONSUMER_SET_GROUP, spec->group, &record->applied_group},
                 {ORLOP_CONSUMER_SET_MODE, spec->mode, &record->applied_mode}};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if ((spec->flags & parts[i].flag) && *parts[i].applied != parts[i].wanted + 1) {
            *parts[i].applied = parts[i].wanted + 1;
            volume->dirty = true;
        }
    }
}

static bool published(struct volume *volume, const struct action *action,
                      const struct outcome *outcome)
{
    struct consumer *consumer = action->consumer;
    consumer->mounted = PRESENT;
    consumer->mounted_revision = outcome->revision;
    consumer->fresh = false;
    note_ownership(volume, outcome->consumer_spec);
    return remember_mount(&consumer->seen, &outcome->seen);
}

static void publish_failed(UNUSED struct volume *volume, const struct action *action,
                           const struct outcome *outcome)
{
    presence_after_failure(&action->consumer->mounted, outcome->status);
}

static bool waiter_needs_path(const struct waiter *waiter, const struct action *action)
{
    return waiter->goal == GOAL_MOUNTED && text_equal(waiter->path, action->consumer->spec.path);
}

const struct step_type publish_step = {
    .name = "publish",
    .retry = RETRY_CONSUMER,
    .needs_pool = true,
    .moves_volume = true,
    .mounts = true,
    .run = step_publish,
    .succeeded = published,
    .failed = publish_failed,
    .fails_waiter = waiter_needs_path,
};

static orlop_status step_verify(struct operation *operation)
{
    const struct consumer_spec *spec = &operation->consumer_spec;
    bool mounts_nothing =
        operation->record.form == FORM_BLOCK && (spec->flags & ORLOP_CONSUMER_STAGE);
    struct path_info target;
    orlop_status status = path_inspect(spec->path, &target, &operation->call.error);
    operation->outcome.found_nothing =
        mounts_nothing ? !text_equal(spec->boot_id, operation->boot_id) : !target.is_mount;
    return status;
}

static bool verified(struct volume *volume, const struct action *action,
                     const struct outcome *outcome)
{
    struct consumer *consumer = action->consumer;
    /* It is no longer suspect if its service asked for it again while this step ran. */
    if (consumer->suspect && outcome->found_nothing) {
        consumer->spec.released = true;
        volume->dirty = true;
    }
    consumer->suspect = false;
    return true;
}

const struct step_type verify_step = {
    .name = "verify",
    .retry = RETRY_CONSUMER,
    .moves_volume = true,
    .run = step_verify,
    .succeeded = verified,
    .fails_waiter = waiter_is_unaffected,
};

/* Whether the mount is still to be removed, though the volume's storage cannot confirm it. A raw
 * volume's device node stays bound when its storage has vanished. A file server's folder may be out
 * of reach, or have been replaced. */
static bool has_outlived(const struct operation *operation, const struct path_info *target,
                         bool staged, bool attached)
{
    if (operation->record.form == FORM_BLOCK)
        return !attached && S_ISBLK(target->mode);
    return operation->record.form == FORM_DIRECTORY && pool_is_shared(operation->pool) &&
           mount_is_remote(target) &&
           (attached ? mount_is_stale(operation->consumer_spec.path) : !staged);
}

static orlop_status is_this_volume(struct operation *operation, const struct path_info *target,
                                   bool *ours)
{
    struct path_info known = {0};
    orlop_status status = operation->record.form == FORM_BLOCK
                              ? ORLOP_OK
                              : path_inspect(operation->stage_path, &known, &operation->call.error);
    /* A mount that answers only with errors cannot be identified. It is of no use to anybody, so it
     * counts as ours. */
    *ours = target->is_corrupt || (known.is_mount && mount_shows(target, &known));
    /* A shared volume cannot be mounted with no grant, and is not attached just to compare. */
    if (status != ORLOP_OK || *ours || (operation->record.shared && !operation->record.grant_id))
        return status;
    bool staged = known.is_mount;
    status = operation_source(operation, &known);
    bool outlived = has_outlived(operation, target, staged, status == ORLOP_OK);
    *ours = outlived || (status == ORLOP_OK && mount_shows(target, &known));
    return outlived ? ORLOP_OK : status;
}

static orlop_status step_unpublish(struct operation *operation)
{
    struct error *error = &operation->call.error;
    const char *path = operation->consumer_spec.path;
    for (;;) {
        struct path_info target;
        bool ours = false;
        orlop_status status = path_inspect(path, &target, error);
        if (status == ORLOP_OK && !target.is_mount)
            break;
        if (status == ORLOP_OK)
            status = is_this_volume(operation, &target, &ours);
        if (status == ORLOP_OK && ours)
            status = mount_unbind(path, error);
        if (status != ORLOP_OK)
            return status;
        if (!ours && mount_is_stacked(path))
            return operation_fail(operation, ORLOP_IN_USE,
                                  "another mount covers the volume at %s: unmount that first",
                                  path);
        if (!ours)
            return ORLOP_OK;
    }
    /* The mount point stays if the consumer is to be mounted again, if another volume is about to
     * take this one's place there, or if it is a staging path, which its caller removes. */
    if (!operation->consumer_spec.released || (operation->has_lone && is_guarded(operation)) ||
        (operation->consumer_spec.flags & ORLOP_CONSUMER_STAGE))
        return ORLOP_OK;
    return mountpoint_release(path, is_guarded(operation), error);
}

static void begin_unpublish(UNUSED struct volume *volume, const struct action *action)
{
    if (action->consumer->mounted == PRESENT)
        action->consumer->mounted = MAYBE;
}

static bool unpublished(struct volume *volume, const struct action *action,
                        UNUSED const struct outcome *outcome)
{
    struct consumer *consumer = action->consumer;
    consumer->mounted = ABSENT;
    if (consumer->spec.released) {
        volume->dirty = true;
        consumer_free(consumer);
    }
    return true;
}

/* It waits for this very path, or for the volume to be free. */
static bool waiter_needs_unpublish(const struct waiter *waiter, const struct action *action)
{
    return text_equal(waiter->path, action->consumer->spec.path) ||
           (!volume_is_wanted(action->consumer->volume) && waiter_needs_teardown(waiter, action));
}

const struct step_type unpublish_step = {
    .name = "unpublish",
    .retry = RETRY_CONSUMER,
    .needs_pool = true,
    .moves_volume = true,
    .tears_down = true,
    .run = step_unpublish,
    .begin = begin_unpublish,
    .succeeded = unpublished,
    .fails_waiter = waiter_needs_unpublish,
};
