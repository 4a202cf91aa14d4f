/* Keeps each Job's pods and status as its plan wants them. */
#include "jobs.h"

#include "template.h"

#include "support/time/clock.h"

#include <inttypes.h>
#include <stdarg.h>

/* Why a pod cannot start. */
#define OBSTACLES "FailedScheduling,FailedMount,FailedCreate,FailedBinding"
#define FIRST_RETRY (100 * ORLOP_MILLISECOND)
#define LONGEST_RETRY (60 * ORLOP_SECOND)

struct run *run_for(struct jobs *jobs, const char *uid)
{
    if (text_empty(uid) || strlen(uid) > 64 || uid[strspn(uid, "0123456789abcdefABCDEF-")])
        return NULL;
    struct run *run = map_get(&jobs->runs, uid);
    if (run || !(run = calloc(1, sizeof(*run))))
        return run;
    run->jobs = jobs;
    TAILQ_INIT(&run->pods);
    if (text_replace(&run->uid, uid) && map_put(&jobs->runs, uid, run))
        return run;
    run_free(run);
    return NULL;
}

void run_free(struct run *run)
{
    for (struct pod *next = TAILQ_FIRST(&run->pods), *pod; (pod = next);) {
        next = TAILQ_NEXT(pod, link);
        pod_free(pod);
    }
    map_clear(&run->ephemerals, ephemeral_free);
    agenda_remove(&run->item);
    agenda_remove(&run->wait_item);
    if (run->uid)
        map_remove(&run->jobs->runs, run->uid);
    json_decref(run->asked_about);
    free(run->uid);
    free(run->namespace_name);
    free(run->name);
    free(run->owner_name);
    free(run->obstacle);
    free(run);
}

void run_wake(struct run *run)
{
    agenda_soon(&run->jobs->agenda, &run->item);
}

/* Wakes the first run of a list of waiting ones, and takes it off. NULL if there is none. */
static struct run *run_wake_waiting(struct agenda_list *list)
{
    struct agenda_item *item = TAILQ_FIRST(list);
    if (!item)
        return NULL;
    struct run *run = CONTAINER_OF(item, struct run, wait_item);
    agenda_remove(item);
    run_wake(run);
    return run;
}

void runs_note_change(struct jobs *jobs)
{
    while (run_wake_waiting(&jobs->awaiting_change))
        continue;
}

/* The warnings that an event shows to be over, or NULL. */
static const char *ended_by(const char *reason)
{
    if (text_equal(reason, "SuccessfulCreate"))
        return OBSTACLES;
    return text_equal(reason, "Completed") ? OBSTACLES ",FailedUpdate" : NULL;
}

void run_event(const struct run *run, uint32_t flags, const char *reason, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    const struct orlop_event event = {.size = sizeof(event),
                                      .flags = flags,
                                      .kind = KIND_JOB,
                                      .namespace_name = run->namespace_name,
                                      .name = run->name,
                                      .uid = run->uid,
                                      .reason = reason,
                                      .message = message,
                                      .component = "job-controller",
                                      .ends = ended_by(reason)};
    if (run->name)
        run->jobs->client->api->event(run->jobs->client, &event);
    else if (flags & ORLOP_EVENT_WARNING)
        orlop_log(run->jobs->context, ORLOP_LOG_WARNING, "a deleted Job: %s", message);
}

void run_obstructed(struct run *run, const char *reason, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    run->obstacle_reason = reason;
    if (!text_equal(run->obstacle, message) && text_replace(&run->obstacle, message))
        run_event(run, ORLOP_EVENT_WARNING, reason, "%s", message);
}

static void report_conditions(const struct run *run, json_t *before, json_t *after)
{
    json_t *failure = job_true_condition(after, "Failed");
    bool suspended = job_true_condition(after, "Suspended");
    /* A CronJob tells of its Jobs' failures, and of the success that ends them. */
    uint32_t minor = run->owner ? ORLOP_EVENT_MINOR : 0;
    if (job_outcome(after) == JOB_COMPLETE)
        run_event(run, 0, "Completed", "Job completed");
    else if (failure)
        run_event(run, ORLOP_EVENT_WARNING | minor, json_text_at(failure, "reason"), "%s",
                  text_or(json_text_at(failure, "message"), ""));
    else if (suspended != (job_true_condition(before, "Suspended") != NULL))
        run_event(run, 0, suspended ? "Suspended" : "Resumed",
                  suspended ? "Job suspended" : "Job resumed");
}

static void request_ended(struct run *run, orlop_status status, const char *message)
{
    json_auto_t *job = TAKE(run->asked_about);
    if (status == ORLOP_OK || status == ORLOP_CONFLICT || status == ORLOP_NOT_FOUND) {
        run->failures = 0;
        run->stale_version = text_hash(text_or(object_version(job), ""));
        run_wake(run);
    } else if (status != ORLOP_CANCELLED) {
        run_event(run, ORLOP_EVENT_WARNING, "FailedUpdate", "Error writing the Job: %s", message);
        struct agenda *agenda = &run->jobs->agenda;
        int64_t retry =
            agenda_now(agenda) + backoff_delay(++run->failures, FIRST_RETRY, LONGEST_RETRY);
        agenda_at(agenda, &run->item, run->item.list ? MIN(retry, run->item.time) : retry);
    }
}

static void status_written(void *data, const struct orlop_reply *reply)
{
    struct run *run = data;
    json_auto_t *written = reply->status == ORLOP_OK ? json_parse(reply->json) : NULL;
    if (written && text_equal(object_version(written), object_version(run->asked_about))) {
        request_ended(run, ORLOP_FINAL, "the store dropped the change");
        return;
    }
    if (written)
        report_conditions(run, run->asked_about, written);
    request_ended(run, reply->status, reply->message);
}

static void deleted(void *data, const struct orlop_reply *reply)
{
    request_ended(data, reply->status, reply->message);
}

/* A patch of the status, or a deletion. */
static void send_request(struct run *run, json_t *job, uint32_t verb, json_t *body)
{
    const struct orlop_client *client = run->jobs->client;
    AUTO_FREE char *text = json_print(body);
    bool patching = verb == ORLOP_VERB_PATCH;
    const struct orlop_object_request request = {.size = sizeof(request),
                                                 .verb = verb,
                                                 .flags = patching ? ORLOP_OBJECT_STATUS : 0,
                                                 .kind = KIND_JOB,
                                                 .namespace_name = run->namespace_name,
                                                 .name = run->name,
                                                 .json = text};
    run->asked_about = json_incref(job);
    orlop_status status = ORLOP_FINAL;
    if (text)
        status =
            client->api->object_request(client, &request, patching ? status_written : deleted, run);
    if (status != ORLOP_OK)
        request_ended(run, status, text ? client->api->error(client) : "out of memory");
}

static bool may_ask(const struct run *run, json_t *job)
{
    return !run->asked_about && run->stale_version != text_hash(text_or(object_version(job), ""));
}

static struct tally count_pods(const struct run *run)
{
    struct tally tally = {0};
    const struct pod *pod = NULL;
    TAILQ_FOREACH (pod, &run->pods, link)
        tally_add(&tally, &pod->status, pod->order);
    return tally;
}

/* Marks the indexes below `count` that have succeeded, or if `working` too that have a pod. */
static bool *mark_indexes(const struct run *run, bool working, size_t *count)
{
    const struct pod *pod = NULL;
    *count = 1;
    TAILQ_FOREACH (pod, &run->pods, link)
        *count = MAX(*count, (size_t)(pod->status.index + 1));
    bool *marks = calloc(*count, sizeof(bool));
    TAILQ_FOREACH (pod, &run->pods, link) {
        bool counts = pod->status.phase == POD_SUCCEEDED ||
                      (working && !pod_phase_is_final(pod->status.phase));
        if (marks && counts && pod->status.index >= 0)
            marks[pod->status.index] = true;
    }
    return marks;
}

/* "0-2,5" */
static char *print_completed_indexes(const struct run *run)
{
    size_t count = 0;
    AUTO_FREE bool *done = mark_indexes(run, false, &count);
    AUTO_BUFFER struct buffer text = {0};
    for (size_t first = 0; done && first < count; first++) {
        if (!done[first])
            continue;
        size_t last = first;
        while (last + 1 < count && done[last + 1])
            last++;
        buffer_printf(&text, "%s%zu", text.length ? "," : "", first);
        if (last > first)
            buffer_printf(&text, "%c%zu", last > first + 1 ? '-' : ',', last);
        first = last;
    }
    return buffer_take(&text);
}

static bool is_indexed(json_t *job)
{
    return text_equal(json_text_at(job, "spec.completionMode"), "Indexed");
}

static bool add_pod(struct run *run, json_t *job)
{
    size_t count = 0;
    AUTO_FREE bool *taken = is_indexed(job) ? mark_indexes(run, true, &count) : NULL;
    const struct pod *last = TAILQ_LAST(&run->pods, pod_list);
    struct pod *pod = taken || !is_indexed(job) ? pod_new(run, last ? last->number + 1 : 1) : NULL;
    if (pod && taken) {
        pod->status.index = 0;
        while ((size_t)pod->status.index < count && taken[pod->status.index])
            pod->status.index++;
    }
    return pod;
}

/* The newest pods have done the least work, so they go first. */
static void scale(struct run *run, json_t *job, int64_t active, int64_t wanted, const char *order)
{
    for (struct pod *pod = TAILQ_LAST(&run->pods, pod_list); pod && active > wanted;
         pod = TAILQ_PREV(pod, pod_list, link)) {
        if (!pod_phase_is_final(pod->status.phase) && !pod->order) {
            pod->order = order;
            active--;
        }
    }
    while (active < MIN(wanted, run->jobs->max_pods) && add_pod(run, job))
        active++;
}

static int64_t advance_pods(struct run *run, json_t *job, int64_t deadline)
{
    int64_t look_again = AGENDA_NEVER;
    agenda_remove(&run->wait_item);
    for (struct pod *next = TAILQ_FIRST(&run->pods), *pod; (pod = next);) {
        next = TAILQ_NEXT(pod, link);
        int64_t time = pod_advance(pod, job, deadline);
        look_again = MIN(look_again, time);
    }
    int64_t logs = 0;
    for (struct pod *pod = TAILQ_LAST(&run->pods, pod_list); pod;
         pod = TAILQ_PREV(pod, pod_list, link)) {
        if (pod_phase_is_final(pod->status.phase) && ++logs > run->jobs->kept_logs &&
            pod->has_log && pod->chore == CHORE_NONE)
            chore_request(pod, CHORE_DROP_LOG);
    }
    return look_again;
}

static int64_t visit_unfinished(struct run *run, json_t *job, int64_t now)
{
    /* The validators do not see what an embedder writes, or what was stored while they were off. */
    AUTO_BUFFER struct buffer problems = {0};
    bool runnable =
        template_check(json_at(job, "spec"), "spec", run->jobs->context->node_name, &problems);
    if (problems.failed)
        return now + FIRST_RETRY;
    struct tally tally = count_pods(run);
    tally.refusal = runnable ? NULL : buffer_text(&problems);
    struct job_plan plan = plan_job(job, &tally, now, run->jobs->retry_delay);
    scale(run, job, tally.active, runnable ? plan.wanted : 0,
          plan.verdict == VERDICT_FAILURE ? ORDER_ABORT : ORDER_WITHDRAW);
    int64_t look_again = advance_pods(run, job, plan.deadline);

    if (may_ask(run, job)) {
        AUTO_FREE char *indexes = is_indexed(job) ? print_completed_indexes(run) : NULL;
        tally = count_pods(run);
        tally.completed_indexes = indexes;
        json_auto_t *status = plan_status(job, &plan, &tally, now);
        json_auto_t *patch = object_guarded_patch(job);
        bool whole = status && json_object_set(patch, "status", status) == 0;
        if (!whole || json_object_size(status) > 0)
            send_request(run, job, ORLOP_VERB_PATCH, whole ? patch : NULL);
    }
    return MIN(look_again, plan.look_again);
}

static int64_t visit_finished(struct run *run, json_t *job, int64_t now)
{
    scale(run, job, count_pods(run).active, 0, ORDER_ABORT);
    int64_t look_again = advance_pods(run, job, AGENDA_NEVER);
    int64_t expiry = job && !object_is_deleting(job) ? plan_expiry(job) : AGENDA_NEVER;
    if (expiry > now)
        return MIN(look_again, expiry);
    json_auto_t *options = job_delete_options(run->uid);
    if (may_ask(run, job))
        send_request(run, job, ORLOP_VERB_DELETE, options);
    return look_again;
}

void run_visit(struct agenda_item *item)
{
    struct run *run = CONTAINER_OF(item, struct run, item);
    struct jobs *jobs = run->jobs;
    if (jobs->kinds_synced < WATCHED_KINDS)
        return;
    const struct orlop_client *client = jobs->client;
    int64_t now = agenda_now(&jobs->agenda);
    const char *text =
        run->name ? client->api->object_get(client, KIND_JOB, run->namespace_name, run->name)
                  : NULL;
    json_auto_t *found = json_parse(text);
    json_t *job = text_equal(object_uid(found), run->uid) ? found : NULL;

    int64_t look_again = AGENDA_NEVER;
    if (text && !found)
        look_again = now + FIRST_RETRY;
    else if (!job || job_outcome(job) != JOB_UNFINISHED || object_is_deleting(job))
        look_again = visit_finished(run, job, now);
    else if (!job_is_anothers(json_at(job, "spec")))
        look_again = visit_unfinished(run, job, now);
    int64_t sweep_again = found || !text ? ephemeral_sweep(run, now) : AGENDA_NEVER;
    look_again = MIN(look_again, sweep_again);

    /* If a request failed at once, it has scheduled a retry: keep that time. */
    if (item->list == &jobs->agenda.later)
        look_again = MIN(look_again, item->time);
    if (!job && (found || !text) && TAILQ_EMPTY(&run->pods) && !run->asked_about &&
        map_count(&run->ephemerals) == 0)
        run_free(run);
    else
        agenda_at(&jobs->agenda, item, look_again);
    struct run *next =
        jobs->admitted < jobs->max_pods ? run_wake_waiting(&jobs->awaiting_room) : NULL;
    if (next)
        next->has_turn = true;
}
