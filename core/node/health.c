/* One worker checks a batch of volumes in turn, which costs far less than a worker for each. If it
 * stalls on one, the rest go to another batch, so a hung volume delays no other. */
#include "node/health.h"

#include "node/examine.h"
#include "node/monitor.h"
#include "node/reconciler.h"

#define BATCH_SIZE 64
#define STALLED (200 * ORLOP_MILLISECOND)
#define UNANSWERED (20 * ORLOP_SECOND)
/* Once this many checks have stalled in one pool, the pool itself is taken to hang, and no more are
 * started in it. */
#define MOST_STALLED 4

struct checked_path {
    struct mount_seen seen;
    bool writable;
};

struct check {
    /* Used only for its copy of the volume's state. It runs no step. */
    struct operation *operation;
    unsigned epoch;
    struct checked_path *paths;
    size_t path_count;
    struct verdict verdict;
};

struct batch {
    struct work work;
    struct checker *checker;
    size_t count;
    /* The next check that the worker takes. */
    atomic_size_t next;
    /* The check that the worker has stalled on, or NULL. */
    const struct check *stalled;
    int64_t since;
    LIST_ENTRY(batch) link;
    struct check checks[BATCH_SIZE];
};

struct checker {
    struct node *node;
    struct timer *interval;
    struct timer *start;
    struct timer *watchdog;
    /* As keys, the ids of the volumes that wait for a check. */
    json_t *due;
    struct batch *running;
    LIST_HEAD(, batch) stalled;
};

static void request(struct volume *volume)
{
    struct checker *checker = volume->node->checker;
    if (json_object_set_new_nocheck(checker->due, volume->record.id, json_true()) == 0)
        timer_within(checker->start, 0);
}

void health_await(struct volume *volume)
{
    volume->health.awaited = true;
    volume->health.epoch++;
    request(volume);
}

void health_after_step(struct volume *volume, bool succeeded)
{
    if (succeeded && volume->health.reason)
        health_await(volume);
    else if (!succeeded || volume->health.awaited)
        request(volume);
}

static void set_verdict(struct volume *volume, const struct verdict *verdict)
{
    struct health *health = &volume->health;
    bool changed = !text_equal(health->reason, verdict->reason);
    bool was_broken = health->broken;
    bool reworded = !text_equal(health->message, verdict->message);
    if (!text_replace(&health->message, verdict->message) ||
        !text_replace(&health->reason, verdict->reason))
        return;
    bool cleared = health->in_doubt && !verdict->reason && !volume->restoring &&
                   (volume->staged == PRESENT || volume->record.form == FORM_BLOCK);
    if (changed || reworded || cleared || health->awaited)
        reconciler_wake(volume);
    health->broken = verdict->broken;
    health->awaited = false;
    health->in_doubt = verdict->reason ? health->in_doubt || volume->staged != ABSENT
                                       : health->in_doubt && !cleared;
    health->changes += changed || cleared;
    if (!changed)
        return;
    health->has_failed = true;
    log_write(&volume->node->runtime->log, verdict->reason ? ORLOP_LOG_WARNING : ORLOP_LOG_INFO,
              "node", "%s: %s", volume->record.id,
              text_or(verdict->message, "it is healthy again"));
    if (was_broken)
        reconciler_hurry(volume);
    /* A mount whose parent folder was renamed gives the monitor no sign. */
    monitor_recheck(volume->node->monitor);
}

static void check_clear(struct check *check)
{
    free(TAKE(check->paths));
    operation_free(TAKE(check->operation));
}

/* A check that was not run, or was overtaken by a step, is made again. */
static void conclude(struct checker *checker, struct check *check, bool was_run)
{
    if (!check->operation)
        return;
    struct volume *volume = node_volume(checker->node, check->operation->record.id);
    if (volume && !checker->node->runtime->stopping) {
        volume->health.checking_since = 0;
        if (!was_run || volume->health.epoch != check->epoch) {
            request(volume);
        } else if (!check->verdict.unknown) {
            volume->health.image_stamp = check->verdict.image_stamp;
            set_verdict(volume, &check->verdict);
        }
    }
    check_clear(check);
}

static void run(struct work *work)
{
    struct batch *batch = CONTAINER_OF(work, struct batch, work);
    for (size_t i; (i = atomic_fetch_add(&batch->next, 1)) < batch->count;) {
        struct check *check = &batch->checks[i];
        examine_volume(check->operation, &check->verdict);
        for (size_t j = 0; j < check->path_count; j++)
            examine_path(check->operation, &check->paths[j].seen, check->paths[j].writable,
                         &check->verdict);
    }
}

static void on_finished(struct work *work)
{
    AUTO_FREE struct batch *batch = CONTAINER_OF(work, struct batch, work);
    struct checker *checker = batch->checker;
    if (batch == checker->running) {
        checker->running = NULL;
        timer_set(checker->watchdog, -1);
    } else {
        LIST_REMOVE(batch, link);
    }
    for (size_t i = 0; i < batch->count; i++)
        conclude(checker, &batch->checks[i], true);
    timer_within(checker->start, 0);
}

static void on_stalled(void *data)
{
    struct checker *checker = data;
    struct batch *batch = checker->running;
    if (batch->next == 0) {
        timer_set(checker->watchdog, STALLED);
        return;
    }
    size_t taken = atomic_exchange(&batch->next, batch->count);
    taken = MIN(taken, batch->count);
    batch->stalled = &batch->checks[taken - 1];
    for (size_t i = 0; i < batch->count; i++) {
        if (&batch->checks[i] != batch->stalled)
            conclude(checker, &batch->checks[i], i < taken);
    }
    checker->running = NULL;
    LIST_INSERT_HEAD(&checker->stalled, batch, link);
    timer_within(checker->start, 0);
}

static bool copy_paths(struct check *check, const struct volume *volume)
{
    size_t count = 0;
    const struct consumer *consumer = NULL;
    TAILQ_FOREACH (consumer, &volume->consumers, link)
        count++;
    check->paths = calloc(count + 1, sizeof(*check->paths));
    bool raw = volume->record.form == FORM_BLOCK;
    TAILQ_FOREACH (consumer, &volume->consumers, link) {
        bool stages = consumer_is_stage(consumer);
        if (!check->paths || !consumer_is_served(consumer) || (raw && stages))
            continue;
        struct checked_path *path = &check->paths[check->path_count++];
        path->seen = stages ? volume->stage : consumer->seen;
        path->seen.path = call_keep(&check->operation->call, strdup(path->seen.path));
        path->writable = !raw && !volume->plugin_stages && !check->operation->stage_read_only &&
                         !consumer_spec_is_read_only(&consumer->spec);
        if (!path->seen.path)
            return false;
    }
    return check->paths;
}

static void add_check(struct batch *batch, struct volume *volume)
{
    const struct node *node = volume->node;
    struct check *check = &batch->checks[batch->count];
    *check = (struct check){
        .operation = operation_new(volume, &(struct action){0}, node->registry, node->boot_id),
        .epoch = volume->health.epoch,
        .verdict.image_stamp = volume->health.image_stamp};
    if (check->operation && copy_paths(check, volume)) {
        volume->health.checking_since = batch->since;
        batch->count++;
    } else if (check->operation) {
        check_clear(check);
    }
}

/* If a hung check keeps this volume from being checked, the time at which that check began; else
 * 0. */
static int64_t blocked_since(const struct checker *checker, const struct volume *volume)
{
    if (volume->health.checking_since)
        return volume->health.checking_since;
    size_t count = 0;
    const struct batch *batch = NULL;
    LIST_FOREACH (batch, &checker->stalled, link) {
        count += text_equal(batch->stalled->operation->record.pool, volume->record.pool);
        if (count == MOST_STALLED)
            return batch->since;
    }
    return 0;
}

static void note_unanswered(struct volume *volume, int64_t waited)
{
    static const struct verdict hung = {
        "NotResponding", "its storage or its filesystem does not answer: see the kernel's log "
                         "(dmesg), and whether its pool's disk or server is there"};
    /* A plugin that takes one call at a time may just be busy with a long one. */
    const struct instance *pool = map_get(&volume->node->registry->instances, volume->record.pool);
    bool serial = pool && pool->plugin && pool->plugin->about.threads != ORLOP_THREADS_CONCURRENT;
    if (waited > (serial ? volume->node->runtime->call_timeout : UNANSWERED)) {
        set_verdict(volume, &hung);
    } else if (volume->health.awaited && serial) {
        volume->health.awaited = false;
        reconciler_wake(volume);
    }
}

static void start_batch(void *data)
{
    struct checker *checker = data;
    struct runtime *runtime = checker->node->runtime;
    if (checker->running || runtime->stopping || json_object_size(checker->due) == 0)
        return;
    AUTO_FREE struct batch *batch = calloc(1, sizeof(*batch));
    if (!batch)
        return;
    batch->work = (struct work){.run = run, .done = on_finished, .urgent = true};
    batch->checker = checker;
    batch->since = clock_monotonic();
    for (void *at; batch->count < BATCH_SIZE && (at = json_object_iter(checker->due));) {
        struct volume *volume = node_volume(checker->node, json_object_iter_key(at));
        json_object_del(checker->due, json_object_iter_key(at));
        /* A volume that is in a step is skipped. health_after_step() asks again if its verdict is
         * awaited. */
        if (!volume || volume->record.phase != PHASE_READY ||
            step_type(volume->running)->moves_volume)
            continue;
        /* A pool's leader knows all its volumes. Each is checked where it is used. */
        if (volume_is_warded(volume) && TAILQ_EMPTY(&volume->consumers) &&
            !volume->health.awaited && !volume->health.reason)
            continue;
        int64_t since = blocked_since(checker, volume);
        if (since)
            note_unanswered(volume, batch->since - since);
        else
            add_check(batch, volume);
    }
    if (batch->count == 0)
        return;
    checker->running = TAKE(batch);
    timer_set(checker->watchdog, STALLED);
    workers_submit(runtime->workers, &checker->running->work);
}

static void request_all(void *data)
{
    struct checker *checker = data;
    struct volume *volume = NULL;
    map_foreach (&checker->node->volumes, volume)
        request(volume);
    timer_set(checker->interval, checker->node->runtime->health_interval);
}

struct checker *checker_new(struct node *node)
{
    struct checker *checker = malloc(sizeof(*checker));
    if (!checker)
        return NULL;
    struct event_base *loop = node->runtime->loop;
    *checker = (struct checker){.node = node,
                                .interval = timer_new(loop, request_all, checker),
                                .start = timer_new(loop, start_batch, checker),
                                .watchdog = timer_new(loop, on_stalled, checker),
                                .due = json_object()};
    if (!checker->interval || !checker->start || !checker->watchdog || !checker->due) {
        checker_free(checker);
        return NULL;
    }
    timer_set(checker->interval, 0);
    return checker;
}

void checker_free(struct checker *checker)
{
    if (!checker)
        return;
    timer_free(checker->interval);
    timer_free(checker->start);
    timer_free(checker->watchdog);
    json_decref(checker->due);
    free(checker);
}
