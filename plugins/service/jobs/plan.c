#include "plan.h"

#include "support/base/text.h"
#include "support/time/clock.h"

#define LONGEST_RETRY_DELAY (600 * ORLOP_SECOND)
#define SUCCESS_REASON "CompletionsReached"
#define SUCCESS_MESSAGE "Reached expected number of succeeded pods"

void tally_add(struct tally *tally, const struct pod_status *pod, bool told_to_stop)
{
    bool failed = pod->phase == POD_FAILED;
    if (!pod_phase_is_final(pod->phase))
        *(told_to_stop ? &tally->terminating : &tally->active) += 1;
    tally->succeeded += pod->phase == POD_SUCCEEDED;
    tally->failed += failed;
    tally->failures += MAX(pod->failures, failed);
    tally->streak = pod->phase == POD_SUCCEEDED ? 0 : tally->streak + failed;
    if (failed)
        tally->failed_at = MAX(tally->failed_at, pod->finished_at);
    if ((failed || pod->failures > 0) && *pod->message)
        tally->cause = pod->message;
}

/* The status outlasts the pods' records if those are lost, and its counts must not fall. */
static int64_t succeeded_count(json_t *job, const struct tally *tally)
{
    return MAX(tally->succeeded, json_integer_at(job, "status.succeeded", 0));
}

static int64_t failed_count(json_t *job, const struct tally *tally)
{
    return MAX(tally->failed, json_integer_at(job, "status.failed", 0));
}

static bool is_suspended(json_t *job)
{
    return json_true_at(job, "spec.suspend");
}

static int64_t start_time(json_t *job, int64_t now)
{
    int64_t recorded = json_time_at(job, "status.startTime");
    return recorded ? recorded : now - now % ORLOP_SECOND;
}

static void fail_with(struct job_plan *plan, const char *reason, const char *message,
                      const char *cause)
{
    plan->verdict = VERDICT_FAILURE;
    plan->reason = reason;
    snprintf(plan->message, sizeof(plan->message), "%s%s%s", message, cause ? ": " : "",
             text_or(cause, ""));
}

/* How many more pods must succeed. Without `completions`, the first success ends the work. */
static int64_t remaining(json_t *job, const struct tally *tally)
{
    int64_t completions = json_integer_at(job, "spec.completions", -1);
    int64_t succeeded = succeeded_count(job, tally);
    if (completions < 0)
        return succeeded > 0 ? 0 : INT64_MAX;
    return MAX(completions - succeeded, 0);
}

/* Pods may have ended long ago, while the agent was away. What happened first decides. */
static void judge(json_t *job, const struct tally *tally, int64_t now, struct job_plan *plan)
{
    json_t *target = job_true_condition(job, "FailureTarget");
    bool exhausted = MAX(tally->failures, failed_count(job, tally)) >
                     json_integer_at(job, "spec.backoffLimit", 6);
    bool done = remaining(job, tally) == 0 && tally->active + tally->terminating == 0;
    if (target)
        fail_with(plan, text_or(json_text_at(target, "reason"), "Failed"),
                  text_or(json_text_at(target, "message"), ""), NULL);
    else if (job_true_condition(job, "SuccessCriteriaMet") || (done && !exhausted))
        plan->verdict = VERDICT_SUCCESS;
    else if (exhausted && tally->failed_at < plan->deadline)
        fail_with(plan, "BackoffLimitExceeded", "Job has reached the specified backoff limit",
                  tally->cause);
    else if (now >= plan->deadline || exhausted)
        fail_with(plan, "DeadlineExceeded", "Job was active longer than specified deadline", NULL);
    else if (tally->refusal && tally->active + tally->terminating == 0)
        fail_with(plan, "TemplateRefused", tally->refusal, NULL);
}

struct job_plan plan_job(json_t *job, const struct tally *tally, int64_t now, int64_t retry_delay)
{
    struct job_plan plan = {.deadline = AGENDA_NEVER, .look_again = AGENDA_NEVER};
    int64_t seconds = json_integer_at(job, "spec.activeDeadlineSeconds", -1);
    if (seconds >= 0 && !is_suspended(job))
        plan.deadline = seconds_after(start_time(job, now), seconds);
    judge(job, tally, now, &plan);
    if (plan.verdict != VERDICT_NONE || is_suspended(job))
        return plan;

    plan.look_again = plan.deadline;
    int64_t parallelism = json_integer_at(job, "spec.parallelism", 1);
    plan.wanted = MIN(parallelism, remaining(job, tally));
    /* In a work queue, the pods that still run may finish. */
    if (plan.wanted == 0 && json_integer_at(job, "spec.completions", -1) < 0)
        plan.wanted = MIN(parallelism, tally->active);

    /* A pod is replaced only once it has ended, and after a failure only after a pause. */
    int64_t may_have = MAX(plan.wanted - tally->terminating, tally->active);
    int64_t retry_at = tally->failed_at + backoff_delay(tally->streak, retry_delay,
                                                        MAX(LONGEST_RETRY_DELAY, retry_delay));
    if (tally->streak > 0 && now < retry_at && now >= tally->failed_at) {
        may_have = tally->active;
        plan.look_again = MIN(plan.look_again, retry_at);
    }
    plan.wanted = MIN(plan.wanted, tally->refusal ? tally->active : may_have);
    return plan;
}

/* A patch in the making. */
struct draft {
    json_t *job;
    json_t *patch;
    json_t *conditions;
    int64_t now;
    bool failed;
};

/* Steals `value`. */
static void set_field(struct draft *draft, const char *key, json_t *value)
{
    json_t *present = json_object_get(json_at(draft->job, "status"), key);
    if (json_equal(present, value) || (!present && json_is_null(value)))
        json_decref(value);
    else
        draft->failed |= json_object_set_new(draft->patch, key, value) != 0;
}

static void set_count(struct draft *draft, const char *key, int64_t count)
{
    if (json_integer_at(json_at(draft->job, "status"), key, 0) != count)
        set_field(draft, key, count ? json_integer(count) : json_null());
}

static void set_condition(struct draft *draft, const char *type, bool holds, const char *reason,
                          const char *message)
{
    if (holds == (job_true_condition(draft->job, type) != NULL))
        return;
    for (size_t i = json_array_size(draft->conditions); i-- > 0;) {
        if (text_equal(json_text_at(json_array_get(draft->conditions, i), "type"), type))
            json_array_remove(draft->conditions, i);
    }
    json_t *condition =
        json_pack("{ss ss ss so so so}", "type", type, "status", holds ? "True" : "False", "reason",
                  reason, "message", json_from_text(message), "lastProbeTime",
                  json_from_time(draft->now), "lastTransitionTime", json_from_time(draft->now));
    draft->failed |= json_array_append_new(draft->conditions, condition) != 0 ||
                     json_object_set(draft->patch, "conditions", draft->conditions) != 0;
}

static void set_progress(struct draft *draft, const struct job_plan *plan, bool idle)
{
    json_t *job = draft->job;
    int64_t started = json_time_at(job, "status.startTime");
    if (plan->verdict == VERDICT_NONE) {
        bool suspended = is_suspended(job);
        set_condition(draft, "Suspended", suspended, suspended ? "JobSuspended" : "JobResumed",
                      suspended ? "Job suspended" : "Job resumed");
        /* activeDeadlineSeconds counts anew from a resumption, and the store lets the start
         * change only while the Job is suspended. */
        if (suspended || !started)
            set_field(draft, "startTime", suspended ? json_null() : json_from_time(draft->now));
        return;
    }
    if (!started)
        set_field(draft, "startTime", json_from_time(draft->now));
    if (plan->verdict == VERDICT_FAILURE) {
        set_condition(draft, "FailureTarget", true, plan->reason, plan->message);
        set_condition(draft, "Failed", idle, plan->reason, plan->message);
        return;
    }
    set_condition(draft, "SuccessCriteriaMet", true, SUCCESS_REASON, SUCCESS_MESSAGE);
    set_condition(draft, "Complete", idle, SUCCESS_REASON, SUCCESS_MESSAGE);
    if (idle)
        set_field(draft, "completionTime", json_from_time(MAX(draft->now, started)));
}

json_t *plan_status(json_t *job, const struct job_plan *plan, const struct tally *tally,
                    int64_t now)
{
    json_t *present = json_at(job, "status.conditions");
    json_auto_t *conditions = json_is_array(present) ? json_copy(present) : json_array();
    json_auto_t *patch = json_object();
    struct draft draft = {job, patch, conditions, now, .failed = !patch || !conditions};
    set_count(&draft, "active", tally->active);
    set_count(&draft, "terminating", tally->terminating);
    set_count(&draft, "succeeded", succeeded_count(job, tally));
    set_count(&draft, "failed", failed_count(job, tally));
    if (!text_empty(tally->completed_indexes))
        set_field(&draft, "completedIndexes", json_string(tally->completed_indexes));
    set_progress(&draft, plan, tally->active + tally->terminating == 0);
    return draft.failed ? NULL : TAKE(patch);
}

int64_t plan_expiry(json_t *job)
{
    int64_t seconds = json_integer_at(job, "spec.ttlSecondsAfterFinished", -1);
    int64_t finished = job_finish_time(job);
    return seconds < 0 || !finished ? AGENDA_NEVER : seconds_after(finished, seconds);
}
