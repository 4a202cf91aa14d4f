/* Cutting a claim's snapshots on a schedule, and deleting the old ones. The snapshots themselves
 * are all the state that there is: each has a label, and the time that it stands for. */
#include "retention.h"
#include "snapshots.h"
#include "support/time/clock.h"
#include "support/time/slots.h"

#include <inttypes.h>

/* A snapshot that is later than this counts as missed. */
#define GRACE (60 * ORLOP_SECOND)
#define FIRST_LOOK (50 * ORLOP_MILLISECOND)
#define LONGEST_LOOK (30 * ORLOP_SECOND)

struct schedule_job {
    struct job job;
    char *uid;
    char *expression;
    char *keep;
    /* When the schedule was set or changed in this run of the agent, or 0. */
    int64_t since;
    /* The last slot that this run has dealt with, and the next. */
    int64_t last;
    int64_t next;
    /* Passes since that slot, while its snapshot is not ready. */
    unsigned looks;
    /* The last Warning, which is not repeated. */
    char *told;
    /* There has been a Warning since the last snapshot that was ready. */
    bool has_warned;
};

const char *schedule_check(const struct snapshots *service, const char *expression,
                           const char *keep, struct buffer *problem)
{
    const struct schedule schedule = {service->client, expression};
    struct orlop_schedule_result next;
    struct retention retention;
    if (expression && !text_equal(expression, NO_SCHEDULE) &&
        schedule_after(&schedule, clock_wall(), &next) != ORLOP_OK) {
        buffer_printf(problem, "%s", service->api->error(service->client));
        return ANNOTATION_SCHEDULE;
    }
    return keep && !retention_parse(keep, &retention, problem) ? ANNOTATION_KEEP : NULL;
}

static void warn_once(struct schedule_job *own, json_t *claim, const char *reason, const char *text)
{
    if (!text || text_equal(own->told, text) || !text_replace(&own->told, text))
        return;
    snapshots_event(own->job.service, claim, ORLOP_EVENT_WARNING, reason, "%s", text);
    own->has_warned = true;
}

static int64_t slot_of(json_t *snapshot)
{
    int64_t time = 0;
    timestamp_parse(object_annotation(snapshot, ANNOTATION_SLOT), &time);
    return time;
}

static int newest_first(const void *left, const void *right)
{
    int64_t times[] = {slot_of(*(json_t *const *)left), slot_of(*(json_t *const *)right)};
    return (times[0] < times[1]) - (times[0] > times[1]);
}

/* An allocated list, ended by NULL, of those that stay for now. */
static json_t **sort_snapshots(const struct job *job, json_t *items)
{
    json_t **sorted = calloc(json_array_size(items) + 1, sizeof(json_t *));
    size_t count = 0;
    for (size_t i = 0; sorted && i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        if (slot_of(item) && !object_is_deleting(item) &&
            !job_has_written(job, KIND_SNAPSHOT, job->namespace_name, object_name(item)))
            sorted[count++] = item;
    }
    if (sorted)
        qsort(sorted, count, sizeof(json_t *), newest_first);
    return sorted;
}

/* One that the rules no longer keep; or, if a slot is due, one that has failed. May be NULL. */
static json_t *first_to_delete(json_t *const *snapshots, const struct retention *retention,
                               bool is_due, int64_t now)
{
    struct pruning pruning = {*retention};
    for (; *snapshots; snapshots++) {
        /* One from the future, after the clock was set back, must not push out the true newest. */
        bool counts = is_ready(*snapshots) && slot_of(*snapshots) <= now;
        if (counts ? !pruning_keeps(&pruning, slot_of(*snapshots))
                   : is_due && !is_ready(*snapshots) && error_of(*snapshots) &&
                         !json_at(*snapshots, "status.creationTime"))
            break;
    }
    return *snapshots;
}

/* One that is still to be cut, or NULL. */
static json_t *first_awaited(json_t *const *snapshots)
{
    while (*snapshots && (is_ready(*snapshots) || json_at(*snapshots, "status.creationTime")))
        snapshots++;
    return *snapshots;
}

static json_t *build_snapshot(const struct job *job, const char *name, const char *label,
                              int64_t slot)
{
    json_auto_t *snapshot = snapshot_build(job->namespace_name, name, SOURCE_CLAIM, job->name);
    bool whole =
        json_put_at(snapshot, "metadata.labels", json_pack("{s:s}", LABEL_SCHEDULED, label)) &&
        json_put_at(snapshot, "metadata.annotations",
                    json_pack("{s:s}", ANNOTATION_SLOT, timestamp_format(slot).text));
    return whole ? TAKE(snapshot) : NULL;
}

/* The time after which slots count. With no sign of an earlier run, that is the claim's birth. */
static int64_t base_of(const struct schedule_job *own, json_t *claim, json_t *items, int64_t now,
                       bool *is_known)
{
    int64_t base = MAX(own->since, own->last);
    for (size_t i = 0; i < json_array_size(items); i++) {
        int64_t slot = slot_of(json_array_get(items, i));
        base = slot <= now ? MAX(base, slot) : base;
    }
    *is_known = base > 0;
    if (!*is_known)
        timestamp_parse(json_text_at(claim, "metadata.creationTimestamp"), &base);
    return MIN(base, now);
}

/* The warnings are over once the newest slot has its snapshot. */
static void end_warnings(struct schedule_job *own, json_t *claim, json_t *newest)
{
    int64_t slot = slot_of(newest);
    if (!is_ready(newest) || slot < MAX(own->last, own->since) || slot > clock_wall())
        return;
    const struct snapshots *service = own->job.service;
    AUTO_FREE char *message = text_format("The snapshot %s is ready", object_name(newest));
    const struct orlop_event event = {.size = sizeof(event),
                                      .flags = own->has_warned ? 0 : ORLOP_EVENT_UNRECORDED,
                                      .kind = KIND_CLAIM,
                                      .namespace_name = object_namespace(claim),
                                      .name = object_name(claim),
                                      .uid = object_uid(claim),
                                      .reason = "SnapshotTaken",
                                      .message = message,
                                      .ends =
                                          "SnapshotMissed,SnapshotFailed,InvalidSnapshotSchedule"};
    service->api->event(service->client, &event);
    own->has_warned = false;
    free(TAKE(own->told));
}

static void rest(struct schedule_job *own, json_t *claim, json_t *const *snapshots)
{
    json_t *awaited = first_awaited(snapshots);
    if (!awaited && *snapshots)
        end_warnings(own, claim, *snapshots);
    if (error_of(awaited)) {
        AUTO_FREE char *text =
            text_format("The snapshot %s has failed: %s", object_name(awaited), error_of(awaited));
        warn_once(own, claim, "SnapshotFailed", text);
    }
    int64_t look = clock_wall() + backoff_delay(++own->looks, FIRST_LOOK, LONGEST_LOOK);
    own->job.failures = 0;
    job_wait(&own->job, awaited ? MIN(own->next, look) : own->next);
}

static void take_slot(struct schedule_job *own, json_t *claim, const char *label,
                      const struct slots *slots, json_t *awaited, bool is_known)
{
    struct job *job = &own->job;
    const struct snapshot_name name = name_with_time(job->name, slots->newest);
    if (!awaited && !job_has_written(job, KIND_SNAPSHOT, job->namespace_name, name.text)) {
        job_create(job, build_snapshot(job, name.text, label, slots->newest));
        return;
    }
    bool is_late = is_known && (slots->count > 1 || clock_wall() - slots->first > GRACE);
    own->has_warned |= awaited || is_late;
    if (awaited)
        snapshots_event(job->service, claim, ORLOP_EVENT_WARNING, "SnapshotMissed",
                        "A snapshot was left out, since %s is not ready yet", object_name(awaited));
    else if (is_late)
        snapshots_event(job->service, claim, ORLOP_EVENT_WARNING, "SnapshotMissed",
                        "The snapshot of %s%s was missed, so one is cut now",
                        timestamp_format(slots->first).text, slots->count > 1 ? " and more" : "");
    own->last = slots->newest;
    own->looks = 0;
    job->failures = 0;
    job_wait(job, MIN(own->next, clock_wall() + FIRST_LOOK));
}

static void follow(struct schedule_job *own, json_t *claim, const char *volume)
{
    struct job *job = &own->job;
    char selector[64];
    snprintf(selector, sizeof(selector), LABEL_SCHEDULED "=%016" PRIx64, text_hash(volume));
    json_t *items = NULL;
    if (!job_list(job, KIND_SNAPSHOT, job->namespace_name, selector, &items))
        return;
    int64_t now = clock_wall();
    bool is_known = false;
    struct slots slots;
    struct retention retention;
    AUTO_BUFFER struct buffer problem = {0};
    AUTO_FREE json_t **snapshots = sort_snapshots(job, items);
    if (!snapshots || !retention_parse(own->keep, &retention, &problem) ||
        slots_find(&(struct schedule){job->service->client, own->expression},
                   base_of(own, claim, items, now, &is_known), now, &slots) != ORLOP_OK) {
        job_fail(job, ORLOP_TRANSIENT, "out of memory");
        return;
    }
    own->next = slots.next;
    json_t *unwanted = first_to_delete(snapshots, &retention, slots.count > 0, now);
    if (unwanted)
        job_delete(job, unwanted);
    else if (slots.count > 0)
        take_slot(own, claim, strchr(selector, '=') + 1, &slots, first_awaited(snapshots),
                  is_known);
    else
        rest(own, claim, snapshots);
}

/* The claim's schedule, or NULL for none. Both texts borrow from the claim and from `class`. */
static const char *terms_of(const struct snapshots *service, json_t *claim, json_t **class,
                            const char **keep)
{
    *class = snapshots_cached(service, KIND_CLASS, NULL, object_class(claim));
    *keep = text_or(setting_of(claim, ANNOTATION_KEEP, *class, PARAMETER_KEEP), DEFAULT_KEEP);
    const char *expression = setting_of(claim, ANNOTATION_SCHEDULE, *class, PARAMETER_SCHEDULE);
    bool is_off = !object_in_phase(claim, "Bound") || object_is_deleting(claim) ||
                  text_equal(expression, NO_SCHEDULE);
    return is_off ? NULL : expression;
}

static void run(struct job *job)
{
    struct schedule_job *own = CONTAINER_OF(job, struct schedule_job, job);
    const struct snapshots *service = job->service;
    json_auto_t *claim = snapshots_cached(service, KIND_CLAIM, job->namespace_name, job->name);
    json_auto_t *pv =
        snapshots_cached(service, KIND_VOLUME, NULL, json_text_at(claim, "spec.volumeName"));
    const char *volume = json_text_at(pv, "spec.csi.volumeHandle");
    AUTO_BUFFER struct buffer problem = {0};
    job->lasting = own->expression;
    if (job->problem) {
        AUTO_FREE char *text = text_format("Its schedule cannot go on: %s", job->problem);
        warn_once(own, claim, "SnapshotFailed", text);
        free(TAKE(job->problem));
    }
    if (!own->expression || !claim) {
        job_done(job);
    } else if (!service->classes_synced ||
               !text_equal(local_volume(service, volume).claim_uid, object_uid(claim))) {
        job_wait(job, clock_wall() + backoff_delay(++own->looks, FIRST_LOOK, LONGEST_LOOK));
    } else if (schedule_check(service, own->expression, own->keep, &problem)) {
        AUTO_FREE char *text =
            text_format("No snapshots are cut or deleted: %s", buffer_text(&problem));
        warn_once(own, claim, "InvalidSnapshotSchedule", text);
        own->next = AGENDA_NEVER;
        job_done(job);
    } else {
        follow(own, claim, volume);
    }
}

static void clear(struct job *job)
{
    struct schedule_job *own = CONTAINER_OF(job, struct schedule_job, job);
    free(own->uid);
    free(own->expression);
    free(own->keep);
    free(own->told);
}

static const struct job_type schedule_type = {"schedule", sizeof(struct schedule_job), run,
                                              .clear = clear};

static struct schedule_job *find(const struct snapshots *service, const char *namespace_name,
                                 const char *name)
{
    struct job *job = job_find(service, &schedule_type, namespace_name, name);
    return job ? CONTAINER_OF(job, struct schedule_job, job) : NULL;
}

/* Wakes the claim's job if its terms have changed. `json` is NULL if the claim is gone. */
static void review(struct snapshots *service, const char *namespace_name, const char *name,
                   const char *json)
{
    struct schedule_job *own = find(service, namespace_name, name);
    if (!own && !service->classes_schedule && !(json && strstr(json, ANNOTATION_SCHEDULE)))
        return;
    json_auto_t *claim = json_parse(json);
    json_auto_t *class = NULL;
    const char *keep = NULL;
    const char *expression = terms_of(service, claim, &class, &keep);
    bool is_same =
        own && text_equal(own->expression, expression) && text_equal(own->uid, object_uid(claim));
    if (own ? is_same && text_equal(own->keep, keep) : !expression)
        return;
    job_wake(service, &schedule_type, namespace_name, name);
    own = find(service, namespace_name, name);
    if (!own)
        return;
    if (!is_same && service->claims_synced && service->classes_synced)
        own->since = clock_wall();
    own->looks = 0;
    if (!text_replace(&own->expression, expression) || !text_replace(&own->keep, keep) ||
        !text_replace(&own->uid, object_uid(claim)))
        free(TAKE(own->expression));
}

void schedules_note_claim(struct snapshots *service, const struct orlop_object_change *change)
{
    review(service, change->namespace_name, change->name,
           change->type == ORLOP_OBJECT_PUT ? change->json : NULL);
}

static void review_volume(void *data, const struct orlop_volume_info *volume)
{
    struct snapshots *service = data;
    if (volume->claim_name)
        review(service, volume->claim_namespace, volume->claim_name,
               service->api->object_get(service->client, KIND_CLAIM, volume->claim_namespace,
                                        volume->claim_name));
}

static void on_class(void *data, const struct orlop_object_change *change)
{
    struct snapshots *service = data;
    bool matters = change->json && (strstr(change->json, PARAMETER_SCHEDULE) ||
                                    strstr(change->json, PARAMETER_KEEP));
    service->classes_schedule |= matters;
    if (matters || (change->json && service->classes_schedule))
        service->api->volume_list(service->client, NULL, review_volume, service);
    service->classes_synced |= change->type == ORLOP_OBJECT_SYNCED;
}

bool schedule_state(const struct snapshots *service, const char *namespace_name, const char *name,
                    struct schedule_state *state)
{
    const struct schedule_job *own = find(service, namespace_name, name);
    if (!own || !own->expression)
        return false;
    *state = (struct schedule_state){own->since, own->expression};
    return true;
}

orlop_status schedules_open(struct snapshots *service)
{
    return service->api->object_watch(service->client, KIND_CLASS, on_class, service);
}
