#include "broken.h"

#include "support/base/file.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#define HOUR (3600 * ORLOP_SECOND)

static const struct orlop_setting settings[] = {
    {"fault", ORLOP_SETTING_TEXT, 0, "none", "what it does wrong"},
    {"markers", ORLOP_SETTING_PATH, 0, NULL, "a folder that has an entry for each volume"},
    {"password", ORLOP_SETTING_TEXT, ORLOP_SETTING_SECRET, "fallback", "a secret"},
    {0},
};

static void *idle(UNUSED void *data)
{
    pause();
    return NULL;
}

static void leave_a_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, idle, NULL) == 0)
        pthread_detach(thread);
}

/* The instance is the name of the fault. */
static orlop_status create(struct orlop_call *call, void **instance)
{
    if (has_fault(call, "early-thread"))
        leave_a_thread();
    if (has_fault(call, "early-folder"))
        folder_make(call->context->state_dir, 0700);
    *instance = strdup(call->host->setting_text(call->context, "fault"));
    return ORLOP_OK;
}

static orlop_status start(UNUSED void *instance, struct orlop_call *call)
{
    if (has_fault(call, "lost-thread"))
        leave_a_thread();
    if (has_fault(call, "no-start"))
        return orlop_fail(call, ORLOP_UNSUPPORTED, "not today");
    return ORLOP_OK;
}

static orlop_status collect(UNUSED void *instance, struct orlop_call *call,
                            const struct orlop_stats_query *query,
                            struct orlop_collector *collector)
{
    static atomic_uint calls;
    if (has_fault(call, "deltas") && calls++ > 0)
        return ORLOP_OK;
    if (has_fault(call, "lost-descriptor") && open("/", O_PATH | O_CLOEXEC) < 0)
        return ORLOP_OK;
    for (const struct orlop_stats_volume *const *volume = query->volumes; *volume; volume++) {
        const struct orlop_sample sample = {
            .size = has_fault(call, "unsized") ? 0 : sizeof(sample),
            .subject = has_fault(call, "off-subject") ? ORLOP_SUBJECT_NODE : ORLOP_SUBJECT_VOLUME,
            .id = (*volume)->id,
            .time = has_fault(call, "seconds") ? time(NULL) : 0};
        bool gone = access((*volume)->path, F_OK) < 0;
        if (gone && has_fault(call, "gives-up"))
            return orlop_fail(call, ORLOP_FINAL, "a volume is gone");
        orlop_status status = gone ? ORLOP_OK : collector->add(collector, &sample);
        if (status != ORLOP_OK && !has_fault(call, "ignores-add"))
            return status;
    }
    return ORLOP_OK;
}

static int32_t claims(void *fault, const char *expression)
{
    return text_equal(fault, "greedy") || text_starts(expression, "broken:");
}

static orlop_status next(UNUSED void *instance, struct orlop_call *call,
                         const struct orlop_schedule_query *query,
                         struct orlop_schedule_result *result)
{
    if (query->after > INT64_MAX - HOUR && !has_fault(call, "wraps"))
        return orlop_fail(call, ORLOP_NOT_FOUND, "time has run out");
    if (has_fault(call, "sets-zone"))
        setenv("TZ", query->zone, 1);
    int64_t base = has_fault(call, "drifts") ? query->after / ORLOP_SECOND * ORLOP_SECOND
                                             : query->after / HOUR * HOUR;
    result->time = (int64_t)((uint64_t)base + (has_fault(call, "stands-still") ? 0 : HOUR));
    return has_fault(call, "any-zone")
               ? ORLOP_OK
               : call->host->zone_offset(call, query->zone, result->time, &result->utc_offset);
}

static void never_answer(UNUSED void *data, UNUSED const struct orlop_review *review)
{
}

static void on_claim(void *fault, const struct orlop_object_change *change)
{
    if (change->type == ORLOP_OBJECT_GONE && text_equal(fault, "exits-on-delete"))
        _exit(3);
}

static void doctor(UNUSED void *instance, struct orlop_call *call)
{
    if (has_fault(call, "doctor-crashes"))
        crash();
    if (has_fault(call, "doctor-hangs"))
        pause();
    call->host->finding(call, ORLOP_FINDING_OK, has_fault(call, "mute-doctor") ? "" : "it is well",
                        NULL);
}

static void crash_on_loop(UNUSED void *data, UNUSED struct orlop_call *call)
{
    crash();
}

static orlop_status open_service(void *fault, struct orlop_call *call,
                                 const struct orlop_client *client)
{
    if (has_fault(call, "no-open"))
        return orlop_fail(call, ORLOP_FINAL, "not today");
    if (has_fault(call, "service-thread"))
        leave_a_thread();
    if (has_fault(call, "added-doctor-crashes"))
        return client->api->add_doctor(client, crash_on_loop, NULL);
    if (has_fault(call, "silent-validator"))
        return client->api->add_validator(client, "PersistentVolumeClaim", never_answer, NULL);
    return client->api->object_watch(client, "PersistentVolumeClaim", on_claim, fault);
}

static const struct orlop_stats_ops stats_ops = {sizeof(stats_ops), ORLOP_SUBJECT_VOLUME, collect};
static const struct orlop_schedule_ops schedule_ops = {sizeof(schedule_ops), 0, claims, next};
static const struct orlop_service_ops service_ops = {sizeof(service_ops), 0, open_service};

ORLOP_PLUGIN(.name = "broken", .summary = "faults for the conformance kit to find",
             .threads = ORLOP_THREADS_CONCURRENT, .settings = settings, .create = create,
             .start = start, .destroy = free, .doctor = doctor, .volume = &broken_volume_ops,
             .stats = &stats_ops, .schedule = &schedule_ops, .service = &service_ops);
