/* The work of Kubernetes' snapshot-controller, for where there is none. In a cluster each agent
 * does it for the snapshots whose storage it has. */
#include "snapshots.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#define RESTORE_POLL ORLOP_SECOND

struct binding_job {
    struct job job;
    /* There is a sign that the storage is on this node. */
    bool is_local;
    int64_t turn;
};

static void write_status(struct job *job, json_t *snapshot, json_t *status)
{
    job_patch(job, snapshot, ORLOP_OBJECT_STATUS, json_pack("{s:o}", "status", status));
}

/* Puts the problem into the snapshot's status, and fails the pass once it is there. */
static void refuse(struct job *job, json_t *snapshot, orlop_status status, const char *reason,
                   const char *problem)
{
    if (text_equal(error_of(snapshot), problem)) {
        job_fail(job, status, "%s", problem);
        return;
    }
    snapshots_event(job->service, snapshot, ORLOP_EVENT_WARNING, reason, "%s", problem);
    write_status(job, snapshot, status_of_failure(problem));
}

/* The class that the snapshot names, or else the driver's default. Without either, `class` is NULL
 * and the policy is Delete. Sets `problem` if there is none to go by. */
static bool find_class(struct job *job, json_t *snapshot, json_t **class, struct buffer *problem)
{
    const char *name = json_text_at(snapshot, "spec.volumeSnapshotClassName");
    json_t *classes = NULL;
    if (!job_list(job, KIND_SNAPSHOT_CLASS, NULL, NULL, &classes))
        return false;
    size_t index = 0;
    json_t *candidate = NULL;
    json_array_foreach (classes, index, candidate) {
        bool fits =
            name ? text_equal(object_name(candidate), name)
                 : text_equal(object_annotation(candidate, ANNOTATION_DEFAULT_SNAPSHOT_CLASS),
                              "true");
        if (!fits || !is_our_driver(job->service, json_text_of(candidate, "driver")))
            continue;
        if (*class && problem->length == 0)
            buffer_printf(problem, "both %s and %s are the default VolumeSnapshotClass: keep one",
                          object_name(*class), object_name(candidate));
        *class = candidate;
    }
    if (name && !*class)
        buffer_printf(problem,
                      "there is no VolumeSnapshotClass \"%s\" with the driver %s: create it", name,
                      job->service->client->context->driver_name);
    return true;
}

static json_t *build_content(const struct job *job, json_t *snapshot, const char *name,
                             const struct source *source, json_t *class)
{
    json_t *reference = json_pack("{s:s, s:s, s:s, s:s, s:s}", "apiVersion", SNAPSHOT_API, "kind",
                                  KIND_SNAPSHOT, "namespace", object_namespace(snapshot), "name",
                                  object_name(snapshot), "uid", object_uid(snapshot));
    json_t *spec = json_pack(
        "{s:o, s:{s:s}, s:s, s:s, s:s*, s:s}", "volumeSnapshotRef", reference, "source",
        "volumeHandle", source->handle, "driver", job->service->client->context->driver_name,
        "deletionPolicy", text_or(json_text_of(class, "deletionPolicy"), "Delete"),
        "volumeSnapshotClassName", object_name(class), "sourceVolumeMode",
        text_or(json_text_at(source->storage, "spec.volumeMode"), "Filesystem"));
    return json_pack("{s:s, s:s, s:{s:s}, s:o}", "apiVersion", SNAPSHOT_API, "kind", KIND_CONTENT,
                     "metadata", "name", name, "spec", spec);
}

/* For a snapshot of a claim that has no content yet. */
static void provide(struct job *job, json_t *snapshot, const char *name)
{
    struct source source;
    json_t *class = NULL;
    AUTO_BUFFER struct buffer problem = {0};
    if (!source_find_claim(job, json_text_at(snapshot, SOURCE_CLAIM), &source))
        return;
    bool is_anothers = source.status == ORLOP_OK
                           ? !source.is_here
                           : source.status == ORLOP_UNSUPPORTED && job->service->shared;
    if (is_anothers)
        /* Looked at again now and then, in case this node has yet to take over the volume. */
        job_wait(job, clock_wall() + UNTAKEN_POLL);
    else if (object_is_deleting(snapshot))
        job_patch(job, snapshot, 0, object_finalizer_patch(snapshot, FINALIZER_SNAPSHOT, false));
    else if (source.status != ORLOP_OK)
        refuse(job, snapshot, source.status, "SnapshotContentCreationFailed", source.problem);
    else if (!find_class(job, snapshot, &class, &problem))
        return;
    else if (problem.length)
        refuse(job, snapshot, ORLOP_FINAL, "GetSnapshotClassFailed", buffer_text(&problem));
    else if (!object_has_finalizer(snapshot, FINALIZER_SNAPSHOT))
        job_patch(job, snapshot, 0, object_finalizer_patch(snapshot, FINALIZER_SNAPSHOT, true));
    else
        job_create(job, build_content(job, snapshot, name, &source, class));
}

static void follow(struct job *job, json_t *snapshot, json_t *content)
{
    if (is_ready(snapshot) == is_ready(content) && json_at(snapshot, BOUND_CONTENT) &&
        text_equal(error_of(snapshot), error_of(content))) {
        job_done(job);
        return;
    }
    json_t *error = json_at(content, "status.error");
    json_t *status =
        json_pack("{s:s, s:b, s:O?}", "boundVolumeSnapshotContentName", object_name(content),
                  "readyToUse", is_ready(content), "error", error);
    int64_t time = json_integer_at(content, "status.creationTime", 0);
    int64_t bytes = json_integer_at(content, "status.restoreSize", 0);
    if (is_ready(content) &&
        !(json_put_at(status, "creationTime", json_string(timestamp_format(time).text)) &&
          json_put_at(status, "restoreSize", json_string(quantity_format(bytes).text))))
        json_decref(TAKE(status));
    if (error_of(content))
        snapshots_event(job->service, snapshot, ORLOP_EVENT_WARNING, "SnapshotCreationFailed", "%s",
                        error_of(content));
    write_status(job, snapshot, status);
}

/* The claim that waits for the snapshot's data, or NULL. */
static const char *restoring_claim(const struct job *job)
{
    struct object_key key = object_key(job->namespace_name, job->name);
    const char *claim = NULL;
    json_t *snapshot = NULL;
    json_object_foreach (job->service->restoring, claim, snapshot) {
        if (text_equal(json_string_value(snapshot), key.text))
            return claim;
    }
    return NULL;
}

/* `content` is NULL unless it is bound to the snapshot. */
static void release(struct job *job, json_t *snapshot, json_t *content)
{
    const char *claim = content ? restoring_claim(job) : NULL;
    if (!job->service->claims_synced ||
        (claim && !object_annotation(content, ANNOTATION_BEING_DELETED))) {
        if (claim && job->failures++ == 0)
            snapshots_event(job->service, snapshot, ORLOP_EVENT_WARNING, "SnapshotDeletePending",
                            "The claim %s waits for its data, so it goes once that is bound or "
                            "deleted",
                            claim);
        job_wait(job, clock_wall() + RESTORE_POLL);
    } else if (content && !object_annotation(content, ANNOTATION_BEING_DELETED)) {
        job_patch(
            job, content, 0,
            json_pack("{s:{s:{s:s}}}", "metadata", "annotations", ANNOTATION_BEING_DELETED, "yes"));
    } else if (!content_deletes_storage(content)) {
        job_patch(job, snapshot, 0, object_finalizer_patch(snapshot, FINALIZER_SNAPSHOT, false));
    } else if (!object_is_deleting(content)) {
        job_delete(job, content);
    } else {
        /* Its going wakes this job, but only if this node's watch holds it. */
        job_wait(job, clock_wall() + 5 * ORLOP_SECOND);
    }
}

/* Whether this agent binds the content. False has ended the run. */
static bool takes_on(struct job *job, json_t *snapshot, json_t *content)
{
    const struct snapshots *service = job->service;
    bool is_ours = is_our_driver(service, json_text_at(content, "spec.driver"));
    if (!service->shared || (is_ours && !content_is_foreign(service, content)))
        return true;
    if (is_ours && (object_is_deleting(snapshot) || foreign_is_waiting(content)))
        return foreign_node_is_gone(job, content);
    job_done(job);
    return false;
}

static void bind(struct job *job, json_t *snapshot, json_t *content, const char *name)
{
    bool named = content_names(content, snapshot) &&
                 is_our_driver(job->service, json_text_at(content, "spec.driver"));
    bool bound = named && !text_empty(json_text_at(content, CONTENT_REFERENCE ".uid"));
    char problem[512];
    snprintf(problem, sizeof(problem), "the VolumeSnapshotContent %s %s", name,
             content ? "is another snapshot's, or another driver's" : "does not exist");
    if (object_is_deleting(snapshot))
        release(job, snapshot, bound ? content : NULL);
    else if (!named)
        refuse(job, snapshot, ORLOP_FINAL,
               content ? "SnapshotContentMisbound" : "SnapshotContentMissing", problem);
    else if (!object_has_finalizer(snapshot, FINALIZER_SNAPSHOT))
        job_patch(job, snapshot, 0, object_finalizer_patch(snapshot, FINALIZER_SNAPSHOT, true));
    else if (!bound)
        job_patch(
            job, content, 0,
            json_pack("{s:{s:{s:s}}}", "spec", "volumeSnapshotRef", "uid", object_uid(snapshot)));
    else
        follow(job, snapshot, content);
}

/* Every node hears of every snapshot. False has ended the run. */
static bool is_its_turn(struct job *job)
{
    struct binding_job *own = CONTAINER_OF(job, struct binding_job, job);
    const struct snapshots *service = job->service;
    if (!service->shared || own->is_local)
        return true;
    if (service->api->object_get(service->client, KIND_SNAPSHOT, job->namespace_name, job->name))
        return foreign_await_turn(job, &own->turn);
    job_done(job);
    return false;
}

static void run(struct job *job)
{
    json_t *snapshot = NULL;
    json_t *content = NULL;
    if (!is_its_turn(job) ||
        !job_get(job, KIND_SNAPSHOT, job->namespace_name, job->name, &snapshot))
        return;
    if (!snapshot ||
        (object_is_deleting(snapshot) && !object_has_finalizer(snapshot, FINALIZER_SNAPSHOT))) {
        job_done(job);
        return;
    }
    char own[64];
    snprintf(own, sizeof(own), "snapcontent-%s", object_uid(snapshot));
    const char *name = text_or(json_text_at(snapshot, SOURCE_CONTENT), own);
    if (!job_get(job, KIND_CONTENT, NULL, name, &content) ||
        (content && !takes_on(job, snapshot, content)))
        return;
    /* One that had a content is never cut anew: that would be other data under the old name. */
    if (!content && name == own && !json_at(snapshot, BOUND_CONTENT))
        provide(job, snapshot, name);
    else
        bind(job, snapshot, content, name);
}

static const struct job_type binding_type = {"snapshot", sizeof(struct binding_job), run};

static void wake(struct snapshots *service, const char *namespace_name, const char *name,
                 bool is_local)
{
    struct job *job = job_wake(service, &binding_type, namespace_name, name);
    if (job)
        CONTAINER_OF(job, struct binding_job, job)->is_local |= is_local;
}

void binder_wake(struct snapshots *service, json_t *content)
{
    json_t *reference = json_at(content, CONTENT_REFERENCE);
    bool is_local = content_handle(content)
                        ? !content_is_foreign(service, content)
                        : local_volume(service, json_text_at(content, SOURCE_VOLUME)).exists;
    if (json_text_of(reference, "name"))
        wake(service, json_text_of(reference, "namespace"), json_text_of(reference, "name"),
             is_local);
}

void binder_note_claim(struct snapshots *service, const struct orlop_object_change *change)
{
    struct object_key key = object_key(change->namespace_name, change->name);
    json_object_del(service->restoring, key.text);
    if (!service->binds || change->type != ORLOP_OBJECT_PUT || !strstr(change->json, KIND_SNAPSHOT))
        return;
    json_auto_t *claim = json_parse(change->json);
    json_t *source = object_data_source(claim);
    if (text_equal(json_text_of(source, "kind"), KIND_SNAPSHOT) && !object_is_deleting(claim) &&
        text_empty(json_text_at(claim, "spec.volumeName")))
        json_object_set_new(service->restoring, key.text,
                            json_string(object_key(change->namespace_name,
                                                   text_or(json_text_of(source, "name"), ""))
                                            .text));
}

static bool seems_local(const struct snapshots *service, const char *json)
{
    json_auto_t *snapshot = json_parse(json);
    const char *content =
        text_or(json_text_at(snapshot, BOUND_CONTENT), json_text_at(snapshot, SOURCE_CONTENT));
    return (content && map_get(&service->held, content)) ||
           service->api->object_get(service->client, KIND_CLAIM, object_namespace(snapshot),
                                    json_text_at(snapshot, SOURCE_CLAIM));
}

static void on_snapshot(void *data, const struct orlop_object_change *change)
{
    struct snapshots *service = data;
    if (change->type == ORLOP_OBJECT_PUT ||
        (change->type == ORLOP_OBJECT_GONE &&
         job_find(service, &binding_type, change->namespace_name, change->name)))
        wake(service, change->namespace_name, change->name, seems_local(service, change->json));
}

/* A snapshot that is ready needs nothing, and takes no memory. */
static int32_t needs_work(UNUSED void *data, const char *json)
{
    json_auto_t *snapshot = json_parse(json);
    return !is_ready(snapshot) || object_is_deleting(snapshot);
}

orlop_status binder_open(struct snapshots *service)
{
    return service->binds ? service->api->object_watch_some(service->client, KIND_SNAPSHOT,
                                                            needs_work, on_snapshot, service)
                          : ORLOP_OK;
}
