/* CronJobs in `orlop get` and `describe`, and beside a claim that is to be deleted. */
#include "commands.h"
#include "support/cli/jobs.h"
#include "support/time/clock.h"

#define POD "spec.jobTemplate.spec.template.spec"

static json_t *details_of(json_t *cronjob, json_t *schedules)
{
    json_t *schedule = item_for(schedules, cronjob);
    const char *next = json_text_of(schedule, "nextRun");
    json_t *details = json_pack(
        "{s:s, s:I, s:s?}", "suspend", json_true_at(cronjob, "spec.suspend") ? "True" : "False",
        "active", (json_int_t)json_array_size(json_at(cronjob, "status.active")), "next", next);
    int64_t time = 0;
    /* Without `schedules` the service is not running, and the column is left out. */
    if (timestamp_parse(next, &time))
        json_object_set_new(details, "until",
                            json_sprintf("in %s", duration_text(time - clock_wall()).text));
    else if (schedules)
        json_object_set_new(details, "until", json_string("<none>"));
    details_add_pod(details, json_at(cronjob, POD));
    details_add_problem(details, json_at(schedule, "problem"));
    return details;
}

static const char *cronjob_details(const struct orlop_invocation *given, const char *json)
{
    struct invocation *call = invocation_enter(given);
    json_auto_t *cronjobs = json_parse_any(json);
    json_auto_t *schedules =
        items_about(&call->client, "/orlop/v1/cronjobs", cronjobs, "uid", "name");
    json_t *details = json_array();
    for (size_t i = 0; i < json_array_size(cronjobs); i++)
        json_array_append_new(details, details_of(json_array_get(cronjobs, i), schedules));
    return invocation_return(call, details);
}

static const struct orlop_view cronjob_view = {
    .size = sizeof(cronjob_view),
    .kind = KIND_CRONJOB,
    .columns =
        (const struct orlop_column[]){
            {"NAME", "metadata.name"},
            {"SCHEDULE", "spec.schedule"},
            {"TIMEZONE", "spec.timeZone", "<none>"},
            {"SUSPEND", "suspend", .flags = DETAIL},
            {"ACTIVE", "active", .flags = DETAIL},
            {"LAST SCHEDULE", "status.lastScheduleTime", .flags = ORLOP_COLUMN_AGE},
            {"NEXT RUN", "until", "<none>", DETAIL | ORLOP_COLUMN_IF_ANY},
            {"AGE", "metadata.creationTimestamp", .flags = ORLOP_COLUMN_AGE},
            POD_COLUMNS,
            {0},
        },
    .lines =
        (const struct orlop_column[]){
            PROBLEM_LINES,
            {"Next run", "next", .flags = DETAIL},
            {"Schedule", "spec.schedule"},
            {"Time zone", "spec.timeZone"},
            {"Concurrency", "spec.concurrencyPolicy"},
            {"Starts within (s)", "spec.startingDeadlineSeconds"},
            {"Last scheduled", "status.lastScheduleTime"},
            {"Last success", "status.lastSuccessfulTime"},
            {"Active", "status.active"},
            {"Suspended", "spec.suspend"},
            {"", "pod", .flags = DETAIL},
            {0},
        },
    .details = cronjob_details,
};

static void warn_of_cronjobs(const struct orlop_invocation *given, const char *json)
{
    struct invocation *call = invocation_enter(given);
    json_auto_t *claim = json_parse(json);
    AUTO_FREE char *path = path_of(KIND_CRONJOB, object_namespace(claim), NULL);
    json_auto_t *list = client_peek(&call->client, "%s", path);
    size_t index = 0;
    json_t *cronjob = NULL;
    json_array_foreach (json_at(list, "items"), index, cronjob) {
        json_t *volumes = json_at(cronjob, POD ".volumes");
        for (size_t i = 0; i < json_array_size(volumes); i++) {
            const char *used = pod_volume_needs_claim(json_array_get(volumes, i));
            if (text_equal(used, object_name(claim)))
                warning("the CronJob %s uses %s, and cannot run without it", object_name(cronjob),
                        used);
        }
    }
}

static const struct orlop_view claim_view = {
    .size = sizeof(claim_view), .kind = KIND_CLAIM, .warn_of_deletion = warn_of_cronjobs};

const struct orlop_view *const cronjob_views[] = {&cronjob_view, &claim_view, NULL};
