#include "node/ownership.h"

#include "node/mount.h"
#include "support/base/file.h"
#include "support/base/text.h"

#include <orlop/api.h>
#include <sys/stat.h>

/* A folder on the way from the root to where the walk is. */
struct level {
    struct level *above;
    ino_t inode;
    /* The names of its folders, each ended by NUL, and where the next to visit starts. */
    struct buffer folders;
    size_t next;
};

/* A walk that shares a tree with a group, as Kubernetes' fsGroup asks. It goes by descriptor, so a
 * tenant cannot redirect it by swapping a name for a link. Only the deepest folder is open, so a
 * tree of any depth takes few descriptors. */
struct walk {
    gid_t group;
    dev_t device;
    int fd;
    struct level *level;
};

static mode_t group_bits(mode_t mode)
{
    return S_ISDIR(mode) ? S_ISGID | 0770 : 0660;
}

static bool is_shared(const struct stat *status, gid_t group)
{
    mode_t bits = group_bits(status->st_mode);
    return status->st_gid == group && (status->st_mode & bits) == bits;
}

static bool share(int fd, const struct stat *status, gid_t group)
{
    char self[32];
    snprintf(self, sizeof(self), "/proc/self/fd/%d", fd);
    /* A file loses its setgid bit, or it would run as the new group. */
    mode_t kept = status->st_mode & (S_ISDIR(status->st_mode) ? 07777U : 05777U);
    return is_shared(status, group) || (fchownat(fd, "", (uid_t)-1, group, AT_EMPTY_PATH) == 0 &&
                                        chmod(self, kept | group_bits(status->st_mode)) == 0);
}

/* Shares the files of the folder that the walk is in, and notes its folders. */
static bool share_files(struct walk *walk)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(walk->fd, ".");
    if (!folder)
        return false;
    for (const struct dirent *entry; errno = 0, (entry = folder_next(folder));) {
        struct stat status;
        AUTO_CLOSE int fd = openat(walk->fd, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0 && errno == ENOENT)
            continue;
        if (fd < 0 || fstat(fd, &status) < 0)
            return false;
        if (S_ISDIR(status.st_mode))
            buffer_append(&walk->level->folders, entry->d_name, strlen(entry->d_name) + 1);
        if (S_ISREG(status.st_mode) && status.st_dev == walk->device &&
            !share(fd, &status, walk->group))
            return false;
    }
    if (walk->level->folders.failed)
        errno = ENOMEM;
    return errno == 0;
}

/* Enters a subfolder. One that has vanished, is no longer a folder, or lies on another filesystem
 * is skipped. */
static bool descend(struct walk *walk, const char *name)
{
    struct stat status;
    AUTO_CLOSE int fd = openat(walk->fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR;
    if (fstat(fd, &status) < 0)
        return false;
    if (status.st_dev != walk->device)
        return true;
    struct level *level = malloc(sizeof(*level));
    if (!level)
        return false;
    *level = (struct level){.above = walk->level, .inode = status.st_ino};
    walk->level = level;
    close(walk->fd);
    walk->fd = TAKE_FD(fd);
    return share_files(walk);
}

static void drop_level(struct walk *walk)
{
    AUTO_FREE struct level *level = walk->level;
    walk->level = level->above;
    buffer_clear(&level->folders);
}

/* Shares the folder that the walk is in, and leaves it. EAGAIN if it was moved to another. */
static bool ascend(struct walk *walk)
{
    struct stat status;
    if (fstat(walk->fd, &status) < 0 || !share(walk->fd, &status, walk->group))
        return false;
    drop_level(walk);
    if (!walk->level)
        return true;
    AUTO_CLOSE int below = walk->fd;
    walk->fd = openat(below, "..", O_PATH | O_CLOEXEC);
    if (walk->fd < 0 || fstat(walk->fd, &status) < 0)
        return false;
    errno = EAGAIN;
    return status.st_dev == walk->device && status.st_ino == walk->level->inode;
}

/* A folder is shared after its children. So if the root is shared, an earlier walk has finished. */
static bool share_tree(int root_fd, gid_t group, dev_t device)
{
    struct walk walk = {group, device, fcntl(root_fd, F_DUPFD_CLOEXEC, 0)};
    bool going = walk.fd >= 0 && descend(&walk, ".");
    while (going && walk.level) {
        struct level *level = walk.level;
        if (level->next == level->folders.length) {
            going = ascend(&walk);
            continue;
        }
        const char *name = level->folders.text + level->next;
        level->next += strlen(name) + 1;
        going = descend(&walk, name);
    }
    int cause = errno;
    while (walk.level)
        drop_level(&walk);
    cleanup_close(&walk.fd);
    errno = cause;
    return going;
}

static bool is_due(const struct consumer_spec *spec, uint64_t flag, uint64_t wanted,
                   uint64_t applied)
{
    return (spec->flags & flag) && applied != wanted + 1;
}

static bool is_read_only(const struct record *record, const struct consumer_spec *spec)
{
    return (spec->flags & ORLOP_CONSUMER_READ_ONLY) ||
           mount_options_read_only(text_or(spec->options, "")) ||
           mount_options_read_only(text_or(record->mount_options, ""));
}

orlop_status ownership_apply(const char *root, const struct record *record,
                             const struct consumer_spec *spec, struct error *error)
{
    bool owner = is_due(spec, ORLOP_CONSUMER_SET_OWNER, spec->owner, record->applied_owner);
    bool group = is_due(spec, ORLOP_CONSUMER_SET_GROUP, spec->group, record->applied_group);
    bool mode = is_due(spec, ORLOP_CONSUMER_SET_MODE, spec->mode, record->applied_mode);
    bool shares = spec->flags & ORLOP_CONSUMER_FS_GROUP;
    if (is_read_only(record, spec) || (!owner && !group && !mode && !shares))
        return ORLOP_OK;

    AUTO_CLOSE int fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    gid_t gid = (gid_t)spec->group;
    bool done = fd >= 0 &&
                (!(owner || group) || fchown(fd, owner ? (uid_t)spec->owner : (uid_t)-1,
                                             group ? gid : (gid_t)-1) == 0) &&
                (!mode || fchmod(fd, (mode_t)spec->mode) == 0) && fstat(fd, &status) == 0 &&
                (!shares || is_shared(&status, gid) || share_tree(fd, gid, status.st_dev));
    /* Synced, since the record will say that this was done, and it is then not repeated. */
    if (done && (!(owner || group || mode) || fsync(fd) == 0))
        return ORLOP_OK;
    if (errno == EAGAIN)
        return fail(
            error, ORLOP_TRANSIENT,
            "a folder was moved while the volume's files were opened to group %u: try again", gid);
    return fail(error, ORLOP_FINAL, "cannot set the owner or the mode of the volume's files: %m");
}
