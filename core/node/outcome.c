#include "node/outcome.h"

#include "node/step.h"
#include "support/time/clock.h"

#define FIRST_RETRY (500 * ORLOP_MILLISECOND)
#define LONGEST_RETRY (122 * ORLOP_SECOND)
/* No event tells when a process lets go of a mount, or when a full disk has room again. */
#define LONGEST_POLL (2 * ORLOP_SECOND)

void volume_begin(struct volume *volume, const struct action *action)
{
    const struct step_type *type = step_type(action->step);
    volume->running = action->step;
    volume->health.epoch += type->moves_volume;
    if (type->begin)
        type->begin(volume, action);
}

/* NULL for a step that the node does not retry by itself. */
static struct retry *retry_of(struct volume *volume, const struct action *action)
{
    struct retry *slots[] = {
        [RETRY_SAVING] = &volume->saving,
        [RETRY_MOUNTING] = &volume->mounting,
        [RETRY_GROWING] = &volume->growing,
        [RETRY_LABELING] = &volume->labeling,
        [RETRY_ABANDONING] = &volume->abandoning,
        [RETRY_CONSUMER] = action->consumer ? &action->consumer->retry : NULL,
    };
    return slots[step_type(action->step)->retry];
}

static void note_failure(struct retry *retry, enum step step, const struct outcome *outcome,
                         int64_t now)
{
    bool polled = outcome->status == ORLOP_IN_USE || step_type(step)->retries_often;
    retry->failures = retry->step == step ? retry->failures + 1 : 1;
    retry->step = step;
    retry->status = outcome->status;
    retry->due =
        now + backoff_delay(retry->failures, FIRST_RETRY, polled ? LONGEST_POLL : LONGEST_RETRY);
    text_replace(&retry->message, outcome->message);
}

void waiter_fail(struct volume *volume, struct waiter *waiter, orlop_status status,
                 const char *message)
{
    /* If the rollback fails too, the waiter still reports the failure that led to it. */
    bool first_failure = waiter->status == ORLOP_OK;
    if (first_failure) {
        waiter->status = status;
        text_replace(&waiter->message, message);
    }
    if (waiter->goal == GOAL_SUSPENDED)
        volume->suspended = false;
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
    const struct step_type *type = step_type(action->step);
    struct waiter *waiter = NULL;
    TAILQ_FOREACH (waiter, &volume->waiters, link) {
        bool as_good_as_destroyed = waiter->goal == GOAL_GONE && action->step != STEP_FORGET &&
                                    volume->record.phase == PHASE_GONE;
        if (!waiter->answered && !as_good_as_destroyed &&
            (!type->fails_waiter || type->fails_waiter(waiter, action)))
            waiter_fail(volume, waiter, outcome->status, outcome->message);
    }
}

/* Takes in what the step learned about the storage, whether or not it succeeded. */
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
    const struct record *granted = outcome->granted;
    if (granted && (!text_equal(granted->grant_id, volume->record.grant_id) ||
                    !json_equal(granted->grant, volume->record.grant))) {
        if (!record_set_grant(&volume->record, granted->grant_id, granted->grant))
            return false;
        volume->dirty = true;
    }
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
    const struct step_type *type = step_type(action->step);
    struct retry *retry = retry_of(volume, action);
    volume->running = STEP_NONE;
    bool noted = note_findings(volume, outcome);
    if (outcome->status == ORLOP_OK) {
        if (retry)
            retry_clear(retry);
        if (noted && (!type->succeeded || type->succeeded(volume, action, outcome)))
            return;
        outcome = &no_memory;
    }
    if (retry)
        note_failure(retry, action->step, outcome, now);
    volume->source_fresh = false;
    if (outcome->stage_lost)
        volume_doubt_stage(volume);
    if (type->failed)
        type->failed(volume, action, outcome);
    fail_waiters(volume, action, outcome);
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

static void settle_suspension(struct volume *volume, struct waiter *waiter)
{
    if (!volume->suspended)
        waiter_fail(volume, waiter, ORLOP_CANCELLED, "the volume was resumed meanwhile");
    else if (waiter->goal == GOAL_SUSPENDED)
        waiter->answered = volume->attached == ABSENT && volume->staged == ABSENT;
}

/* Marks as answered each waiter whose goal is reached, or can no longer be. */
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
        case GOAL_RECORDED:
            waiter->answered = !volume->dirty;
            break;
        case GOAL_SUSPENDED:
        case GOAL_REVERTED:
            settle_suspension(volume, waiter);
            break;
        case GOAL_SNAPSHOT:
        case GOAL_GONE:
            break;
        }
    }
}

struct action volume_next(struct volume *volume, int64_t now)
{
    volume_prepare(volume);
    settle(volume);
    /* settle() may have released a consumer, to roll it back. */
    volume_prepare(volume);
    return volume_decide(volume, now);
}
