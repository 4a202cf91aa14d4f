/* The walk. The work folder has PART, the copy so far, and LINKS, with one more name for each file
 * that has several. That finds a file again with no table in memory, and at any depth. */
#include "copy.h"

#include "metadata.h"

#include "support/base/file.h"
#include "support/block/tree.h"

#include <inttypes.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#define PART "part"
#define LINKS "links"
/* Each level holds three descriptors. */
#define MOST_DEPTH 256
/* How often a folder is listed if it keeps changing. */
#define MOST_PASSES 3
/* What an inode and its name are taken to cost. */
#define ENTRY_BYTES (4 * KIB)

/* A file to copy, and where to. */
struct item {
    /* O_PATH: it stays the same file whatever happens to its name. */
    int fd;
    struct statx status;
    const char *name;
    int to_parent_fd;
    const char *to_name;
    unsigned depth;
};

static bool look_at(int fd, struct statx *status)
{
    return statx(fd, "", AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME,
                 status) == 0;
}

/* With O_NONBLOCK, a lease on the file is broken without holding this thread where it cannot be
 * cancelled. The kernel takes the lease away after a while. */
static orlop_status open_content(struct copy *copy, const struct item *item, int *fd)
{
    for (;; usleep(10000)) {
        *fd = open(proc_path(item->fd, NULL).text, O_RDONLY | O_NONBLOCK | O_NOATIME | O_CLOEXEC);
        if (*fd < 0 && errno == EPERM)
            *fd = open(proc_path(item->fd, NULL).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (*fd >= 0)
            return ORLOP_OK;
        orlop_status status =
            errno == EWOULDBLOCK ? copy_proceed(copy, 0) : copy_fail(copy, "open", item->name);
        if (status != ORLOP_OK)
            return status;
    }
}

static orlop_status make_file(struct copy *copy, const struct item *item)
{
    AUTO_CLOSE int from_fd = -1;
    orlop_status status = open_content(copy, item, &from_fd);
    if (status != ORLOP_OK)
        return status;
    AUTO_CLOSE int to_fd =
        openat(item->to_parent_fd, item->to_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to_fd < 0)
        return copy_fail(copy, "copy", item->name);
    metadata_copy_flags(from_fd, to_fd);
    return copy_content(copy, from_fd, to_fd, item->name);
}

static bool make_symlink(const struct item *item)
{
    char target[PATH_MAX] = "";
    return readlinkat(item->fd, "", target, sizeof(target) - 1) >= 0 &&
           symlinkat(target, item->to_parent_fd, item->to_name) == 0;
}

static bool make_special(const struct item *item)
{
    const struct statx *file = &item->status;
    return mknodat(item->to_parent_fd, item->to_name, (file->stx_mode & S_IFMT) | 0600,
                   makedev(file->stx_rdev_major, file->stx_rdev_minor)) == 0;
}

static orlop_status copy_item(struct copy *copy, struct item *item);

/* Passes over a name that is gone, or that was copied already. */
static orlop_status copy_entry(struct copy *copy, int from_fd, int to_fd, const char *name,
                               unsigned depth)
{
    struct stat there;
    if (fstatat(to_fd, name, &there, AT_SYMLINK_NOFOLLOW) == 0)
        return copy_proceed(copy, 0);
    AUTO_CLOSE int fd = tree_pin(from_fd, name);
    if (fd < 0 && errno == EXDEV)
        return orlop_fail(copy->call, ORLOP_IN_USE,
                          "something is mounted on \"%s\" in %s: unmount it", name, copy->path);
    if (fd < 0)
        return errno == ENOENT ? copy_proceed(copy, 0) : copy_fail(copy, "open", name);
    struct item item = {
        .fd = fd, .name = name, .to_parent_fd = to_fd, .to_name = name, .depth = depth};
    return copy_item(copy, &item);
}

static orlop_status copy_entries(struct copy *copy, const struct item *item, DIR *folder, int to_fd)
{
    for (;;) {
        errno = 0;
        struct dirent *entry = folder_next(folder);
        if (!entry)
            return errno == 0 || errno == ENOENT ? ORLOP_OK : copy_fail(copy, "list", item->name);
        orlop_status status =
            copy_entry(copy, dirfd(folder), to_fd, entry->d_name, item->depth + 1);
        if (status != ORLOP_OK)
            return status;
    }
}

/* A listing can miss a file that is renamed or replaced meanwhile, so a folder that has changed is
 * listed again. */
static orlop_status fill_folder(struct copy *copy, struct item *item, DIR *folder, int to_fd)
{
    for (unsigned pass = 1;; pass++) {
        struct statx_timestamp before = item->status.stx_ctime;
        orlop_status status = copy_entries(copy, item, folder, to_fd);
        if (status != ORLOP_OK || pass == MOST_PASSES)
            return status;
        if (!look_at(item->fd, &item->status))
            return copy_fail(copy, "look at", item->name);
        if (item->status.stx_ctime.tv_sec == before.tv_sec &&
            item->status.stx_ctime.tv_nsec == before.tv_nsec)
            return ORLOP_OK;
        rewinddir(folder);
    }
}

static orlop_status make_folder(struct copy *copy, struct item *item)
{
    if (item->depth > MOST_DEPTH)
        return orlop_fail(copy->call, ORLOP_INFEASIBLE,
                          "the folder \"%s\" lies more than %d levels deep in %s: move it up",
                          item->name, MOST_DEPTH, copy->path);
    AUTO_CLOSE int from_fd = -1;
    orlop_status status = open_content(copy, item, &from_fd);
    if (status != ORLOP_OK)
        return status;
    AUTO_CLOSE int to_fd = mkdirat(item->to_parent_fd, item->to_name, 0700) == 0
                               ? tree_open(item->to_parent_fd, item->to_name)
                               : -1;
    AUTO_CLOSEDIR DIR *folder = to_fd < 0 ? NULL : fdopendir(from_fd);
    if (!folder)
        return copy_fail(copy, "copy", item->name);
    metadata_copy_flags(TAKE_FD(from_fd), to_fd);
    return fill_folder(copy, item, folder, to_fd);
}

/* A folder gets its metadata after its files, which so inherit no ACL and change no time. */
static orlop_status make_item(struct copy *copy, struct item *item)
{
    mode_t mode = item->status.stx_mode;
    orlop_status status = ORLOP_OK;
    if (S_ISDIR(mode))
        status = make_folder(copy, item);
    else if (S_ISREG(mode))
        status = make_file(copy, item);
    else if (!(S_ISLNK(mode) ? make_symlink(item) : make_special(item)))
        status = copy_fail(copy, "copy", item->name);
    if (status == ORLOP_OK &&
        !metadata_copy(item->fd, &item->status, item->to_parent_fd, item->to_name))
        return copy_fail(copy, "copy the attributes of", item->name);
    return status;
}

/* Makes the file under its name in LINKS, unless it is there, and links that. */
static orlop_status link_item(struct copy *copy, const struct item *item)
{
    const struct statx *file = &item->status;
    /* The time tells a new file from a removed one whose number it took. */
    struct statx_timestamp born = file->stx_mask & STATX_BTIME ? file->stx_btime : file->stx_ctime;
    char key[96];
    snprintf(key, sizeof(key), "%x-%x-%jx-%jx-%x", file->stx_dev_major, file->stx_dev_minor,
             (uintmax_t)file->stx_ino, (uintmax_t)born.tv_sec, born.tv_nsec);
    struct stat made;
    if (fstatat(copy->links_fd, key, &made, AT_SYMLINK_NOFOLLOW) < 0) {
        struct item first = *item;
        first.to_parent_fd = copy->links_fd;
        first.to_name = key;
        orlop_status status = make_item(copy, &first);
        if (status != ORLOP_OK)
            return status;
    }
    /* A file that has as many names as it can gets the one in LINKS as its last. */
    return linkat(copy->links_fd, key, item->to_parent_fd, item->to_name, 0) == 0 ||
                   (errno == EMLINK &&
                    renameat(copy->links_fd, key, item->to_parent_fd, item->to_name) == 0)
               ? ORLOP_OK
               : copy_fail(copy, "link", item->name);
}

static orlop_status copy_item(struct copy *copy, struct item *item)
{
    orlop_status status = copy_proceed(copy, ENTRY_BYTES);
    if (status != ORLOP_OK)
        return status;
    if (!look_at(item->fd, &item->status))
        return copy_fail(copy, "look at", item->name);
    if ((item->status.stx_attributes & STATX_ATTR_ENCRYPTED) && !copy->encrypted)
        return orlop_fail(copy->call, ORLOP_INFEASIBLE,
                          "\"%s\" in %s is encrypted, and its copy would not be", item->name,
                          copy->path);
    return S_ISDIR(item->status.stx_mode) || item->status.stx_nlink < 2 ? make_item(copy, item)
                                                                        : link_item(copy, item);
}

orlop_status copy_tree(struct copy *copy)
{
    struct statx work;
    /* Nothing is to inherit an ACL from the pool's folder. */
    fremovexattr(copy->work_fd, "system.posix_acl_default");
    AUTO_CLOSE int fd = tree_open(copy->parent_fd, copy->name);
    AUTO_CLOSE int links_fd =
        fd >= 0 && mkdirat(copy->work_fd, LINKS, 0700) == 0 ? tree_open(copy->work_fd, LINKS) : -1;
    if (links_fd < 0 || !look_at(copy->work_fd, &work))
        return copy_fail(copy, "begin to copy", ".");
    copy->links_fd = links_fd;
    copy->encrypted = work.stx_attributes & STATX_ATTR_ENCRYPTED;
    /* So that the room is checked before the first file. */
    copy->unchecked = MIB;
    struct item top = {.fd = fd, .name = ".", .to_parent_fd = copy->work_fd, .to_name = PART};
    return copy_item(copy, &top);
}

orlop_status copy_commit(struct copy *copy)
{
    if (tree_remove(copy->call, copy->work_fd, LINKS, copy->path) != ORLOP_OK)
        return copy->call->host->cancelled(copy->call) ? copy_proceed(copy, 0) : ORLOP_FINAL;
    /* The descriptor is older than the copy, so it is told of any write of that which failed. */
    return syncfs(copy->work_fd) == 0 &&
                   renameat(copy->work_fd, PART, copy->work_fd, COPY_FILES) == 0 &&
                   fsync(copy->work_fd) == 0
               ? ORLOP_OK
               : copy_fail(copy, "save the copy of", ".");
}
