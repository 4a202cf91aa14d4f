/* A pod's claims are consumers, at MOUNTS/POD-ID.VOLUME. Its supervisor binds them from there. */
#include "jobs.h"

#include "field.h"

#include "support/base/file.h"

#include <ctype.h>

struct claim_volume {
    const char *claim_uid;
    char id[256];
    uint32_t flags;
};

json_t *claims_cached(const struct jobs *jobs, const char *kind, const char *namespace_name,
                      const char *name)
{
    const struct orlop_client *client = jobs->client;
    return name ? json_parse(client->api->object_get(client, kind, namespace_name, name)) : NULL;
}

static void match_volume(void *data, const struct orlop_volume_info *volume)
{
    struct claim_volume *found = data;
    if (found->claim_uid && text_equal(volume->claim_uid, found->claim_uid)) {
        snprintf(found->id, sizeof(found->id), "%s", volume->id);
        found->flags = volume->flags;
    }
}

/* Its id is empty if there is none. */
static struct claim_volume volume_of(const struct jobs *jobs, json_t *claim)
{
    struct claim_volume found = {.claim_uid = object_uid(claim)};
    jobs->client->api->volume_list(jobs->client, NULL, match_volume, &found);
    return found;
}

bool claims_have_volume(const struct jobs *jobs, json_t *claim)
{
    return volume_of(jobs, claim).id[0] != '\0';
}

static const char *hindrance(const struct jobs *jobs, json_t *claim)
{
    if (!claim)
        return "does not exist; create it, and the Job goes on";
    if (object_is_deleting(claim))
        return "is being deleted";
    struct claim_volume volume = volume_of(jobs, claim);
    if (!*volume.id)
        return "has no volume yet; \"orlop describe pvc\" says why";
    return volume.flags & ORLOP_INFO_BLOCK ? "is a raw device, which a job cannot mount" : NULL;
}

bool claims_are_usable(struct run *run, json_t *job)
{
    size_t i = 0;
    json_t *volume = NULL;
    json_array_foreach (json_at(job, "spec.template.spec.volumes"), i, volume) {
        const char *name = json_text_at(volume, "persistentVolumeClaim.claimName");
        json_auto_t *claim = claims_cached(run->jobs, KIND_CLAIM, run->namespace_name, name);
        const char *why = name ? hindrance(run->jobs, claim) : NULL;
        if (why) {
            run_obstructed(run, "FailedScheduling", "The claim %s %s", name, why);
            return false;
        }
    }
    return true;
}

static void note_failure(struct pod *pod, const char *message)
{
    pod->mount_failed = true;
    run_obstructed(pod->run, "FailedMount", "Cannot mount a volume: %s", message);
}

static void mounted(void *data, const struct orlop_reply *reply)
{
    struct pod *pod = data;
    if (reply->status == ORLOP_CANCELLED)
        pod->mount_failed = true;
    else if (reply->status != ORLOP_OK)
        note_failure(pod, reply->message);
    pod->mounting--;
    run_wake(pod->run);
}

static char *mount_options(json_t *volume)
{
    AUTO_BUFFER struct buffer options = {0};
    size_t i = 0;
    json_t *option = NULL;
    json_array_foreach (json_at(volume, "spec.mountOptions"), i, option)
        buffer_join(&options, ",", text_or(json_string_value(option), ""));
    return buffer_take(&options);
}

static void mount_claim(struct pod *pod, json_t *job, json_t *volume, const char *path)
{
    const struct jobs *jobs = pod->run->jobs;
    json_auto_t *claim = claims_cached(jobs, KIND_CLAIM, pod->run->namespace_name,
                                       json_text_at(volume, "persistentVolumeClaim.claimName"));
    struct claim_volume found = volume_of(jobs, claim);
    struct object_key name = object_key(pod->run->namespace_name, pod_name(pod).text);
    json_auto_t *bound =
        claims_cached(jobs, KIND_VOLUME, NULL, json_text_at(claim, "spec.volumeName"));
    AUTO_FREE char *options = mount_options(bound);
    int64_t group = json_integer_at(job, "spec.template.spec.securityContext.fsGroup", -1);
    struct orlop_consumer consumer = {.size = sizeof(consumer),
                                      .flags = ORLOP_CONSUMER_ROLL_BACK,
                                      .volume = found.id,
                                      .path = path,
                                      .name = name.text,
                                      .alias = json_text_at(volume, "name"),
                                      .options = options,
                                      .group = (uint32_t)MAX(group, 0)};
    if (!pod_writes_to(json_at(job, "spec.template.spec"), volume) ||
        json_true_at(bound, "spec.csi.readOnly"))
        consumer.flags |= ORLOP_CONSUMER_READ_ONLY;
    else if (group >= 0)
        consumer.flags |= ORLOP_CONSUMER_FS_GROUP;
    if (json_array_has_text(json_at(claim, "spec.accessModes"), "ReadWriteOncePod"))
        consumer.flags |= ORLOP_CONSUMER_EXCLUSIVE;

    if (!options)
        note_failure(pod, "out of memory");
    else if (jobs->client->api->consumer_mount(jobs->client, &consumer, mounted, pod) == ORLOP_OK)
        pod->mounting++;
    else
        note_failure(pod, jobs->client->api->error(jobs->client));
}

json_t *claims_mount(struct pod *pod, json_t *job)
{
    json_auto_t *paths = json_object();
    size_t i = 0;
    json_t *volume = NULL;
    json_array_foreach (json_at(job, "spec.template.spec.volumes"), i, volume) {
        if (!json_at(volume, "persistentVolumeClaim.claimName"))
            continue;
        const char *name = json_text_at(volume, "name");
        json_t *path =
            json_sprintf("%s/%s.%s", pod->run->jobs->mounts_folder, pod_id(pod).text, name);
        if (json_object_set_new(paths, name, path) != 0)
            return NULL;
        mount_claim(pod, job, volume, json_string_value(path));
    }
    return TAKE(paths);
}

static void list_consumer(void *paths, const struct orlop_consumer *consumer)
{
    json_array_append_new(paths, json_string(consumer->path));
}

/* Releases the consumers whose pod is among `ids`, an object; or those whose pod is not. */
static void release_by_pod(const struct jobs *jobs, json_t *ids, bool among)
{
    const struct orlop_client *client = jobs->client;
    json_auto_t *paths = json_array();
    client->api->consumer_list(client, NULL, list_consumer, paths);
    size_t i = 0;
    json_t *path = NULL;
    json_array_foreach (paths, i, path) {
        const char *id = strrchr(json_string_value(path), '/') + 1;
        if ((json_object_getn(ids, id, strcspn(id, ".")) != NULL) == among)
            client->api->consumer_release(client, json_string_value(path), NULL, NULL);
    }
}

void claims_release(const struct pod *pod)
{
    json_auto_t *ids = json_pack("{sb}", pod_id(pod).text, true);
    release_by_pod(pod->run->jobs, ids, true);
}

void claims_release_strays(struct jobs *jobs)
{
    json_auto_t *ids = json_object();
    const struct run *run = NULL;
    map_foreach (&jobs->runs, run) {
        const struct pod *pod = NULL;
        TAILQ_FOREACH (pod, &run->pods, link) {
            if (pod->admitted && json_object_set(ids, pod_id(pod).text, json_true()) != 0)
                return;
        }
    }
    release_by_pod(jobs, ids, false);
}

struct places {
    const char *staging_folder;
    json_t *paths;
};

static void list_place(void *data, const struct orlop_volume_info *volume)
{
    struct places *places = data;
    if (volume->path && !path_within(volume->path, places->staging_folder))
        json_array_append_new(places->paths, json_string(volume->path));
}

/* Naming whole folders also catches a volume that is mounted in the next moment. */
json_t *claims_places(const struct jobs *jobs)
{
    struct places places = {jobs->staging_folder,
                            json_pack("[ss]", jobs->staging_folder, jobs->mounts_folder)};
    jobs->client->api->volume_list(jobs->client, NULL, list_place, &places);
    return places.paths;
}

void claims_note_change(struct jobs *jobs, const struct orlop_object_change *change)
{
    struct object_key key = object_key(change->namespace_name, change->name);
    bool may_have_path =
        change->type == ORLOP_OBJECT_PUT && strstr(change->json, ANNOTATION_MOUNT_PATH);
    json_auto_t *claim = may_have_path ? json_parse(change->json) : NULL;
    const char *path = object_annotation(claim, ANNOTATION_MOUNT_PATH);
    if (text_empty(path))
        json_object_del(jobs->host_mounts, key.text);
    else
        json_object_set_new(jobs->host_mounts, key.text, json_string(path));
}

/* Whether the path stands in the text whole, or as the start of a longer one. */
static bool mentions(const char *text, const char *path)
{
    for (const char *at = text; (at = strstr(at, path)); at++) {
        char next = at[strlen(path)];
        if (!isalnum((unsigned char)next) && !(next && strchr("._-", next)))
            return true;
    }
    return false;
}

static bool uses_unmounted(json_t *containers, const char *path)
{
    size_t i = 0;
    json_t *container = NULL;
    json_array_foreach (containers, i, container) {
        AUTO_FREE char *text = json_print(container);
        bool covered = false;
        size_t j = 0;
        json_t *mount = NULL;
        json_array_foreach (json_at(container, "volumeMounts"), j, mount) {
            const char *target = text_or(json_text_at(mount, "mountPath"), "/");
            covered |= path_within(path, target) || path_within(target, path);
        }
        if (text && !covered && mentions(text, path))
            return true;
    }
    return false;
}

/* Reads on in the review's `earlier`, which only grows within one `apply`. */
static void read_planned(struct planned *planned, const struct orlop_review *review)
{
    if (!planned->paths || planned->apply_id != review->apply_id) {
        json_decref(planned->paths);
        *planned = (struct planned){json_object(), review->apply_id};
    }
    for (; review->earlier[planned->count].key; planned->count++) {
        const struct orlop_pair *entry = &review->earlier[planned->count];
        json_auto_t *claim = text_equal(entry->key, KIND_CLAIM) ? json_parse(entry->value) : NULL;
        if (claim)
            json_object_set_new(
                planned->paths, object_key(object_namespace(claim), object_name(claim)).text,
                json_string(text_or(object_annotation(claim, ANNOTATION_MOUNT_PATH), "")));
    }
}

/* `paths` and `except` are by claim. A search of the Job's whole text rules most out quickly. */
static void warn_of_paths(json_t *pod, const char *text, json_t *paths, json_t *except,
                          struct buffer *warnings)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (paths, key, value) {
        const char *path = json_string_value(value);
        if (!text_empty(path) && strstr(text, path) && !json_object_get(except, key) &&
            (uses_unmounted(json_at(pod, "containers"), path) ||
             uses_unmounted(json_at(pod, "initContainers"), path)))
            buffer_printf(
                warnings,
                "%s%s is an empty folder inside a job, which fails if it looks there; to reach "
                "the claim %s, add it to volumes and volumeMounts",
                warnings->length ? "; " : "", path, strchr(key, '/') + 1);
    }
}

void claims_warn_of_host_mounts(struct jobs *jobs, json_t *job_spec,
                                const struct orlop_review *review, struct buffer *warnings)
{
    json_t *pod = json_at(job_spec, "template.spec");
    read_planned(&jobs->planned, review);
    warn_of_paths(pod, review->json, jobs->planned.paths, NULL, warnings);
    warn_of_paths(pod, review->json, jobs->host_mounts, jobs->planned.paths, warnings);
}
