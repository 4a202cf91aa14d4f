#include "node/mountpoint.h"

#include "support/base/file.h"

#include <libgen.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

/* This unusual mode marks a folder as made by the agent. mkdir() sets it, so no crash can leave the
 * folder unmarked. */
#define OWN_FOLDER_MODE 01500

/* Succeeds too on a filesystem that has no immutable flag. */
static bool set_immutable(int fd, bool immutable)
{
    int flags = 0;
    if (ioctl(fd, FS_IOC_GETFLAGS, &flags) < 0)
        return errno == ENOTTY || errno == EOPNOTSUPP || errno == EINVAL;
    int wanted = immutable ? flags | FS_IMMUTABLE_FL : flags & ~FS_IMMUTABLE_FL;
    return wanted == flags || ioctl(fd, FS_IOC_SETFLAGS, &wanted) == 0 || errno == EOPNOTSUPP;
}

static bool is_empty(const char *path)
{
    AUTO_CLOSEDIR DIR *folder = opendir(path);
    return folder && !folder_next(folder);
}

static orlop_status guard(const char *path, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, ORLOP_FINAL, "cannot use %s as a mount point: %m", path);
    /* Without CAP_LINUX_IMMUTABLE, or on a read-only disk, mounting unguarded beats not mounting.
     */
    if (!set_immutable(fd, true) && errno != EPERM && errno != EROFS)
        return fail(error, ORLOP_FINAL, "cannot make %s immutable: %m", path);
    if (is_empty(path))
        return ORLOP_OK;
    set_immutable(fd, false);
    return fail(error, ORLOP_FINAL,
                "%s is not empty, and a mount would hide what is there: move that away", path);
}

orlop_status mountpoint_prepare(const char *path, bool for_device, bool guarded,
                                struct error *error)
{
    AUTO_FREE char *copy = strdup(path);
    if (!copy)
        return fail_memory(error);
    if (!folder_make(dirname(copy), 0755))
        return fail(error, ORLOP_FINAL, "cannot make the folders above %s: %m", path);
    int made =
        for_device ? mknod(path, S_IFREG | 0600, 0) : mkdir(path, guarded ? OWN_FOLDER_MODE : 0750);
    if (made < 0 && errno != EEXIST)
        return fail(error, ORLOP_FINAL, "cannot make %s: %m", path);
    if (!for_device)
        return guarded ? guard(path, error) : ORLOP_OK;

    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > 0)
        return fail(error, ORLOP_FINAL,
                    "%s is in the way: a raw device needs a path that is free, or an empty file",
                    path);
    return ORLOP_OK;
}

orlop_status mountpoint_release(const char *path, bool guarded, struct error *error)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return ORLOP_OK;
    if (guarded && S_ISDIR(status.st_mode)) {
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0 || (!set_immutable(fd, false) && errno != EROFS))
            return fail(error, ORLOP_FINAL, "cannot clear the immutable flag of %s: %m", path);
        if ((status.st_mode & 07777) != OWN_FOLDER_MODE)
            return ORLOP_OK;
    }
    /* What is not empty holds somebody's data, and stays. */
    if (S_ISDIR(status.st_mode))
        rmdir(path);
    else if (S_ISREG(status.st_mode) && status.st_size == 0)
        unlink(path);
    return ORLOP_OK;
}
