/* Ephemeral volumes: making a pod's claims before it starts, and deleting them once it has ended.
 * The claims themselves say whose they are, so nothing here has to outlast the agent. */
#include "jobs.h"

#include "pod_claim.h"

#include "support/time/clock.h"

#define KIND_SNAPSHOT "VolumeSnapshot"
#define ANNOTATION_SNAPSHOT_SCHEDULE "orlop.io/snapshot-schedule"

#define FIRST_RETRY (100 * ORLOP_MILLISECOND)
#define LONGEST_RETRY (30 * ORLOP_SECOND)
/* A shorter wait for a claim is not worth a word. */
#define QUIET_WAIT (3 * ORLOP_SECOND)

/* A claim that a pod of the run has, or waits for. */
struct ephemeral {
    struct run *run;
    /* The pod that last asked for it, and when it first did; or 0. */
    int64_t pod_number;
    int64_t wanted_since;
    /* The body of the request that is under way, or NULL. It must not be freed meanwhile. */
    char *request;
    unsigned failures;
    int64_t retry_at;
    /* Why it cannot be made, and what the last event said of it. Either may be NULL. */
    char *problem;
    char *told;
    char name[];
};

void ephemeral_free(void *pointer)
{
    struct ephemeral *entry = pointer;
    free(entry->request);
    free(entry->problem);
    free(entry->told);
    free(entry);
}

/* Finds or adds it. NULL if memory ran out. */
static struct ephemeral *entry_for(struct run *run, const char *name)
{
    struct ephemeral *entry = map_get(&run->ephemerals, name);
    if (entry || !(entry = calloc(1, sizeof(*entry) + strlen(name) + 1)))
        return entry;
    entry->run = run;
    memcpy(entry->name, name, strlen(name) + 1);
    if (map_put(&run->ephemerals, name, entry))
        return entry;
    free(entry);
    return NULL;
}

static int64_t now_of(const struct ephemeral *entry)
{
    return agenda_now(&entry->run->jobs->agenda);
}

/* A retry that seems far off was set before the clock was stepped back. */
static bool is_pausing(const struct ephemeral *entry)
{
    int64_t left = entry->retry_at - now_of(entry);
    return left > 0 && left <= LONGEST_RETRY;
}

/* There is a pause after a success too, in which the cache catches up. */
static void request_ended(struct ephemeral *entry, const char *problem)
{
    free(TAKE(entry->request));
    text_replace(&entry->problem, problem);
    entry->failures = problem ? entry->failures + 1 : 0;
    entry->retry_at =
        now_of(entry) + backoff_delay(MAX(entry->failures, 1), FIRST_RETRY, LONGEST_RETRY);
    run_wake(entry->run);
}

static void answered(void *data, const struct orlop_reply *reply)
{
    bool overtaken = reply->status == ORLOP_EXISTS || reply->status == ORLOP_CONFLICT ||
                     reply->status == ORLOP_NOT_FOUND || reply->status == ORLOP_CANCELLED;
    request_ended(data, reply->status == ORLOP_OK || overtaken ? NULL : reply->message);
}

static void send_request(struct ephemeral *entry, uint32_t verb, orlop_done_fn *done)
{
    const struct orlop_client *client = entry->run->jobs->client;
    const struct orlop_object_request request = {
        .size = sizeof(request),
        .verb = verb,
        .flags = verb == ORLOP_VERB_APPLY ? ORLOP_OBJECT_DRY_RUN : 0,
        .kind = KIND_CLAIM,
        .namespace_name = entry->run->namespace_name,
        .name = entry->name,
        .json = entry->request};
    if (!entry->request)
        request_ended(entry, "out of memory");
    else if (client->api->object_request(client, &request, done, entry) != ORLOP_OK)
        request_ended(entry, client->api->error(client));
}

/* Only `apply` has the validators check a claim, but it would also change one that exists. So it
 * is a dry run, and a plain creation follows. */
static void checked(void *data, const struct orlop_reply *reply)
{
    struct ephemeral *entry = data;
    if (reply->status != ORLOP_OK) {
        answered(entry, reply);
        return;
    }
    json_auto_t *result = json_parse(reply->json);
    size_t i = 0;
    json_t *warning = NULL;
    json_array_foreach (json_at(json_array_get(json_at(result, "items"), 0), "warnings"), i,
                        warning)
        run_event(entry->run, ORLOP_EVENT_WARNING, "ClaimWarning", "The claim %s: %s", entry->name,
                  text_or(json_string_value(warning), ""));
    send_request(entry, ORLOP_VERB_CREATE, answered);
}

/* The size of the claim or the snapshot that a volume is copied from, or 0. */
static uint64_t source_bytes(const struct run *run, json_t *volume)
{
    json_t *reference = object_data_source(json_at(volume, CLAIM_TEMPLATE));
    const char *kind = json_text_at(reference, "kind");
    if (!text_equal(kind, KIND_CLAIM) && !text_equal(kind, KIND_SNAPSHOT))
        return 0;
    json_auto_t *source =
        claims_cached(run->jobs, kind, run->namespace_name, json_text_at(reference, "name"));
    return MAX(object_bytes(source, "status.restoreSize"),
               MAX(object_bytes(source, CLAIM_REQUEST), object_bytes(source, CLAIM_CAPACITY)));
}

static void make_claim(struct ephemeral *entry, const struct pod *pod, json_t *job, json_t *volume)
{
    if (entry->request || is_pausing(entry))
        return;
    json_auto_t *claim = pod_claim_build(job, volume, pod_name(pod).text, pod_id(pod).text,
                                         source_bytes(pod->run, volume));
    /* Snapshots outlive their claim, so a class's schedule would leave some behind at each run. */
    if (claim && pod->run->jobs->has_snapshots &&
        !object_annotation(claim, ANNOTATION_SNAPSHOT_SCHEDULE) &&
        json_object_set_new(json_make_at(claim, "metadata.annotations"),
                            ANNOTATION_SNAPSHOT_SCHEDULE, json_string("none")) != 0)
        json_decref(TAKE(claim));
    entry->request = json_print(claim);
    send_request(entry, ORLOP_VERB_APPLY, checked);
}

/* Only this version of it: a user may just have taken it over. */
static void delete_claim(struct ephemeral *entry, json_t *claim)
{
    if (entry->request || is_pausing(entry))
        return;
    json_auto_t *options = job_delete_options(object_uid(claim));
    if (json_put_at(options, "preconditions.resourceVersion", json_string(object_version(claim))))
        entry->request = json_print(options);
    send_request(entry, ORLOP_VERB_DELETE, answered);
}

/* Reports it in an event, unless that was the last thing said of this claim. */
static void tell(struct ephemeral *entry, const char *reason, const char *message)
{
    if (message && !text_equal(entry->told, message) && text_replace(&entry->told, message))
        run_event(entry->run, ORLOP_EVENT_WARNING, reason, "%s", message);
}

static void note_wait(struct ephemeral *entry, const char *problem)
{
    struct run *run = entry->run;
    AUTO_FREE char *message = NULL;
    if (problem)
        message = text_format("The claim %s cannot be made: %s", entry->name, problem);
    else if (now_of(entry) >= entry->wanted_since + QUIET_WAIT)
        message = text_format("the claim %s is being made", entry->name);
    run->obstacle_reason = problem ? "FailedBinding" : NULL;
    text_replace(&run->obstacle, message);
    if (problem)
        tell(entry, run->obstacle_reason, message);
}

static bool is_ready(struct pod *pod, json_t *job, json_t *volume)
{
    struct run *run = pod->run;
    struct ephemeral *entry = entry_for(run, pod_claim_name(pod_name(pod).text, volume).text);
    if (!entry) {
        pod_set_back(pod);
        return false;
    }
    entry->pod_number = pod->number;
    if (!entry->wanted_since)
        entry->wanted_since = now_of(entry);

    json_auto_t *claim = claims_cached(run->jobs, KIND_CLAIM, run->namespace_name, entry->name);
    if (!claim) {
        make_claim(entry, pod, job, volume);
        note_wait(entry, entry->problem);
    } else if (object_is_deleting(claim)) {
        note_wait(entry, NULL);
    } else if (!text_equal(pod_claim_owner(claim).pod, pod_id(pod).text)) {
        note_wait(entry, "another claim has that name; rename the volume or the Job");
    } else if (claims_have_volume(run->jobs, claim)) {
        free(TAKE(entry->problem));
        return true;
    } else if (entry->problem && object_bytes(claim, CLAIM_REQUEST) < source_bytes(run, volume)) {
        /* Its source has grown or appeared since. An unbound claim cannot grow, so start anew. */
        delete_claim(entry, claim);
        note_wait(entry, NULL);
    } else {
        note_wait(entry, entry->problem);
    }
    return false;
}

bool ephemeral_prepare(struct pod *pod, json_t *job)
{
    size_t i = 0;
    json_t *volume = NULL;
    json_array_foreach (json_at(job, "spec.template.spec.volumes"), i, volume) {
        if (json_at(volume, CLAIM_TEMPLATE) && !is_ready(pod, job, volume))
            return false;
    }
    return true;
}

static bool is_in_use(const struct run *run, const char *pod_uid)
{
    const struct pod *pod = NULL;
    TAILQ_FOREACH (pod, &run->pods, link) {
        if (!pod_phase_is_final(pod->status.phase) && text_equal(pod_id(pod).text, pod_uid))
            return true;
    }
    return false;
}

static bool is_awaited(const struct ephemeral *entry)
{
    const struct pod *pod = TAILQ_FIRST(&entry->run->pods);
    while (pod && pod->number != entry->pod_number)
        pod = TAILQ_NEXT(pod, link);
    return pod && pod->status.phase == POD_PENDING;
}

static void discard(struct ephemeral *entry, json_t *claim)
{
    const char *name = json_text_at(claim, "spec.volumeName");
    json_auto_t *bound = claims_cached(entry->run->jobs, KIND_VOLUME, NULL, name);
    AUTO_FREE char *message = NULL;
    if (entry->failures > 0) {
        message = text_format("The claim %s cannot be deleted: %s", entry->name,
                              text_or(entry->problem, "out of memory"));
        tell(entry, "FailedDelete", message);
    } else if (text_equal(json_text_at(bound, "spec.persistentVolumeReclaimPolicy"), "Retain")) {
        message = text_format("The volume %s of the claim %s stays, and takes up space. Give the "
                              "template a class whose reclaimPolicy is Delete",
                              name, entry->name);
        tell(entry, "VolumeRetained", message);
    }
    delete_claim(entry, claim);
}

int64_t ephemeral_sweep(struct run *run, int64_t now)
{
    const struct orlop_client *client = run->jobs->client;
    int64_t look_again = AGENDA_NEVER;
    struct ephemeral *entry = NULL;
    map_foreach (&run->ephemerals, entry) {
        const char *text =
            client->api->object_get(client, KIND_CLAIM, run->namespace_name, entry->name);
        json_auto_t *claim = json_parse(text);
        struct claim_owner owner = pod_claim_owner(claim);
        bool is_ours = text_equal(owner.job, run->uid) && !object_is_deleting(claim);
        if (text && !claim) {
            look_again = MIN(look_again, now + FIRST_RETRY);
        } else if (is_ours && !is_in_use(run, owner.pod)) {
            discard(entry, claim);
        } else if (!is_ours && !entry->request && !is_awaited(entry)) {
            ephemeral_free(map_remove(&run->ephemerals, entry->name));
            continue;
        }
        if (entry->retry_at > now)
            look_again = MIN(look_again, entry->retry_at);
        if (entry->wanted_since + QUIET_WAIT > now && is_awaited(entry))
            look_again = MIN(look_again, entry->wanted_since + QUIET_WAIT);
    }
    return look_again;
}

/* The entry of a pod's claim, after waking its run. NULL for any other claim. */
static struct ephemeral *entry_of(struct jobs *jobs, json_t *claim)
{
    struct run *run = run_for(jobs, pod_claim_owner(claim).job);
    if (!run)
        return NULL;
    run_wake(run);
    if (!run->namespace_name)
        text_replace(&run->namespace_name, object_namespace(claim));
    bool fits = text_equal(run->namespace_name, object_namespace(claim));
    return fits ? entry_for(run, object_name(claim)) : NULL;
}

void ephemeral_note_change(struct jobs *jobs, const struct orlop_object_change *change)
{
    json_auto_t *claim = strstr(change->json, LABEL_POD_UID) ? json_parse(change->json) : NULL;
    entry_of(jobs, claim);
}

/* Only an event says why a claim gets no volume. */
static int32_t is_provisioning_failure(void *data UNUSED, const char *json)
{
    return strstr(json, "\"ProvisioningFailed\"") != NULL;
}

static void provisioning_failed(void *data, const struct orlop_object_change *change)
{
    struct jobs *jobs = data;
    json_auto_t *event = change->type == ORLOP_OBJECT_PUT ? json_parse(change->json) : NULL;
    json_t *subject = json_at(event, "involvedObject");
    json_auto_t *claim = claims_cached(jobs, KIND_CLAIM, json_text_at(subject, "namespace"),
                                       json_text_at(subject, "name"));
    bool current = claim && text_equal(object_uid(claim), json_text_at(subject, "uid"));
    struct ephemeral *entry = current ? entry_of(jobs, claim) : NULL;
    if (entry)
        text_replace(&entry->problem, json_text_at(event, "message"));
}

static void snapshot_changed(void *data, const struct orlop_object_change *change UNUSED)
{
    runs_note_change(data);
}

orlop_status ephemeral_open(struct jobs *jobs)
{
    const struct orlop_client *client = jobs->client;
    /* ORLOP_INVALID means that no plugin declares snapshots. */
    orlop_status status = client->api->object_watch(client, KIND_SNAPSHOT, snapshot_changed, jobs);
    jobs->has_snapshots = status == ORLOP_OK;
    if (status != ORLOP_OK && status != ORLOP_INVALID)
        return status;
    return client->api->object_watch_some(client, KIND_EVENT, is_provisioning_failure,
                                          provisioning_failed, jobs);
}
