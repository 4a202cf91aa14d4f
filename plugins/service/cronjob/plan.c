#include "plan.h"

#include "support/base/text.h"
#include "support/time/clock.h"

#include <inttypes.h>

#define MINUTE (60 * ORLOP_SECOND)

bool is_far_ahead(int64_t time, int64_t now)
{
    return time - now > LONGEST_PAUSE;
}

int64_t time_if_come(int64_t time, int64_t now)
{
    return time - now > NOTABLE_STEP ? 0 : time;
}

int64_t annotated_time(json_t *cronjob, const char *annotation)
{
    int64_t time = 0;
    return timestamp_parse(object_annotation(cronjob, annotation), &time) ? time : 0;
}

/* A Job made under a wrong clock keeps its future slot, which counts only once it has come. */
int64_t last_slot(const struct situation *situation)
{
    int64_t last = json_time_at(situation->cronjob, "status.lastScheduleTime");
    if (is_far_ahead(last, situation->now))
        last = 0;
    const struct child *child = NULL;
    LIST_FOREACH (child, situation->children, link)
        last = MAX(last, time_if_come(child->slot, situation->now));
    return last;
}

static int64_t recorded_finish(json_t *cronjob, enum job_outcome outcome)
{
    return outcome == JOB_COMPLETE ? json_time_at(cronjob, "status.lastSuccessfulTime")
                                   : annotated_time(cronjob, ANNOTATION_LAST_FAILURE);
}

int64_t last_finish(const struct situation *situation, enum job_outcome outcome)
{
    int64_t last = recorded_finish(situation->cronjob, outcome);
    if (is_far_ahead(last, situation->now))
        last = 0;
    const struct child *child = NULL;
    LIST_FOREACH (child, situation->children, link) {
        if (child->outcome == outcome)
            last = MAX(last, time_if_come(child->finished, situation->now));
    }
    return last;
}

static bool is_active(const struct child *child)
{
    return !child->gone && child->outcome == JOB_UNFINISHED;
}

static size_t active_count(const struct children *children)
{
    size_t count = 0;
    const struct child *child = NULL;
    LIST_FOREACH (child, children, link)
        count += is_active(child);
    return count;
}

/* Kubernetes counts minutes. Where two slots can share one, seconds keep the names apart. */
struct job_name job_name_for(const char *cronjob, const struct slots *slots)
{
    bool by_minute = slots->newest % MINUTE == 0 || slots->interval >= MINUTE;
    struct job_name name;
    snprintf(name.text, sizeof(name.text), "%s-%" PRId64, cronjob,
             slots->newest / (by_minute ? MINUTE : ORLOP_SECOND));
    return name;
}

static bool has_policy(json_t *cronjob, const char *policy)
{
    return text_equal(json_text_at(cronjob, "spec.concurrencyPolicy"), policy);
}

static bool is_paused(json_t *cronjob)
{
    return json_true_at(cronjob, "spec.suspend") || object_is_deleting(cronjob);
}

/* A deadline counts whole seconds, so that one of 0 can be met. */
static int64_t too_late_at(const struct situation *situation)
{
    int64_t deadline = json_integer_at(situation->cronjob, "spec.startingDeadlineSeconds", -1);
    if (deadline < 0)
        return AGENDA_NEVER;
    return seconds_after(situation->slots->newest + ORLOP_SECOND, deadline);
}

enum slot_fate slot_fate(const struct situation *situation)
{
    if (!situation->slots || situation->slots->count == 0 || is_paused(situation->cronjob))
        return SLOT_NONE;
    if (situation->now >= too_late_at(situation))
        return SLOT_TOO_LATE;
    if (has_policy(situation->cronjob, "Forbid") && active_count(situation->children) > 0)
        return SLOT_FORBIDDEN;
    return SLOT_RUNS;
}

/* Each of the rules below fills in the plan and returns true, or has nothing to do. */

static bool about_child(struct plan *plan, enum step step, const struct child *child)
{
    *plan = (struct plan){.step = step, .name = child->name, .uid = child->uid};
    return true;
}

static json_t *time_or_null(int64_t time)
{
    return time ? json_from_time(time) : json_null();
}

/* Steals the annotations. */
static bool annotate(struct plan *plan, json_t *annotations)
{
    *plan = (struct plan){.step = STEP_ANNOTATE, .content = annotations};
    return true;
}

static bool record_schedule(const struct situation *situation, struct plan *plan)
{
    const char *recorded = object_annotation(situation->cronjob, ANNOTATION_SCHEDULE_SINCE);
    if (text_equal(recorded, situation->schedule_since) &&
        annotated_time(situation->cronjob, ANNOTATION_CLOCK_WAS_AT) == situation->clock_was_at)
        return false;
    return annotate(plan,
                    json_pack("{ss so}", ANNOTATION_SCHEDULE_SINCE, situation->schedule_since,
                              ANNOTATION_CLOCK_WAS_AT, time_or_null(situation->clock_was_at)));
}

/* A new object with status.active's references by uid. Jobs that cannot start may pile up by the
 * thousand. NULL if memory ran out. */
static json_t *listed_by_uid(json_t *cronjob)
{
    json_auto_t *listed = json_object();
    size_t i = 0;
    json_t *reference = NULL;
    json_array_foreach (json_at(cronjob, "status.active"), i, reference) {
        const char *uid = json_text_at(reference, "uid");
        if (uid && json_object_set(listed, uid, reference) != 0)
            return NULL;
    }
    return TAKE(listed);
}

/* The watch may lag, so only the store can say that a Job is missing. */
static bool settle_doubts(const struct situation *situation, struct plan *plan)
{
    json_auto_t *unknown = listed_by_uid(situation->cronjob);
    const struct child *child = NULL;
    LIST_FOREACH (child, situation->children, link)
        json_object_del(unknown, child->uid);
    const char *uid = NULL;
    json_t *reference = NULL;
    json_object_foreach (unknown, uid, reference) {
        const char *name = json_text_at(reference, "name");
        if (!text_empty(name)) {
            *plan = (struct plan){STEP_LOOK_UP, name, json_text_at(reference, "uid")};
            return true;
        }
    }
    LIST_FOREACH (child, situation->children, link) {
        if (!child->gone && child->doubt_at && child->doubt_at <= situation->now)
            return about_child(plan, STEP_LOOK_UP, child);
    }
    return false;
}

static bool start_slot(const struct situation *situation, struct plan *plan)
{
    if (slot_fate(situation) != SLOT_RUNS)
        return false;
    const struct child *child = NULL;
    LIST_FOREACH (child, situation->children, link) {
        if (is_active(child) && !child->deleting && has_policy(situation->cronjob, "Replace"))
            return about_child(plan, STEP_DELETE, child);
    }
    *plan = (struct plan){.step = STEP_CREATE};
    return true;
}

static bool lists_uid(json_t *references, const char *uid)
{
    size_t i = 0;
    json_t *reference = NULL;
    json_array_foreach (references, i, reference) {
        if (text_equal(json_text_at(reference, "uid"), uid))
            return true;
    }
    return false;
}

bool child_is_recorded(json_t *cronjob, const struct child *child, int64_t now)
{
    return time_if_come(child->slot, now) <= json_time_at(cronjob, "status.lastScheduleTime") &&
           time_if_come(child->finished, now) <= recorded_finish(cronjob, child->outcome) &&
           !lists_uid(json_at(cronjob, "status.active"), child->uid);
}

static bool status_is_current(const struct situation *situation)
{
    json_t *cronjob = situation->cronjob;
    json_auto_t *listed = listed_by_uid(cronjob);
    const struct child *child = NULL;
    LIST_FOREACH (child, situation->children, link) {
        if (listed && is_active(child) && !json_object_get(listed, child->uid))
            return false;
    }
    return json_array_size(json_at(cronjob, "status.active")) ==
               active_count(situation->children) &&
           last_slot(situation) == json_time_at(cronjob, "status.lastScheduleTime") &&
           last_finish(situation, JOB_COMPLETE) == recorded_finish(cronjob, JOB_COMPLETE);
}

static json_t *current_status(const struct situation *situation)
{
    json_t *cronjob = situation->cronjob;
    json_auto_t *active = json_array();
    const struct child *child = NULL;
    LIST_FOREACH (child, situation->children, link) {
        if (is_active(child) &&
            json_array_insert_new(active, 0,
                                  json_pack("{ss ss ss ss ss}", "apiVersion", "batch/v1", "kind",
                                            KIND_JOB, "namespace", object_namespace(cronjob),
                                            "name", child->name, "uid", child->uid)) != 0)
            return NULL;
    }
    return json_pack("{sO so so}", "active", json_array_size(active) ? active : json_null(),
                     "lastScheduleTime", time_or_null(last_slot(situation)), "lastSuccessfulTime",
                     time_or_null(last_finish(situation, JOB_COMPLETE)));
}

static bool record_status(const struct situation *situation, struct plan *plan)
{
    if (status_is_current(situation))
        return false;
    *plan = (struct plan){.step = STEP_WRITE_STATUS, .content = current_status(situation)};
    return true;
}

static bool record_failure(const struct situation *situation, struct plan *plan)
{
    int64_t last = last_finish(situation, JOB_FAILED);
    return last != recorded_finish(situation->cronjob, JOB_FAILED) &&
           annotate(plan, json_pack("{so}", ANNOTATION_LAST_FAILURE, time_or_null(last)));
}

static bool release_held(const struct situation *situation, struct plan *plan)
{
    const struct child *child = NULL;
    LIST_FOREACH (child, situation->children, link) {
        if (child->held && !child->gone)
            return about_child(plan, STEP_RELEASE, child);
    }
    return false;
}

/* A start time in the future dates from before the clock was set back, so it sorts first. */
static bool started_before(const struct child *left, const struct child *right, int64_t now)
{
    bool left_is_ahead = left->started - now > NOTABLE_STEP;
    if (left_is_ahead != (right->started - now > NOTABLE_STEP))
        return left_is_ahead;
    if (left->started == right->started)
        return strcmp(left->name, right->name) < 0;
    return left->started && (!right->started || left->started < right->started);
}

static bool trim(const struct situation *situation, enum job_outcome outcome, int64_t limit,
                 struct plan *plan)
{
    const struct child *oldest = NULL;
    const struct child *child = NULL;
    int64_t count = 0;
    LIST_FOREACH (child, situation->children, link) {
        if (child->outcome != outcome || child->gone || child->deleting)
            continue;
        count++;
        if (!oldest || started_before(child, oldest, situation->now))
            oldest = child;
    }
    return oldest && count > limit && about_child(plan, STEP_DELETE, oldest);
}

static bool trim_history(const struct situation *situation, struct plan *plan)
{
    json_t *spec = json_at(situation->cronjob, "spec");
    return trim(situation, JOB_COMPLETE, json_integer_at(spec, "successfulJobsHistoryLimit", 3),
                plan) ||
           trim(situation, JOB_FAILED, json_integer_at(spec, "failedJobsHistoryLimit", 1), plan);
}

static bool tidy(const struct situation *situation, struct plan *plan)
{
    return record_failure(situation, plan) || release_held(situation, plan) ||
           trim_history(situation, plan);
}

static int64_t next_concern(const struct situation *situation)
{
    int64_t time = AGENDA_NEVER;
    if (situation->slots && !is_paused(situation->cronjob))
        time = situation->slots->next;
    if (slot_fate(situation) == SLOT_FORBIDDEN)
        time = MIN(time, too_late_at(situation));
    const struct child *child = NULL;
    LIST_FOREACH (child, situation->children, link) {
        if (!child->gone && child->doubt_at)
            time = MIN(time, child->doubt_at);
    }
    return time;
}

/* Until the CronJob's status records a slot, its Job is the only proof that it ran. So the status
 * is written before any finished Job is released or deleted. */
struct plan plan_next(const struct situation *situation)
{
    struct plan plan = {.step = STEP_WAIT, .until = AGENDA_NEVER};
    if (!situation->cronjob) {
        release_held(situation, &plan);
        return plan;
    }
    bool has_work = record_schedule(situation, &plan) || settle_doubts(situation, &plan) ||
                    record_status(situation, &plan) ||
                    (situation->tidy_first && tidy(situation, &plan)) ||
                    start_slot(situation, &plan) || tidy(situation, &plan);
    if (!has_work)
        plan.until = next_concern(situation);
    return plan;
}

struct schedule schedule_of(const struct orlop_client *client, json_t *cronjob)
{
    return (struct schedule){client, text_or(json_text_at(cronjob, "spec.schedule"), ""),
                             json_text_at(cronjob, "spec.timeZone")};
}
