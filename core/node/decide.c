#include "node/decide.h"

static bool excludes(const struct consumer *holder, const struct consumer *other)
{
    uint64_t flags = holder->spec.flags | other->spec.flags;
    bool same_user = holder->spec.name && text_equal(holder->spec.name, other->spec.name) &&
                     text_equal(holder->spec.service, other->spec.service);
    return !(flags & (ORLOP_CONSUMER_STAGE | ORLOP_CONSUMER_BESIDE | ORLOP_CONSUMER_ALONE)) &&
           !same_user && ((flags & ORLOP_CONSUMER_EXCLUSIVE) || holder->volume->record.exclusive);
}

/* A released consumer still counts, since its mount may still be there. */
static bool may_admit(const struct consumer *consumer)
{
    const struct consumer *holder = NULL;
    TAILQ_FOREACH (holder, &consumer->volume->consumers, link) {
        if (holder->spec.admitted && excludes(holder, consumer))
            return false;
    }
    return true;
}

static void admit_consumers(struct volume *volume)
{
    struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        if (!consumer->spec.admitted && !consumer->spec.released && may_admit(consumer)) {
            consumer->spec.admitted = true;
            volume->record.used = true;
            volume->dirty = true;
        }
    }
}

static void drop_released_stages(struct volume *volume)
{
    bool raw = volume->record.form == FORM_BLOCK;
    for (struct consumer *consumer = TAILQ_FIRST(&volume->consumers), *next; consumer;
         consumer = next) {
        next = TAILQ_NEXT(consumer, link);
        if (consumer->spec.released && consumer_is_stage(consumer) &&
            (raw || volume->staged == ABSENT)) {
            consumer_free(consumer);
            volume->dirty = true;
        }
    }
}

/* Chooses the staging path and the SELinux context of a volume that is not staged. The first
 * admitted consumer decides, and one that brings a staging path goes before the others. */
static void choose_stage(struct volume *volume)
{
    struct record *record = &volume->record;
    const struct consumer *first = NULL;
    const struct consumer *consumer = NULL;
    bool context_in_force = false;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        context_in_force |= consumer->mounted != ABSENT && !consumer_is_stage(consumer);
        bool stages = consumer->spec.flags & ORLOP_CONSUMER_STAGE;
        bool outranks = !first || (stages && !(first->spec.flags & ORLOP_CONSUMER_STAGE));
        if (consumer->spec.admitted && !consumer->spec.released && outranks)
            first = consumer;
    }
    if (volume->staged != ABSENT || record->form == FORM_BLOCK)
        return;
    if (!first) {
        /* Forgets a caller's staging path, which the caller may now use for another volume. */
        volume->dirty |= record->stage_path != NULL;
        free(TAKE(record->stage_path));
        return;
    }
    bool stages = (first->spec.flags & ORLOP_CONSUMER_STAGE) &&
                  (first->mounted == ABSENT || consumer_is_stage(first));
    const char *path = stages ? first->spec.path : NULL;
    const char *context = context_in_force ? record->stage_context : first->spec.selinux_context;
    if (!text_equal(path, record->stage_path))
        volume->dirty |= text_replace(&record->stage_path, path);
    if (!text_equal(context, record->stage_context))
        volume->dirty |= text_replace(&record->stage_context, context);
}

static enum step setup_step(const struct volume *volume)
{
    const struct record *record = &volume->record;
    if (volume->attached != PRESENT)
        return STEP_ATTACH;
    if (record->form == FORM_BLOCK || volume->staged == PRESENT)
        return STEP_NONE;
    if (record->form == FORM_DIRECTORY || volume->plugin_stages || record->format == FORMAT_DONE)
        return STEP_STAGE;
    return record->format == FORMAT_BLANK ? STEP_PROBE : STEP_FORMAT;
}

static enum step teardown_step(const struct volume *volume)
{
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        if (consumer->mounted != ABSENT && !consumer_is_stage(consumer))
            return STEP_NONE;
    }
    if (volume->staged != ABSENT)
        return STEP_UNSTAGE;
    return volume->attached != ABSENT ? STEP_DETACH : STEP_NONE;
}

/* The next step for the volume as a whole. */
static enum step whole_step(const struct volume *volume)
{
    switch (volume->record.phase) {
    case PHASE_CREATING:
        /* Only `create` returns the handle, so a half-made volume is finished before it can be
         * destroyed. */
        if (volume->cloning ||
            (!volume_awaits(volume, GOAL_EXIST) && !volume_awaits(volume, GOAL_GONE)))
            return STEP_NONE;
        return volume->record.adopted ? STEP_ADOPT : STEP_CREATE;
    case PHASE_DESTROYING:
        /* Its creator may have changed its mind since the last attempt. */
        return volume_awaits(volume, GOAL_GONE) ? STEP_DESTROY : STEP_NONE;
    case PHASE_GONE:
        return STEP_FORGET;
    case PHASE_READY:
        break;
    }
    return volume_is_wanted(volume) ? setup_step(volume) : teardown_step(volume);
}

static enum step consumer_step(const struct consumer *consumer)
{
    if (consumer->suspect && !consumer->spec.released)
        return STEP_VERIFY;
    if (consumer_is_stage(consumer))
        return STEP_NONE;
    if (consumer->spec.released)
        return STEP_UNPUBLISH;
    if (!consumer_is_wanted(consumer))
        return consumer->mounted != ABSENT ? STEP_UNPUBLISH : STEP_NONE;
    return consumer_is_served(consumer) ? STEP_NONE : STEP_PUBLISH;
}

/* A failure stops mattering once its step is no longer the one that is needed. */
static void forget_old_failures(struct volume *volume)
{
    if (volume->mounting.step != whole_step(volume))
        retry_clear(&volume->mounting);
    enum presence in_use = volume->record.form == FORM_BLOCK ? volume->attached : volume->staged;
    if (!volume_growth_pending(volume) || in_use == ABSENT) {
        retry_clear(&volume->growing);
        volume->in_use_mark = false;
    }
    if (!volume->new_label)
        retry_clear(&volume->labeling);
    struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        if (consumer->retry.step != consumer_step(consumer))
            retry_clear(&consumer->retry);
    }
}

/* The record names the next snapshot before it is cut, so that a crash cannot hide the attempt. */
static void choose_cut(struct volume *volume)
{
    struct record *record = &volume->record;
    const struct waiter *waiter = volume_waiter(volume, GOAL_SNAPSHOT);
    const char *name = waiter ? waiter->snapshot : NULL;
    if (volume->cut_left || text_equal(name, record->cutting))
        return;
    free(TAKE(record->cutting));
    volume->stale = true;
    if (name)
        volume->dirty |= text_replace(&record->cutting, name);
}

void volume_prepare(struct volume *volume)
{
    struct record *record = &volume->record;
    drop_released_stages(volume);
    admit_consumers(volume);
    choose_stage(volume);
    choose_cut(volume);

    /* Destruction begins only once all else is torn down, so that a deletion which is stuck can
     * still be called off. */
    if (record->phase == PHASE_READY && volume_awaits(volume, GOAL_GONE) && !record->cutting &&
        !volume_awaits(volume, GOAL_REVERTED) && TAILQ_EMPTY(&volume->consumers) &&
        volume->attached == ABSENT && volume->staged == ABSENT) {
        record->phase = PHASE_DESTROYING;
        volume->dirty = true;
    }
    forget_old_failures(volume);
}

/* Makes the step the action, unless it has failed and its retry is not yet due. */
static bool offer(struct action *action, enum step step, const struct retry *retry, int64_t now)
{
    if (step == STEP_NONE)
        return false;
    if (retry->step == step && retry->due > now) {
        action->due = MIN(action->due, retry->due);
        return false;
    }
    action->step = step;
    return true;
}

static bool offer_consumers(struct action *action, const struct volume *volume, enum step step,
                            int64_t now)
{
    TAILQ_FOREACH (action->consumer, &volume->consumers, link) {
        if (consumer_step(action->consumer) == step &&
            offer(action, step, &action->consumer->retry, now))
            return true;
    }
    return false;
}

/* The smallest first, so that an impossible request does not fail a possible one. */
static bool offer_expansion(struct action *action, const struct volume *volume)
{
    const struct waiter *waiter = NULL;
    TAILQ_FOREACH (waiter, &volume->waiters, link) {
        bool grows = waiter->goal == GOAL_STORAGE || waiter->goal == GOAL_FILESYSTEM;
        if (grows && !waiter->answered && waiter->bytes > volume->record.bytes &&
            (!action->bytes || waiter->bytes < action->bytes))
            action->bytes = waiter->bytes;
    }
    if (action->bytes)
        action->step = STEP_EXPAND;
    return action->bytes;
}

static struct consumer *first_wanted(const struct volume *volume)
{
    struct consumer *first = NULL;
    struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        if (consumer_is_wanted(consumer) && (!first || consumer_is_stage(consumer)))
            first = consumer;
    }
    return first;
}

static bool offer_work(struct action *action, const struct volume *volume, int64_t now)
{
    enum step whole = whole_step(volume);
    if (volume->record.phase != PHASE_READY)
        return offer(action, whole, &volume->mounting, now);

    /* Unpublishing comes first, so that a volume can pass from one consumer to the next. */
    if (offer_consumers(action, volume, STEP_VERIFY, now) ||
        offer_consumers(action, volume, STEP_UNPUBLISH, now))
        return true;
    bool wanted = volume_is_wanted(volume);
    bool in_service = wanted && whole == STEP_NONE;
    bool grows = in_service && volume_growth_pending(volume) && !volume->in_use_mark;
    if (offer_expansion(action, volume) ||
        offer(action, grows ? STEP_GROW : STEP_NONE, &volume->growing, now))
        return true;
    if (in_service)
        return offer_consumers(action, volume, STEP_PUBLISH, now);
    action->consumer = whole == STEP_STAGE ? first_wanted(volume) : NULL;
    return offer(action, whole, &volume->mounting, now);
}

/* These come after all that a consumer or a writer may be waiting for. */
static bool offer_snapshots(struct action *action, const struct volume *volume)
{
    if (volume->record.cutting && !volume->cut_left)
        action->step = STEP_SNAPSHOT;
    else if (volume_awaits(volume, GOAL_REVERTED))
        action->step = STEP_REVERT;
    else
        return false;
    action->consumer = NULL;
    return true;
}

struct action volume_decide(const struct volume *volume, int64_t now)
{
    struct action action = {.step = STEP_NONE, .due = INT64_MAX};
    bool recorded = volume->record.phase != PHASE_GONE;
    bool labels = volume->new_label && volume->record.phase == PHASE_READY;
    if (volume->dirty && recorded)
        action.saves_intent = offer(&action, STEP_SAVE, &volume->saving, now);
    else if (!offer(&action, volume->cut_left ? STEP_ABANDON : STEP_NONE, &volume->abandoning,
                    now) &&
             !offer_work(&action, volume, now) &&
             !offer(&action, labels ? STEP_LABEL : STEP_NONE, &volume->labeling, now) &&
             !offer_snapshots(&action, volume) &&
             !offer(&action, volume->stale && recorded ? STEP_SAVE : STEP_NONE, &volume->saving,
                    now) &&
             volume->trim.wanted && volume_can_be_trimmed(volume))
        action = (struct action){.step = STEP_TRIM, .bytes = volume->trim.offset};
    return action;
}

void consumer_doubt(struct consumer *consumer)
{
    consumer->mounted = MAYBE;
    consumer->suspect = !(consumer->spec.flags & ORLOP_CONSUMER_PERSISTENT);
}

void volume_doubt_stage(struct volume *volume)
{
    volume->staged = MAYBE;
    volume->source_fresh = false;
    volume->generation++;
    struct consumer *consumer = volume_consumer(volume, volume->record.stage_path);
    if (consumer)
        consumer->suspect = !(consumer->spec.flags & ORLOP_CONSUMER_PERSISTENT);
}
