#include "folder.h"

#include "quota.h"

#include "support/block/tree.h"
#include "support/block/volume.h"

#include <fcntl.h>
#include <inttypes.h>

uint64_t folder_bytes(const struct pool_entry *entry)
{
    return (uint64_t)MAX(json_integer_at(entry->record, "bytes", 0), 0);
}

uint32_t folder_project(const struct pool_entry *entry)
{
    return (uint32_t)json_integer_at(entry->record, "project", 0);
}

orlop_status folder_require(struct orlop_call *call, const struct pool_entry *entry)
{
    struct stat folder;
    if (fstatat(entry->pool_fd, entry->file, &folder, AT_SYMLINK_NOFOLLOW) < 0)
        return orlop_fail(call, errno == ENOENT ? ORLOP_NOT_FOUND : ORLOP_TRANSIENT,
                          "cannot find %s: %m", entry->path);
    if (!S_ISDIR(folder.st_mode))
        return orlop_fail(call, ORLOP_NOT_FOUND, "%s is not a folder", entry->path);
    return ORLOP_OK;
}

static bool is_in_project(const struct pool_entry *entry)
{
    AUTO_CLOSE int fd = tree_open(entry->pool_fd, entry->file);
    return fd >= 0 && quota_is_assigned(fd, folder_project(entry));
}

orlop_status folder_describe(struct orlop_call *call, const struct pool_entry *entry,
                             struct orlop_volume_result *result)
{
    orlop_status status = folder_require(call, entry);
    uint32_t project = folder_project(entry);
    result->bytes = folder_bytes(entry);
    bool enforced = project && quota_is_enforced(entry->pool_fd) && is_in_project(entry);
    result->flags = enforced ? 0 : ORLOP_VOLUME_UNENFORCED;
    if (status != ORLOP_OK || !project)
        return status;
    return volume_add_attribute(call, result, "project", orlop_format(call, "%" PRIu32, project));
}

orlop_status folder_apply_limit(struct orlop_call *call, const struct pool_entry *entry)
{
    uint32_t project = folder_project(entry);
    if (!project)
        return ORLOP_OK;
    if (!quota_is_enforced(entry->pool_fd))
        orlop_log(call->context, ORLOP_LOG_WARNING,
                  "the size of %s is no longer enforced: mount its filesystem with prjquota",
                  entry->path);
    else if (!quota_set_limit(entry->pool_fd, project, folder_bytes(entry)))
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot set the quota of %s: %m", entry->path);
    else if (!is_in_project(entry))
        orlop_log(call->context, ORLOP_LOG_WARNING,
                  "the size of %s is no longer enforced: it has left the project %" PRIu32
                  ", as a copy does; put it back with xfs_quota or chattr",
                  entry->path, project);
    return ORLOP_OK;
}

orlop_status folder_record(const struct pool *pool, struct orlop_call *call, const char *label,
                           uint64_t bytes, struct pool_entry *entry)
{
    uint32_t project = 0;
    orlop_status status = pool_check_room(pool, call, entry->pool_fd, bytes, 1);
    if (status != ORLOP_OK)
        return status;
    if (quota_is_enforced(entry->pool_fd) && !quota_pick_project(entry->pool_fd, &project))
        return orlop_fail(call, ORLOP_FINAL, "cannot pick a project for %s: %m", entry->path);
    return pool_entry_update(call, entry,
                             json_pack("{so sI sI}", "label", json_from_text(label), "bytes",
                                       (json_int_t)bytes, "project", (json_int_t)project));
}

orlop_status folder_make_ready(struct orlop_call *call, const struct pool_entry *entry)
{
    bool made = mkdirat(entry->pool_fd, entry->file, 0755) == 0;
    AUTO_CLOSE int fd = made || errno == EEXIST ? tree_open(entry->pool_fd, entry->file) : -1;
    uint32_t project = folder_project(entry);
    /* The mode is that of a new filesystem's root, whatever the agent's umask. */
    if (fd < 0 || (made && fchmod(fd, 0755) < 0) || (project && !quota_assign(fd, project)) ||
        fsync(fd) < 0 || fsync(entry->pool_fd) < 0)
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot make %s: %m", entry->path);
    return folder_apply_limit(call, entry);
}
