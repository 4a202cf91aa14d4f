/* What the controller tells: events, metrics and the next runs. */
#include "controller.h"

#include "support/base/text.h"
#include "support/time/clock.h"

#include <stdarg.h>

static void give_event(const struct entry *entry, uint32_t flags, const char *ends,
                       const char *reason, const char *message)
{
    const struct orlop_client *client = entry->controller->client;
    const struct orlop_event event = {.size = sizeof(event),
                                      .flags = flags,
                                      .kind = KIND_CRONJOB,
                                      .namespace_name = entry->namespace_name,
                                      .name = entry->name,
                                      .uid = strchr(entry->key, '/') + 1,
                                      .reason = reason,
                                      .message = message,
                                      .component = "cronjob-controller",
                                      .ends = ends};
    if (*entry->name)
        client->api->event(client, &event);
    else
        orlop_log(client->context, ORLOP_LOG_WARNING, "%s", message);
}

void report_event(const struct entry *entry, uint32_t flags, const char *reason, const char *format,
                  ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    give_event(entry, flags, NULL, reason, message);
}

/* Of the slots that have come only the newest can run, and that only if it is not too late. */
static void report_missed(struct entry *entry, const struct situation *situation)
{
    const struct slots *slots = situation->slots;
    enum slot_fate fate = slot_fate(situation);
    if (fate == SLOT_NONE)
        return;
    unsigned missed = slots->count - 1;
    struct timestamp_text newest = timestamp_format(slots->newest);
    if (slots->count > MANY_SLOTS)
        report_event(entry, ORLOP_EVENT_WARNING, "TooManyMissedTimes",
                     "Missed %d or more runs since %s; only the newest, at %s, can still start",
                     MANY_SLOTS, timestamp_format(slots->first).text, newest.text);
    else if (missed == 1)
        report_event(entry, ORLOP_EVENT_WARNING, "MissSchedule",
                     "Missed the run at %s: the next one is due already",
                     timestamp_format(slots->first).text);
    else if (missed > 1)
        report_event(entry, ORLOP_EVENT_WARNING, "MissSchedule",
                     "Missed %u runs since %s; only the newest, at %s, can still start", missed,
                     timestamp_format(slots->first).text, newest.text);
    if (missed > 0)
        entry->given_up = slots->before_newest;

    if (fate == SLOT_TOO_LATE) {
        report_event(entry, ORLOP_EVENT_WARNING, "MissSchedule",
                     "Missed the run at %s: startingDeadlineSeconds has passed", newest.text);
        entry->given_up = slots->newest;
        missed++;
    }
    entry->figures.missed += missed;
}

static bool zone_is_at_fault(const struct entry *entry, json_t *cronjob)
{
    struct schedule schedule = schedule_of(entry->controller->client, cronjob);
    struct orlop_schedule_result result;
    bool zoned = schedule.zone;
    schedule.zone = "UTC";
    orlop_status status = schedule_after(&schedule, 0, &result);
    return zoned && (status == ORLOP_OK || status == ORLOP_NOT_FOUND);
}

static struct trouble find_trouble(const struct entry *entry, const struct situation *situation,
                                   const char *problem)
{
    struct trouble trouble = {.advice = "correct spec.schedule"};
    json_t *cronjob = situation->cronjob;
    int64_t last = MAX(last_slot(situation), entry->given_up);
    int64_t reached = MAX(last, entry->schedule_since);
    if (!situation->slots) {
        trouble.reason = "UnparseableSchedule";
        if (zone_is_at_fault(entry, cronjob))
            trouble = (struct trouble){"UnknownTimeZone",
                                       .advice = "correct spec.timeZone, or install tzdata"};
        snprintf(trouble.message, sizeof(trouble.message), "%s", text_or(problem, "out of memory"));
    } else if (situation->slots->first == AGENDA_NEVER && last <= entry->schedule_since) {
        trouble.reason = "InvalidSchedule";
        snprintf(trouble.message, sizeof(trouble.message), "The schedule never comes");
    } else if (reached > situation->now + NOTABLE_STEP) {
        trouble = (struct trouble){"ClockWentBack", .advice = "check the clock; wait, or delete "
                                                              "the CronJob and apply it anew"};
        snprintf(trouble.message, sizeof(trouble.message),
                 "The clock has been at %s before, and nothing runs until it is there again. If "
                 "that time was wrong, delete the CronJob and apply it anew",
                 timestamp_format(reached).text);
    } else if (situation->clock_was_at > situation->now && last <= entry->schedule_since) {
        trouble = (struct trouble){"ClockWentBack", .advice = "check the clock; if it is right, "
                                                              "this ends with the next run"};
        snprintf(trouble.message, sizeof(trouble.message),
                 "The clock has been at %s before. That is taken to be wrong, and the schedule "
                 "has started anew",
                 timestamp_format(situation->clock_was_at).text);
    } else if (slot_fate(situation) == SLOT_FORBIDDEN) {
        trouble = (struct trouble){.reason = "JobAlreadyActive"};
        snprintf(trouble.message, sizeof(trouble.message),
                 "The run at %s waits: a Job is still active, and concurrencyPolicy is Forbid",
                 timestamp_format(situation->slots->newest).text);
    } else if (strstr(text_or(json_text_at(cronjob, "spec.schedule"), ""), "TZ=")) {
        trouble = (struct trouble){"UnsupportedSchedule", .advice = "move the zone to timeZone"};
        snprintf(trouble.message, sizeof(trouble.message),
                 "The schedule names a zone, which overrides timeZone; move it there");
    }
    return trouble;
}

/* A trouble that lasts is reported once. */
void report_slots(struct entry *entry, const struct situation *situation, const char *problem)
{
    report_missed(entry, situation);
    struct trouble trouble = find_trouble(entry, situation, problem);
    if (entry->trouble && text_equal(entry->trouble->message, trouble.message))
        return;
    free(TAKE(entry->trouble));
    if (!trouble.reason)
        return;
    report_event(entry, trouble.advice ? ORLOP_EVENT_WARNING : 0, trouble.reason, "%s",
                 trouble.message);
    if ((entry->trouble = malloc(sizeof(trouble))))
        *entry->trouble = trouble;
}

void report_figures(struct entry *entry, const struct situation *situation)
{
    json_t *cronjob = situation->cronjob;
    struct figures *figures = &entry->figures;
    figures->known = true;
    figures->suspended = json_true_at(cronjob, "spec.suspend");
    figures->last_schedule = last_slot(situation);
    figures->last_success = last_finish(situation, JOB_COMPLETE);
    figures->last_failure = last_finish(situation, JOB_FAILED);
    bool runs = situation->slots && situation->slots->next != AGENDA_NEVER && !figures->suspended;
    figures->next_run = runs ? situation->slots->next : 0;

    /* A schedule that cannot be read is overdue from the start. */
    struct schedule schedule = schedule_of(entry->controller->client, cronjob);
    struct orlop_schedule_result due;
    int64_t after = MAX(figures->last_success, entry->schedule_since);
    orlop_status status = schedule_after(&schedule, after, &due);
    if (status == ORLOP_OK)
        figures->success_due = due.time;
    else
        figures->success_due = status == ORLOP_NOT_FOUND ? 0 : after;
}

/* It goes by the CronJob's state, which outlasts the agent and its Jobs. The Events that are
 * recorded say the same already. */
void report_standing(struct entry *entry, const struct situation *situation)
{
    const struct figures *figures = &entry->figures;
    struct problem problem;
    if (problem_is_failing(entry, &problem)) {
        if (entry->told_failure != figures->last_failure)
            report_event(entry, ORLOP_EVENT_WARNING | ORLOP_EVENT_UNRECORDED, problem.reason,
                         "%s; %s", problem.message, problem.advice);
        entry->told_failure = figures->last_failure;
        return;
    }
    /* Within one second, only the run of the agent that saw both knows which came last. */
    if (!figures->last_success || figures->last_success < entry->told_failure ||
        (figures->last_success == figures->last_failure && !entry->told_failure))
        return;
    entry->told_failure = 0;
    char message[80];
    snprintf(message, sizeof(message), "its last Job succeeded at %s",
             timestamp_format(figures->last_success).text);
    bool is_on_time = !entry->trouble && slot_fate(situation) == SLOT_NONE &&
                      figures->last_schedule > entry->given_up &&
                      figures->last_success >= figures->last_schedule;
    give_event(entry, ORLOP_EVENT_UNRECORDED,
               is_on_time ? "Failing,FailedCreate,MissSchedule,TooManyMissedTimes,ClockWentBack,"
                            "UnparseableSchedule,UnknownTimeZone,InvalidSchedule,"
                            "UnsupportedSchedule"
                          : "Failing",
               "Succeeding", message);
}

static void collect_entry(const struct entry *entry, struct orlop_metrics *metrics)
{
    const struct figures *figures = &entry->figures;
    const struct {
        const char *name;
        const char *help;
        int64_t time;
    } times[] = {
        {"orlop_cronjob_last_schedule_timestamp_seconds", "The newest slot that has had a Job.",
         figures->last_schedule},
        {"orlop_cronjob_last_success_timestamp_seconds", "When a Job last completed.",
         figures->last_success},
        {"orlop_cronjob_last_failure_timestamp_seconds", "When a Job last failed.",
         figures->last_failure},
        {"orlop_cronjob_next_run_timestamp_seconds", "The next slot.", figures->next_run},
        {"orlop_cronjob_success_due_timestamp_seconds", "The first slot since the last success.",
         figures->success_due},
    };
    const struct orlop_api *api = entry->controller->client->api;
    const struct orlop_pair labels[] = {
        {"namespace", entry->namespace_name}, {"cronjob", entry->name}, {0}};
    for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
        if (times[i].time)
            api->metric(metrics, &(struct orlop_metric){
                                     sizeof(struct orlop_metric), ORLOP_METRIC_GAUGE, times[i].name,
                                     times[i].help, labels, (double)times[i].time / 1e9});
    }
    api->metric(metrics, &(struct orlop_metric){sizeof(struct orlop_metric), ORLOP_METRIC_GAUGE,
                                                "orlop_cronjob_suspended", "1 if it is suspended.",
                                                labels, figures->suspended});
    api->metric(metrics, &(struct orlop_metric){sizeof(struct orlop_metric), ORLOP_METRIC_COUNTER,
                                                "orlop_cronjob_missed_runs_total",
                                                "Slots that got no Job; at most 101 an outage.",
                                                labels, (double)figures->missed});
}

static void collect(void *data, struct orlop_metrics *metrics)
{
    struct controller *controller = data;
    if (!controller_may_act(controller))
        return;
    const struct entry *entry = NULL;
    map_foreach (&controller->entries, entry) {
        if (entry->figures.known)
            collect_entry(entry, metrics);
    }
}

static bool list_entry(json_t *items, const struct entry *entry)
{
    if (!entry || !entry->figures.known || !controller_may_act(entry->controller))
        return true;
    struct problem problem;
    json_t *wrong =
        problem_find(entry, &problem)
            ? json_pack("{ss so so}", "reason", problem.reason, "message",
                        json_from_text(problem.message), "advice", json_from_text(problem.advice))
            : json_null();
    int64_t next = entry->figures.next_run;
    return json_array_append_new(
               items, json_pack("{ss ss so so}", "namespace", entry->namespace_name, "name",
                                entry->name, "nextRun", next ? json_from_time(next) : json_null(),
                                "problem", wrong)) == 0;
}

static char *print_cronjobs(const struct controller *controller, const struct orlop_pair *query)
{
    json_auto_t *items = json_array();
    const char *uid = orlop_pair_get(query, "uid");
    const struct entry *entry = NULL;
    bool whole = true;
    if (uid) {
        struct object_key key =
            object_key(text_or(orlop_pair_get(query, "namespace"), "default"), uid);
        whole = list_entry(items, map_get(&controller->entries, key.text));
    } else {
        map_foreach (&controller->entries, entry)
            whole = whole && list_entry(items, entry);
    }
    json_auto_t *list = whole ? json_pack("{sO}", "items", items) : NULL;
    return json_print(list);
}

static void serve_cronjobs(void *data, const struct orlop_http_request *request)
{
    const struct controller *controller = data;
    const struct orlop_api *api = controller->client->api;
    bool allowed = text_equal(request->method, "GET");
    AUTO_FREE char *body = allowed ? print_cronjobs(controller, request->query) : NULL;
    const char *refusal = allowed ? "out of memory" : "only GET is served here";
    if (body)
        api->respond(request, 200, "application/json", body, strlen(body));
    else
        api->respond(request, allowed ? 500 : 405, NULL, refusal, strlen(refusal));
}

orlop_status report_open(struct controller *controller)
{
    const struct orlop_client *client = controller->client;
    orlop_status status = client->api->add_metrics(client, collect, controller);
    if (status == ORLOP_OK)
        status = client->api->add_doctor(client, problems_examine, controller);
    if (status != ORLOP_OK)
        return status;
    return client->api->add_route(client, "/orlop/v1/cronjobs", 0, serve_cronjobs, controller);
}
