#include "support/block/pool_snapshot.h"

#include "support/base/file.h"
#include "support/block/volume.h"

#include <sys/stat.h>

/* No volume's name starts with a dot. */
#define SNAPSHOTS ".snapshots"

static orlop_status open_folder(const struct pool *pool, struct orlop_call *call, enum pool_use use,
                                int *fd)
{
    AUTO_CLOSE int pool_fd = -1;
    orlop_status status = pool_open(pool, call, use, &pool_fd);
    if (status != ORLOP_OK)
        return status;
    if (use == POOL_ESTABLISH &&
        ((mkdirat(pool_fd, SNAPSHOTS, 0700) < 0 && errno != EEXIST) || fsync(pool_fd) < 0))
        return orlop_fail(call, errno == ENOSPC ? ORLOP_NO_SPACE : ORLOP_FINAL,
                          "cannot make %s/" SNAPSHOTS ": %m", pool->path);
    *fd = openat(pool_fd, SNAPSHOTS, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (*fd < 0 && errno == ENOENT)
        return orlop_fail(call, ORLOP_NOT_FOUND, "the pool %s has no snapshots", pool->path);
    return *fd < 0
               ? orlop_fail(call, ORLOP_TRANSIENT, "cannot open %s/" SNAPSHOTS ": %m", pool->path)
               : ORLOP_OK;
}

static const char *folder_path(const struct pool *pool, struct orlop_call *call)
{
    return orlop_format(call, "%s/" SNAPSHOTS, pool->path);
}

orlop_status pool_snapshot_locate(const struct pool *pool, struct orlop_call *call,
                                  enum pool_use use, const char *name, struct pool_entry *entry)
{
    orlop_status status = volume_check_name(call, name);
    if (status == ORLOP_OK)
        status = pool_entry_name(pool, call, folder_path(pool, call), name, entry);
    if (status == ORLOP_OK)
        status = open_folder(pool, call, use, &entry->pool_fd);
    return status == ORLOP_OK ? pool_entry_read(call, entry) : status;
}

static orlop_status describe(struct orlop_call *call, const struct pool_entry *entry,
                             struct orlop_snapshot *result)
{
    struct stat storage;
    if (fstatat(entry->pool_fd, entry->file, &storage, AT_SYMLINK_NOFOLLOW) < 0)
        return orlop_fail(call, errno == ENOENT ? ORLOP_NOT_FOUND : ORLOP_TRANSIENT,
                          "cannot find the snapshot %s: %m", entry->path);
    const char *label = json_text_at(entry->record, "label");
    result->name = orlop_format(call, "%s", entry->name);
    result->label = label ? orlop_format(call, "%s", label) : NULL;
    result->bytes = (uint64_t)MAX(json_integer_at(entry->record, "bytes", 0), 0);
    return !result->name || (label && !result->label) ? ORLOP_TRANSIENT : ORLOP_OK;
}

orlop_status pool_snapshot_open(const struct pool *pool, struct orlop_call *call, const char *name,
                                struct pool_entry *entry, struct orlop_snapshot *result)
{
    orlop_status status = pool_snapshot_locate(pool, call, POOL_EXISTING, name, entry);
    return status == ORLOP_OK ? describe(call, entry, result) : status;
}

orlop_status pool_snapshot_label(struct orlop_call *call, struct pool_entry *entry,
                                 const char *label)
{
    return pool_entry_update(call, entry, json_pack("{so}", "label", json_from_text(label)));
}

static orlop_status list_one(void *data, struct orlop_call *call, const struct pool_entry *entry)
{
    struct orlop_snapshot_list *list = data;
    struct orlop_snapshot result = {.size = sizeof(result)};
    orlop_status status = describe(call, entry, &result);
    return status == ORLOP_OK ? list->add(list, &result) : status;
}

orlop_status pool_snapshot_list(const struct pool *pool, struct orlop_call *call,
                                struct orlop_snapshot_list *list)
{
    AUTO_CLOSE int fd = -1;
    orlop_status status = open_folder(pool, call, POOL_EXISTING, &fd);
    if (status == ORLOP_OK)
        return pool_entries_visit(pool, call, fd, folder_path(pool, call), list_one, list);
    return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
}
