/* Remove: deletes a claim that the same engine made, once the kernel has shown that nothing uses
 * it.
 *
 * An engine knows only its own containers, and may have left mounts behind in a crash. And a claim
 * that is deleted while in use would lose its data later, when nobody expects it. */
#include "docker.h"

static void await_deletion(struct call *call)
{
    json_auto_t *progress = claim_progress(call->docker, call->claim);
    bool is_there =
        !progress || text_equal(object_uid(json_at(progress, "claim")), object_uid(call->claim));
    if (is_there && !call_is_abandoned(call))
        call_later(call, await_deletion);
    else if (call->failure)
        call_fail(call, "%s", call->failure);
    else
        call_answer(call, json_object());
}

static void on_deleted(void *data, const struct orlop_reply *reply)
{
    struct call *call = data;
    if (reply->status == ORLOP_OK || reply->status == ORLOP_NOT_FOUND)
        call_later(call, await_deletion);
    else if (reply->status == ORLOP_CONFLICT && !call->failure)
        call_later(call, serve_remove);
    else
        call_fail(call, "%s", text_or(call->failure, reply->message));
}

/* Unless it rolls back, it deletes only the version that was judged: that one was not protected. */
void remove_claim(struct call *call)
{
    call_ask(call,
             (struct orlop_object_request){
                 .verb = ORLOP_VERB_DELETE, .kind = KIND_CLAIM, .name = object_name(call->claim)},
             json_pack("{s:{s:s, s:s*}}", "preconditions", "uid", object_uid(call->claim),
                       "resourceVersion", call->failure ? NULL : object_version(call->claim)),
             on_deleted);
}

/* A container does use it, so its mounts count again, and it goes on growing. */
static void refuse_as_busy(struct call *call, const char *why)
{
    json_auto_t *progress = claim_progress(call->docker, call->claim);
    size_t index = 0;
    json_t *mount = NULL;
    json_array_foreach (call->mounts, index, mount) {
        const struct orlop_consumer consumer = {.path = json_text_of(mount, "path"),
                                                .name = json_text_of(mount, "name"),
                                                .alias = json_text_of(mount, "alias")};
        mounts_add(call->docker, progress, consumer, NULL, NULL);
    }
    call_fail(call, "it is in use, so it is kept: %s", why);
}

static void release_next(struct call *call);

static void on_released(void *call, const struct orlop_reply *reply)
{
    if (reply->status == ORLOP_OK)
        release_next(call);
    else
        refuse_as_busy(call, reply->message);
}

static void release_next(struct call *call)
{
    const struct docker *docker = call->docker;
    const char *path = json_text_of(json_array_get(call->mounts, call->released++), "path");
    if (path)
        call_started(call, docker->api->consumer_release(docker->client, path, on_released, call),
                     on_released);
    else
        call_later(call, serve_remove);
}

static void remove_if_free(struct call *call, json_t *progress)
{
    const char *volume = progress_volume(progress);
    json_t *other = progress_other_user(call->docker, progress);
    json_auto_t *mounts = volume ? mounts_list(call->docker, volume) : NULL;
    const char *path = json_text_of(json_array_get(mounts, 0), "path");
    const char *problem = json_text_at(progress, "volume.problem");
    if (other) {
        call_fail(call, "it is in use, so it is kept: %s has it at %s",
                  text_or(json_text_of(other, "name"), json_text_of(other, "owner")),
                  json_text_of(other, "path"));
    } else if (path && text_equal(json_text_at(progress, "volume.form"), "directory")) {
        /* A folder has no device whose release would prove anything. */
        call_fail(call,
                  "it may be in use, so it is kept: if no container has it, run \"umount %s\"",
                  path);
    } else if (path) {
        json_decref(call->mounts);
        call->mounts = TAKE(mounts);
        call->released = 0;
        release_next(call);
    } else if (!volume || text_equal(json_text_at(progress, "volume.attached"), "no")) {
        remove_claim(call);
    } else if (problem || call_is_abandoned(call)) {
        refuse_as_busy(call, text_or(problem, "it is still attached"));
    } else {
        call_later(call, serve_remove);
    }
}

/* After each release, and after a change of the claim, it judges all again. */
void serve_remove(struct call *call)
{
    const struct docker *docker = call->docker;
    json_decref(call->claim);
    json_t *claim = call->claim = claim_for(docker, call->name);
    json_auto_t *progress = claim ? claim_progress(docker, claim) : NULL;
    const char *name = object_name(claim);
    if (!claim && claim_is_lost(docker, call->name))
        call_fail(call, LOST_CLAIM);
    else if (!claim)
        call_answer(call, json_object());
    else if (!claim_made_for(claim))
        call_fail(call,
                  "no engine made the claim %s, so it is kept: hide it with \"orlop set %s "
                  "--docker off\", or delete it with \"orlop delete pvc %s\"",
                  name, name, name);
    else if (!text_equal(object_annotation(claim, ANNOTATION_ENGINE), call->engine->name))
        call_fail(call,
                  "%s did not make it, so it is kept: remove it with the engine that did, or with "
                  "\"orlop delete pvc %s\"",
                  call->engine->name, name);
    else if (!text_equal(text_or(object_annotation(claim, ANNOTATION_PROTECT), "false"), "false"))
        call_fail(call, "it is protected: to remove it, first run \"orlop set %s --protect off\"",
                  name);
    else if (!progress)
        call_fail(call, "out of memory");
    else
        remove_if_free(call, progress);
}
