#include "draft.h"

#include "folder.h"
#include "holders.h"
#include "quota.h"
#include "snapshots.h"

#include "support/block/tree.h"
#include "support/block/volume.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/syscall.h>

struct draft_name {
    char text[sizeof(".draft-") + VOLUME_NAME_MAX];
};

/* No volume's name starts with a dot. */
static struct draft_name draft_name(const struct pool_entry *volume)
{
    struct draft_name name;
    snprintf(name.text, sizeof(name.text), ".draft-%s", volume->name);
    return name;
}

orlop_status draft_remove(struct orlop_call *call, const struct pool_entry *volume)
{
    struct stat draft;
    const struct draft_name name = draft_name(volume);
    if (fstatat(volume->pool_fd, name.text, &draft, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT)
        return ORLOP_OK;
    const char *path = orlop_format(call, "%s/%s", volume->folder, name.text);
    return path ? tree_remove(call, volume->pool_fd, name.text, path) : ORLOP_TRANSIENT;
}

/* The draft is in the volume's project, so that each file is born into it. For as long as the old
 * files are there too, and for a snapshot of an overfull volume, the limit must not hold. */
static bool enter_project(const struct pool_entry *volume, int fd)
{
    uint32_t project = folder_project(volume);
    if (!project)
        return true;
    bool assigned = quota_assign(fd, project);
    return !quota_is_enforced(fd) || (assigned && quota_set_limit(fd, project, 0));
}

/* The caller closes `work_fd` in any case. */
static orlop_status prepare(const struct pool *pool, struct orlop_call *call,
                            const struct pool_entry *volume, const char *snapshot, int *work_fd)
{
    AUTO_CLOSE int snapshot_fd = -1;
    const char *path = NULL;
    const struct draft_name name = draft_name(volume);
    orlop_status status = snapshot_open(pool, call, snapshot, &snapshot_fd, &path);
    if (status != ORLOP_OK)
        return status;
    if (draft_remove(call, volume) != ORLOP_OK)
        return call->host->cancelled(call) ? ORLOP_CANCELLED : ORLOP_FINAL;
    if (mkdirat(volume->pool_fd, name.text, 0700) == 0)
        *work_fd = tree_open(volume->pool_fd, name.text);
    if (*work_fd < 0 || !enter_project(volume, *work_fd))
        return orlop_fail(call, errno == ENOSPC ? ORLOP_NO_SPACE : ORLOP_FINAL,
                          "cannot make a draft of %s: %m", volume->path);
    struct copy copy = {call, pool, volume->pool_fd, snapshot_fd, COPY_FILES, path, *work_fd};
    status = copy_tree(&copy);
    return status == ORLOP_OK ? copy_commit(&copy) : status;
}

static orlop_status put_in_place(struct orlop_call *call, const struct pool_entry *volume,
                                 int work_fd, unsigned flags)
{
    struct stat top;
    if (fstatat(work_fd, COPY_FILES, &top, AT_SYMLINK_NOFOLLOW) < 0 ||
        syscall(SYS_renameat2, work_fd, COPY_FILES, volume->pool_fd, volume->file, flags) < 0) {
        const char *advice = errno == EINVAL  ? "; its filesystem cannot swap two folders, so make "
                                                "a new claim from the snapshot"
                             : errno == EXDEV ? "; take the pool's folder out of its quota project"
                                              : "";
        return orlop_fail(call, ORLOP_FINAL, "cannot put the copy at %s: %m%s", volume->path,
                          advice);
    }
    /* xfs takes a folder that it swaps for modified. */
    utimensat(volume->pool_fd, volume->file, (struct timespec[]){top.st_atim, top.st_mtim},
              AT_SYMLINK_NOFOLLOW);
    return fsync(volume->pool_fd) == 0 && fsync(work_fd) == 0
               ? ORLOP_OK
               : orlop_fail(call, ORLOP_UNCERTAIN, "cannot save %s: %m", volume->path);
}

orlop_status draft_restore(const struct pool *pool, struct orlop_call *call,
                           const struct pool_entry *volume, const char *snapshot)
{
    AUTO_CLOSE int work_fd = -1;
    orlop_status status = prepare(pool, call, volume, snapshot, &work_fd);
    return status == ORLOP_OK ? put_in_place(call, volume, work_fd, 0) : status;
}

orlop_status draft_revert(const struct pool *pool, struct orlop_call *call,
                          const struct pool_entry *volume, const char *snapshot)
{
    AUTO_CLOSE int work_fd = -1;
    orlop_status status = holders_check(call, volume);
    if (status == ORLOP_OK)
        status = prepare(pool, call, volume, snapshot, &work_fd);
    /* The old folder may have left its project. If this fails, the swap says so. */
    if (status == ORLOP_OK && folder_project(volume))
        quota_admit_any(work_fd);
    /* Again, since the copy may have taken long. */
    if (status == ORLOP_OK)
        status = holders_check(call, volume);
    return status == ORLOP_OK ? put_in_place(call, volume, work_fd, RENAME_EXCHANGE) : status;
}
