#include "controller.h"

#include "support/base/text.h"
#include "support/time/clock.h"

#include <inttypes.h>

/* How long the watch is given to show what a reply has told. */
#define WATCH_PATIENCE (5 * ORLOP_SECOND)
#define FIRST_RETRY (100 * ORLOP_MILLISECOND)
#define LONGEST_RETRY (60 * ORLOP_SECOND)
#define MOST_SHARED_REQUESTS 32

bool controller_may_act(const struct controller *controller)
{
    return controller->cronjobs_synced && controller->jobs_synced &&
           clock_boot() < controller->mandate;
}

static void child_free(struct child *child)
{
    struct map *children = &child->entry->controller->children;
    if (child->uid && map_get(children, child->uid) == child)
        map_remove(children, child->uid);
    LIST_REMOVE(child, link);
    free(child->name);
    free(child->uid);
    free(child->cause);
    free(child);
}

static void entry_free(struct entry *entry)
{
    for (struct child *next = LIST_FIRST(&entry->children), *child; (child = next);) {
        next = LIST_NEXT(child, link);
        child_free(child);
    }
    agenda_remove(&entry->item);
    if (entry->key)
        map_remove(&entry->controller->entries, entry->key);
    free(entry->key);
    free(entry->namespace_name);
    free(entry->name);
    free(entry->trouble);
    free(entry->refusal);
    buffer_clear(&entry->claims);
    free(entry);
}

/* Finds or adds it. */
static struct entry *entry_for(struct controller *controller, const char *namespace_name,
                               const char *name, const char *uid)
{
    struct object_key key = object_key(namespace_name, text_or(uid, ""));
    struct entry *entry = map_get(&controller->entries, key.text);
    if (entry || !(entry = calloc(1, sizeof(*entry))))
        return entry;
    entry->controller = controller;
    if (text_replace(&entry->key, key.text) &&
        text_replace(&entry->namespace_name, namespace_name) &&
        text_replace(&entry->name, text_or(name, "")) &&
        map_put(&controller->entries, key.text, entry))
        return entry;
    entry_free(entry);
    return NULL;
}

struct child *entry_find_child(const struct entry *entry, const char *uid)
{
    struct child *child = uid ? map_get(&entry->controller->children, uid) : NULL;
    if (child && child->entry == entry)
        return child;
    /* A Job that is missing, or has another owner by now, is found only in the entry's list. */
    LIST_FOREACH (child, &entry->children, link) {
        if (text_equal(child->uid, uid))
            break;
    }
    return child;
}

struct child *entry_child(struct entry *entry, const char *name, const char *uid)
{
    struct child *child = entry_find_child(entry, uid);
    if (child)
        return child;
    if (!(child = calloc(1, sizeof(*child))))
        return NULL;
    child->entry = entry;
    /* Nothing is known of the Job yet, so ask the store at once. */
    child->doubt_at = 1;
    LIST_INSERT_HEAD(&entry->children, child, link);
    if (text_replace(&child->name, name) && text_replace(&child->uid, uid))
        return child;
    child_free(child);
    return NULL;
}

static void entry_wake(struct entry *entry)
{
    if (!entry->busy)
        agenda_soon(&entry->controller->agenda, &entry->item);
}

static void read_child(struct child *child, json_t *job)
{
    enum job_outcome outcome = job_outcome(job);
    if (outcome != child->outcome)
        child->entry->newest_outcome = outcome;
    child->outcome = outcome;
    text_replace(&child->cause, json_text_at(job_true_condition(job, "Failed"), "message"));
    child->started = json_time_at(job, "status.startTime");
    child->finished = job_finish_time(job);
    child->finished -= child->finished % ORLOP_SECOND;
    child->held = object_has_finalizer(job, FINALIZER_UNRECORDED);
    child->deleting |= object_is_deleting(job);
    int64_t slot = 0;
    if (timestamp_parse(object_annotation(job, ANNOTATION_SLOT), &slot))
        child->slot = slot - slot % ORLOP_SECOND;
}

struct child *controller_note_job(struct controller *controller, json_t *job, bool from_watch)
{
    const char *uid = object_uid(job);
    json_t *owner = job_cronjob_reference(job);
    struct entry *entry = NULL;
    if (uid && (owner || object_has_finalizer(job, FINALIZER_UNRECORDED)))
        entry = entry_for(controller, object_namespace(job), json_text_at(owner, "name"),
                          json_text_at(owner, "uid"));

    struct child *former = uid ? map_get(&controller->children, uid) : NULL;
    if (former && former->entry != entry) {
        former->gone = true;
        map_remove(&controller->children, uid);
        entry_wake(former->entry);
    }
    struct child *child = entry ? entry_child(entry, object_name(job), uid) : NULL;
    if (!child || !map_put(&controller->children, uid, child))
        return NULL;
    /* Once the watch has shown the Job, ignore replies: they may be older. */
    if (from_watch || child->doubt_at) {
        read_child(child, job);
        child->gone = child->gone && !from_watch;
        child->doubt_at = from_watch ? 0 : agenda_now(&controller->agenda) + WATCH_PATIENCE;
    }
    entry_wake(entry);
    return child;
}

static void wake_all(struct controller *controller)
{
    struct entry *entry = NULL;
    map_foreach (&controller->entries, entry)
        entry_wake(entry);
}

static bool is_shared(const struct controller *controller)
{
    return controller->client->flags & ORLOP_CLIENT_SHARED_STORE;
}

static void note_synced(struct controller *controller, bool *synced)
{
    *synced = true;
    if (!controller->cronjobs_synced || !controller->jobs_synced)
        return;
    controller->client->api->set_unready(controller->client, NULL);
    wake_all(controller);
}

static void job_changed(void *data, const struct orlop_object_change *change)
{
    struct controller *controller = data;
    if (change->type == ORLOP_OBJECT_SYNCED) {
        note_synced(controller, &controller->jobs_synced);
        return;
    }
    json_auto_t *job = json_parse(change->json);
    struct child *child = controller_note_job(controller, job, true);
    if (child && change->type == ORLOP_OBJECT_GONE)
        child->gone = true;
}

static void cronjob_changed(void *data, const struct orlop_object_change *change)
{
    struct controller *controller = data;
    if (change->type == ORLOP_OBJECT_SYNCED) {
        note_synced(controller, &controller->cronjobs_synced);
        return;
    }
    json_auto_t *cronjob = json_parse(change->json);
    struct entry *entry =
        cronjob ? entry_for(controller, change->namespace_name, change->name, object_uid(cronjob))
                : NULL;
    /* Correct the name: the entry may have been made from a Job's wrong owner reference. */
    if (entry && text_replace(&entry->name, change->name))
        entry_wake(entry);
    else
        orlop_log(controller->client->context, ORLOP_LOG_ERROR,
                  "out of memory: CronJob %s is not scheduled", change->name);
}

/* A new reference, or NULL if it is gone. False if memory ran out. */
static bool read_cronjob(const struct entry *entry, json_t **cronjob)
{
    const struct orlop_client *client = entry->controller->client;
    const char *text =
        client->api->object_get(client, KIND_CRONJOB, entry->namespace_name, entry->name);
    json_auto_t *found = json_parse(text);
    bool same =
        found && text_equal(entry->key, object_key(entry->namespace_name, object_uid(found)).text);
    *cronjob = same ? json_incref(found) : NULL;
    return found || !text;
}

struct since_text {
    char text[64];
};

/* Slots from before an edit of the schedule must not run, after a restart either. */
static void track_schedule(struct entry *entry, json_t *cronjob, const struct schedule *schedule,
                           int64_t now)
{
    const char *recorded = object_annotation(cronjob, ANNOTATION_SCHEDULE_SINCE);
    uint64_t hash = text_hash(schedule->expression) * 31 + text_hash(text_or(schedule->zone, ""));
    char suffix[24];
    snprintf(suffix, sizeof(suffix), " %016" PRIx64, hash);

    struct since_text since;
    snprintf(since.text, sizeof(since.text), "%.*s", recorded ? (int)strcspn(recorded, " ") : 0,
             text_or(recorded, ""));
    int64_t time = 0;
    bool first_look = entry->schedule_hash == 0;
    bool is_recorded = text_ends(recorded, suffix) && timestamp_parse(since.text, &time);
    if (is_recorded && (first_look || entry->schedule_hash == hash))
        entry->schedule_since = MAX(entry->schedule_since, time);
    else if (first_look && !recorded)
        entry->schedule_since = json_time_at(cronjob, "metadata.creationTimestamp");
    else if (entry->schedule_hash != hash)
        entry->schedule_since = now - now % ORLOP_SECOND;
    entry->schedule_hash = hash;
}

static struct since_text print_since(const struct entry *entry)
{
    struct since_text since;
    snprintf(since.text, sizeof(since.text), "%s %016" PRIx64,
             timestamp_format(entry->schedule_since).text, entry->schedule_hash);
    return since;
}

/* Starts the schedule anew if it has got far ahead of the clock. Returns the time that it had
 * reached when that last happened, or 0. */
static int64_t track_clock(struct entry *entry, json_t *cronjob, int64_t now)
{
    int64_t recorded = annotated_time(cronjob, ANNOTATION_CLOCK_WAS_AT);
    int64_t last = json_time_at(cronjob, "status.lastScheduleTime");
    int64_t reached = MAX(entry->schedule_since, entry->given_up);
    if (is_far_ahead(last, now) && (last != recorded || is_far_ahead(reached, now)))
        reached = last;
    if (!is_far_ahead(reached, now))
        return recorded;
    entry->schedule_since = now - now % ORLOP_SECOND;
    entry->given_up = 0;
    return reached - reached % ORLOP_SECOND;
}

static void call_next_in_line(struct controller *controller)
{
    if (!TAILQ_EMPTY(&controller->line))
        agenda_soon(&controller->agenda, TAILQ_FIRST(&controller->line));
}

void entry_step_ended(struct entry *entry, bool succeeded)
{
    struct controller *controller = entry->controller;
    struct agenda *agenda = &controller->agenda;
    entry->busy = false;
    controller->requests--;
    call_next_in_line(controller);
    entry->failures = succeeded ? 0 : entry->failures + 1;
    if (succeeded) {
        entry_wake(entry);
        return;
    }
    int64_t retry = agenda_now(agenda) + backoff_delay(entry->failures, FIRST_RETRY, LONGEST_RETRY);
    int64_t next_run = entry->figures.next_run;
    agenda_at(agenda, &entry->item, next_run ? MIN(retry, next_run) : retry);
}

static void forget_gone_jobs(struct entry *entry, json_t *cronjob, int64_t now)
{
    for (struct child *next = LIST_FIRST(&entry->children), *child; (child = next);) {
        next = LIST_NEXT(child, link);
        if (child->gone && (!cronjob || child_is_recorded(cronjob, child, now)))
            child_free(child);
    }
}

static void rest(struct entry *entry, bool exists, int64_t until)
{
    entry->tidy_first = false;
    free(TAKE(entry->refusal));
    if (exists || !LIST_EMPTY(&entry->children))
        agenda_at(&entry->controller->agenda, &entry->item, until);
    else
        entry_free(entry);
}

static void take_step(struct entry *entry, const struct situation *situation, int64_t look_again)
{
    struct plan plan = plan_next(situation);
    if (plan.step == STEP_WAIT) {
        rest(entry, situation->cronjob, MIN(plan.until, look_again));
        return;
    }
    entry->busy = true;
    entry->controller->requests++;
    action_start(entry, situation, &plan);
    json_decref(plan.content);
}

/* A Job deleted during a gap in the watch may show only as a namesake with a new uid. */
static void notice_replaced_jobs(struct entry *entry)
{
    const struct orlop_client *client = entry->controller->client;
    struct child *child = NULL;
    LIST_FOREACH (child, &entry->children, link) {
        const char *job =
            client->api->object_get(client, KIND_JOB, entry->namespace_name, child->name);
        if (!child->doubt_at && job && !strstr(job, child->uid))
            child->gone = true;
    }
}

static void examine(struct entry *entry, json_t *cronjob, int64_t now)
{
    const struct orlop_client *client = entry->controller->client;
    struct schedule schedule = schedule_of(client, cronjob);
    track_schedule(entry, cronjob, &schedule, now);
    int64_t clock_was_at = track_clock(entry, cronjob, now);
    struct since_text since = print_since(entry);
    struct situation situation = {.cronjob = cronjob,
                                  .children = &entry->children,
                                  .now = now,
                                  .schedule_since = since.text,
                                  .clock_was_at = clock_was_at,
                                  .tidy_first = entry->tidy_first};
    int64_t after = MAX(last_slot(&situation), MAX(entry->given_up, entry->schedule_since));
    after = MAX(after, time_if_come(json_time_at(cronjob, "metadata.creationTimestamp"), now));
    /* If the clock was set back in error and has been corrected, do not repeat earlier slots. */
    if (clock_was_at <= now)
        after = MAX(after, clock_was_at);

    struct slots slots;
    orlop_status status = slots_find(&schedule, after, now, &slots);
    situation.slots = status == ORLOP_OK ? &slots : NULL;
    AUTO_FREE char *problem = status == ORLOP_OK ? NULL : strdup(client->api->error(client));
    report_slots(entry, &situation, problem);
    report_figures(entry, &situation);
    report_standing(entry, &situation);
    problems_note_claims(entry, cronjob);
    /* A zone file may be missing only for a while. */
    take_step(entry, &situation, status == ORLOP_OK ? AGENDA_NEVER : now + LONGEST_RETRY);
}

static void visit(struct agenda_item *item)
{
    struct entry *entry = CONTAINER_OF(item, struct entry, item);
    struct controller *controller = entry->controller;
    if (!controller->cronjobs_synced || !controller->jobs_synced)
        return;
    /* Without the Lease the watches still run, so go on: stale entries must still be freed. */
    bool may_act = controller_may_act(controller);
    if (may_act && is_shared(controller) && controller->requests >= MOST_SHARED_REQUESTS) {
        agenda_move(&controller->line, item);
        return;
    }
    /* This entry may make no request, so let the next in line have the free place. */
    call_next_in_line(controller);

    int64_t now = agenda_now(&controller->agenda);
    json_auto_t *cronjob = NULL;
    bool readable = read_cronjob(entry, &cronjob);
    bool stale = cronjob && text_hash(text_or(object_version(cronjob), "")) == entry->stale_version;
    if (!readable || stale) {
        agenda_at(&controller->agenda, item, now + WATCH_PATIENCE);
        return;
    }
    notice_replaced_jobs(entry);
    forget_gone_jobs(entry, cronjob, now);
    if (!may_act) {
        rest(entry, cronjob, AGENDA_NEVER);
    } else if (cronjob) {
        examine(entry, cronjob, now);
    } else {
        entry->figures = (struct figures){0};
        take_step(entry, &(struct situation){.children = &entry->children, .now = now},
                  AGENDA_NEVER);
    }
}

orlop_status controller_mandate(struct controller *controller, int64_t until)
{
    bool could_act = controller_may_act(controller);
    controller->mandate = until;
    if (!could_act && controller_may_act(controller))
        wake_all(controller);
    if (controller->watching)
        return ORLOP_OK;

    const struct orlop_client *client = controller->client;
    controller->watching = true;
    if (!is_shared(controller))
        client->api->set_unready(client, "CronJobs are being read");
    orlop_status status = client->api->object_watch(client, KIND_JOB, job_changed, controller);
    if (status == ORLOP_OK)
        status = client->api->object_watch(client, KIND_CRONJOB, cronjob_changed, controller);
    return status;
}

orlop_status controller_open(struct controller *controller, struct orlop_call *call,
                             const struct orlop_client *client)
{
    controller->client = client;
    TAILQ_INIT(&controller->line);
    if (!agenda_open(&controller->agenda, client, visit))
        return orlop_fail(call, ORLOP_FINAL, "cannot make a timer: %m");
    if (report_open(controller) != ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL, "%s", client->api->error(client));
    return ORLOP_OK;
}

void controller_close(struct controller *controller)
{
    struct entry *entry = NULL;
    map_foreach (&controller->entries, entry)
        entry_free(entry);
    agenda_close(&controller->agenda);
}
