/* Create: checks a claim as `orlop create` would, makes it, and mounts it once, so that it is
 * formatted before a container's start has to wait for that. It goes on if the engine hangs up. */
#include "docker.h"
#include "support/kube/quantity.h"

#define KIND_SNAPSHOT "VolumeSnapshot"
#define SNAPSHOT_GROUP "snapshot.storage.k8s.io"
#define PREPARER "the volume's creation"

static void refuse_options(struct call *call, const char *problem)
{
    const struct docker *docker = call->docker;
    AUTO_BUFFER struct buffer names = {0};
    options_list(docker->api->claim_options(docker->client), &names);
    call_fail(call, "%s. The options are %s", problem, buffer_text(&names));
}

/* Deletes the claim, which this call made and no container has had. Otherwise the engine would find
 * it next time, and never send mended options. */
static void roll_back(struct call *call, const char *message)
{
    if (text_replace(&call->failure, text_or(message, "it failed")))
        remove_claim(call);
    else
        call_fail(call, "out of memory");
}

/* The volume is whole whether or not its release succeeds, and the agent keeps trying that. */
static void on_unmounted(void *call, UNUSED const struct orlop_reply *reply)
{
    call_answer(call, json_object());
}

static void on_prepared(void *data, const struct orlop_reply *reply)
{
    struct call *call = data;
    const struct docker *docker = call->docker;
    if (reply->status == ORLOP_OK) {
        call_started(call,
                     docker->api->consumer_release(docker->client, call->path, on_unmounted, call),
                     on_unmounted);
        return;
    }
    docker->api->consumer_release(docker->client, call->path, NULL, NULL);
    json_auto_t *progress = claim_progress(docker, call->claim);
    /* Something else may have found the new claim, and written to it. */
    if (!progress || progress_other_user(docker, progress))
        call_finish(call, reply);
    else
        roll_back(call, reply->message);
}

static void prepare(struct call *call, json_t *progress)
{
    const struct docker *docker = call->docker;
    call->path =
        text_format("%s/mounts/%s", docker->client->context->state_dir, object_uid(call->claim));
    struct orlop_consumer consumer = call->options.root;
    consumer.flags |= ORLOP_CONSUMER_ROLL_BACK;
    consumer.path = call->path;
    consumer.name = PREPARER;
    if (call->path)
        call_started(call, mounts_add(docker, progress, consumer, on_prepared, call), on_prepared);
    else
        roll_back(call, "out of memory");
}

static void await_storage(struct call *call)
{
    json_auto_t *progress = claim_progress(call->docker, call->claim);
    json_t *claim = json_at(progress, "claim");
    bool is_there = text_equal(object_uid(claim), object_uid(call->claim));
    call->was_seen |= is_there;
    if (progress && call->was_seen && (!is_there || object_is_deleting(claim)))
        call_fail(call, "its claim was deleted meanwhile");
    else if (is_there && progress_volume(progress))
        prepare(call, progress);
    else if (is_there && json_true_at(progress, "failed"))
        roll_back(call, json_text_of(progress, "message"));
    else if (call_is_abandoned(call) && (!is_there || call_delays_removal(call)))
        call_answer(call, NULL);
    else
        call_later(call, await_storage);
}

static void on_created(void *data, const struct orlop_reply *reply)
{
    struct call *call = data;
    if (reply->status != ORLOP_OK) {
        call_finish(call, reply);
        return;
    }
    json_decref(call->claim);
    call->claim = json_parse(reply->json);
    if (call->claim)
        call_later(call, await_storage);
    else
        call_fail(call, "out of memory");
}

static void on_checked(void *data, const struct orlop_reply *reply)
{
    struct call *call = data;
    if (reply->status == ORLOP_INVALID)
        refuse_options(call, reply->message);
    else if (reply->status != ORLOP_OK)
        call_finish(call, reply);
    else
        call_ask(call, (struct orlop_object_request){.verb = ORLOP_VERB_CREATE, .kind = KIND_CLAIM},
                 json_incref(call->claim), on_created);
}

/* Only an apply is seen by the validators. It is a dry run, since a real one would change a claim
 * that somebody has made meanwhile. The size and the class are for where the options give none. */
static void check(struct call *call, const char *size, const char *class)
{
    class = text_or(call->options.class, class);
    if (json_put_at(call->claim, CLAIM_REQUEST, json_string(text_or(call->options.size, size))) &&
        (text_empty(class) ||
         json_put_at(call->claim, "spec.storageClassName", json_string(class))))
        call_ask(
            call,
            (struct orlop_object_request){.verb = ORLOP_VERB_APPLY, .flags = ORLOP_OBJECT_DRY_RUN},
            json_incref(call->claim), on_checked);
    else
        call_fail(call, "out of memory");
}

/* Steals `source`. A copy lies in its origin's pool, so it gets the class of the original claim. */
static void check_copy(struct call *call, json_t *source, uint64_t bytes, json_t *original)
{
    if (json_put_at(call->claim, "spec.dataSource", source))
        check(call, quantity_format((int64_t)bytes).text, object_class(original));
    else
        call_fail(call, "out of memory");
}

static void on_snapshot_read(void *data, const struct orlop_reply *reply)
{
    struct call *call = data;
    const char *name = call->options.from_snapshot;
    json_auto_t *snapshot = reply->status == ORLOP_OK ? json_parse(reply->json) : NULL;
    const char *claim_name = json_text_at(snapshot, "spec.source.persistentVolumeClaimName");
    json_auto_t *original = claim_name ? claim_named(call->docker, claim_name) : NULL;
    if (!snapshot)
        call_fail(call, "from-snapshot: %s; see \"orlop get snapshots\"", reply->message);
    else if (!json_true_at(snapshot, "status.readyToUse") || object_is_deleting(snapshot))
        call_fail(call, "from-snapshot: %s is not ready; see \"orlop describe snapshot %s\"", name,
                  name);
    else
        check_copy(call,
                   json_pack("{s:s, s:s, s:s}", "apiGroup", SNAPSHOT_GROUP, "kind", KIND_SNAPSHOT,
                             "name", name),
                   object_bytes(snapshot, "status.restoreSize"), original);
}

/* It may be named as a volume, or as a claim. */
static void copy_claim(struct call *call)
{
    const char *name = call->options.from_claim;
    json_auto_t *original = claim_for(call->docker, name);
    if (!original)
        original = claim_named(call->docker, name);
    if (!object_in_phase(original, "Bound") || object_is_deleting(original))
        call_fail(call, "from-claim: there is no bound claim \"%s\"; see \"orlop get pvc\"", name);
    else
        check_copy(
            call, json_pack("{s:s, s:s}", "kind", KIND_CLAIM, "name", object_name(original)),
            MAX(object_bytes(original, CLAIM_REQUEST), object_bytes(original, CLAIM_CAPACITY)),
            original);
}

static void make_claim(struct call *call, const char *claim_name)
{
    const struct options *options = &call->options;
    if (json_object_set_new(options->annotations, ANNOTATION_VOLUME, json_string(call->name)) ==
            0 &&
        json_object_set_new(options->annotations, ANNOTATION_ENGINE,
                            json_string(call->engine->name)) == 0)
        call->claim =
            json_pack("{s:s, s:s, s:{s:s, s:s, s:O}, s:{s:[s]}}", "apiVersion", "v1", "kind",
                      KIND_CLAIM, "metadata", "name", claim_name, "namespace", NAMESPACE,
                      "annotations", options->annotations, "spec", "accessModes", "ReadWriteOnce");
    if (!call->claim)
        call_fail(call, "out of memory");
    else if (options->from_snapshot)
        call_ask(call,
                 (struct orlop_object_request){
                     .verb = ORLOP_VERB_GET, .kind = KIND_SNAPSHOT, .name = options->from_snapshot},
                 NULL, on_snapshot_read);
    else if (options->from_claim)
        copy_claim(call);
    else
        check(call, call->docker->default_size, NULL);
}

/* Whether it is the claim that the user means, though engines do not see it. */
static bool is_hidden_namesake(json_t *claim, const char *name)
{
    return text_equal(text_or(claim_made_for(claim), object_name(claim)), name);
}

static void choose_name(struct call *call)
{
    const struct claim_name plain = name_plain(call->name);
    const struct claim_name hashed = name_hashed(call->name);
    json_auto_t *at_plain = claim_named(call->docker, plain.text);
    json_auto_t *at_hashed = claim_named(call->docker, hashed.text);
    const char *hidden = is_hidden_namesake(at_hashed, call->name)  ? hashed.text
                         : is_hidden_namesake(at_plain, call->name) ? plain.text
                                                                    : NULL;
    if (hidden)
        call_fail(call,
                  "there is a claim %s, which engines do not see: to use it, run \"orlop set %s "
                  "--docker on\"; or choose another name",
                  hidden, hidden);
    else if (at_plain && at_hashed)
        call_fail(call, "the claims %s and %s exist: choose another name", plain.text, hashed.text);
    else
        make_claim(call, at_plain ? hashed.text : plain.text);
}

/* A volume that exists is left as it is, as it is when an engine has asked for it first. */
void serve_create(struct call *call)
{
    const struct docker *docker = call->docker;
    AUTO_BUFFER struct buffer problem = {0};
    json_auto_t *claim = claim_for(docker, call->name);
    if (!options_read(json_object_get(call->body, "Opts"),
                      docker->api->claim_options(docker->client), &call->options, &problem))
        refuse_options(call, buffer_text(&problem));
    else if (object_is_deleting(claim))
        call_fail(call, "its claim %s is being deleted: wait until that is gone",
                  object_name(claim));
    else if (claim)
        call_answer(call, json_object());
    else if (claim_is_lost(docker, call->name))
        call_fail(call, LOST_CLAIM);
    else
        choose_name(call);
}

void create_clean_up(const struct docker *docker)
{
    json_auto_t *mounts = mounts_list(docker, NULL);
    size_t index = 0;
    json_t *mount = NULL;
    json_array_foreach (mounts, index, mount) {
        if (text_equal(json_text_of(mount, "name"), PREPARER))
            docker->api->consumer_release(docker->client, json_text_of(mount, "path"), NULL, NULL);
    }
}
