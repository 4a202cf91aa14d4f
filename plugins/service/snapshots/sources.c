/* Finding the storage behind a claim or a snapshot, and telling the core a new claim's origin. The
 * objects may be a tenant's, so each is read afresh, and trusted only if its partner names it too.
 */
#include "snapshots.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#include <stdarg.h>

/* For how long a new claim waits quietly for its source to exist, and to be ready. */
#define ARRIVAL_PATIENCE (2 * ORLOP_SECOND)
#define READINESS_PATIENCE (30 * ORLOP_SECOND)

/* Returns true, so that a search can end with it. */
static ORLOP_PRINTF(3, 4) bool refuse(struct source *source, orlop_status status,
                                      const char *format, ...)
{
    source->status = status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(source->problem, sizeof(source->problem), format, arguments);
    va_end(arguments);
    return true;
}

bool source_find_claim(struct job *job, const char *name, struct source *source)
{
    const struct snapshots *service = job->service;
    *source = (struct source){ORLOP_OK};
    name = text_or(name, "");
    if (!job_get(job, KIND_CLAIM, job->namespace_name, name, &source->object) ||
        !job_get(job, KIND_VOLUME, NULL, json_text_at(source->object, "spec.volumeName"),
                 &source->storage))
        return false;
    json_t *claim = source->object;
    if (!claim || object_is_deleting(claim))
        return refuse(source, ORLOP_NOT_FOUND, "the claim %s %s", name,
                      claim ? "is being deleted" : "does not exist in this namespace");
    if (!object_in_phase(claim, "Bound") ||
        !text_equal(json_text_at(source->storage, "spec.claimRef.uid"), object_uid(claim)))
        return refuse(source, ORLOP_TRANSIENT, "the claim %s has no volume yet", name);
    if (!is_our_driver(service, json_text_at(source->storage, "spec.csi.driver")))
        return refuse(source, ORLOP_UNSUPPORTED, "the volume of the claim %s is not one of %s",
                      name, service->client->context->driver_name);
    source->handle = json_text_at(source->storage, "spec.csi.volumeHandle");
    source->is_here =
        text_equal(local_volume(service, source->handle).claim_uid, object_uid(claim));
    if (!source->is_here && !service->shared)
        return refuse(source, ORLOP_TRANSIENT, "the volume of the claim %s is not ready", name);
    return true;
}

bool source_find_snapshot(struct job *job, const char *name, struct source *source)
{
    const struct snapshots *service = job->service;
    *source = (struct source){ORLOP_OK};
    name = text_or(name, "");
    if (!job_get(job, KIND_SNAPSHOT, job->namespace_name, name, &source->object) ||
        !job_get(job, KIND_CONTENT, NULL, json_text_at(source->object, BOUND_CONTENT),
                 &source->storage))
        return false;
    json_t *snapshot = source->object;
    json_t *content = source->storage;
    if (!snapshot)
        return refuse(source, ORLOP_NOT_FOUND, "the snapshot %s does not exist in this namespace",
                      name);
    if (!is_ready(snapshot))
        return refuse(source, ORLOP_TRANSIENT, "the snapshot %s is not ready%s%s", name,
                      error_of(snapshot) ? ": " : "", text_or(error_of(snapshot), ""));
    if (!are_bound(snapshot, content) || !is_ready(content) || !content_handle(content))
        return refuse(source, ORLOP_FINAL,
                      "the snapshot %s is not bound to the VolumeSnapshotContent that it names",
                      name);
    /* Until then its deletion waits for the claims that name it. */
    if (object_annotation(content, ANNOTATION_BEING_DELETED))
        return refuse(source, ORLOP_NOT_FOUND, "the snapshot %s is being deleted", name);
    if (!is_our_driver(service, json_text_at(content, "spec.driver")))
        return refuse(source, ORLOP_UNSUPPORTED, "the snapshot %s is not one of %s", name,
                      service->client->context->driver_name);
    source->handle = content_handle(content);
    source->is_here = handle_is_here(service, source->handle);
    return true;
}

/* One question about a new claim: from the core, or from a review of a user's write. */
struct inquiry {
    struct job job;
    json_t *claim;
    bool is_clone;
    const struct orlop_lookup *lookup;
    const struct orlop_review *review;
    /* It borrows from what the job has read. */
    struct orlop_origin origin;
};

static void check_fit(const struct inquiry *inquiry, bool any_mode, struct source *source)
{
    const char *name = inquiry->job.name;
    const char *mode = json_text_at(source->storage, inquiry->is_clone ? "spec.volumeMode"
                                                                       : "spec.sourceVolumeMode");
    uint64_t least = inquiry->is_clone ? object_bytes(source->object, CLAIM_REQUEST)
                                       : object_bytes(source->storage, "status.restoreSize");
    if (object_bytes(inquiry->claim, CLAIM_REQUEST) < least)
        refuse(source, ORLOP_INFEASIBLE,
               "the claim is smaller than its source %s: make it with a size of %s or more", name,
               quantity_format((int64_t)least).text);
    else if (mode && !any_mode &&
             !text_equal(mode,
                         text_or(json_text_at(inquiry->claim, "spec.volumeMode"), "Filesystem")))
        refuse(source, ORLOP_INFEASIBLE, "its source %s has the volumeMode %s: make it with that",
               name, mode);
}

/* Whether the source may just be on its way, as when it was applied with the claim. */
static bool is_coming(const struct inquiry *inquiry, const struct source *source)
{
    int64_t created = 0;
    timestamp_parse(json_text_at(inquiry->claim, "metadata.creationTimestamp"), &created);
    int64_t age = clock_wall() - created;
    if (!source->object)
        return age < ARRIVAL_PATIENCE;
    return source->status == ORLOP_TRANSIENT && !error_of(source->object) &&
           age < READINESS_PATIENCE;
}

static void run(struct job *job)
{
    struct inquiry *inquiry = CONTAINER_OF(job, struct inquiry, job);
    struct source source;
    if (!(inquiry->is_clone ? source_find_claim : source_find_snapshot)(job, job->name, &source))
        return;
    bool any_mode = !inquiry->is_clone &&
                    text_equal(object_annotation(source.storage, ANNOTATION_ANY_MODE), "true");
    if (source.status == ORLOP_OK)
        check_fit(inquiry, any_mode, &source);
    if (source.status != ORLOP_OK) {
        job_fail(job, is_coming(inquiry, &source) ? ORLOP_CONFLICT : source.status, "%s",
                 source.problem);
        return;
    }
    if (source.is_here)
        inquiry->origin = (struct orlop_origin){
            sizeof(inquiry->origin), any_mode ? ORLOP_ORIGIN_ANY_MODE : 0,
            inquiry->is_clone ? NULL : source.handle, inquiry->is_clone ? source.handle : NULL};
    job_done(job);
}

/* A review refuses only what can never work. The source may come later. */
static void answer(struct job *job, orlop_status status, const char *message)
{
    const struct inquiry *inquiry = CONTAINER_OF(job, struct inquiry, job);
    const struct orlop_api *api = job->service->api;
    bool hopeless = status == ORLOP_INFEASIBLE;
    if (inquiry->review)
        api->review_finish(inquiry->review, hopeless ? ORLOP_INVALID : ORLOP_OK,
                           hopeless ? message : NULL);
    else
        api->lookup_finish(inquiry->lookup, status, message,
                           inquiry->origin.size ? &inquiry->origin : NULL);
}

static void clear(struct job *job)
{
    json_decref(CONTAINER_OF(job, struct inquiry, job)->claim);
}

static const struct job_type inquiry_type = {"source", sizeof(struct inquiry), run, answer, clear};

/* NULL if the claim has no source of these kinds, or memory ran out. */
static struct inquiry *inquiry_new(struct snapshots *service, const char *json)
{
    json_auto_t *claim = json_parse(json);
    json_t *source = object_data_source(claim);
    bool is_clone = text_equal(json_text_of(source, "kind"), KIND_CLAIM);
    if (!is_clone && !text_equal(json_text_of(source, "kind"), KIND_SNAPSHOT))
        return NULL;
    struct inquiry *inquiry =
        job_new(service, &inquiry_type, object_namespace(claim), json_text_of(source, "name"));
    if (inquiry) {
        inquiry->claim = TAKE(claim);
        inquiry->is_clone = is_clone;
    }
    return inquiry;
}

static void look_up(void *data, const struct orlop_lookup *lookup)
{
    struct snapshots *service = data;
    struct inquiry *inquiry = inquiry_new(service, lookup->claim_json);
    if (!inquiry) {
        service->api->lookup_finish(lookup, ORLOP_TRANSIENT, "out of memory", NULL);
        return;
    }
    inquiry->lookup = lookup;
    job_run(&inquiry->job);
}

static void review_claim(void *data, const struct orlop_review *review)
{
    struct snapshots *service = data;
    bool is_new = !review->old_json && strstr(review->json, "dataSource");
    struct inquiry *inquiry = is_new ? inquiry_new(service, review->json) : NULL;
    if (!inquiry) {
        service->api->review_finish(review, ORLOP_OK, NULL);
        return;
    }
    inquiry->review = review;
    job_run(&inquiry->job);
}

orlop_status sources_open(struct snapshots *service)
{
    const struct orlop_api *api = service->api;
    orlop_status status = api->add_origin(service->client, KIND_SNAPSHOT, look_up, service);
    if (status == ORLOP_OK)
        status = api->add_origin(service->client, KIND_CLAIM, look_up, service);
    return status == ORLOP_OK
               ? api->add_validator(service->client, KIND_CLAIM, review_claim, service)
               : status;
}
