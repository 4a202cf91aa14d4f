/* Snapshots, which are images too, and the volumes that are made from them. */
#include "loop.h"
#include "reflink.h"
#include "support/block/extents.h"

#include "support/base/text.h"
#include "support/block/pool_snapshot.h"
#include "support/kube/quantity.h"

#include <fcntl.h>

/* Whether a cut of the volume would fit. Each block that a preallocated one newly shares needs room
 * for when it is overwritten; and a copy needs its room at once. */
static orlop_status check_room_to_cut(struct loop *loop, struct orlop_call *call,
                                      const struct pool_entry *entry, const struct image *image,
                                      bool shares)
{
    struct extent_sums sums = {0};
    pool_drop_spare_blocks(entry->pool_fd);
    if (shares && !image->thin && extents_sum(image->fd, image_bytes(image), &sums))
        shortfalls_note_shared(&loop->shortfalls, entry->pool_fd, entry->file, sums.shared_bytes);
    uint64_t bytes = shares ? sums.written_bytes - sums.written_shared_bytes : copy_size(image);
    orlop_status status = pool_check_room(&loop->pool, call, entry->pool_fd, MAX(bytes, MIB), 1);
    if (status != ORLOP_NO_SPACE)
        return status;
    return orlop_fail(call, status, "the snapshot does not fit, since it %s: %s",
                      shares ? "needs room for the volume to be overwritten" : "is a copy",
                      call->host->error(call));
}

/* Counts the blocks that the image shares now. Fails if the pool cannot hold that much back. */
static orlop_status hold_back(struct loop *loop, struct orlop_call *call,
                              const struct pool_entry *entry)
{
    uint64_t bytes = image_shared_bytes(entry->pool_fd, entry->file);
    shortfalls_note_shared(&loop->shortfalls, entry->pool_fd, entry->file, bytes);
    if (bytes == 0 || pool_check_room(&loop->pool, call, entry->pool_fd, 1, 1) == ORLOP_OK)
        return ORLOP_OK;
    return orlop_fail(call, ORLOP_NO_SPACE,
                      "the pool %s cannot hold back the %s that %s would share, and need when it "
                      "is overwritten: make room",
                      loop->pool.path, quantity_approximate(bytes).text, entry->file);
}

orlop_status loop_snapshot_cut(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume, struct orlop_cut *cut,
                               UNUSED struct orlop_snapshot *result)
{
    struct loop *loop = instance;
    POOL_ENTRY(entry);
    POOL_ENTRY(place);
    IMAGE(image);
    IMAGE(snapshot);
    orlop_status status = loop_open_for_use(loop, call, volume, &entry, &image);
    bool shares = status == ORLOP_OK && reflink_works(entry.pool_fd);
    if (status == ORLOP_OK)
        status = check_room_to_cut(loop, call, &entry, &image, shares);
    if (status == ORLOP_OK)
        status = pool_snapshot_locate(&loop->pool, call, POOL_ESTABLISH, cut->name, &place);
    if (status == ORLOP_OK)
        status =
            pool_entry_update(call, &place,
                              json_pack("{sI sI sn}", "bytes", (json_int_t)image_bytes(&image),
                                        "sectorSize", (json_int_t)image.sector_bytes, "label"));
    if (status == ORLOP_OK)
        status = image_create_like(call, &place, place.file, &image, &snapshot);
    if (status != ORLOP_OK)
        return status;
    const struct transfer transfer = {call, &image, &snapshot};
    if (ftruncate(snapshot.fd, image.status.st_size) < 0)
        return transfer_fail(&transfer);
    if (!shares)
        return copy_cut(&transfer, cut, loop->max_pause);
    status = reflink_cut(&transfer, cut, loop->max_pause);
    return status == ORLOP_OK ? hold_back(loop, call, &entry) : status;
}

static orlop_status open_snapshot(struct loop *loop, struct orlop_call *call, const char *name,
                                  struct pool_entry *place, struct image *snapshot,
                                  struct orlop_snapshot *result)
{
    orlop_status status = pool_snapshot_open(&loop->pool, call, name, place, result);
    return status == ORLOP_OK ? image_open(call, place, O_RDONLY, snapshot) : status;
}

/* The same for one that is to be read: it must be finished, and whole. */
static orlop_status open_source(struct loop *loop, struct orlop_call *call, const char *name,
                                struct pool_entry *place, struct image *snapshot)
{
    struct orlop_snapshot found = {.size = sizeof(found)};
    orlop_status status = open_snapshot(loop, call, name, place, snapshot, &found);
    if (status == ORLOP_OK && !found.label)
        return orlop_fail(call, ORLOP_NOT_FOUND, "%s was never finished", place->path);
    if (status == ORLOP_OK && image_bytes(snapshot) != found.bytes)
        return orlop_fail(call, ORLOP_FINAL, "%s has %s, but was cut with %s: restore that file",
                          place->path, quantity_approximate(image_bytes(snapshot)).text,
                          quantity_approximate(found.bytes).text);
    return status;
}

/* A copy is not read again soon, so it leaves the page cache to others. */
static bool settle(const struct image *image)
{
    if (fsync(image->fd) < 0)
        return false;
    posix_fadvise(image->fd, 0, 0, POSIX_FADV_DONTNEED);
    return true;
}

orlop_status loop_snapshot_finish(void *instance, struct orlop_call *call, const char *name,
                                  const char *label)
{
    POOL_ENTRY(place);
    IMAGE(snapshot);
    struct orlop_snapshot found = {.size = sizeof(found)};
    orlop_status status = open_snapshot(instance, call, name, &place, &snapshot, &found);
    if (status != ORLOP_OK)
        return status;
    fchmod(snapshot.fd, 0400);
    if (!settle(&snapshot) || fsync(place.pool_fd) < 0)
        return orlop_fail(call, ORLOP_FINAL, "cannot sync %s: %m", place.path);
    return pool_snapshot_label(call, &place, label);
}

orlop_status loop_snapshot_find(void *instance, struct orlop_call *call, const char *name,
                                int32_t measure, struct orlop_snapshot *result)
{
    struct loop *loop = instance;
    POOL_ENTRY(place);
    IMAGE(snapshot);
    if (!measure)
        return pool_snapshot_open(&loop->pool, call, name, &place, result);
    orlop_status status = open_snapshot(loop, call, name, &place, &snapshot, result);
    if (status != ORLOP_OK)
        return status;
    pool_drop_spare_blocks(place.pool_fd);
    struct extent_sums sums = {0};
    uint64_t taken = (uint64_t)snapshot.status.st_blocks * S_BLKSIZE;
    if (pool_may_share(place.pool_fd) && extents_sum(snapshot.fd, image_bytes(&snapshot), &sums))
        taken = sums.written_bytes;
    result->flags |= ORLOP_SNAPSHOT_MEASURED;
    result->shared_bytes = sums.written_shared_bytes;
    result->own_bytes = taken - sums.written_shared_bytes;
    return ORLOP_OK;
}

orlop_status loop_snapshot_list(void *instance, struct orlop_call *call,
                                struct orlop_snapshot_list *list)
{
    struct loop *loop = instance;
    return pool_snapshot_list(&loop->pool, call, list);
}

orlop_status loop_snapshot_destroy(void *instance, struct orlop_call *call, const char *name)
{
    struct loop *loop = instance;
    POOL_ENTRY(place);
    IMAGE(snapshot);
    orlop_status status = pool_snapshot_locate(&loop->pool, call, POOL_EXISTING, name, &place);
    if (status != ORLOP_OK)
        return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
    status = image_open(call, &place, O_RDWR, &snapshot);
    if (status == ORLOP_NOT_FOUND && !place.record)
        return ORLOP_OK;
    if (status == ORLOP_OK)
        status = loop_require_detached(loop, call, &snapshot);
    if (status == ORLOP_OK || status == ORLOP_NOT_FOUND)
        status = loop_remove(call, &place);
    AUTO_CLOSE int pool_fd = -1;
    if (status == ORLOP_OK && snapshot.fd >= 0 &&
        pool_open(&loop->pool, call, POOL_EXISTING, &pool_fd) == ORLOP_OK) {
        pool_drop_spare_blocks(pool_fd);
        image_free_removed(&snapshot);
        shortfalls_recount(&loop->shortfalls, pool_fd, true);
    }
    return status;
}

/* Fills a draft with the snapshot's content, and then puts it in the image's place in one step. */
static orlop_status fill_and_install(struct loop *loop, const struct pool_entry *entry,
                                     const struct transfer *transfer)
{
    struct orlop_call *call = transfer->call;
    bool shares = reflink_works(entry->pool_fd);
    /* A preallocated draft has its room already. */
    orlop_status status =
        shares || !transfer->target->thin
            ? ORLOP_OK
            : pool_check_room(&loop->pool, call, entry->pool_fd, copy_size(transfer->source), 1);
    if (status == ORLOP_OK)
        status = shares ? reflink_image(transfer) : copy_image(transfer);
    if (status != ORLOP_OK)
        return status;
    if (!settle(transfer->target) ||
        renameat(entry->pool_fd, image_draft(entry).text, entry->pool_fd, entry->file) < 0)
        return transfer_fail(transfer);
    if (fsync(entry->pool_fd) < 0)
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot sync %s: %m", entry->path);
    return ORLOP_OK;
}

static orlop_status make_copy(struct loop *loop, struct orlop_call *call,
                              const struct orlop_volume_create *request, const char *name,
                              struct pool_entry *entry)
{
    POOL_ENTRY(place);
    IMAGE(snapshot);
    IMAGE(draft);
    uint64_t bytes = 0;
    bool scratch = request->spec->flags & ORLOP_SPEC_SCRATCH;
    bool thin = scratch || volume_spec_says(request->spec, "thin");
    orlop_status status = open_source(loop, call, name, &place, &snapshot);
    if (status == ORLOP_OK)
        status =
            volume_round_size(call, MAX(request->bytes, image_bytes(&snapshot)), SIZE_UNIT, &bytes);
    if (status == ORLOP_OK)
        status = pool_entry_update(
            call, entry,
            json_pack("{so sb sI sb}", "label", json_from_text(request->label), "thin", thin,
                      "sectorSize", (json_int_t)snapshot.sector_bytes, "unused", false));
    if (status == ORLOP_OK)
        status = image_create_like(call, entry, image_draft(entry).text, &snapshot, &draft);
    draft.thin = thin;
    /* Its size promises nothing, so it is not held against the pool's room. */
    if (status == ORLOP_OK && scratch &&
        (ftruncate(draft.fd, (off_t)bytes) < 0 || fstat(draft.fd, &draft.status) < 0))
        status = transfer_fail(&(struct transfer){call, &snapshot, &draft});
    if (status == ORLOP_OK)
        status = image_grow(&loop->pool, call, entry->pool_fd, &draft, bytes, loop->overcommit);
    if (status == ORLOP_OK && !thin && image_shortfall(&draft.status, bytes) > 0)
        status = pool_entry_update(call, entry, json_pack("{sb}", "unreserved", true));
    if (status == ORLOP_OK)
        status = fill_and_install(loop, entry, &(struct transfer){call, &snapshot, &draft});
    return status == ORLOP_OK ? hold_back(loop, call, entry) : status;
}

orlop_status loop_restore(void *instance, struct orlop_call *call,
                          const struct orlop_volume_create *request, const char *snapshot,
                          struct orlop_volume_result *result)
{
    struct loop *loop = instance;
    POOL_ENTRY(entry);
    IMAGE(image);
    orlop_status status = devices_check_access(call);
    if (status == ORLOP_OK)
        status = pool_entry_open(&loop->pool, call, POOL_EXISTING, request->name, &entry);
    if (status != ORLOP_OK)
        return status;
    status = image_open(call, &entry, O_RDONLY, &image);
    if (image.fd < 0 && status == ORLOP_NOT_FOUND) {
        status = make_copy(loop, call, request, snapshot, &entry);
        if (status != ORLOP_OK && loop_remove(call, &entry) != ORLOP_OK)
            return ORLOP_UNCERTAIN;
    } else if (status == ORLOP_OK && image_bytes(&image) < request->bytes) {
        return orlop_fail(call, ORLOP_EXISTS, "%s exists already, with only %s", entry.path,
                          quantity_approximate(image_bytes(&image)).text);
    } else if (status == ORLOP_OK && fsync(entry.pool_fd) < 0) {
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot sync %s: %m", entry.path);
    }
    if (status != ORLOP_OK)
        return status;
    return pool_describe(call, &entry, loop_describe, result) == ORLOP_OK ? ORLOP_OK
                                                                          : ORLOP_UNCERTAIN;
}

/* The draft gets the rest of its blocks only once the old image has given them up. So where blocks
 * are shared, a revert needs no room. */
orlop_status loop_revert(void *instance, struct orlop_call *call, const struct orlop_volume *volume,
                         const char *snapshot)
{
    struct loop *loop = instance;
    POOL_ENTRY(entry);
    POOL_ENTRY(place);
    IMAGE(image);
    IMAGE(source);
    IMAGE(draft);
    const struct transfer transfer = {call, &source, &draft};
    orlop_status status = loop_open_for_use(loop, call, volume, &entry, &image);
    if (status == ORLOP_OK)
        status = loop_require_detached(loop, call, &image);
    if (status == ORLOP_OK)
        status = open_source(loop, call, snapshot, &place, &source);
    if (status == ORLOP_OK)
        status = image_create_like(call, &entry, image_draft(&entry).text, &source, &draft);
    if (status != ORLOP_OK)
        return status;
    draft.thin = true;
    status = ftruncate(draft.fd, MAX(image.status.st_size, source.status.st_size)) == 0
                 ? fill_and_install(loop, &entry, &transfer)
                 : transfer_fail(&transfer);
    if (status != ORLOP_OK) {
        unlinkat(entry.pool_fd, image_draft(&entry).text, 0);
        return status;
    }
    draft.thin = image.thin;
    shortfalls_note_shared(&loop->shortfalls, entry.pool_fd, entry.file,
                           image_shared_bytes(entry.pool_fd, entry.file));
    image_free_removed(&image);
    image_refill(&loop->pool, entry.pool_fd, &draft);
    return ORLOP_OK;
}

void loop_report_snapshots(const struct loop *loop, struct orlop_call *call, int pool_fd)
{
    const char *what =
        reflink_works(pool_fd)
            ? orlop_format(call, "snapshots in %s share blocks with their volumes (reflinks)",
                           loop->pool.path)
            : orlop_format(call,
                           "snapshots in %s are copies, since it has no reflinks: a mounted volume "
                           "is paused while it is copied, for at most %g s",
                           loop->pool.path, (double)loop->max_pause / (double)ORLOP_SECOND);
    if (what)
        call->host->finding(call, ORLOP_FINDING_OK, what, NULL);
}
