#include "jobs.h"

#include "commands.h"
#include "support/base/path.h"
#include "support/batch/schema.h"
#include "template.h"

#include "support/base/file.h"
#include "support/base/helper.h"

#include <orlop/service.h>

#define SUPERVISOR "orlop-pod"

static orlop_status judge(struct jobs *jobs, json_t *spec, const char *path,
                          const struct orlop_review *review, struct buffer *message)
{
    if (job_is_anothers(spec))
        buffer_printf(message, "managedBy names another program, so orlop will not run it");
    else if (template_check(spec, path, jobs->context->node_name, message))
        claims_warn_of_host_mounts(jobs, spec, review, message);
    else
        return ORLOP_INVALID;
    return ORLOP_OK;
}

static void validate(void *data, const struct orlop_review *review)
{
    struct jobs *jobs = data;
    json_auto_t *object = json_parse(review->json);
    json_auto_t *old = json_parse(review->old_json);
    const char *path = json_at(object, "spec.jobTemplate") ? "spec.jobTemplate.spec" : "spec";
    json_t *spec = json_at(object, path);
    AUTO_BUFFER struct buffer message = {0};
    /* A CronJob that is stored already can still be suspended. */
    orlop_status status =
        json_equal(spec, json_at(old, path)) ? ORLOP_OK : judge(jobs, spec, path, review, &message);
    jobs->client->api->review_finish(review, status, text_or(buffer_text(&message), NULL));
}

static void note_synced(struct jobs *jobs)
{
    if (++jobs->kinds_synced < WATCHED_KINDS)
        return;
    jobs->client->api->set_unready(jobs->client, NULL);
    claims_release_strays(jobs);
    struct run *run = NULL;
    map_foreach (&jobs->runs, run)
        run_wake(run);
}

static void job_changed(void *data, const struct orlop_object_change *change)
{
    struct jobs *jobs = data;
    if (change->type == ORLOP_OBJECT_SYNCED) {
        note_synced(jobs);
        return;
    }
    json_auto_t *job = json_parse(change->json);
    struct run *run = job ? run_for(jobs, object_uid(job)) : NULL;
    if (!run || !text_replace(&run->namespace_name, change->namespace_name) ||
        !text_replace(&run->name, change->name)) {
        orlop_log(jobs->context, ORLOP_LOG_ERROR, "cannot keep track of the Job %s", change->name);
        return;
    }
    const char *owner = json_text_at(job_cronjob_reference(job), "uid");
    run->owner = owner ? text_hash(owner) : 0;
    text_replace(&run->owner_name, json_text_at(job_cronjob_reference(job), "name"));
    run->finished = job_outcome(job) != JOB_UNFINISHED;
    run->deleted = change->type == ORLOP_OBJECT_GONE || object_is_deleting(job);
    run_wake(run);
}

static void volume_changed(void *data, const struct orlop_volume_info *volume UNUSED)
{
    runs_note_change(data);
}

static void storage_changed(void *data, const struct orlop_object_change *change)
{
    if (change->type == ORLOP_OBJECT_SYNCED)
        note_synced(data);
    else
        runs_note_change(data);
}

static void claim_changed(void *data, const struct orlop_object_change *change)
{
    if (change->name) {
        claims_note_change(data, change);
        ephemeral_note_change(data, change);
    }
    storage_changed(data, change);
}

static orlop_status jobs_open(void *instance, struct orlop_call *call,
                              const struct orlop_client *client)
{
    struct jobs *jobs = instance;
    const struct orlop_api *api = client->api;
    if (client->flags & ORLOP_CLIENT_SHARED_STORE)
        return orlop_fail(call, ORLOP_FORBIDDEN,
                          "it would let anyone who can write a Job run commands on this host; with "
                          "a shared store, set plugins.%s.enabled=false",
                          call->context->name);
    jobs->client = client;
    if (!(jobs->host_mounts = json_object()))
        return orlop_fail(call, ORLOP_FINAL, "out of memory");
    if (!agenda_open(&jobs->agenda, client, run_visit))
        return orlop_fail(call, ORLOP_FINAL, "cannot make a timer: %m");
    api->set_unready(client, "Jobs are being read");
    /* ORLOP_INVALID means that no plugin declares CronJobs. */
    orlop_status cronjobs = api->add_validator(client, KIND_CRONJOB, validate, jobs);
    if ((cronjobs != ORLOP_OK && cronjobs != ORLOP_INVALID) ||
        api->add_validator(client, KIND_JOB, validate, jobs) != ORLOP_OK ||
        routes_open(jobs) != ORLOP_OK || ephemeral_open(jobs) != ORLOP_OK ||
        api->add_doctor(client, problems_examine, jobs) != ORLOP_OK ||
        api->volume_watch(client, volume_changed, jobs) != ORLOP_OK ||
        api->object_watch(client, KIND_VOLUME, storage_changed, jobs) != ORLOP_OK ||
        api->object_watch(client, KIND_CLAIM, claim_changed, jobs) != ORLOP_OK ||
        api->object_watch(client, KIND_JOB, job_changed, jobs) != ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL, "%s", api->error(client));
    return ORLOP_OK;
}

static void jobs_close(void *instance)
{
    struct jobs *jobs = instance;
    jobs->closed = true;
}

static orlop_status jobs_start(void *instance, struct orlop_call *call)
{
    struct jobs *jobs = instance;
    AUTO_FREE char *own = realpath(call->context->state_dir, NULL);
    if (!own || !(jobs->supervisor = helper_find(SUPERVISOR)) ||
        !(jobs->pods_folder = text_format("%s/pods", own)) ||
        !(jobs->mounts_folder = text_format("%s/mounts", own)) ||
        !(jobs->staging_folder = path_resolve(call->context->staging_dir)) ||
        !folder_make(jobs->pods_folder, 0700) || !folder_make(jobs->mounts_folder, 0700) ||
        (jobs->pods_fd = open(jobs->pods_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return orlop_fail(call, ORLOP_FINAL, "cannot set up %s: %m", call->context->state_dir);
    return chores_load(jobs, call);
}

static void jobs_doctor(void *instance, struct orlop_call *call)
{
    const struct jobs *jobs = instance;
    if (jobs->supervisor && access(jobs->supervisor, X_OK) != 0)
        call->host->finding(
            call, ORLOP_FINDING_ERROR,
            text_or(orlop_format(call, "no Job can run without %s: %m", jobs->supervisor),
                    SUPERVISOR " is missing"),
            "install it beside jobs.so");
}

static orlop_status jobs_create(struct orlop_call *call, void **instance)
{
    const struct orlop_context *context = call->context;
    const struct jobs settled = {.context = context,
                                 .pods_fd = -1,
                                 .retry_delay = call->host->setting_number(context, "retry_delay"),
                                 .log_limit = call->host->setting_number(context, "log_limit"),
                                 .kept_logs = call->host->setting_number(context, "kept_logs"),
                                 .max_pods = call->host->setting_number(context, "max_pods")};
    if (settled.log_limit < (int64_t)KIB)
        return orlop_fail(call, ORLOP_INVALID, "log_limit must be at least 1Ki");
    if (settled.retry_delay <= 0 || settled.retry_delay > 86400 * ORLOP_SECOND)
        return orlop_fail(call, ORLOP_INVALID, "retry_delay must be above 0, and at most 24h");
    if (settled.kept_logs < 1 || settled.max_pods < 1)
        return orlop_fail(call, ORLOP_INVALID, "kept_logs and max_pods must be at least 1");
    struct jobs *jobs = malloc(sizeof(*jobs));
    if (!jobs)
        return orlop_fail(call, ORLOP_FINAL, "out of memory");
    *jobs = settled;
    TAILQ_INIT(&jobs->awaiting_room);
    TAILQ_INIT(&jobs->awaiting_change);
    STAILQ_INIT(&jobs->chores);
    *instance = jobs;
    return ORLOP_OK;
}

static void jobs_destroy(void *instance)
{
    struct jobs *jobs = instance;
    struct run *run = NULL;
    map_foreach (&jobs->runs, run)
        run_free(run);
    agenda_close(&jobs->agenda);
    cleanup_close(&jobs->pods_fd);
    json_decref(jobs->host_mounts);
    json_decref(jobs->planned.paths);
    free(jobs->supervisor);
    free(jobs->pods_folder);
    free(jobs->mounts_folder);
    free(jobs->staging_folder);
    free(jobs);
}

static const struct orlop_setting settings[] = {
    {"log_limit", ORLOP_SETTING_SIZE, 0, "4Mi", "the most output that is kept of one pod"},
    {"kept_logs", ORLOP_SETTING_INTEGER, 0, "20", "how many ended pods of a Job keep their logs"},
    {"max_pods", ORLOP_SETTING_INTEGER, 0, "110", "how many pods may run at once"},
    {"retry_delay", ORLOP_SETTING_DURATION, 0, "10s", "the pause after a failure, which doubles"},
    {0}};

static const struct orlop_service_ops service_ops = {
    .size = sizeof(service_ops),
    .open = jobs_open,
    .close = jobs_close,
    .kinds = (const struct orlop_kind *const[]){&JOB_KIND, NULL},
    .commands = (const struct orlop_command *const[]){&command_logs, NULL},
    .views = jobs_views,
};

ORLOP_PLUGIN(.name = "jobs", .summary = "runs Jobs as processes of the host, on their volumes",
             .version = ORLOP_VERSION, .threads = ORLOP_THREADS_CONCURRENT,
             .flags = ORLOP_PLUGIN_STANDALONE, .settings = settings, .create = jobs_create,
             .start = jobs_start, .destroy = jobs_destroy, .doctor = jobs_doctor,
             .service = &service_ops);
