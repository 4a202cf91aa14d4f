#include "node/reconciler.h"

#include "node/clearance.h"
#include "node/health.h"
#include "node/monitor.h"

const double duration_bounds[DURATION_BUCKETS] = {0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60};

static void tally(struct node *node, const struct operation *operation)
{
    const struct instance *pool = map_get(&node->registry->instances, operation->record.pool);
    char key[96];
    snprintf(key, sizeof(key), "%s/%d", operation->record.pool, operation->action.step);
    struct step_tally *entry = map_get(&node->tallies, key);
    if (!entry) {
        entry = pool ? calloc(1, sizeof(*entry)) : NULL;
        if (!entry || !map_put(&node->tallies, key, entry)) {
            free(entry);
            return;
        }
        entry->pool = pool->context.name;
        entry->step = operation->action.step;
    }
    double seconds = (double)(clock_monotonic() - operation->started) / (double)ORLOP_SECOND;
    entry->count++;
    entry->errors += operation->outcome.status != ORLOP_OK;
    entry->seconds += seconds;
    for (size_t i = 0; i < DURATION_BUCKETS; i++) {
        if (seconds <= duration_bounds[i]) {
            entry->buckets[i]++;
            break;
        }
    }
}

static void log_outcome(struct node *node, const struct operation *operation)
{
    struct log *log = &node->runtime->log;
    const struct outcome *outcome = &operation->outcome;
    const char *id = operation->record.id;
    const char *step = step_name(operation->action.step);
    bool repeated = text_equal(volume_problem(operation->volume), outcome->message);
    if (outcome->status == ORLOP_OK)
        log_write(log, ORLOP_LOG_DEBUG, "node", "%s: %s took %.1f ms", id, step,
                  (double)(clock_monotonic() - operation->started) / (double)ORLOP_MILLISECOND);
    else if (outcome->status != ORLOP_CANCELLED)
        log_write(log, repeated ? ORLOP_LOG_DEBUG : ORLOP_LOG_WARNING, "node", "%s: %s failed: %s",
                  id, step, outcome->message);
}

static void notify(const struct volume *volume, bool gone)
{
    const struct node_observer *observer = NULL;
    TAILQ_FOREACH (observer, &volume->node->observers, link) {
        if (!volume->node->runtime->stopping)
            observer->changed(observer->data, volume, gone);
    }
}

/* `shown` is the volume to pass to the callbacks. With NULL it is gone, and every waiter is
 * answered. */
static void answer(struct volume *volume, const struct volume *shown)
{
    /* A callback may add waiters, so take these out first. */
    struct waiter_list answered = TAILQ_HEAD_INITIALIZER(answered);
    for (struct waiter *waiter = TAILQ_FIRST(&volume->waiters), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        if (waiter->answered || !shown) {
            TAILQ_REMOVE(&volume->waiters, waiter, link);
            TAILQ_INSERT_TAIL(&answered, waiter, link);
        }
    }
    for (struct waiter *waiter = TAILQ_FIRST(&answered), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        bool leaves = waiter->goal == GOAL_GONE || waiter->goal == GOAL_RELEASED;
        if (!shown && !leaves && waiter->status == ORLOP_OK)
            waiter_fail(volume, waiter, ORLOP_NOT_FOUND, "the volume was removed meanwhile");
        if (waiter->done)
            waiter->done(waiter->data, waiter->status, text_or(waiter->message, ""), shown);
        waiter_free(waiter);
    }
}

void reconciler_answer(struct volume *volume)
{
    answer(volume, volume);
}

static void end_restoring(struct volume *volume)
{
    volume->node->restoring -= volume->restoring;
    volume->restoring = false;
}

static void retire(struct volume *volume)
{
    map_remove(&volume->node->volumes, volume->record.id);
    end_restoring(volume);
    answer(volume, NULL);
    notify(volume, true);
    timer_free(volume->timer);
    volume_free(volume);
}

static void on_finished(struct operation *operation)
{
    struct volume *volume = operation->volume;
    struct node *node = volume->node;
    enum step step = operation->action.step;
    const struct step_type *type = step_type(step);
    if (type->confirm && operation->outcome.status == ORLOP_OK)
        operation->outcome.status = type->confirm(operation);
    bool succeeded = operation->outcome.status == ORLOP_OK;
    volume->percent = NULL;
    tally(node, operation);
    log_outcome(node, operation);
    volume_finish(volume, &operation->action, &operation->outcome, clock_monotonic());
    operation_free(operation);

    /* The new mount may have been removed already, before the monitor knew to watch it. */
    if (type->mounts)
        monitor_recheck(node->monitor);
    if (type->moves_volume)
        health_after_step(volume, succeeded);
    if (step == STEP_FORGET && succeeded)
        retire(volume);
    else
        reconciler_wake(volume);
}

static void launch(struct volume *volume, const struct action *action)
{
    struct node *node = volume->node;
    struct operation *operation = operation_new(volume, action, node->registry, node->boot_id);
    if (!operation) {
        timer_set(volume->timer, ORLOP_SECOND);
        return;
    }
    volume_begin(volume, action);
    volume->percent = &operation->call.percent;
    clearance_launch(operation, on_finished);
}

static void reconcile(void *data)
{
    struct volume *volume = data;
    if (volume->node->runtime->stopping)
        return;
    /* An observer may react by adding a consumer. Told first, it lets one save record both
     * changes. */
    if (volume->rebound) {
        volume->rebound = false;
        notify(volume, false);
    }
    if (volume->running == STEP_NONE) {
        int64_t now = clock_monotonic();
        struct action action = volume_next(volume, now);
        if (action.step != STEP_NONE) {
            launch(volume, &action);
        } else {
            volume->source_fresh = false;
            if (volume->plugin_takes_secrets && action.due == INT64_MAX)
                json_decref(TAKE(volume->secrets));
            timer_set(volume->timer, action.due == INT64_MAX ? -1 : action.due - now);
        }
    }
    /* A cut may take long, and no consumer waits for it. */
    if ((volume->running == STEP_NONE || volume->running == STEP_SNAPSHOT) &&
        (!volume->health.awaited || volume->record.phase != PHASE_READY))
        end_restoring(volume);
    reconciler_answer(volume);
    notify(volume, false);
}

static bool index_consumers(struct node *node, struct volume *volume)
{
    struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        /* A crash can leave a released consumer on a path that has passed to another. */
        bool superseded = consumer->spec.released && map_get(&node->paths, consumer->spec.path);
        if (!superseded && !map_put(&node->paths, consumer->spec.path, consumer))
            return false;
    }
    return true;
}

bool reconciler_add(struct node *node, struct volume *volume)
{
    const struct instance *pool = map_get(&node->registry->instances, volume->record.pool);
    if (pool && pool->plugin) {
        volume->plugin_stages = pool->plugin->volume.stage;
        volume->plugin_grows = pool->plugin->volume.grow;
        volume->plugin_snapshots = pool->plugin->volume.snapshot_cut;
        volume->plugin_takes_secrets = pool_takes_secrets(pool);
        volume->plugin_reverts = pool->plugin->volume.revert;
    }
    volume->node = node;
    volume->paths = &node->paths;
    volume->timer = timer_new(node->runtime->loop, reconcile, volume);
    if (!volume->timer || !index_consumers(node, volume) ||
        !map_put(&node->volumes, volume->record.id, volume)) {
        timer_free(volume->timer);
        volume_free(volume);
        return false;
    }
    node->restoring += volume->restoring;
    reconciler_wake(volume);
    return true;
}

void reconciler_remove(struct volume *volume)
{
    map_remove(&volume->node->volumes, volume->record.id);
    timer_free(volume->timer);
    volume_free(volume);
}

void reconciler_wake(struct volume *volume)
{
    timer_set(volume->timer, 0);
}

void reconciler_hurry(struct volume *volume)
{
    volume->saving.due = 0;
    volume->mounting.due = 0;
    volume->growing.due = 0;
    volume->labeling.due = 0;
    volume->abandoning.due = 0;
    struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link)
        consumer->retry.due = 0;
    reconciler_wake(volume);
}
