/* The steps that cut a snapshot, clean up after a cut that was interrupted, and revert. */
#include "node/consent.h"
#include "node/freeze.h"
#include "node/secrets.h"
#include "node/snapshot.h"
#include "support/base/file.h"
#include "support/time/clock.h"

#define DEFAULT_PAUSE (10 * ORLOP_SECOND)

struct cut {
    struct orlop_cut public;
    struct operation *operation;
    /* The staged folder or the attached device, or -1 if the volume is idle. */
    int fd;
    bool is_device;
    struct freeze freeze;
    /* When the plugin paused it, on the wall clock; or 0. */
    int64_t time;
    /* How the pause went. A failure stands, whatever the plugin makes of it. */
    orlop_status status;
    struct error error;
};

static bool can_freeze(const struct cut *cut)
{
    return cut->public.flags == ORLOP_CUT_STILL;
}

static orlop_status flush(const struct cut *cut, struct error *error)
{
    if (cut->fd < 0 || (cut->is_device ? fsync(cut->fd) : syncfs(cut->fd)) == 0)
        return ORLOP_OK;
    return fail(error, ORLOP_FINAL, "cannot flush the volume's writes: %m");
}

static orlop_status tell_plugin(const struct cut *cut)
{
    return cut->status == ORLOP_OK
               ? ORLOP_OK
               : operation_fail(cut->operation, cut->status, "%s", cut->error.text);
}

static orlop_status pause_writers(struct orlop_cut *public, int64_t longest)
{
    struct cut *cut = CONTAINER_OF(public, struct cut, public);
    /* Flushed first, so that the writers wait only for what they write from now on. */
    cut->status = cut->time ? fail(&cut->error, ORLOP_FINAL, "the plugin paused the volume twice")
                            : flush(cut, &cut->error);
    if (cut->status == ORLOP_OK && can_freeze(cut))
        cut->status = freeze_begin(&cut->freeze, cut->fd, cut->operation->call.lock_fd,
                                   longest > 0 ? longest : DEFAULT_PAUSE, &cut->error);
    cut->time = clock_wall();
    return tell_plugin(cut);
}

static orlop_status resume_writers(struct orlop_cut *public)
{
    struct cut *cut = CONTAINER_OF(public, struct cut, public);
    struct error error;
    orlop_status status = cut->freeze.pid ? freeze_end(&cut->freeze, &error) : ORLOP_OK;
    if (status != ORLOP_OK)
        cut->status = fail(&cut->error, status, "%s", error.text);
    /* Its guard was killed. */
    if (cut->status == ORLOP_UNCERTAIN && freeze_undo(cut->fd))
        cut->status = ORLOP_FINAL;
    return tell_plugin(cut);
}

/* Opens the staging point only if it shows the volume. It is judged by the descriptor, since an
 * unmount at any moment makes the path lead to the host's own filesystem. */
static int open_stage(const struct operation *operation, const struct path_info *source,
                      bool *is_own_filesystem)
{
    AUTO_CLOSE int fd = open(operation->stage_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct path_info stage;
    if (fd < 0 || !path_inspect_open(fd, &stage) || !stage.is_mount)
        return -1;
    bool shows = mount_shows(&stage, source);
    *is_own_filesystem = shows && S_ISBLK(source->mode);
    return shows || operation->pool->plugin->volume.stage ? TAKE_FD(fd) : -1;
}

/* Finds what must be flushed, and whether its writers can be held. */
static orlop_status open_for_cut(struct operation *operation, struct cut *cut)
{
    if (operation->attached == ABSENT) {
        /* Another node may be writing to a volume that the cluster shares. */
        cut->public.flags = operation->is_warded ? 0 : ORLOP_CUT_STILL | ORLOP_CUT_IDLE;
        return ORLOP_OK;
    }
    struct path_info source;
    orlop_status status = operation_source(operation, &source);
    if (status != ORLOP_OK)
        return status;
    bool freezable = false;
    if (operation->record.form != FORM_BLOCK)
        cut->fd = open_stage(operation, &source, &freezable);
    if (freezable)
        cut->public.flags = ORLOP_CUT_STILL;
    if (cut->fd < 0 && operation->record.form == FORM_FILESYSTEM)
        return operation_fail(operation, ORLOP_TRANSIENT,
                              "the volume is attached but not mounted by the agent, so its writes "
                              "cannot be flushed: see orlop describe, and try again");
    if (cut->fd < 0) {
        cut->is_device = S_ISBLK(source.mode);
        cut->fd = open(operation->source, O_RDONLY | O_CLOEXEC);
    }
    return cut->fd < 0
               ? operation_fail(operation, ORLOP_FINAL, "cannot open %s: %m", operation->source)
               : flush(cut, &operation->call.error);
}

/* Whether the volume has yet to get its filesystem. A copy of such a one is a new, empty volume. */
static orlop_status is_blank(struct operation *operation, bool *blank)
{
    const struct record *record = &operation->record;
    if (record->form != FORM_FILESYSTEM || record->format == FORMAT_DONE ||
        operation->pool->plugin->volume.stage)
        return ORLOP_OK;
    if (operation->attached != ABSENT)
        return operation_fail(operation, ORLOP_TRANSIENT,
                              "the volume is still being formatted: try again once it is mounted");
    return consent_to_roll_back(operation, blank);
}

static const char *consistency_of(const struct cut *cut, uint32_t flags)
{
    if (cut->public.flags & ORLOP_CUT_IDLE)
        return "idle";
    if (can_freeze(cut) && (cut->time || (flags & ORLOP_SNAPSHOT_FROZEN)))
        return "frozen";
    return flags & ORLOP_SNAPSHOT_BY_FILE ? "per-file" : "instant";
}

static const char *build_label(const struct cut *cut, uint32_t flags, bool blank, int64_t time)
{
    struct operation *operation = cut->operation;
    const struct record *record = &operation->record;
    json_auto_t *label = json_pack(
        "{s:i, s:s, s:I, s:I, s:s, s:s, s:s?, s:s?, s:b, s:O?, s:s*}", "version", SNAPSHOT_FORMAT,
        "volume", record->id, "time", (json_int_t)time, "pause", (json_int_t)cut->freeze.length,
        "consistency", consistency_of(cut, flags), "form", volume_form_names[record->form],
        "fsType", record->fs_type, "fsUuid", record->fs_uuid, "blank", blank, "notes",
        operation->notes, "secret", operation->secret_name);
    bool whole = json_is_string(json_at(label, "fsType")) == (record->fs_type != NULL) &&
                 json_is_string(json_at(label, "fsUuid")) == (record->fs_uuid != NULL);
    return call_keep(&operation->call, whole ? json_print(label) : NULL);
}

static orlop_status cut_and_finish(struct operation *operation)
{
    struct cut cut = {
        .public = {sizeof(cut.public), 0, operation->record.cutting, pause_writers, resume_writers},
        .operation = operation,
        .fd = -1};
    struct orlop_volume volume;
    struct orlop_snapshot result = {.size = sizeof(result)};
    bool blank = false;
    orlop_status status = is_blank(operation, &blank);
    if (status == ORLOP_OK)
        status = open_for_cut(operation, &cut);
    AUTO_CLOSE UNUSED int fd = cut.fd;
    if (status == ORLOP_OK)
        status = operation_volume(operation, &volume);
    if (status != ORLOP_OK)
        return status;

    int64_t began = clock_wall();
    status = POOL_COPY(operation, snapshot_cut, &volume, &cut.public, &result);
    struct error refusal = operation->call.error;
    orlop_status pause = resume_writers(&cut.public);
    operation->outcome.maybe_frozen = pause == ORLOP_UNCERTAIN;
    if (status != ORLOP_OK)
        return operation_fail(operation, status, "%s", refusal.text);
    if (pause != ORLOP_OK)
        return pause;
    const char *label = build_label(&cut, result.flags, blank, cut.time ? cut.time : began);
    return label ? POOL_COPY(operation, snapshot_finish, cut.public.name, label) : ORLOP_TRANSIENT;
}

/* Removes what there is of the snapshot, unless that is finished. Sets `label` if it is. */
static orlop_status remove_unfinished(struct operation *operation, json_t **label)
{
    const char *name = operation->record.cutting;
    struct orlop_snapshot found;
    orlop_status status =
        snapshot_find(operation->pool, &operation->call, name, false, &found, label);
    return status == ORLOP_NOT_FOUND ? POOL_CALL(operation, snapshot_destroy, name) : status;
}

static orlop_status step_snapshot(struct operation *operation)
{
    json_auto_t *label = NULL;
    orlop_status status = remove_unfinished(operation, &label);
    if (label && !text_equal(json_text_of(label, "volume"), operation->record.id))
        return operation_fail(operation, ORLOP_EXISTS, "the snapshot %s exists, of the volume %s",
                              operation->record.cutting, json_text_of(label, "volume"));
    if (status != ORLOP_OK || label)
        return status;
    status = cut_and_finish(operation);
    if (status == ORLOP_OK)
        return status;
    struct error cause = operation->call.error;
    operation->outcome.cut_left =
        POOL_CALL(operation, snapshot_destroy, operation->record.cutting) != ORLOP_OK;
    return operation_fail(operation, status, "%s", cause.text);
}

/* Answers those who wait for the snapshot that the record names. */
static void answer_waiters(struct volume *volume, const struct outcome *outcome)
{
    struct waiter *waiter = NULL;
    TAILQ_FOREACH (waiter, &volume->waiters, link) {
        if (waiter->goal != GOAL_SNAPSHOT || waiter->answered ||
            !text_equal(waiter->snapshot, volume->record.cutting))
            continue;
        if (outcome->status == ORLOP_OK)
            waiter->answered = true;
        else
            waiter_fail(volume, waiter, outcome->status, outcome->message);
    }
}

static bool prepare_snapshot(struct operation *operation, const struct volume *volume)
{
    operation->notes = json_incref(volume_waiter(volume, GOAL_SNAPSHOT)->notes);
    if (volume->plugin_takes_secrets)
        operation->secret_name = json_text_of(operation->notes, NOTE_SECRET);
    operation->call.interrupted = &volume->growth_waits;
    return true;
}

static void begin_snapshot(struct volume *volume, UNUSED const struct action *action)
{
    volume->growth_waits = false;
}

static bool snapshot_made(struct volume *volume, UNUSED const struct action *action,
                          const struct outcome *outcome)
{
    answer_waiters(volume, outcome);
    return true;
}

/* A cut that gave way to a growth keeps its waiters, and so starts again after that. */
static void snapshot_failed(struct volume *volume, UNUSED const struct action *action,
                            const struct outcome *outcome)
{
    volume->maybe_frozen = outcome->maybe_frozen;
    volume->cut_left = outcome->cut_left || outcome->maybe_frozen;
    if (outcome->status != ORLOP_CANCELLED || !volume->growth_waits)
        answer_waiters(volume, outcome);
}

const struct step_type snapshot_step = {
    .name = "snapshot",
    .retry = RETRY_BY_CALLER,
    .needs_pool = true,
    .secret = SECRET_PROVISIONER,
    .run = step_snapshot,
    .prepare = prepare_snapshot,
    .begin = begin_snapshot,
    .succeeded = snapshot_made,
    .failed = snapshot_failed,
    .fails_waiter = waiter_is_unaffected,
};

static orlop_status thaw(struct operation *operation)
{
    AUTO_CLOSE int fd = open(operation->stage_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct path_info stage;
    if (fd < 0 ? errno == ENOENT || errno == EIO
               : path_inspect_open(fd, &stage) && (!stage.is_mount || freeze_undo(fd)))
        return ORLOP_OK;
    operation->outcome.maybe_frozen = true;
    return operation_fail(operation, ORLOP_FINAL, "cannot thaw %s: %m", operation->stage_path);
}

/* The pool goes first. A backend that froze the filesystem itself may have left its device
 * suspended, and a thaw would wait for that for ever. */
static orlop_status step_abandon(struct operation *operation)
{
    json_auto_t *label = NULL;
    orlop_status status = remove_unfinished(operation, &label);
    if (operation->maybe_frozen && operation->record.form == FORM_FILESYSTEM &&
        thaw(operation) != ORLOP_OK)
        return ORLOP_FINAL;
    return status == ORLOP_UNSUPPORTED ? ORLOP_OK : status;
}

static bool abandoned(struct volume *volume, UNUSED const struct action *action,
                      UNUSED const struct outcome *outcome)
{
    volume->cut_left = false;
    volume->maybe_frozen = false;
    return true;
}

/* It is thawed only once, since a later freeze is somebody else's. */
static void abandon_failed(struct volume *volume, UNUSED const struct action *action,
                           const struct outcome *outcome)
{
    volume->maybe_frozen = outcome->maybe_frozen;
}

static bool waiter_needs_no_cut(const struct waiter *waiter, UNUSED const struct action *action)
{
    return waiter->goal == GOAL_SNAPSHOT || waiter->goal == GOAL_GONE;
}

const struct step_type abandon_step = {
    .name = "abandon",
    .retry = RETRY_ABANDONING,
    .needs_pool = true,
    .secret = SECRET_PROVISIONER,
    .run = step_abandon,
    .succeeded = abandoned,
    .failed = abandon_failed,
    .fails_waiter = waiter_needs_no_cut,
};

static orlop_status check_revert(struct operation *operation, json_t *label)
{
    const struct record *record = &operation->record;
    const char *uuid = json_text_of(label, "fsUuid");
    if (!text_equal(json_text_of(label, "volume"), record->id) ||
        (uuid && record->fs_uuid && !text_equal(uuid, record->fs_uuid)))
        return operation_fail(operation, ORLOP_INVALID,
                              "the snapshot is of another volume or filesystem: make a new claim "
                              "from it");
    if (json_true_at(label, "blank"))
        return operation_fail(operation, ORLOP_INVALID,
                              "the snapshot is from before the volume was first mounted, and holds "
                              "nothing: make a new claim");
    return consent_to_destroy(operation);
}

static orlop_status step_revert(struct operation *operation)
{
    json_auto_t *label = NULL;
    struct orlop_snapshot found;
    struct orlop_volume volume;
    orlop_status status = snapshot_find(operation->pool, &operation->call, operation->snapshot,
                                        false, &found, &label);
    if (status == ORLOP_OK)
        status = check_revert(operation, label);
    if (status == ORLOP_OK)
        status = operation_volume(operation, &volume);
    return status == ORLOP_OK ? POOL_COPY(operation, revert, &volume, operation->snapshot) : status;
}

static bool prepare_revert(struct operation *operation, const struct volume *volume)
{
    operation->snapshot =
        call_keep(&operation->call, strdup(volume_waiter(volume, GOAL_REVERTED)->snapshot));
    return operation->snapshot;
}

static bool reverted(struct volume *volume, UNUSED const struct action *action,
                     UNUSED const struct outcome *outcome)
{
    struct waiter *waiter = volume_waiter(volume, GOAL_REVERTED);
    if (waiter)
        waiter->answered = true;
    return true;
}

static bool waiter_needs_revert(const struct waiter *waiter, UNUSED const struct action *action)
{
    return waiter->goal == GOAL_REVERTED;
}

const struct step_type revert_step = {
    .name = "revert",
    .retry = RETRY_BY_CALLER,
    .needs_pool = true,
    .moves_volume = true,
    .secret = SECRET_PROVISIONER,
    .run = step_revert,
    .prepare = prepare_revert,
    .succeeded = reverted,
    .fails_waiter = waiter_needs_revert,
};
