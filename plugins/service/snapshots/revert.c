/* The route that reverts a claim: suspend its volume, keep the present state, revert, resume.
 * Nothing of it is recorded. After a crash the volume is mounted again, in one state or the other.
 */
#include "snapshots.h"
#include "support/kube/respond.h"
#include "support/schema/names.h"
#include "support/time/clock.h"

#define FIRST_LOOK (5 * ORLOP_MILLISECOND)
#define LONGEST_LOOK (ORLOP_SECOND / 2)
/* How long the volume stays unmounted for a snapshot that nobody takes up. */
#define BINDING_PATIENCE (30 * ORLOP_SECOND)

enum stage {
    STAGE_CHECK,
    STAGE_SUSPEND,
    STAGE_KEEP,
    STAGE_REVERT,
    STAGE_DONE
};

struct revert {
    struct job job;
    const struct orlop_http_request *request;
    enum stage stage;
    char *snapshot;
    bool discards;
    /* Known from the first stage on. */
    json_t *claim;
    char *volume;
    char *handle;
    bool is_its_own;
    /* The snapshot that keeps the present state, and when it was asked for; or NULL and 0. */
    json_t *kept;
    int64_t asked;
    /* Why that could not be cut, or NULL. */
    char *refusal;
};

static void on_stage_done(void *data, const struct orlop_reply *reply)
{
    struct revert *revert = data;
    if (reply->status != ORLOP_OK) {
        job_fail(&revert->job, reply->status, "%s", reply->message);
        return;
    }
    revert->stage++;
    job_run(&revert->job);
}

static void note_owner(void *data, const struct orlop_snapshot_info *snapshot)
{
    struct revert *revert = data;
    revert->is_its_own = text_equal(snapshot->volume, revert->volume);
}

static void check(struct revert *revert)
{
    struct job *job = &revert->job;
    const struct snapshots *service = job->service;
    struct source claim;
    struct source snapshot;
    if (!source_find_claim(job, job->name, &claim) ||
        !source_find_snapshot(job, revert->snapshot, &snapshot))
        return;
    const struct source *failed = claim.status != ORLOP_OK ? &claim : &snapshot;
    const char *protect = object_annotation(claim.object, ANNOTATION_PROTECT);
    revert->claim = json_incref(claim.object);
    if (failed->status != ORLOP_OK)
        job_fail(job, failed->status, "%s", failed->problem);
    else if (!claim.is_here)
        job_fail(job, ORLOP_INVALID, "its volume is on another node: ask the agent there");
    else if (!(local_volume(service, claim.handle).flags & ORLOP_INFO_REVERTS))
        job_fail(job, ORLOP_INVALID,
                 "its pool cannot revert a volume: make a new claim from the snapshot");
    else if (revert->discards && protect && !text_equal(protect, "false"))
        job_fail(job, ORLOP_INVALID, "it is protected, so its present state cannot be discarded");
    else if (!text_replace(&revert->volume, claim.handle) ||
             !text_replace(&revert->handle, snapshot.handle))
        job_fail(job, ORLOP_TRANSIENT, "out of memory");
    else
        job_started(job, service->api->snapshot_list(service->client, revert->handle, 0, note_owner,
                                                     on_stage_done, revert));
}

/* Makes an ordinary snapshot, and waits for it. One that fails is deleted, or it would be cut at
 * some later time. */
static void keep(struct revert *revert)
{
    struct job *job = &revert->job;
    json_t *snapshot = NULL;
    if (!revert->asked) {
        revert->asked = clock_wall();
        revert->kept = name_generate(name_with_ending(job->name, "before-revert-").text);
        job_create(job, revert->kept
                            ? snapshot_build(job->namespace_name, json_string_value(revert->kept),
                                             SOURCE_CLAIM, job->name)
                            : NULL);
        return;
    }
    if (!revert->refusal && !job_get(job, KIND_SNAPSHOT, job->namespace_name,
                                     json_string_value(revert->kept), &snapshot))
        return;
    bool is_ignored =
        !json_at(snapshot, BOUND_CONTENT) && clock_wall() - revert->asked > BINDING_PATIENCE;
    if (is_ready(snapshot)) {
        on_stage_done(revert, &(struct orlop_reply){.status = ORLOP_OK});
    } else if (!snapshot) {
        job_fail(job, ORLOP_FINAL, "its present state cannot be kept: %s",
                 text_or(revert->refusal, "that snapshot was deleted"));
    } else if (error_of(snapshot) || is_ignored) {
        text_replace(&revert->refusal, text_or(error_of(snapshot),
                                               "no snapshot-controller has taken the snapshot up"));
        json_object_del(json_at(snapshot, "metadata"), "resourceVersion");
        job_delete(job, snapshot);
    } else {
        job_wait(job, clock_wall() + backoff_delay(++job->failures, FIRST_LOOK, LONGEST_LOOK));
    }
}

static void run(struct job *job)
{
    struct revert *revert = CONTAINER_OF(job, struct revert, job);
    const struct snapshots *service = job->service;
    if (revert->stage == STAGE_CHECK)
        check(revert);
    else if (!revert->is_its_own)
        job_fail(job, ORLOP_INVALID,
                 "the snapshot %s is of another volume: make a new claim from it",
                 revert->snapshot);
    else if (revert->stage == STAGE_SUSPEND)
        job_started(job, service->api->volume_suspend(service->client, revert->volume,
                                                      on_stage_done, revert));
    else if (revert->stage == STAGE_KEEP && revert->discards)
        on_stage_done(revert, &(struct orlop_reply){.status = ORLOP_OK});
    else if (revert->stage == STAGE_KEEP)
        keep(revert);
    else if (revert->stage == STAGE_REVERT)
        job_started(job, service->api->volume_revert(service->client, revert->volume,
                                                     revert->handle, on_stage_done, revert));
    else
        job_done(job);
}

static void answer(struct job *job, orlop_status status, const char *message)
{
    const struct revert *revert = CONTAINER_OF(job, struct revert, job);
    const struct snapshots *service = job->service;
    const char *kept = revert->stage > STAGE_KEEP ? json_string_value(revert->kept) : NULL;
    if (revert->stage > STAGE_SUSPEND)
        service->api->volume_resume(service->client, revert->volume);
    if (status == ORLOP_OK)
        snapshots_event(service, revert->claim, 0, "Reverted", "Reverted to the snapshot %s; %s%s",
                        revert->snapshot,
                        kept ? "the state before that is the snapshot "
                             : "the state before that is gone",
                        text_or(kept, ""));
    bool is_unsure = status == ORLOP_UNCERTAIN && revert->stage == STAGE_REVERT;
    AUTO_FREE char *failure =
        text_format("%s %s reverted: %s%s%s", job->name, is_unsure ? "may have been" : "was not",
                    text_or(message, ""), kept ? "; its state is kept in the snapshot " : "",
                    text_or(kept, ""));
    json_auto_t *body = json_pack("{s:s?}", "kept", kept);
    respond_with(service->api, revert->request, status, status == ORLOP_OK ? NULL : failure, body);
}

static void clear(struct job *job)
{
    struct revert *revert = CONTAINER_OF(job, struct revert, job);
    free(revert->snapshot);
    free(revert->volume);
    free(revert->handle);
    free(revert->refusal);
    json_decref(revert->claim);
    json_decref(revert->kept);
}

static const struct job_type revert_type = {"revert", sizeof(struct revert), run, answer, clear};

static void serve(void *data, const struct orlop_http_request *request)
{
    struct snapshots *service = data;
    json_auto_t *body = json_parse(request->body);
    const char *namespace_name = text_or(json_text_of(body, "namespace"), "default");
    const char *claim = json_text_of(body, "claim");
    if (!text_equal(request->method, "POST") || !is_label(namespace_name) || !is_subdomain(claim) ||
        !is_subdomain(json_text_of(body, "snapshot"))) {
        respond_with(service->api, request, ORLOP_INVALID,
                     "POST an object with the names \"namespace\", \"claim\" and \"snapshot\"",
                     NULL);
        return;
    }
    struct revert *revert = job_new(service, &revert_type, namespace_name, claim);
    if (!revert) {
        respond_with(service->api, request, ORLOP_TRANSIENT, NULL, NULL);
        return;
    }
    revert->request = request;
    revert->discards = json_true_at(body, "discard");
    if (text_replace(&revert->snapshot, json_text_of(body, "snapshot")))
        job_run(&revert->job);
    else
        job_fail(&revert->job, ORLOP_TRANSIENT, "out of memory");
}

orlop_status revert_open(struct snapshots *service)
{
    return service->api->add_route(service->client, ROUTE_REVERT, 0, serve, service);
}
