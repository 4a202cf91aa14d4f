/* Snapshots as Kubernetes has them, with clones, revert and schedules. */
#include "snapshots.h"

#include "support/time/clock.h"

#include <stdarg.h>

void snapshots_event(const struct snapshots *service, json_t *object, uint32_t flags,
                     const char *reason, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    const struct orlop_event event = {sizeof(event),
                                      flags,
                                      json_text_of(object, "kind"),
                                      object_namespace(object),
                                      object_name(object),
                                      object_uid(object),
                                      reason,
                                      message};
    service->api->event(service->client, &event);
}

json_t *snapshots_cached(const struct snapshots *service, const char *kind,
                         const char *namespace_name, const char *name)
{
    return json_parse(service->api->object_get(service->client, kind, namespace_name, name));
}

bool is_our_driver(const struct snapshots *service, const char *driver)
{
    return text_equal(driver, service->client->context->driver_name);
}

bool handle_is_here(const struct snapshots *service, const char *handle)
{
    const char *at = strchr(handle, '@');
    char pool[64];
    snprintf(pool, sizeof(pool), "%.*s", (int)strcspn(handle, "/"), handle);
    return !service->shared || !at ||
           text_equal(at + 1, service->api->snapshot_place(service->client, pool));
}

bool content_is_foreign(const struct snapshots *service, json_t *content)
{
    /* One in a shared pool is every agent's, since any may come to lead that. */
    const char *handle = content_handle(content);
    return handle && !strstr(handle, "@*") && !handle_is_here(service, handle);
}

json_t *status_of_failure(const char *message)
{
    return json_pack("{s:b, s:{s:s, s:o}}", "readyToUse", false, "error", "time",
                     timestamp_format(clock_wall()).text, "message", json_from_text(message));
}

static void copy_volume(void *data, const struct orlop_volume_info *info)
{
    struct local_volume *volume = data;
    if (info->flags & ORLOP_INFO_LED_ELSEWHERE)
        return;
    *volume = (struct local_volume){true, info->flags};
    snprintf(volume->pool, sizeof(volume->pool), "%s", info->pool);
    snprintf(volume->claim_namespace, sizeof(volume->claim_namespace), "%s",
             text_or(info->claim_namespace, ""));
    snprintf(volume->claim_name, sizeof(volume->claim_name), "%s", text_or(info->claim_name, ""));
    snprintf(volume->claim_uid, sizeof(volume->claim_uid), "%s", text_or(info->claim_uid, ""));
}

struct local_volume local_volume(const struct snapshots *service, const char *id)
{
    struct local_volume volume = {0};
    if (id)
        service->api->volume_list(service->client, id, copy_volume, &volume);
    return volume;
}

static void on_claim(void *data, const struct orlop_object_change *change)
{
    struct snapshots *service = data;
    if (change->type == ORLOP_OBJECT_SYNCED) {
        service->claims_synced = true;
    } else if (change->type == ORLOP_OBJECT_PUT || change->type == ORLOP_OBJECT_GONE) {
        binder_note_claim(service, change);
        schedules_note_claim(service, change);
    }
}

static orlop_status open_service(void *instance, struct orlop_call *call,
                                 const struct orlop_client *client)
{
    static orlop_status (*const parts[])(struct snapshots *) = {
        contents_open, binder_open, sources_open, schedules_open,
        review_open,   revert_open, recover_open, report_open};
    struct snapshots *service = instance;
    service->client = client;
    service->api = client->api;
    service->shared = client->flags & ORLOP_CLIENT_SHARED_STORE;
    service->binds = call->host->setting_text(call->context, "bind")
                         ? call->host->setting_number(call->context, "bind") != 0
                         : !service->shared;
    service->opened = clock_wall();
    service->restoring = json_object();
    if (!service->restoring || !agenda_open(&service->agenda, client, job_visit))
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot make a timer: %m");
    orlop_status status = client->api->object_watch(client, KIND_CLAIM, on_claim, service);
    for (size_t i = 0; status == ORLOP_OK && i < ARRAY_SIZE(parts); i++)
        status = parts[i](service);
    return status == ORLOP_OK ? status : orlop_fail(call, status, "%s", client->api->error(client));
}

static void close_service(void *instance)
{
    jobs_cancel(instance);
}

static orlop_status create(struct orlop_call *call, void **instance)
{
    *instance = calloc(1, sizeof(struct snapshots));
    return *instance ? ORLOP_OK : orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
}

static void destroy(void *instance)
{
    struct snapshots *service = instance;
    map_clear(&service->jobs, job_free);
    map_clear(&service->held, held_free);
    agenda_close(&service->agenda);
    json_decref(service->restoring);
    free(service);
}

#define SCHEDULE_HELP "when to cut snapshots, such as @hourly; or " NO_SCHEDULE
#define KEEP_HELP "which scheduled snapshots to keep, such as hourly=24,daily=7"

static const struct orlop_service_ops service_ops = {
    .size = sizeof(service_ops),
    .open = open_service,
    .close = close_service,
    .kinds = snapshot_kinds,
    .parameters = (const struct orlop_setting[]){{PARAMETER_SCHEDULE, .help = SCHEDULE_HELP},
                                                 {PARAMETER_KEEP, .help = KEEP_HELP},
                                                 {0}},
    .annotations = (const struct orlop_setting[]){{ANNOTATION_SCHEDULE, .help = SCHEDULE_HELP},
                                                  {ANNOTATION_KEEP, .help = KEEP_HELP},
                                                  {0}},
    .commands = snapshot_commands,
    .claim_options = snapshot_options,
    .views = snapshot_views,
};

static const struct orlop_setting settings[] = {
    {"bind", ORLOP_SETTING_BOOLEAN, 0, NULL,
     "do the snapshot-controller's work (default: on a host, but not in a cluster)"},
    {0},
};

ORLOP_PLUGIN(.oldest_level = 2, .name = "snapshots",
             .summary = "snapshots, clones, revert and schedules", .version = ORLOP_VERSION,
             .settings = settings, .create = create, .destroy = destroy, .service = &service_ops);
