/* The work of Kubernetes' csi-snapshotter, for the contents whose storage is on this node. */
#include "snapshots.h"
#include "support/kube/quantity.h"
#include "support/kube/secret_name.h"
#include "support/time/clock.h"

struct content_job {
    struct job job;
    /* The outcome of this pass's call to the node: the status that the content is to have. */
    json_t *status;
    orlop_status failure;
    bool destroyed;
    /* The version that this job wrote last, which is no news when the watch brings it. */
    char *version;
};

static void clear(struct job *job)
{
    struct content_job *own = CONTAINER_OF(job, struct content_job, job);
    json_decref(own->status);
    free(own->version);
}

static void note_failure(struct content_job *own, orlop_status status, const char *message)
{
    own->failure = status;
    own->status = status_of_failure(message);
}

static void note_snapshot(void *data, const struct orlop_snapshot_info *snapshot)
{
    struct content_job *own = data;
    own->failure = ORLOP_OK;
    own->status = json_pack("{s:s, s:b, s:I, s:I, s:n}", "snapshotHandle", snapshot->id,
                            "readyToUse", true, "creationTime", (json_int_t)snapshot->time,
                            "restoreSize", (json_int_t)snapshot->bytes, "error");
}

static void on_answered(void *data, const struct orlop_reply *reply)
{
    struct content_job *own = data;
    if (reply->snapshot)
        note_snapshot(own, reply->snapshot);
    else if (reply->status != ORLOP_OK && reply->status != ORLOP_CANCELLED)
        note_failure(own, reply->status, reply->message);
    if (own->status)
        job_run(&own->job);
    else
        job_fail(&own->job, ORLOP_CANCELLED, "%s", reply->message);
}

static void started(struct content_job *own, orlop_status status)
{
    const struct snapshots *service = own->job.service;
    if (status != ORLOP_OK)
        on_answered(own, &(struct orlop_reply){.status = status,
                                               .message = service->api->error(service->client)});
}

static void write_status(struct content_job *own, json_t *content)
{
    struct job *job = &own->job;
    json_auto_t *status = TAKE(own->status);
    const char *message = json_text_at(status, "error.message");
    if (message && text_equal(message, error_of(content))) {
        text_replace(&own->version, object_version(content));
        /* Its own write has woken it, and must not cut the backoff short. */
        job->again = false;
        snapshots_event(job->service, content, ORLOP_EVENT_WARNING, "SnapshotCreationFailed", "%s",
                        message);
        job_fail(job, own->failure, "%s", message);
        return;
    }
    if (message)
        own->status = json_incref(status);
    job_patch(job, content, ORLOP_OBJECT_STATUS, json_pack("{s:O}", "status", status));
}

static const char *snapshot_name_in(const char *handle, struct snapshot_name *name)
{
    const char *slash = strchr(handle, '/');
    const char *start = slash ? slash + 1 : handle;
    snprintf(name->text, sizeof(name->text), "%.*s", (int)strcspn(start, "@"), start);
    return name->text;
}

/* Appends the name of the class's secret, if it has one; or what is wrong with the class. */
static bool read_class(json_t *class, json_t *content, struct buffer *secret,
                       struct buffer *problem)
{
    json_t *parameters = json_at(class, "parameters");
    const char *unknown = class_unknown_parameter(class);
    if (unknown)
        buffer_printf(problem,
                      "the VolumeSnapshotClass %s has the parameter %.100s, and orlop takes none "
                      "but a secret: remove it",
                      object_name(class), unknown);
    if (unknown || !secret_is_named(parameters, SECRET_USE))
        return !unknown;
    json_auto_t *fixed = json_pack("{s:s?, s:s?}", "volumesnapshotcontent.name",
                                   object_name(content), "volumesnapshot.namespace",
                                   json_text_at(content, CONTENT_REFERENCE ".namespace"));
    json_auto_t *all = json_pack("{s:s?}", "volumesnapshot.name",
                                 json_text_at(content, CONTENT_REFERENCE ".name"));
    json_object_update(all, fixed);
    return secret_name_fill(
        parameters, SECRET_USE,
        (struct secret_tokens){fixed,
                               "${volumesnapshotcontent.name} and ${volumesnapshot.namespace}"},
        (struct secret_tokens){all, "those of the namespace, and ${volumesnapshot.name}"}, secret,
        problem);
}

static void cut(struct content_job *own, json_t *content, const struct local_volume *volume)
{
    struct snapshots *service = own->job.service;
    json_t *class = NULL;
    if (!job_get(&own->job, KIND_SNAPSHOT_CLASS, NULL,
                 json_text_at(content, "spec.volumeSnapshotClassName"), &class))
        return;
    AUTO_BUFFER struct buffer secret = {0};
    AUTO_BUFFER struct buffer problem = {0};
    if (!read_class(class, content, &secret, &problem)) {
        on_answered(
            own, &(struct orlop_reply){.status = ORLOP_INVALID, .message = buffer_text(&problem)});
        return;
    }
    json_auto_t *claim =
        snapshots_cached(service, KIND_CLAIM, volume->claim_namespace, volume->claim_name);
    const struct orlop_pair notes[] = {
        {"namespace", json_text_at(content, CONTENT_REFERENCE ".namespace")},
        {"name", json_text_at(content, CONTENT_REFERENCE ".name")},
        {"policy", json_text_at(content, "spec.deletionPolicy")},
        {"claim", volume->claim_name},
        {"class", text_or(object_class(claim), "")},
        {0}};
    struct snapshot_name name;
    const struct orlop_snapshot_request request = {
        .size = sizeof(request),
        .volume = json_text_at(content, SOURCE_VOLUME),
        .name = snapshot_name_in(text_or(content_handle(content), object_name(content)), &name),
        .notes = notes,
        .secret_name = secret.text};
    started(own, service->api->snapshot_create(service->client, &request, on_answered, own));
}

/* Before the cut: whatever comes of it, a deletion then knows what to destroy. */
static void take(struct job *job, json_t *content, const struct local_volume *volume)
{
    json_t *patch = object_finalizer_patch(content, FINALIZER_CONTENT, true);
    const char *place = job->service->api->snapshot_place(job->service->client, volume->pool);
    if (!content_handle(content) &&
        (!place || !json_put_at(patch, "metadata.annotations",
                                json_pack("{s:o}", ANNOTATION_HANDLE,
                                          json_sprintf("%s/snapshot-%s@%s", volume->pool,
                                                       object_uid(content), place)))))
        json_decref(TAKE(patch));
    job_patch(job, content, 0, patch);
}

static void on_destroyed(void *data, const struct orlop_reply *reply)
{
    struct content_job *own = data;
    struct job *job = &own->job;
    /* A malformed handle names no storage. */
    own->destroyed = reply->status == ORLOP_OK || reply->status == ORLOP_INVALID;
    if (own->destroyed) {
        job_run(job);
        return;
    }
    json_auto_t *content = snapshots_cached(job->service, KIND_CONTENT, NULL, job->name);
    if (content && reply->status != ORLOP_CANCELLED)
        snapshots_event(job->service, content, ORLOP_EVENT_WARNING, "SnapshotDeleteError", "%s",
                        reply->message);
    job_fail(job, reply->status, "%s", reply->message);
}

/* The name of another content that stays, and has the same storage; or NULL. */
static const char *other_holder(const struct snapshots *service, json_t *content)
{
    const char *handle = content_handle(content);
    const struct held *held = NULL;
    map_foreach (&service->held, held) {
        if (strncmp(held->handle, handle, strcspn(handle, "@") + 1) == 0 && !held->deleting &&
            !text_equal(held->name, object_name(content)))
            return held->name;
    }
    return NULL;
}

static bool is_let_go(json_t *content)
{
    return text_empty(json_text_at(content, CONTENT_REFERENCE ".uid")) ||
           object_annotation(content, ANNOTATION_BEING_DELETED);
}

bool content_may_go(struct job *job, json_t *content)
{
    json_t *reference = json_at(content, CONTENT_REFERENCE);
    json_t *snapshot = NULL;
    bool goes = is_let_go(content);
    if (!goes && job->service->binds) {
        if (!job_get(job, KIND_SNAPSHOT, json_text_of(reference, "namespace"),
                     json_text_of(reference, "name"), &snapshot))
            return false;
        goes = !content_names(content, snapshot);
    }
    if (goes && object_has_finalizer(content, FINALIZER_CONTENT))
        return true;
    job_done(job);
    return false;
}

static void release(struct content_job *own, json_t *content)
{
    struct job *job = &own->job;
    struct snapshots *service = job->service;
    const char *handle = content_handle(content);
    if (!content_may_go(job, content))
        return;
    bool destroys = handle && content_deletes_storage(content) && !own->destroyed;
    const char *other = destroys ? other_holder(service, content) : NULL;
    if (other)
        snapshots_event(service, content, 0, "StorageKept", "The storage is kept: %s has it too",
                        other);
    if (other || !destroys) {
        own->destroyed = false;
        job_patch(job, content, 0, object_finalizer_patch(content, FINALIZER_CONTENT, false));
        return;
    }
    orlop_status status =
        service->api->snapshot_destroy(service->client, handle, on_destroyed, own);
    if (status != ORLOP_OK)
        on_destroyed(own, &(struct orlop_reply){.status = status,
                                                .message = service->api->error(service->client)});
}

/* In a cluster, a content is the business of the node that has its storage. Before that is chosen,
 * it is that of the node with its volume; and any node may let it go. */
static bool is_for_this_node(const struct snapshots *service, json_t *content)
{
    const char *handle = content_handle(content);
    if (handle)
        return handle_is_here(service, handle);
    return !service->shared || object_is_deleting(content) ||
           local_volume(service, json_text_at(content, SOURCE_VOLUME)).exists;
}

static void run(struct job *job)
{
    struct content_job *own = CONTAINER_OF(job, struct content_job, job);
    struct snapshots *service = job->service;
    json_auto_t *cached = snapshots_cached(service, KIND_CONTENT, NULL, job->name);
    if (!service->contents_synced || (cached && !is_for_this_node(service, cached))) {
        job_wait(job, clock_wall() + (service->contents_synced ? UNTAKEN_POLL : ORLOP_SECOND / 10));
        return;
    }
    /* Read afresh, since the policy may just have been changed to Retain. */
    json_t *content = NULL;
    if (cached && !job_get(job, KIND_CONTENT, NULL, job->name, &content))
        return;
    const struct local_volume volume = local_volume(service, json_text_at(content, SOURCE_VOLUME));
    const char *handle = content_handle(content);
    if (!is_our_driver(service, json_text_at(content, "spec.driver")) ||
        !is_for_this_node(service, content)) {
        job_done(job);
        return;
    }
    if (object_is_deleting(content))
        release(own, content);
    else if (handle ? !object_has_finalizer(content, FINALIZER_CONTENT) : volume.exists)
        take(job, content, &volume);
    else if (is_ready(content))
        job_done(job);
    else if (own->status)
        write_status(own, content);
    else if (json_at(content, SOURCE_HANDLE) || (handle && !volume.exists))
        started(own, service->api->snapshot_list(service->client, handle, 0, note_snapshot,
                                                 on_answered, own));
    else
        cut(own, content, &volume);
}

static const struct job_type content_type = {"content", sizeof(struct content_job), run,
                                             .clear = clear};

void held_free(void *data)
{
    struct held *held = data;
    if (!held)
        return;
    free(held->name);
    free(held->handle);
    free(held->volume);
    free(held->snapshot);
    free(held->details);
    free(held);
}

static void hold(struct snapshots *service, json_t *content)
{
    struct held *held = calloc(1, sizeof(*held));
    json_t *reference = json_at(content, CONTENT_REFERENCE);
    if (!held || !text_replace(&held->name, object_name(content)) ||
        !text_replace(&held->handle, content_handle(content)) ||
        !text_replace(&held->volume, json_text_at(content, SOURCE_VOLUME)) ||
        !text_replace(&held->snapshot, object_key(json_text_of(reference, "namespace"),
                                                  text_or(json_text_of(reference, "name"), ""))
                                           .text) ||
        !map_put(&service->held, held->name, held)) {
        held_free(held);
        return;
    }
    held->time = is_ready(content) ? json_integer_at(content, "status.creationTime", 0) : 0;
    held->deleting = object_is_deleting(content) && is_let_go(content);
}

static void on_content(void *data, const struct orlop_object_change *change)
{
    struct snapshots *service = data;
    service->contents_synced |= change->type == ORLOP_OBJECT_SYNCED;
    if (change->type != ORLOP_OBJECT_PUT && change->type != ORLOP_OBJECT_GONE)
        return;
    json_auto_t *content = json_parse(change->json);
    bool exists = change->type == ORLOP_OBJECT_PUT;
    held_free(map_remove(&service->held, change->name));
    bool is_foreign = exists && content_is_foreign(service, content);
    if (is_foreign)
        foreign_wake(service, change->name);
    else if (exists && content_handle(content))
        hold(service, content);
    const struct job *job = job_find(service, &content_type, NULL, change->name);
    bool at_rest = !exists || is_foreign ||
                   (is_ready(content) && !object_is_deleting(content) &&
                    object_has_finalizer(content, FINALIZER_CONTENT));
    bool is_echo =
        job && exists &&
        text_equal(CONTAINER_OF(job, struct content_job, job)->version, object_version(content));
    if ((job || !at_rest) && !is_echo)
        job_wake(service, &content_type, NULL, change->name);
    if (service->binds && service->contents_synced)
        binder_wake(service, content);
}

static int32_t may_be_ours(void *data, const char *json)
{
    const struct snapshots *service = data;
    json_auto_t *content = json_parse(json);
    return !content || (is_our_driver(service, json_text_at(content, "spec.driver")) &&
                        (!content_is_foreign(service, content) || foreign_is_waiting(content)));
}

orlop_status contents_open(struct snapshots *service)
{
    return service->api->object_watch_some(service->client, KIND_CONTENT, may_be_ours, on_content,
                                           service);
}
