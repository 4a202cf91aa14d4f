/* Jobs in `orlop get`, `describe` and `apply`, and their problems beside their CronJobs. */
#include "commands.h"
#include "support/cli/jobs.h"
#include "support/time/clock.h"

#include <inttypes.h>

#define PROBLEMS "/orlop/v1/job/problems"

static const char *status_of(json_t *job)
{
    static const char *const outcomes[] = {"Complete", "Failed", "Suspended", "FailureTarget",
                                           "SuccessCriteriaMet"};
    if (object_is_deleting(job))
        return "Terminating";
    for (size_t i = 0; i < ARRAY_SIZE(outcomes); i++) {
        if (job_true_condition(job, outcomes[i]))
            return outcomes[i];
    }
    return "Running";
}

static json_t *completions_of(json_t *job)
{
    int64_t succeeded = json_integer_at(job, "status.succeeded", 0);
    int64_t parallelism = json_integer_at(job, "spec.parallelism", 1);
    if (!json_at(job, "spec.completions") && parallelism > 1)
        return json_sprintf("%" PRId64 "/1 of %" PRId64, succeeded, parallelism);
    return json_sprintf("%" PRId64 "/%" PRId64, succeeded,
                        json_integer_at(job, "spec.completions", 1));
}

static json_t *duration_of(json_t *job)
{
    int64_t start = 0;
    int64_t end = clock_wall();
    if (!timestamp_parse(json_text_at(job, "status.startTime"), &start))
        return json_null();
    if (!timestamp_parse(json_text_at(job, "status.completionTime"), &end))
        timestamp_parse(json_text_of(job_true_condition(job, "Failed"), "lastTransitionTime"),
                        &end);
    return json_string(duration_text(end - start).text);
}

static const char *job_details(const struct orlop_invocation *given, const char *json)
{
    struct invocation *call = invocation_enter(given);
    json_auto_t *jobs = json_parse_any(json);
    json_auto_t *problems = items_about(&call->client, PROBLEMS, jobs, "name", "name");
    json_t *all = json_array();
    size_t index = 0;
    json_t *job = NULL;
    json_array_foreach (jobs, index, job) {
        json_t *details = json_pack("{s:s, s:o, s:o}", "status", status_of(job), "completions",
                                    completions_of(job), "duration", duration_of(job));
        details_add_pod(details, json_at(job, "spec.template.spec"));
        details_add_problem(details, json_at(item_for(problems, job), "problem"));
        json_array_append_new(all, details);
    }
    return invocation_return(call, all);
}

/* The store made the selector from the Job's uid, which a new Job will not have. */
static const char *strip_selector(const struct orlop_invocation *given, const char *json)
{
    json_auto_t *job = json_parse(json);
    if (json_true_at(job, "spec.manualSelector"))
        return NULL;
    static const char *const paths[] = {"metadata.labels", "spec.template.metadata.labels"};
    json_t *patch = json_pack("{s:{s:n}}", "spec", "selector");
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        if (json_is_object(json_at(job, paths[i])))
            json_put_at(
                patch, paths[i],
                json_pack("{s:n, s:n}", "controller-uid", "batch.kubernetes.io/controller-uid"));
    }
    return invocation_return(invocation_enter(given), patch);
}

static const struct orlop_view job_view = {
    .size = sizeof(job_view),
    .kind = KIND_JOB,
    .columns =
        (const struct orlop_column[]){
            {"NAME", "metadata.name"},
            {"STATUS", "status", .flags = DETAIL},
            {"COMPLETIONS", "completions", .flags = DETAIL},
            {"DURATION", "duration", .flags = DETAIL},
            {"AGE", "metadata.creationTimestamp", .flags = ORLOP_COLUMN_AGE},
            POD_COLUMNS,
            {0},
        },
    .lines =
        (const struct orlop_column[]){
            PROBLEM_LINES,
            {"Completions", "spec.completions"},
            {"Parallelism", "spec.parallelism"},
            {"Retries", "spec.backoffLimit"},
            {"Started", "status.startTime"},
            {"Completed", "status.completionTime"},
            {"Succeeded", "status.succeeded"},
            {"Failed", "status.failed"},
            {"Active", "status.active"},
            {"Suspended", "spec.suspend"},
            {"", "pod", .flags = DETAIL},
            {0},
        },
    .details = job_details,
    .strip = strip_selector,
};

/* The cronjob plugin shows these problems of Jobs for a CronJob that has none of its own. */
static const char *cronjob_details(const struct orlop_invocation *given, const char *json)
{
    struct invocation *call = invocation_enter(given);
    json_auto_t *cronjobs = json_parse_any(json);
    json_auto_t *problems = items_about(&call->client, PROBLEMS, cronjobs, "name", "cronJob");
    json_t *all = json_array();
    for (size_t i = 0; i < json_array_size(cronjobs); i++) {
        json_t *details = json_object();
        details_add_problem(details,
                            json_at(item_for(problems, json_array_get(cronjobs, i)), "problem"));
        json_array_append_new(all, details);
    }
    return invocation_return(call, all);
}

static const struct orlop_view cronjob_view = {
    .size = sizeof(cronjob_view), .kind = KIND_CRONJOB, .details = cronjob_details};

const struct orlop_view *const jobs_views[] = {&job_view, &cronjob_view, NULL};
