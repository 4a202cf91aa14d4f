/* Volumes that are files in a folder, attached as loop devices. */
#include "loop.h"

#include "slot.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/tool.h"
#include "support/block/volume.h"
#include "support/kube/quantity.h"

#include <inttypes.h>

#define MOST_OVERCOMMIT 1000
#define LONGEST_MAX_PAUSE (3600 * ORLOP_SECOND)

static int32_t loop_claims(UNUSED void *instance, const struct orlop_volume_spec *spec)
{
    return !spec->type || text_equal(spec->type, "loop");
}

orlop_status loop_describe(struct orlop_call *call, const struct pool_entry *entry,
                           struct orlop_volume_result *result)
{
    IMAGE(image);
    orlop_status status = image_examine(call, entry, &image);
    if (status != ORLOP_OK)
        return status;
    result->bytes = image_bytes(&image);
    result->flags = image_is_unused(entry, &image) ? ORLOP_VOLUME_MAY_FORMAT : 0;
    if (ORLOP_HAS(result, used_bytes)) {
        result->flags |= ORLOP_VOLUME_MEASURED;
        result->used_bytes = result->bytes - image_shortfall(&image.status, result->bytes);
    }
    bool thin = image.thin || json_true_at(entry->record, "unreserved");
    return volume_add_attribute(call, result, "thin", thin ? "true" : "false");
}

static orlop_status open_volume(struct loop *loop, struct orlop_call *call, const char *handle,
                                int access, struct pool_entry *entry, struct image *image)
{
    orlop_status status = pool_entry_open(&loop->pool, call, POOL_EXISTING, handle, entry);
    return status == ORLOP_OK ? image_open(call, entry, access, image) : status;
}

orlop_status loop_remove(struct orlop_call *call, struct pool_entry *entry)
{
    unlinkat(entry->pool_fd, image_draft(entry).text, 0);
    if (unlinkat(entry->pool_fd, entry->file, 0) < 0 && errno != ENOENT)
        return orlop_fail(call, ORLOP_FINAL, "cannot remove %s: %m", entry->path);
    return pool_entry_forget(call, entry);
}

/* The record comes first, so that a file without one is never a leftover of ours. */
static orlop_status make_volume(struct loop *loop, struct orlop_call *call,
                                const struct orlop_volume_create *request, uint64_t bytes,
                                struct pool_entry *entry)
{
    IMAGE(image);
    json_t *record = json_object();
    if (!json_put_at(record, "label", json_from_text(request->label)) ||
        !json_put_at(record, "thin", json_boolean(volume_spec_says(request->spec, "thin"))) ||
        !json_put_at(record, "sectorSize", json_integer(image_sector_for(entry->pool_fd))) ||
        !json_put_at(record, "unused", json_true()))
        json_decref(TAKE(record));
    orlop_status status = pool_entry_update(call, entry, record);
    if (status == ORLOP_OK)
        status = image_open(call, entry, O_RDWR | O_CREAT, &image);
    if (status == ORLOP_OK)
        status = image_grow(&loop->pool, call, entry->pool_fd, &image, bytes, loop->overcommit);
    /* On ZFS, for one, fallocate succeeds and sets nothing aside. */
    if (status == ORLOP_OK && !image.thin && image_shortfall(&image.status, bytes) > 0)
        status = pool_entry_update(call, entry, json_pack("{sb}", "unreserved", true));
    if (status != ORLOP_OK && loop_remove(call, entry) != ORLOP_OK)
        return ORLOP_UNCERTAIN;
    return status;
}

static orlop_status loop_create(void *instance, struct orlop_call *call,
                                const struct orlop_volume_create *request,
                                struct orlop_volume_result *result)
{
    struct loop *loop = instance;
    POOL_ENTRY(entry);
    IMAGE(image);
    uint64_t bytes = 0;
    orlop_status status = devices_check_access(call);
    if (status == ORLOP_OK)
        status = volume_round_size(call, request->bytes, SIZE_UNIT, &bytes);
    if (status == ORLOP_OK)
        status = pool_entry_open(&loop->pool, call, POOL_ESTABLISH, request->name, &entry);
    if (status != ORLOP_OK)
        return status;

    status = image_open(call, &entry, O_RDONLY, &image);
    if (image.fd < 0
            ? status == ORLOP_NOT_FOUND
            : status == ORLOP_OK && image_bytes(&image) == 0 && image_is_unused(&entry, &image))
        status = make_volume(loop, call, request, bytes, &entry);
    else if (status == ORLOP_OK && image_bytes(&image) < bytes)
        status = orlop_fail(call, ORLOP_EXISTS, "%s exists already, with only %s", entry.path,
                            quantity_approximate(image_bytes(&image)).text);
    if (status != ORLOP_OK)
        return status;
    if ((image.fd >= 0 && fsync(image.fd) < 0) || fsync(entry.pool_fd) < 0)
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot sync %s: %m", entry.path);
    return pool_describe(call, &entry, loop_describe, result) == ORLOP_OK ? ORLOP_OK
                                                                          : ORLOP_UNCERTAIN;
}

orlop_status loop_require_detached(struct loop *loop, struct orlop_call *call,
                                   const struct image *image)
{
    const char *device = NULL;
    orlop_status status = devices_find(&loop->devices, call, image, &device);
    return device ? orlop_fail(call, ORLOP_IN_USE, "%s is still attached to %s: detach that first",
                               image->path, device)
                  : status;
}

static orlop_status loop_destroy(void *instance, struct orlop_call *call,
                                 const struct orlop_volume *volume)
{
    struct loop *loop = instance;
    POOL_ENTRY(entry);
    IMAGE(image);
    orlop_status status = open_volume(loop, call, volume->handle, O_RDONLY, &entry, &image);
    if (status == ORLOP_OK)
        status = loop_require_detached(loop, call, &image);
    return status == ORLOP_OK || status == ORLOP_NOT_FOUND ? loop_remove(call, &entry) : status;
}

/* Fails if the image is smaller than the volume. It is not grown back, since that would hide the
 * loss of data. */
static orlop_status require_whole(struct orlop_call *call, const struct orlop_volume *volume,
                                  const struct image *image)
{
    if (image_bytes(image) >= volume->bytes)
        return ORLOP_OK;
    return orlop_fail(call, ORLOP_FINAL,
                      "%s has only %s of the volume's %s: restore it. To go on with what is left, "
                      "or with an older copy, run \"truncate -s %" PRIu64 "\" on it",
                      image->path, quantity_approximate(image_bytes(image)).text,
                      quantity_approximate(volume->bytes).text, volume->bytes);
}

orlop_status loop_open_for_use(struct loop *loop, struct orlop_call *call,
                               const struct orlop_volume *volume, struct pool_entry *entry,
                               struct image *image)
{
    orlop_status status = open_volume(loop, call, volume->handle, O_RDWR, entry, image);
    if (status != ORLOP_OK && status != ORLOP_NOT_FOUND)
        return status;
    const struct image *present = status == ORLOP_OK ? image : NULL;
    struct stray stray;
    if (strays_find(&loop->strays, call, entry, present, &stray) != ORLOP_OK)
        return ORLOP_TRANSIENT;
    if (stray.number != NO_DEVICE)
        status = stray.only_copy && stray_is_saved(&stray, present) && fsync(entry->pool_fd) == 0
                     ? stray_release(call, &stray)
                     : stray_explain(call, &stray, entry, present);
    return status == ORLOP_OK ? require_whole(call, volume, image) : status;
}

static orlop_status loop_attach(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume,
                                struct orlop_volume_attached *result)
{
    struct loop *loop = instance;
    POOL_ENTRY(entry);
    IMAGE(image);
    image.unformatted = volume->flags & ORLOP_STATE_UNFORMATTED;
    orlop_status status = loop_open_for_use(loop, call, volume, &entry, &image);
    if (status == ORLOP_OK)
        status = image_set_unused(call, &entry, &image,
                                  image.unformatted && image_is_unused(&entry, &image));
    if (status != ORLOP_OK)
        return status;
    /* What a crash in the middle of a revert has left. */
    unlinkat(entry.pool_fd, image_draft(&entry).text, 0);
    image_refill(&loop->pool, entry.pool_fd, &image);
    int number = NO_DEVICE;
    status = devices_attach(&loop->devices, call, &image, &number);
    if (status == ORLOP_OK)
        status = strays_note(&loop->strays, call, &entry, &image, number);
    if (status != ORLOP_OK)
        return status;
    result->flags = image.thin ? ORLOP_ATTACHED_THIN : ORLOP_ATTACHED_PREALLOCATED;
    result->source = orlop_format(call, "%s", slot_node(number).text);
    return result->source ? ORLOP_OK : ORLOP_UNCERTAIN;
}

/* What is left of a volume whose image or pool may be gone. */
struct remains {
    /* Of reaching the image. `image` is NULL unless that is ORLOP_OK. */
    orlop_status status;
    const struct image *image;
    struct stray stray;
};

/* Fails only if it cannot tell whether the volume has a stray device. */
static orlop_status find_remains(struct loop *loop, struct orlop_call *call, const char *handle,
                                 bool open_image, struct pool_entry *entry, struct image *image,
                                 struct remains *found)
{
    orlop_status status = pool_entry_locate(&loop->pool, call, POOL_EXISTING, handle, entry);
    if (status == ORLOP_OK)
        status = open_image ? image_open(call, entry, O_RDONLY, image)
                            : image_examine(call, entry, image);
    *found = (struct remains){status, status == ORLOP_OK ? image : NULL, {.number = NO_DEVICE}};
    if (!entry->path)
        return status;
    return strays_find(&loop->strays, call, entry, found->image, &found->stray) == ORLOP_OK
               ? ORLOP_OK
               : ORLOP_TRANSIENT;
}

/* Works without the image's record, and even without the pool if the device is known: a failed pool
 * can be repaired only once its volumes are detached. */
static orlop_status loop_detach(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume)
{
    struct loop *loop = instance;
    POOL_ENTRY(entry);
    IMAGE(image);
    struct remains found;
    orlop_status status = find_remains(loop, call, volume->handle, true, &entry, &image, &found);
    if (status != ORLOP_OK)
        return status;
    status = found.status;
    if (found.stray.only_copy && !(volume->flags & ORLOP_STATE_DESTROYING) &&
        !(stray_is_saved(&found.stray, found.image) && fsync(entry.pool_fd) == 0))
        return stray_explain(call, &found.stray, &entry, found.image);
    if (found.stray.number != NO_DEVICE)
        status = stray_release(call, &found.stray);
    if (status == ORLOP_OK && found.image)
        status = devices_detach(&loop->devices, call, &image);
    if (status != ORLOP_OK && status != ORLOP_NOT_FOUND)
        return status;
    return strays_note(&loop->strays, call, &entry, &image, NO_DEVICE);
}

static orlop_status loop_expand(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume,
                                const struct orlop_volume_size *wanted,
                                struct orlop_volume_size *result)
{
    struct loop *loop = instance;
    POOL_ENTRY(entry);
    IMAGE(image);
    uint64_t bytes = 0;
    orlop_status status = volume_round_size(call, wanted->bytes, SIZE_UNIT, &bytes);
    if (status == ORLOP_OK)
        status = loop_open_for_use(loop, call, volume, &entry, &image);
    if (status == ORLOP_OK)
        status = image_grow(&loop->pool, call, entry.pool_fd, &image, bytes, loop->overcommit);
    if (status != ORLOP_OK)
        return status;
    result->bytes = image_bytes(&image);
    return devices_refresh(&loop->devices, call, &image);
}

static orlop_status loop_list(void *instance, struct orlop_call *call,
                              struct orlop_volume_list *list)
{
    struct loop *loop = instance;
    return pool_list(&loop->pool, call, loop_describe, list);
}

static orlop_status loop_capacity(void *instance, struct orlop_call *call,
                                  const struct orlop_volume_spec *spec,
                                  struct orlop_capacity *result)
{
    struct loop *loop = instance;
    AUTO_CLOSE int fd = -1;
    orlop_status status = devices_check_access(call);
    if (status == ORLOP_OK)
        status = pool_open(&loop->pool, call, POOL_EXISTING, &fd);
    if (status == ORLOP_OK)
        status = pool_capacity(&loop->pool, call, fd, result);
    if (status == ORLOP_OK && volume_spec_says(spec, "thin")) {
        result->total_bytes *= loop->overcommit;
        result->available_bytes *= loop->overcommit;
    }
    return status;
}

static orlop_status loop_spaces(void *instance, struct orlop_call *call,
                                struct orlop_space_list *list)
{
    struct loop *loop = instance;
    return pool_spaces(&loop->pool, call, list);
}

static orlop_status loop_adopt(void *instance, struct orlop_call *call,
                               const struct orlop_volume_adopt *request,
                               struct orlop_volume_result *result)
{
    struct loop *loop = instance;
    POOL_ENTRY(entry);
    orlop_status status =
        pool_entry_open(&loop->pool, call, POOL_EXISTING, request->handle, &entry);
    return status == ORLOP_OK ? pool_describe(call, &entry, loop_describe, result) : status;
}

static orlop_status loop_relabel(void *instance, struct orlop_call *call,
                                 const struct orlop_volume *volume, const char *label)
{
    struct loop *loop = instance;
    return pool_relabel(&loop->pool, call, volume->handle, label, loop_describe);
}

/* A block that was overwritten is counted twice until the next count, which matters only once the
 * pool runs short. */
static uint64_t owed_bytes(void *instance, int pool_fd)
{
    struct loop *loop = instance;
    uint64_t bytes = shortfalls_total(&loop->shortfalls, pool_fd);
    if (bytes == 0 || bytes < pool_unused_bytes(&loop->pool, pool_fd) / 2)
        return bytes;
    shortfalls_recount(&loop->shortfalls, pool_fd, false);
    return shortfalls_total(&loop->shortfalls, pool_fd);
}

static orlop_status loop_health(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume, struct orlop_health *result)
{
    struct loop *loop = instance;
    POOL_ENTRY(entry);
    IMAGE(image);
    struct remains found;
    orlop_status status = find_remains(loop, call, volume->handle, false, &entry, &image, &found);
    if (status != ORLOP_OK)
        return status;
    status = found.status;
    if (found.stray.only_copy ||
        (found.stray.number != NO_DEVICE && (found.image || status == ORLOP_NOT_FOUND))) {
        stray_explain(call, &found.stray, &entry, found.image);
        return volume_report_broken(call, found.image ? "StorageReplaced" : "StorageGone", result);
    }
    if (status == ORLOP_NOT_FOUND)
        return orlop_fail(call, status, "%s is gone: " VOLUME_GONE_ADVICE, entry.path);
    if (status != ORLOP_OK && volume->source)
        return orlop_fail(call, status, "%s; to repair its disk, unmount its volumes first",
                          call->host->error(call));
    if (status != ORLOP_OK)
        return status;
    result->image = entry.path;
    if (require_whole(call, volume, &image) != ORLOP_OK)
        return volume_report_broken(call, "StorageTruncated", result);
    uint64_t unbacked = image_shortfall(&image.status, image_bytes(&image));
    bool thin = text_equal(orlop_pair_get(volume->attributes, "thin"), "true");
    if (!thin && shortfalls_notice(&loop->shortfalls, entry.pool_fd, entry.file, unbacked) > 0) {
        owed_bytes(loop, entry.pool_fd);
        unbacked += shortfalls_notice(&loop->shortfalls, entry.pool_fd, entry.file, unbacked);
    }
    return pool_health(&loop->pool, call, entry.pool_fd, volume->source ? unbacked : 0, result);
}

/* Adds up what the volumes may still write that the pool has not set aside. */
struct promises {
    struct orlop_volume_list list;
    const struct pool *pool;
    uint64_t bytes;
};

static orlop_status add_promise(struct orlop_volume_list *list,
                                const struct orlop_volume_result *volume)
{
    struct promises *promises = CONTAINER_OF(list, struct promises, list);
    char path[PATH_MAX];
    struct stat file;
    snprintf(path, sizeof(path), "%s/%s" IMAGE_SUFFIX, promises->pool->path, volume->handle);
    if (stat(path, &file) == 0)
        promises->bytes += image_shortfall(&file, volume->bytes);
    return ORLOP_OK;
}

static void report_shortfalls(struct loop *loop, struct orlop_call *call, int pool_fd)
{
    struct shortfall worst;
    uint64_t bytes = shortfalls_total(&loop->shortfalls, pool_fd);
    uint64_t shared_bytes = 0;
    size_t count = shortfalls_worst(&loop->shortfalls, &worst, &shared_bytes);
    uint64_t unused = pool_unused_bytes(&loop->pool, pool_fd);
    const char *held = orlop_format(
        call, "%s of %s is held back for the blocks that volumes share with snapshots or copies",
        quantity_approximate(shared_bytes).text, loop->pool.path);
    if (held && shared_bytes > 0)
        call->host->finding(call, shared_bytes > unused ? ORLOP_FINDING_WARNING : ORLOP_FINDING_OK,
                            held,
                            shared_bytes > unused ? "other writers have taken some of that: make "
                                                    "room there, or delete snapshots"
                                                  : NULL);
    if (count == 0)
        return;
    const char *what = orlop_format(
        call,
        "%s/%s should be preallocated but is thin%s: %s is not set aside, and counts as taken",
        loop->pool.path, worst.file,
        count > 1 ? text_or(orlop_format(call, ", like %zu more", count - 1), "") : "",
        quantity_approximate(bytes - MIN(bytes, shared_bytes)).text);
    if (what)
        call->host->finding(call, ORLOP_FINDING_WARNING, what,
                            worst.hole_bytes > unused
                                ? "make room in the pool, and its blocks are allocated again"
                                : "the pool's filesystem does not reserve blocks: keep other "
                                  "writers off it, or move the pool to ext4 or xfs");
}

static void loop_doctor(void *instance, struct orlop_call *call)
{
    struct loop *loop = instance;
    tool_report(call, devices_check_access(call), ORLOP_FINDING_ERROR, "loop devices can be made");
    if (loop->devices.discards_pass)
        call->host->finding(call, ORLOP_FINDING_WARNING,
                            "this kernel cannot have a loop device refuse discards, so after "
                            "fstrim a preallocated volume is thin until it is refilled",
                            "use Linux 5.19 or later, or run no fstrim on the volumes");
    AUTO_CLOSE int fd = -1;
    if (pool_open(&loop->pool, call, POOL_EXISTING, &fd) == ORLOP_OK) {
        shortfalls_survey(&loop->shortfalls, fd);
        report_shortfalls(loop, call, fd);
        loop_report_snapshots(loop, call, fd);
    }
    struct promises promises = {{.size = sizeof(promises.list), .add = add_promise}, &loop->pool};
    if (!pool_doctor(&loop->pool, call) || loop_list(loop, call, &promises.list) != ORLOP_OK ||
        promises.bytes <= pool_unused_bytes(&loop->pool, fd))
        return;
    const char *what = orlop_format(call, "thin volumes may still write %s, more than %s has free",
                                    quantity_approximate(promises.bytes).text, loop->pool.path);
    if (what)
        call->host->finding(call, ORLOP_FINDING_WARNING, what,
                            "they fail when the pool fills: make room, or run fstrim on them");
}

static orlop_status loop_new(struct orlop_call *call, void **instance)
{
    int64_t overcommit = call->host->setting_number(call->context, "overcommit");
    if (overcommit < 1 || overcommit > MOST_OVERCOMMIT)
        return orlop_fail(call, ORLOP_INVALID, "overcommit must be from 1 to %d", MOST_OVERCOMMIT);
    int64_t max_pause = call->host->setting_number(call->context, "max_pause");
    if (max_pause <= 0 || max_pause > LONGEST_MAX_PAUSE)
        return orlop_fail(call, ORLOP_INVALID, "max_pause must be above 0 and at most 1h");
    AUTO_FREE struct loop *loop = calloc(1, sizeof(*loop));
    if (!loop)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    orlop_status status = pool_init(&loop->pool, call, IMAGE_SUFFIX);
    if (status != ORLOP_OK)
        return status;
    loop->overcommit = (uint64_t)overcommit;
    loop->max_pause = max_pause;
    devices_init(&loop->devices);
    strays_init(&loop->strays);
    shortfalls_init(&loop->shortfalls);
    loop->pool.owed_bytes = owed_bytes;
    loop->pool.owner = loop;
    *instance = TAKE(loop);
    return ORLOP_OK;
}

static orlop_status loop_start(void *instance, struct orlop_call *call)
{
    struct loop *loop = instance;
    return refiller_start(&loop->refiller, call, &loop->pool, &loop->shortfalls);
}

static void loop_stop(void *instance)
{
    struct loop *loop = instance;
    refiller_stop(&loop->refiller);
}

static void loop_free(void *instance)
{
    struct loop *loop = instance;
    devices_clear(&loop->devices);
    strays_clear(&loop->strays);
    shortfalls_clear(&loop->shortfalls);
    pool_clear(&loop->pool);
    free(loop);
}

static const struct orlop_setting settings[] = {
    POOL_SETTINGS,
    {"overcommit", ORLOP_SETTING_INTEGER, 0, "10",
     "a thin volume may gain this many times the pool's free space at once"},
    {"max_pause", ORLOP_SETTING_DURATION, 0, "10s",
     "the longest that a snapshot may hold a volume's writers"},
    {NULL},
};

static const struct orlop_setting parameters[] = {
    {"thin", ORLOP_SETTING_BOOLEAN, 0, "false",
     "take space only as it is written; the volume fails if the pool fills"},
    {NULL},
};

static const struct orlop_volume_ops volume_ops = {
    .size = sizeof(volume_ops),
    .form = ORLOP_FORM_DEVICE,
    .parameters = parameters,
    .claims = loop_claims,
    .create = loop_create,
    .destroy = loop_destroy,
    .attach = loop_attach,
    .detach = loop_detach,
    .expand = loop_expand,
    .list = loop_list,
    .capacity = loop_capacity,
    .adopt = loop_adopt,
    .flags = ORLOP_POOL_REMEMBERS_USE,
    .relabel = loop_relabel,
    .health = loop_health,
    .snapshot_cut = loop_snapshot_cut,
    .snapshot_finish = loop_snapshot_finish,
    .snapshot_find = loop_snapshot_find,
    .snapshot_list = loop_snapshot_list,
    .snapshot_destroy = loop_snapshot_destroy,
    .restore = loop_restore,
    .revert = loop_revert,
    .spaces = loop_spaces,
};

ORLOP_PLUGIN(.name = "loop", .summary = "volumes in files, attached as loop devices",
             .version = ORLOP_VERSION, .threads = ORLOP_THREADS_CONCURRENT, .settings = settings,
             .create = loop_new, .start = loop_start, .stop = loop_stop, .destroy = loop_free,
             .doctor = loop_doctor, .volume = &volume_ops);
