#include "node/outcome.h"

#include "node/mount.h"
#include "support/time/clock.h"

#define FIRST_RETRY (500 * ORLOP_MILLISECOND)
#define LONGEST_RETRY (122 * ORLOP_SECOND)
/* No event tells when a process lets go of a mount, or when a full disk has room again. */
#define LONGEST_POLL (2 * ORLOP_SECOND)

void volume_begin(struct volume *volume, const struct action *action)
{
    volume->running = action->step;
    if (action->step == STEP_SAVE) {
        volume->dirty = false;
        volume->stale = false;
    }
    volume->health.epoch += step_moves_volume(action->step);
    if (action->step == STEP_UNSTAGE || action->step == STEP_GROW)
        volume->generation++;
    if (action->step == STEP_UNSTAGE)
        volume->staged = MAYBE;
    if (action->step == STEP_UNPUBLISH && action->consumer->mounted == PRESENT)
        action->consumer->mounted = MAYBE;
}

static struct retry *retry_of(struct volume *volume, const struct action *action)
{
    switch (action->step) {
    case STEP_SAVE:
        return &volume->saving;
    case STEP_GROW:
        return &volume->growing;
    case STEP_LABEL:
        return &volume->labeling;
    case STEP_PUBLISH:
    case STEP_VERIFY:
    case STEP_UNPUBLISH:
        return &action->consumer->retry;
    case STEP_CREATE:
    case STEP_ADOPT:
    case STEP_EXPAND:
        /* Whoever asked for these decides when to ask again. */
        return NULL;
    default:
        return &volume->mounting;
    }
}

static void note_failure(struct retry *retry, enum step step, const struct outcome *outcome,
                         int64_t now)
{
    bool polled = outcome->status == ORLOP_IN_USE || step == STEP_SAVE;
    retry->failures = retry->step == step ? retry->failures + 1 : 1;
    retry->step = step;
    retry->status = outcome->status;
    retry->due =
        now + backoff_delay(retry->failures, FIRST_RETRY, polled ? LONGEST_POLL : LONGEST_RETRY);
    text_replace(&retry->message, outcome->message);
}

static bool remember_mount(struct mount_seen *seen, const struct mount_seen *now)
{
    char *path = TAKE(seen->path);
    *seen = *now;
    seen->path = path;
    return text_replace(&seen->path, now->path);
}

static bool created(struct volume *volume, const struct outcome *outcome)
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
    record->filesystem_bytes = record->adopted ? 0 : record->bytes;
    volume->dirty = true;
    return true;
}

static void note_format(struct volume *volume, enum format_state format, uint64_t filesystem_bytes)
{
    volume->record.format = format;
    volume->record.filesystem_bytes = filesystem_bytes;
    volume->dirty = true;
    /* Its plugin was promised another attach. */
    if (format == FORMAT_DONE)
        volume->source_fresh = false;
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

static bool published(struct consumer *consumer, const struct outcome *outcome)
{
    consumer->mounted = PRESENT;
    consumer->mounted_revision = outcome->revision;
    consumer->fresh = false;
    note_ownership(consumer->volume, outcome->consumer_spec);
    return remember_mount(&consumer->seen, &outcome->seen);
}

static void verified(struct consumer *consumer, const struct outcome *outcome)
{
    /* Its service may have asked for it again meanwhile. */
    if (consumer->suspect && outcome->found_nothing) {
        consumer->spec.released = true;
        consumer->volume->dirty = true;
    }
    consumer->suspect = false;
}

static void unpublished(struct consumer *consumer)
{
    consumer->mounted = ABSENT;
    if (consumer->spec.released) {
        consumer->volume->dirty = true;
        consumer_free(consumer);
    }
}

static bool staged(struct volume *volume, const struct outcome *outcome)
{
    struct consumer *stager = volume_consumer(volume, volume->record.stage_path);
    if (stager)
        stager->fresh = false;
    volume->staged = PRESENT;
    volume->generation++;
    return remember_mount(&volume->stage, &outcome->seen);
}

/* False if memory ran out, which leaves the step to be repeated. */
static bool succeed(struct volume *volume, const struct action *action,
                    const struct outcome *outcome)
{
    struct record *record = &volume->record;
    switch (action->step) {
    case STEP_CREATE:
    case STEP_ADOPT:
        return created(volume, outcome);
    case STEP_ATTACH:
        volume->attached = PRESENT;
        break;
    case STEP_PROBE:
        note_format(volume, outcome->found_nothing ? FORMAT_STARTED : FORMAT_DONE, 0);
        break;
    case STEP_FORMAT:
        note_format(volume, FORMAT_DONE, outcome->left_alone ? 0 : record->bytes);
        break;
    case STEP_STAGE:
        return staged(volume, outcome);
    case STEP_PUBLISH:
        return published(action->consumer, outcome);
    case STEP_VERIFY:
        verified(action->consumer, outcome);
        break;
    case STEP_EXPAND:
        record->bytes = outcome->bytes;
        volume->stale = true;
        volume->generation++;
        volume->growing.due = 0;
        break;
    case STEP_GROW:
        record->filesystem_bytes = record->bytes;
        volume->stale = true;
        volume->generation++;
        break;
    case STEP_UNPUBLISH:
        unpublished(action->consumer);
        break;
    case STEP_UNSTAGE:
        volume->staged = ABSENT;
        break;
    case STEP_DETACH:
        volume->attached = ABSENT;
        free(TAKE(volume->source));
        break;
    case STEP_DESTROY:
        record->phase = PHASE_GONE;
        break;
    case STEP_NONE:
    case STEP_SAVE:
    case STEP_LABEL:
    case STEP_FORGET:
        break;
    }
    return true;
}

/* A definite failure has undone its own work, so it proves nothing either way about what an
 * earlier attempt left. What was "maybe" therefore stays so until a teardown has succeeded. */
static void failed_setup(enum presence *presence, orlop_status status)
{
    if (*presence == ABSENT && status == ORLOP_UNCERTAIN)
        *presence = MAYBE;
}

static void failed_creation(struct volume *volume, const struct outcome *outcome)
{
    orlop_status status = outcome->status;
    bool refused = outcome->backend_asked && status != ORLOP_FINAL && status != ORLOP_TRANSIENT &&
                   status != ORLOP_UNCERTAIN && status != ORLOP_CANCELLED;
    volume->maybe_created |= status == ORLOP_UNCERTAIN;
    if (volume->record.adopted || refused || !volume->maybe_created)
        volume->record.phase = PHASE_GONE;
}

static void suffer(struct volume *volume, const struct action *action,
                   const struct outcome *outcome)
{
    orlop_status status = outcome->status;
    volume->source_fresh = false;
    if (outcome->stage_lost)
        volume_doubt_stage(volume);
    switch (action->step) {
    case STEP_SAVE:
        /* News that cannot be saved must not keep a volume from being mounted or grown. */
        volume->dirty |= action->saves_intent;
        volume->stale = true;
        break;
    case STEP_CREATE:
    case STEP_ADOPT:
        failed_creation(volume, outcome);
        break;
    case STEP_ATTACH:
        failed_setup(&volume->attached, status);
        break;
    case STEP_STAGE:
        failed_setup(&volume->staged, status);
        break;
    case STEP_PUBLISH:
        failed_setup(&action->consumer->mounted, status);
        break;
    case STEP_GROW:
        volume->in_use_mark = status == ORLOP_IN_USE;
        volume->final_error_mark |= status == ORLOP_FINAL;
        break;
    case STEP_DETACH:
        volume->attached = MAYBE;
        break;
    case STEP_LABEL:
        /* Whoever asked for it decides again, knowing what the storage says. */
        if (status == ORLOP_CONFLICT)
            free(TAKE(volume->new_label));
        break;
    case STEP_DESTROY:
        volume->maybe_destroyed |= status == ORLOP_UNCERTAIN;
        volume->record.used |= outcome->was_used;
        break;
    default:
        break;
    }
}

static bool concerns(const struct waiter *waiter, const struct action *action)
{
    bool grows = waiter->goal == GOAL_STORAGE || waiter->goal == GOAL_FILESYSTEM;
    bool leaves = waiter->goal == GOAL_RELEASED || waiter->goal == GOAL_GONE;
    switch (action->step) {
    case STEP_ATTACH:
    case STEP_PROBE:
    case STEP_FORMAT:
    case STEP_STAGE:
        return waiter->goal == GOAL_MOUNTED || waiter->goal == GOAL_FILESYSTEM;
    case STEP_PUBLISH:
        return waiter->goal == GOAL_MOUNTED &&
               text_equal(waiter->path, action->consumer->spec.path);
    case STEP_VERIFY:
    case STEP_LABEL:
        return false;
    case STEP_UNPUBLISH:
        /* Those who wait for the same path, or for the volume to be free. */
        return text_equal(waiter->path, action->consumer->spec.path) ||
               (!volume_is_wanted(action->consumer->volume) &&
                (leaves || waiter->goal == GOAL_MOUNTED));
    case STEP_UNSTAGE:
    case STEP_DETACH:
        return leaves || waiter->goal == GOAL_MOUNTED;
    case STEP_EXPAND:
        return grows && waiter->bytes >= action->bytes;
    case STEP_GROW:
        return waiter->goal == GOAL_FILESYSTEM;
    default:
        return true;
    }
}

void waiter_fail(struct volume *volume, struct waiter *waiter, orlop_status status,
                 const char *message)
{
    /* One that is being rolled back reports the failure that led to that. */
    bool first_failure = waiter->status == ORLOP_OK;
    if (first_failure) {
        waiter->status = status;
        text_replace(&waiter->message, message);
    }
    struct consumer *consumer = volume_consumer(volume, waiter->path);
    if (waiter->goal == GOAL_MOUNTED && status != ORLOP_UNCERTAIN && consumer && consumer->fresh &&
        (consumer->spec.flags & ORLOP_CONSUMER_ROLL_BACK) && status != ORLOP_CANCELLED) {
        consumer->spec.released = true;
        volume->dirty = true;
        waiter->goal = GOAL_RELEASED;
    } else {
        waiter->answered = !first_failure || volume->record.phase != PHASE_GONE;
    }
}

static void fail_waiters(struct volume *volume, const struct action *action,
                         const struct outcome *outcome)
{
    struct waiter *waiter = NULL;
    TAILQ_FOREACH (waiter, &volume->waiters, link) {
        bool as_good_as_destroyed = waiter->goal == GOAL_GONE && action->step != STEP_FORGET &&
                                    volume->record.phase == PHASE_GONE;
        if (!waiter->answered && !as_good_as_destroyed && concerns(waiter, action))
            waiter_fail(volume, waiter, outcome->status, outcome->message);
    }
}

/* Any step that had to look may report these, whatever came of it. */
static bool note_findings(struct volume *volume, const struct outcome *outcome)
{
    if (outcome->fs_type && !text_equal(outcome->fs_type, volume->record.fs_type))
        volume->stale |= text_replace(&volume->record.fs_type, outcome->fs_type);
    if (outcome->fs_uuid && !volume->record.fs_uuid)
        volume->stale |= text_replace(&volume->record.fs_uuid, outcome->fs_uuid);
    if (outcome->label && !text_equal(outcome->label, volume->record.label))
        volume->stale |= text_replace(&volume->record.label, outcome->label);
    if (text_equal(volume->new_label, volume->record.label))
        free(TAKE(volume->new_label));
    volume->mkfs_tried |= outcome->ran_mkfs;
    if (!outcome->source)
        return true;
    if (volume->attached == ABSENT)
        volume->attached = MAYBE;
    volume->source_flags = outcome->source_flags;
    volume->source_fresh = text_replace(&volume->source, outcome->source);
    return volume->source_fresh;
}

void volume_finish(struct volume *volume, const struct action *action,
                   const struct outcome *outcome, int64_t now)
{
    static const struct outcome no_memory = {ORLOP_UNCERTAIN, "out of memory"};
    struct retry *retry = retry_of(volume, action);
    volume->running = STEP_NONE;
    bool noted = note_findings(volume, outcome);
    if (outcome->status == ORLOP_OK) {
        if (retry)
            retry_clear(retry);
        if (noted && succeed(volume, action, outcome))
            return;
        outcome = &no_memory;
    }
    if (retry)
        note_failure(retry, action->step, outcome, now);
    suffer(volume, action, outcome);
    fail_waiters(volume, action, outcome);
    /* The backend has done nothing, so the deletion can still be called off. */
    if (action->step == STEP_DESTROY && outcome->status != ORLOP_UNCERTAIN) {
        volume->record.phase = PHASE_READY;
        volume->attached = outcome->status == ORLOP_IN_USE ? MAYBE : ABSENT;
        volume->dirty = true;
    }
}

static void settle_filesystem(struct volume *volume, struct waiter *waiter)
{
    if (volume->record.bytes < waiter->bytes)
        return;
    if (!volume_growth_pending(volume))
        waiter->answered = true;
    else if (!volume_is_wanted(volume))
        waiter_fail(volume, waiter, ORLOP_TRANSIENT,
                    "the volume is not mounted, so its filesystem grows at the next mount");
    else if (volume->in_use_mark)
        waiter_fail(volume, waiter, ORLOP_IN_USE, volume->growing.message);
}

static void settle_mount(struct volume *volume, struct waiter *waiter)
{
    const struct consumer *consumer = volume_consumer(volume, waiter->path);
    if (!consumer || consumer->spec.released)
        waiter_fail(volume, waiter, ORLOP_CANCELLED, "the consumer was released meanwhile");
    else if (consumer_obstacle(consumer) && !volume->dirty)
        waiter_fail(volume, waiter, ORLOP_IN_USE, consumer_obstacle(consumer));
    else
        waiter->answered = consumer_is_served(consumer) && !volume->dirty;
}

static void settle_release(struct volume *volume, struct waiter *waiter)
{
    const struct consumer *consumer = volume_consumer(volume, waiter->path);
    if (consumer && !consumer->spec.released)
        waiter_fail(volume, waiter, ORLOP_CANCELLED, "the consumer was asked for again meanwhile");
    else
        waiter->answered = !consumer && !volume->dirty &&
                           (!TAILQ_EMPTY(&volume->consumers) || volume->attached == ABSENT);
}

static void settle(struct volume *volume)
{
    bool saved = volume->record.phase == PHASE_READY && !volume->dirty;
    struct waiter *waiter = NULL;
    TAILQ_FOREACH (waiter, &volume->waiters, link) {
        if (waiter->answered)
            continue;
        switch (waiter->goal) {
        case GOAL_EXIST:
            if (saved && waiter->bytes && volume->record.bytes > waiter->bytes)
                waiter_fail(volume, waiter, ORLOP_EXISTS,
                            "a volume of that name exists, and is larger than the limit");
            else
                waiter->answered = saved;
            break;
        case GOAL_STORAGE:
            waiter->answered = saved && !volume->stale && volume->record.bytes >= waiter->bytes;
            break;
        case GOAL_FILESYSTEM:
            settle_filesystem(volume, waiter);
            break;
        case GOAL_MOUNTED:
            settle_mount(volume, waiter);
            break;
        case GOAL_RELEASED:
            settle_release(volume, waiter);
            break;
        case GOAL_GONE:
            break;
        }
    }
}

struct action volume_next(struct volume *volume, int64_t now)
{
    volume_prepare(volume);
    settle(volume);
    /* Settling may have withdrawn a consumer. */
    volume_prepare(volume);
    return volume_decide(volume, now);
}
