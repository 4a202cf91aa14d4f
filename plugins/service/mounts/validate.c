/* Refusing a mount path or an owner that could not be used, before the claim is stored. */
#include "mounts.h"
#include "support/base/file.h"
#include "support/base/path.h"

#include <sys/stat.h>

struct inspection {
    const struct orlop_api *api;
    const struct orlop_review *review;
    bool raw;
    /* What is wrong with the annotations, to be told with what is wrong with the path. */
    struct complaint complaint;
    /* Each is NULL if it is not new. */
    char *owner_names;
    char *path;
};

/* Refuses a dangling link. `real` is resolved already, so any link left in it is one. */
static orlop_status check_links(struct orlop_call *call, char *real)
{
    for (char *end = real; *end;) {
        end = strchrnul(end + 1, '/');
        char separator = *end;
        char target[1];
        *end = '\0';
        if (readlink(real, target, sizeof(target)) >= 0)
            return orlop_fail(call, ORLOP_INVALID, "%s is a link that leads nowhere: remove it",
                              real);
        *end = separator;
    }
    return ORLOP_OK;
}

static orlop_status inspect(void *data, struct orlop_call *call)
{
    struct inspection *inspection = data;
    const char *path = inspection->path;
    if (inspection->owner_names)
        consumer_set_owner(&(struct orlop_consumer){0}, inspection->owner_names,
                           &inspection->complaint);
    if (!path)
        return ORLOP_OK;
    AUTO_FREE char *real = path_resolve(path);
    if (!real)
        return orlop_fail(call, errno == ENOMEM ? ORLOP_TRANSIENT : ORLOP_INVALID,
                          "cannot mount at %s: %m", path);
    struct complaint complaint = {""};
    if (!path_is_mountable(real, &complaint))
        return orlop_fail(call, ORLOP_INVALID, "%s leads to %s: %s", path, real, complaint.text);
    struct statx status;
    if (statx(AT_FDCWD, path, AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_SIZE,
              &status) < 0)
        return errno == ENOENT ? check_links(call, real)
                               : orlop_fail(call, ORLOP_INVALID, "cannot mount at %s: %m", path);
    if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return orlop_fail(
            call, ORLOP_INVALID,
            "%s is in use: something is mounted there; unmount it, or use another path", path);
    if (inspection->raw)
        return S_ISREG(status.stx_mode) && status.stx_size == 0
                   ? ORLOP_OK
                   : orlop_fail(call, ORLOP_INVALID, "%s exists: a raw device needs a free path",
                                path);
    AUTO_CLOSEDIR DIR *folder = opendir(path);
    if (!folder)
        return orlop_fail(call, ORLOP_INVALID, "cannot mount at %s: %m", path);
    if (!folder_next(folder))
        return ORLOP_OK;
    return orlop_fail(
        call, ORLOP_INVALID,
        "%s is not empty, and a mount would hide what is there. To move the data in: "
        "stop what uses it, mv %s %s.old, repeat this command, then cp -a %s.old/. %s/",
        path, path, path, path, path);
}

static void inspection_free(struct inspection *inspection)
{
    if (!inspection)
        return;
    free(inspection->owner_names);
    free(inspection->path);
    free(inspection);
}

static void on_inspected(void *data, const struct orlop_reply *reply)
{
    struct inspection *inspection = data;
    const char *earlier = inspection->complaint.text;
    AUTO_FREE char *both =
        *earlier && *reply->message ? text_format("%s\n%s", earlier, reply->message) : NULL;
    inspection->api->review_finish(inspection->review, *earlier ? ORLOP_INVALID : reply->status,
                                   text_or(both, text_or(earlier, reply->message)));
    inspection_free(inspection);
}

/* Drops the complaints that the stored claim has too, so that such a claim can still be edited. */
static void drop_old_complaints(struct complaint *complaint, json_t *old)
{
    struct orlop_consumer ignored;
    struct complaint known;
    if (annotations_read(old, &ignored, &known))
        return;
    struct complaint all = *complaint;
    char *end = complaint->text;
    *end = '\0';
    for (char *rest = all.text, *line; (line = strsep(&rest, "\n"));) {
        if (!strstr(known.text, line))
            end = stpcpy(end == complaint->text ? end : stpcpy(end, "\n"), line);
    }
}

struct search {
    const char *path;
    bool found;
};

static void match_path(void *data, const struct orlop_consumer *consumer)
{
    struct search *search = data;
    search->found |= text_equal(consumer->path, search->path);
}

void mounts_validate(void *data, const struct orlop_review *review)
{
    struct mounts *mounts = data;
    const struct orlop_api *api = mounts->client->api;
    json_auto_t *claim = json_parse(review->json);
    json_auto_t *old = json_parse(review->old_json);
    struct orlop_consumer wanted;
    struct complaint complaint;
    struct complaint ignored = {""};
    if (!annotations_read(claim, &wanted, &complaint))
        drop_old_complaints(&complaint, old);
    struct search search = {.path = wanted.path};
    bool is_new = wanted.path && path_is_mountable(wanted.path, &ignored) &&
                  !text_equal(wanted.path, object_annotation(old, ANNOTATION_MOUNT_PATH));
    /* Skip a path that is mounted already: it is this claim's, or else the core refuses it. */
    if (is_new)
        api->consumer_list(mounts->client, NULL, match_path, &search);
    const char *path = is_new && !search.found ? wanted.path : NULL;
    const char *names = annotations_owner_names(claim);
    if (text_equal(names, annotations_owner_names(old)))
        names = NULL;
    if (!path && !names) {
        api->review_finish(review, complaint.text[0] ? ORLOP_INVALID : ORLOP_OK, complaint.text);
        return;
    }

    struct inspection *inspection = malloc(sizeof(*inspection));
    if (inspection)
        *inspection = (struct inspection){
            api, review, text_equal(json_text_at(claim, "spec.volumeMode"), "Block"), complaint};
    if (!inspection || !text_replace(&inspection->path, path) ||
        !text_replace(&inspection->owner_names, names) ||
        api->task(mounts->client, inspect, on_inspected, inspection) != ORLOP_OK) {
        inspection_free(inspection);
        api->review_finish(review, ORLOP_TRANSIENT, "the mount cannot be checked now");
    }
}
