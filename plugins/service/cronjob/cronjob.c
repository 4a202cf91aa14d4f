/* The service that makes Jobs from CronJobs. */
#include "lease.h"

#include "commands.h"
#include "support/base/text.h"
#include "support/batch/schema.h"
#include "support/time/clock.h"

#include <orlop/service.h>

struct service {
    struct controller controller;
    struct lease lease;
};

static bool same_schedule(json_t *cronjob, json_t *old)
{
    struct schedule is = schedule_of(NULL, cronjob);
    struct schedule was = schedule_of(NULL, old);
    return old && text_equal(is.expression, was.expression) && text_equal(is.zone, was.zone);
}

/* A schedule that stays as it is passes, so that one which has run out can still be edited. */
static void validate(void *data, const struct orlop_review *review)
{
    const struct orlop_client *client = ((const struct service *)data)->controller.client;
    json_auto_t *cronjob = json_parse(review->json);
    json_auto_t *old = json_parse(review->old_json);
    struct schedule schedule = schedule_of(client, cronjob);
    struct orlop_schedule_result result;
    const char *problem = NULL;
    if (same_schedule(cronjob, old))
        problem = NULL;
    else if (strstr(schedule.expression, "TZ="))
        problem = "TZ and CRON_TZ are not allowed here; put the zone in spec.timeZone";
    else if (schedule_after(&schedule, clock_wall(), &result) != ORLOP_OK)
        problem = client->api->error(client);

    AUTO_FREE char *message =
        problem ? text_format("spec.schedule \"%s\": %s", schedule.expression, problem) : NULL;
    client->api->review_finish(review, problem ? ORLOP_INVALID : ORLOP_OK,
                               message ? message : problem);
}

static orlop_status service_open(void *instance, struct orlop_call *call,
                                 const struct orlop_client *client)
{
    struct service *service = instance;
    orlop_status status = controller_open(&service->controller, call, client);
    if (status != ORLOP_OK)
        return status;
    if (client->flags & ORLOP_CLIENT_SHARED_STORE) {
        if (!lease_open(&service->lease))
            return orlop_fail(call, ORLOP_FINAL, "out of memory");
    } else {
        status = controller_mandate(&service->controller, INT64_MAX);
    }
    if (status == ORLOP_OK)
        status = client->api->add_validator(client, KIND_CRONJOB, validate, service);
    return status == ORLOP_OK ? status : orlop_fail(call, status, "%s", client->api->error(client));
}

static orlop_status service_create(struct orlop_call *call, void **instance)
{
    int64_t duration = call->host->setting_number(call->context, "lease_duration");
    if (duration < ORLOP_SECOND || duration > 3600 * ORLOP_SECOND)
        return orlop_fail(call, ORLOP_INVALID, "lease_duration must be from 1s to 1h");
    struct service *service = calloc(1, sizeof(*service));
    if (!service)
        return orlop_fail(call, ORLOP_FINAL, "out of memory");
    service->lease =
        (struct lease){.controller = &service->controller,
                       .namespace_name = call->host->setting_text(call->context, "lease_namespace"),
                       .name = call->host->setting_text(call->context, "lease_name"),
                       .duration = duration};
    *instance = service;
    return ORLOP_OK;
}

static void service_destroy(void *instance)
{
    struct service *service = instance;
    lease_close(&service->lease);
    controller_close(&service->controller);
    free(service);
}

static const struct orlop_setting settings[] = {
    {"lease_namespace", ORLOP_SETTING_TEXT, 0, "kube-system", "in a cluster, where the Lease is"},
    {"lease_name", ORLOP_SETTING_TEXT, 0, "orlop-cronjob", "the Lease's name"},
    {"lease_duration", ORLOP_SETTING_DURATION, 0, "15s",
     "how long the holder may be silent before another agent takes over"},
    {0}};

static const struct orlop_service_ops service_ops = {
    .size = sizeof(service_ops),
    .open = service_open,
    .kinds = (const struct orlop_kind *const[]){&CRONJOB_KIND, &JOB_KIND, NULL},
    .commands = (const struct orlop_command *const[]){&command_resume, &command_run,
                                                      &command_suspend, NULL},
    .views = cronjob_views,
};

ORLOP_PLUGIN(.name = "cronjob", .summary = "makes Jobs from CronJobs, on schedule",
             .version = ORLOP_VERSION, .flags = ORLOP_PLUGIN_STANDALONE, .settings = settings,
             .create = service_create, .destroy = service_destroy, .service = &service_ops);
