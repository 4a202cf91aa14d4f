/* Mount and Unmount. Each Mount is a consumer of its own, at STATE/mounts/KEY.NUMBER, where KEY
 * stands for the volume and the caller's ID.
 *
 * An ID can be in use twice, as during `docker cp`, so its mounts must be counted. The consumers
 * are that count: the node keeps them through a restart of the agent, and drops them at a reboot.
 */
#include "docker.h"

#include <inttypes.h>

static void list_mount(void *mounts, const struct orlop_consumer *consumer)
{
    if (!(consumer->flags & ORLOP_CONSUMER_RELEASED))
        json_array_append_new(mounts, json_pack("{s:s, s:s?, s:s?, s:b}", "path", consumer->path,
                                                "name", consumer->name, "alias", consumer->alias,
                                                "mounted", consumer->mounted == ORLOP_PRESENT));
}

json_t *mounts_list(const struct docker *docker, const char *volume)
{
    json_t *mounts = json_array();
    docker->api->consumer_list(docker->client, volume, list_mount, mounts);
    return mounts;
}

orlop_status mounts_add(const struct docker *docker, json_t *progress,
                        struct orlop_consumer consumer, orlop_done_fn *done, void *data)
{
    AUTO_BUFFER struct buffer options = {0};
    size_t index = 0;
    json_t *option = NULL;
    json_array_foreach (json_at(progress, "persistentVolume.spec.mountOptions"), index, option)
        buffer_join(&options, ",", text_or(json_string_value(option), ""));
    if (options.failed)
        return ORLOP_TRANSIENT;
    if (json_true_at(progress, "persistentVolume.spec.csi.readOnly"))
        consumer.flags |= ORLOP_CONSUMER_READ_ONLY;
    if (json_array_has_text(json_at(progress, "claim.spec.accessModes"), "ReadWriteOncePod"))
        consumer.flags |= ORLOP_CONSUMER_EXCLUSIVE;
    consumer.size = sizeof(consumer);
    consumer.volume = progress_volume(progress);
    consumer.options = options.text;
    return docker->api->consumer_mount(docker->client, &consumer, done, data);
}

/* The mounts of one volume under one ID. */
struct count {
    /* Their paths up to the number, or NULL if memory ran out. */
    char *prefix;
    /* The highest number that is taken, and the highest that is not released; or 0. */
    int64_t last;
    int64_t last_live;
};

static void count_clear(struct count *count)
{
    free(count->prefix);
}

static void count_mount(void *data, const struct orlop_consumer *consumer)
{
    struct count *count = data;
    int64_t number = 0;
    if (!text_starts(consumer->path, count->prefix) ||
        !text_to_integer(consumer->path + strlen(count->prefix), &number))
        return;
    count->last = MAX(count->last, number);
    if (!(consumer->flags & ORLOP_CONSUMER_RELEASED))
        count->last_live = MAX(count->last_live, number);
}

static const char *id_of(const struct call *call)
{
    return text_or(json_text_of(call->body, "ID"), "");
}

/* It needs no claim, so Unmount works after that is hidden or lost. */
static struct count count_mounts(const struct call *call)
{
    const struct orlop_client *client = call->docker->client;
    struct count count = {text_format("%s/mounts/%s-%016" PRIx64 ".", client->context->state_dir,
                                      name_hashed(call->name).text, text_hash(id_of(call)))};
    if (count.prefix)
        client->api->consumer_list(client, NULL, count_mount, &count);
    return count;
}

static void on_mounted(void *data, const struct orlop_reply *reply)
{
    struct call *call = data;
    const struct docker *docker = call->docker;
    /* An engine that has given up on a container's start sends no Unmount. */
    if (call->is_first && (reply->status != ORLOP_OK || call_is_abandoned(call)))
        docker->api->consumer_release(docker->client, call->path, NULL, NULL);
    if (reply->status == ORLOP_OK)
        call_answer(call, json_pack("{s:s}", "Mountpoint", call->path));
    else
        call_finish(call, reply);
}

/* A further mount of an ID stays counted even if it fails, since `docker cp` then sends Unmount all
 * the same, which must not take the container's. */
static void mount_volume(struct call *call, json_t *progress, const struct count *count)
{
    AUTO_FREE char *user = text_format("container mount %.12s", id_of(call));
    call->path = count->prefix ? text_format("%s%" PRId64, count->prefix, count->last + 1) : NULL;
    call->is_first = !count->last_live;
    if (!user || !call->path) {
        call_fail(call, "out of memory");
        return;
    }
    text_make_utf8(user);
    const struct orlop_consumer consumer = {.flags = call->is_first ? ORLOP_CONSUMER_ROLL_BACK : 0U,
                                            .path = call->path,
                                            .name = user,
                                            .alias = call->name};
    call_started(call, mounts_add(call->docker, progress, consumer, on_mounted, call), on_mounted);
}

/* A claim that is hidden or being deleted is still served to an ID that has it mounted. */
static json_t *claim_in_use(const struct call *call, const struct count *count)
{
    const struct claim_name candidates[] = {name_hashed(call->name), name_plain(call->name)};
    AUTO_FREE char *path = text_format("%s%" PRId64, count->prefix, count->last_live);
    for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
        json_auto_t *claim = claim_named(call->docker, candidates[i].text);
        json_auto_t *progress = claim ? claim_progress(call->docker, claim) : NULL;
        size_t index = 0;
        json_t *consumer = NULL;
        json_array_foreach (json_at(progress, "volume.consumers"), index, consumer) {
            if (text_equal(json_text_of(consumer, "path"), path))
                return TAKE(claim);
        }
    }
    return NULL;
}

void serve_mount(struct call *call)
{
    const struct docker *docker = call->docker;
    CLEANUP(count_clear) struct count count = count_mounts(call);
    json_auto_t *claim =
        count.last_live ? claim_in_use(call, &count) : claim_for(docker, call->name);
    json_auto_t *progress = claim ? claim_progress(docker, claim) : NULL;
    if (!claim)
        call_fail(call, "%s", claim_is_lost(docker, call->name) ? LOST_CLAIM : "no such volume");
    else if (object_is_deleting(claim) && !count.last_live)
        call_fail(call, "its claim is being deleted: to keep it, run \"orlop undelete %s\"",
                  object_name(claim));
    else if (text_equal(json_text_at(claim, "spec.volumeMode"), "Block"))
        call_fail(call, "it is a raw device, and an engine's volume must be a filesystem");
    else if (progress_volume(progress))
        mount_volume(call, progress, &count);
    else if (json_true_at(progress, "failed") || call_is_abandoned(call))
        call_fail(call, "%s", text_or(json_text_of(progress, "message"), "it has no storage yet"));
    else
        call_later(call, serve_mount);
}

/* An ID that has no mount is no error: it may be of the last boot. */
void serve_unmount(struct call *call)
{
    const struct docker *docker = call->docker;
    CLEANUP(count_clear) struct count count = count_mounts(call);
    AUTO_FREE char *path =
        count.prefix ? text_format("%s%" PRId64, count.prefix, count.last_live) : NULL;
    if (path)
        call_started(call, docker->api->consumer_release(docker->client, path, call_finish, call),
                     call_finish);
    else
        call_fail(call, "out of memory");
}
