/* For `orlop recover`: an import for each snapshot in the pools that no content names. */
#include "snapshots.h"
#include "support/schema/names.h"

#include <inttypes.h>

struct search {
    struct job job;
    const struct orlop_recovery *recovery;
    /* {"id", "block", "notes"} for each snapshot in the pools, once those have answered. */
    json_t *found;
    bool listed;
    char *problem;
    json_t *objects;
};

static void note_found(void *data, const struct orlop_snapshot_info *snapshot)
{
    struct search *search = data;
    json_t *item = json_pack("{s:s, s:b, s:o}", "id", snapshot->id, "block",
                             snapshot->flags & ORLOP_SNAPSHOT_INFO_BLOCK, "notes",
                             json_from_pairs(snapshot->notes));
    if (json_array_append_new(search->found, item) != 0)
        text_replace(&search->problem, "out of memory");
}

static void on_listed(void *data, const struct orlop_reply *reply)
{
    struct search *search = data;
    search->listed = true;
    if (reply->status != ORLOP_OK)
        text_replace(&search->problem, reply->message);
    job_run(&search->job);
}

/* A handle less its node, since that may have been renamed. */
static struct object_key storage_key(const char *handle)
{
    struct object_key key;
    snprintf(key.text, sizeof(key.text), "@%.*s", (int)strcspn(handle, "@"), handle);
    return key;
}

/* A new object whose keys are the storage that contents name, and the snapshots' names. */
static json_t *taken_by(json_t *contents, json_t *snapshots)
{
    json_auto_t *taken = json_object();
    int failed = 0;
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach (contents, index, object)
        failed |= json_object_set_new_nocheck(
            taken, storage_key(text_or(content_handle(object), "")).text, json_true());
    json_array_foreach (snapshots, index, object)
        failed |= json_object_set_new(
            taken, object_key(object_namespace(object), object_name(object)).text, json_true());
    return failed ? NULL : TAKE(taken);
}

/* The content has no uid in its reference, so whichever of the two is made first waits for the
 * other. The snapshot gets no schedule's label: nothing that was recovered is deleted unasked. */
static bool add_import(struct search *search, json_t *item, json_t *taken)
{
    const char *id = json_text_of(item, "id");
    json_t *notes = json_at(item, "notes");
    char content[64];
    snprintf(content, sizeof(content), "recovered-%016" PRIx64, text_hash(storage_key(id).text));
    const char *namespace_name = json_text_of(notes, "namespace");
    namespace_name = is_label(namespace_name) ? namespace_name : "default";
    const char *wanted =
        is_subdomain(json_text_of(notes, "name")) ? json_text_of(notes, "name") : content;
    struct snapshot_name name;
    snprintf(name.text, sizeof(name.text), "%s", wanted);
    for (unsigned attempt = 2; json_object_get(taken, object_key(namespace_name, name.text).text);
         attempt++) {
        char ending[16];
        snprintf(ending, sizeof(ending), "%u", attempt);
        name = name_with_ending(wanted, ending);
    }
    json_t *spec =
        json_pack("{s:{s:s, s:s}, s:{s:s}, s:s, s:s, s:s}", "volumeSnapshotRef", "namespace",
                  namespace_name, "name", name.text, "source", "snapshotHandle", id, "driver",
                  search->job.service->client->context->driver_name, "deletionPolicy",
                  text_equal(json_text_of(notes, "policy"), "Delete") ? "Delete" : "Retain",
                  "sourceVolumeMode", json_true_at(item, "block") ? "Block" : "Filesystem");
    return json_array_append_new(search->objects,
                                 json_pack("{s:s, s:s, s:{s:s}, s:o}", "apiVersion", SNAPSHOT_API,
                                           "kind", KIND_CONTENT, "metadata", "name", content,
                                           "spec", spec)) == 0 &&
           json_array_append_new(search->objects, snapshot_build(namespace_name, name.text,
                                                                 SOURCE_CONTENT, content)) == 0 &&
           json_object_set_new(taken, object_key(namespace_name, name.text).text, json_true()) == 0;
}

/* The pools are asked first. A snapshot that is cut meanwhile has its content by then. */
static void run(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    const struct snapshots *service = job->service;
    if (!search->listed) {
        job_started(job, service->api->snapshot_list(service->client, NULL, 0, note_found,
                                                     on_listed, search));
        return;
    }
    json_t *contents = NULL;
    json_t *snapshots = NULL;
    if (json_array_size(search->found) > 0 &&
        (!job_list(job, KIND_CONTENT, NULL, NULL, &contents) ||
         !job_list(job, KIND_SNAPSHOT, NULL, NULL, &snapshots)))
        return;
    json_auto_t *taken = taken_by(contents, snapshots);
    bool whole = taken;
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (search->found, index, item) {
        if (whole && !json_object_get(taken, storage_key(json_text_of(item, "id")).text))
            whole = add_import(search, item, taken);
    }
    if (whole)
        job_done(job);
    else
        job_fail(job, ORLOP_TRANSIENT, "out of memory");
}

static void answer(struct job *job, orlop_status status, const char *message)
{
    const struct search *search = CONTAINER_OF(job, struct search, job);
    AUTO_FREE char *json = status == ORLOP_OK ? json_print(search->objects) : NULL;
    job->service->api->recovery_finish(search->recovery, json,
                                       json ? search->problem : text_or(message, "out of memory"));
}

static void clear(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    json_decref(search->found);
    json_decref(search->objects);
    free(search->problem);
}

static const struct job_type search_type = {"recovery", sizeof(struct search), run, answer, clear};

static void recover(void *data, const struct orlop_recovery *recovery)
{
    struct snapshots *service = data;
    struct search *search = job_new(service, &search_type, NULL, NULL);
    if (!search) {
        service->api->recovery_finish(recovery, NULL, "out of memory");
        return;
    }
    search->recovery = recovery;
    search->found = json_array();
    search->objects = json_array();
    job_run(&search->job);
}

orlop_status recover_open(struct snapshots *service)
{
    return service->api->add_recovery(service->client, recover, service);
}
