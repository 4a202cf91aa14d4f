#include "snapshots.h"

#include "folder.h"
#include "holders.h"

#include "support/block/tree.h"
#include "support/time/clock.h"

#include <fcntl.h>

#define MEASURING_TIME (10 * ORLOP_SECOND)

/* The folder comes before its record, so that whatever a crash leaves is listed. */
static orlop_status begin(const struct pool *pool, struct orlop_call *call, const char *name,
                          uint64_t bytes, int *work_fd)
{
    POOL_ENTRY(entry);
    orlop_status status = pool_snapshot_locate(pool, call, POOL_ESTABLISH, name, &entry);
    if (status != ORLOP_OK)
        return status;
    if (mkdirat(entry.pool_fd, entry.file, 0700) == 0)
        *work_fd = tree_open(entry.pool_fd, entry.file);
    if (*work_fd < 0)
        return orlop_fail(call, errno == ENOSPC ? ORLOP_NO_SPACE : ORLOP_FINAL,
                          "cannot make %s: %m", entry.path);
    return pool_entry_update(call, &entry,
                             json_pack("{sI sn}", "bytes", (json_int_t)bytes, "label"));
}

orlop_status snapshot_cut(const struct pool *pool, struct orlop_call *call,
                          const struct pool_entry *volume, struct orlop_cut *cut,
                          struct orlop_snapshot *result)
{
    AUTO_CLOSE int work_fd = -1;
    orlop_status status = begin(pool, call, cut->name, folder_bytes(volume), &work_fd);
    struct copy copy = {call,         pool,         volume->pool_fd, volume->pool_fd,
                        volume->file, volume->path, work_fd};
    /* A pause that only flushes gains nothing: the copy reads what the writers would. */
    bool held = (cut->flags & ORLOP_CUT_STILL) && !(cut->flags & ORLOP_CUT_IDLE);
    if (status == ORLOP_OK && held)
        status = cut->pause(cut, 0);
    if (status == ORLOP_OK)
        status = copy_tree(&copy);
    if (status == ORLOP_OK && held)
        status = cut->resume(cut);
    result->flags = cut->flags & ORLOP_CUT_STILL ? 0 : ORLOP_SNAPSHOT_BY_FILE;
    return status == ORLOP_OK ? copy_commit(&copy) : status;
}

static orlop_status open_whole(const struct pool *pool, struct orlop_call *call, const char *name,
                               struct pool_entry *entry, int *fd)
{
    struct orlop_snapshot found = {.size = sizeof(found)};
    struct stat files;
    orlop_status status = pool_snapshot_open(pool, call, name, entry, &found);
    if (status != ORLOP_OK)
        return status;
    *fd = tree_open(entry->pool_fd, entry->file);
    if (*fd >= 0 && fstatat(*fd, COPY_FILES, &files, AT_SYMLINK_NOFOLLOW) == 0)
        return ORLOP_OK;
    return orlop_fail(call, errno == ENOENT ? ORLOP_NOT_FOUND : ORLOP_TRANSIENT,
                      "cannot find the files of the snapshot %s: %m", entry->path);
}

orlop_status snapshot_open(const struct pool *pool, struct orlop_call *call, const char *name,
                           int *fd, const char **path)
{
    POOL_ENTRY(entry);
    orlop_status status = open_whole(pool, call, name, &entry, fd);
    if (status != ORLOP_OK)
        return status;
    if (!json_text_at(entry.record, "label"))
        return orlop_fail(call, ORLOP_NOT_FOUND, "the snapshot %s is not whole", entry.path);
    *path = orlop_format(call, "%s/" COPY_FILES, entry.path);
    return *path ? ORLOP_OK : ORLOP_TRANSIENT;
}

/* Its files are durable once they have their name. */
orlop_status snapshot_finish(const struct pool *pool, struct orlop_call *call, const char *name,
                             const char *label)
{
    POOL_ENTRY(entry);
    AUTO_CLOSE int fd = -1;
    orlop_status status = open_whole(pool, call, name, &entry, &fd);
    return status == ORLOP_OK ? pool_snapshot_label(call, &entry, label) : status;
}

orlop_status snapshot_find(const struct pool *pool, struct orlop_call *call, const char *name,
                           bool measure, struct orlop_snapshot *result)
{
    POOL_ENTRY(entry);
    orlop_status status = pool_snapshot_open(pool, call, name, &entry, result);
    struct tree_count count = {.deadline = MIN(call->deadline, clock_monotonic() + MEASURING_TIME),
                               .find_shared = true};
    if (status == ORLOP_OK && measure && tree_count(entry.path, &count) && !count.partial) {
        result->flags |= ORLOP_SNAPSHOT_MEASURED;
        result->shared_bytes = MIN(count.shared_bytes, count.bytes);
        result->own_bytes = count.bytes - result->shared_bytes;
    }
    return status;
}

/* The record goes first, durably, so that a half-removed snapshot has no label. */
orlop_status snapshot_destroy(const struct pool *pool, struct orlop_call *call, const char *name)
{
    POOL_ENTRY(entry);
    orlop_status status = pool_snapshot_locate(pool, call, POOL_EXISTING, name, &entry);
    if (status != ORLOP_OK)
        return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
    status = folder_require(call, &entry);
    if (status == ORLOP_OK)
        status = holders_check(call, &entry);
    if (status == ORLOP_OK || status == ORLOP_NOT_FOUND)
        status = pool_entry_forget(call, &entry);
    if (status == ORLOP_OK)
        status = tree_remove(call, entry.pool_fd, entry.file, entry.path);
    if (status == ORLOP_OK && fsync(entry.pool_fd) < 0)
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot remove %s: %m", entry.path);
    return status;
}
