#include "pod_claims.h"

#include "freshness.h"
#include "support/batch/job.h"

#define RETRY_DELAY (60 * ORLOP_SECOND)

struct lookup {
    struct pod_claims *owner;
    char *uid;
    char *namespace_name;
    char *pod_name;
    bool is_job;
    int64_t began;
    /* Requests whose replies are owed. The lookup is not freed before they have come. */
    unsigned pending;
    bool failed;
    bool wanted;
    struct pod_claim *claims;
    /* The text that `claims` points to. */
    json_t *texts;
};

static void lookup_free(void *pointer)
{
    struct lookup *lookup = pointer;
    while (lookup->claims) {
        struct pod_claim *claim = lookup->claims;
        lookup->claims = claim->next;
        free(claim);
    }
    json_decref(lookup->texts);
    free(lookup->pod_name);
    free(lookup->namespace_name);
    free(lookup->uid);
    free(lookup);
}

static const char *keep_text(struct lookup *lookup, const char *text)
{
    json_t *copy = json_string(text);
    return json_array_append_new(lookup->texts, copy) == 0 ? json_string_value(copy) : NULL;
}

static void get_object(struct lookup *lookup, const char *kind, const char *name,
                       orlop_done_fn *done)
{
    const struct orlop_client *client = lookup->owner->client;
    const struct orlop_object_request request = {.size = sizeof(request),
                                                 .verb = ORLOP_VERB_GET,
                                                 .kind = kind,
                                                 .namespace_name = lookup->namespace_name,
                                                 .name = name};
    if (client->api->object_request(client, &request, done, lookup) == ORLOP_OK)
        lookup->pending++;
    else
        lookup->failed = true;
}

static void reply_end(struct lookup *lookup, const struct orlop_reply *reply)
{
    struct pod_claims *owner = lookup->owner;
    lookup->failed |= reply->status != ORLOP_OK;
    if (reply->status != ORLOP_NOT_FOUND)
        text_replace(&owner->problem, reply->status == ORLOP_OK ? NULL : reply->message);
    if (--lookup->pending == 0 && reply->status != ORLOP_CANCELLED)
        owner->changed(owner->data);
}

static void on_claim(void *data, const struct orlop_reply *reply)
{
    struct lookup *lookup = data;
    json_auto_t *object = reply->status == ORLOP_OK ? json_parse(reply->json) : NULL;
    const char *volume = json_text_at(object, "spec.volumeName");
    for (struct pod_claim *claim = lookup->claims; claim && volume; claim = claim->next) {
        if (text_equal(claim->claim, object_name(object)))
            claim->volume = keep_text(lookup, volume);
    }
    reply_end(lookup, reply);
}

static void add_claim(struct lookup *lookup, json_t *volume)
{
    const char *name = json_text_at(volume, "name");
    const char *claim_name = json_text_at(volume, "persistentVolumeClaim.claimName");
    AUTO_FREE char *generated = NULL;
    if (name && json_at(volume, "ephemeral"))
        claim_name = generated = text_format("%s-%s", lookup->pod_name, name);
    if (!name || !claim_name)
        return;

    AUTO_FREE struct pod_claim *claim = malloc(sizeof(*claim));
    if (claim)
        *claim = (struct pod_claim){lookup->claims, keep_text(lookup, name),
                                    keep_text(lookup, claim_name)};
    if (!claim || !claim->name || !claim->claim) {
        lookup->failed = true;
        return;
    }
    lookup->claims = TAKE(claim);
    if (!lookup->is_job)
        get_object(lookup, KIND_CLAIM, claim_name, on_claim);
}

static void on_pod(void *data, const struct orlop_reply *reply)
{
    struct lookup *lookup = data;
    json_auto_t *object = reply->status == ORLOP_OK ? json_parse(reply->json) : NULL;
    /* If the uid differs, another pod has taken the name, and its volumes do not apply. */
    if (lookup->is_job || text_equal(object_uid(object), lookup->uid)) {
        json_t *volumes =
            json_at(object, lookup->is_job ? "spec.template.spec.volumes" : "spec.volumes");
        for (size_t i = json_array_size(volumes); i > 0; i--)
            add_claim(lookup, json_array_get(volumes, i - 1));
    }
    reply_end(lookup, reply);
}

static struct lookup *lookup_start(struct pod_claims *claims, const struct record *sandbox,
                                   int64_t now)
{
    struct lookup *lookup = malloc(sizeof(*lookup));
    if (!lookup)
        return NULL;
    *lookup = (struct lookup){.owner = claims,
                              .uid = strdup(sandbox->uid),
                              .namespace_name = strdup(sandbox->namespace_name),
                              .pod_name = strdup(sandbox->name),
                              .is_job = *sandbox->job != '\0',
                              .began = now,
                              .texts = json_array()};
    if (!lookup->uid || !lookup->namespace_name || !lookup->pod_name || !lookup->texts ||
        !map_put(&claims->lookups, lookup->uid, lookup)) {
        lookup_free(lookup);
        return NULL;
    }
    if (lookup->is_job)
        get_object(lookup, KIND_JOB, sandbox->job, on_pod);
    else
        get_object(lookup, KIND_POD, sandbox->name, on_pod);
    return lookup;
}

static bool may_have_claims(const struct pod_claims *claims, const struct sources *sources,
                            const struct record *sandbox)
{
    if (*sandbox->job)
        return true;
    const struct record *volume = snapshot_find(sources->files, RECORD_VOLUME, sandbox->uid);
    while (volume && !text_equal(volume->type, "mounted"))
        volume = volume->next;
    return volume && (claims->client->flags & ORLOP_CLIENT_SHARED_STORE);
}

static void want_pods(struct pod_claims *claims, const struct sources *sources,
                      const struct snapshot *listing, int64_t now)
{
    const struct record *sandbox = NULL;
    map_foreach (&listing->records[RECORD_SANDBOX], sandbox) {
        struct lookup *lookup = map_get(&claims->lookups, sandbox->uid);
        if (!lookup && may_have_claims(claims, sources, sandbox))
            lookup = lookup_start(claims, sandbox, now);
        if (lookup)
            lookup->wanted = true;
    }
}

int64_t pod_claims_prepare(struct pod_claims *claims, const struct sources *sources, int64_t now)
{
    struct lookup *lookup = NULL;
    map_foreach (&claims->lookups, lookup) {
        lookup->wanted = false;
        if (lookup->pending == 0 && lookup->failed && now - lookup->began > RETRY_DELAY)
            lookup_free(map_remove(&claims->lookups, lookup->uid));
    }
    want_pods(claims, sources, sources->inventory, now);
    want_pods(claims, sources, sources->kernel, now);

    int64_t wait_until = 0;
    map_foreach (&claims->lookups, lookup) {
        if (lookup->pending > 0)
            wait_until = MAX(wait_until, lookup->began + PASS_PATIENCE);
        else if (!lookup->wanted)
            lookup_free(map_remove(&claims->lookups, lookup->uid));
    }
    return wait_until > now ? wait_until : 0;
}

const struct pod_claim *pod_claims_of(const void *claims, const char *uid)
{
    const struct lookup *lookup = map_get(&((const struct pod_claims *)claims)->lookups, uid);
    return lookup ? lookup->claims : NULL;
}

void pod_claims_clear(struct pod_claims *claims)
{
    map_clear(&claims->lookups, lookup_free);
    free(TAKE(claims->problem));
}
