#include "support/block/tree.h"

#include "support/base/file.h"
#include "support/block/extents.h"
#include "support/time/clock.h"

#include <linux/fs.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Each level holds a descriptor and a buffer. */
#define MOST_DEPTH 64

static int open_within(int parent_fd, const char *name, unsigned flags)
{
    struct open_how how = {.flags = flags | O_CLOEXEC,
                           .resolve = RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, parent_fd, name, &how, sizeof(how));
}

int tree_open(int parent_fd, const char *name)
{
    return open_within(parent_fd, name, O_RDONLY | O_DIRECTORY);
}

int tree_pin(int parent_fd, const char *name)
{
    int fd = open_within(parent_fd, name, O_PATH | O_NOFOLLOW);
    if (fd >= 0 || errno != EXDEV)
        return fd;
    /* A view of the parent that has none of the mounts below it, and is attached nowhere. */
    AUTO_CLOSE int bare =
        (int)syscall(SYS_open_tree, parent_fd, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | O_CLOEXEC);
    errno = EXDEV;
    return bare < 0 ? -1 : open_within(bare, name, O_PATH | O_NOFOLLOW);
}

static DIR *list_folder(int fd)
{
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        cleanup_close(&fd);
    return folder;
}

struct removal {
    struct orlop_call *call;
    const char *path;
    int top_fd;
    unsigned long lifted;
};

static orlop_status fail_at(const struct removal *removal, const char *name)
{
    if (errno == ENOENT)
        return ORLOP_OK;
    if (errno == EXDEV || errno == EBUSY)
        return orlop_fail(removal->call, ORLOP_IN_USE,
                          "something is mounted on \"%s\" in %s: unmount it", name, removal->path);
    return orlop_fail(removal->call, ORLOP_UNCERTAIN, "cannot remove \"%s\" in %s: %m%s", name,
                      removal->path, errno == EPERM ? "; if it is immutable, run chattr -i" : "");
}

/* Moves a folder that lies too deep up to the top, where a later pass finds it. */
static orlop_status lift(struct removal *removal, int parent_fd, const char *name)
{
    for (;;) {
        char lifted[32];
        snprintf(lifted, sizeof(lifted), ".deep-%lu", ++removal->lifted);
        if (renameat(parent_fd, name, removal->top_fd, lifted) == 0)
            return ORLOP_OK;
        if (errno != EEXIST && errno != ENOTEMPTY && errno != ENOTDIR)
            return fail_at(removal, name);
    }
}

static orlop_status remove_entry(struct removal *removal, int parent_fd, const char *name,
                                 unsigned depth);

static orlop_status empty_folder(struct removal *removal, DIR *folder, unsigned depth)
{
    orlop_status status = ORLOP_OK;
    for (struct dirent *entry = NULL; status == ORLOP_OK && (entry = folder_next(folder));) {
        if (removal->call->host->cancelled(removal->call))
            return orlop_fail(removal->call, ORLOP_UNCERTAIN, "%s is not yet wholly removed",
                              removal->path);
        status = remove_entry(removal, dirfd(folder), entry->d_name, depth + 1);
    }
    return status;
}

static orlop_status remove_entry(struct removal *removal, int parent_fd, const char *name,
                                 unsigned depth)
{
    if (unlinkat(parent_fd, name, 0) == 0)
        return ORLOP_OK;
    if (errno != EISDIR)
        return fail_at(removal, name);
    if (depth > MOST_DEPTH)
        return lift(removal, parent_fd, name);
    AUTO_CLOSEDIR DIR *folder = list_folder(tree_open(parent_fd, name));
    if (!folder)
        return fail_at(removal, name);
    if (depth == 0)
        removal->top_fd = dirfd(folder);

    orlop_status status = ORLOP_OK;
    unsigned long lifted_before = 0;
    do {
        lifted_before = removal->lifted;
        rewinddir(folder);
        status = empty_folder(removal, folder, depth);
    } while (status == ORLOP_OK && depth == 0 && removal->lifted != lifted_before);
    if (status == ORLOP_OK && unlinkat(parent_fd, name, AT_REMOVEDIR) < 0)
        return fail_at(removal, name);
    return status;
}

orlop_status tree_remove(struct orlop_call *call, int parent_fd, const char *name, const char *path)
{
    struct removal removal = {.call = call, .path = path, .top_fd = -1};
    return remove_entry(&removal, parent_fd, name, 0);
}

static void count_file(struct tree_count *count, const struct stat *file)
{
    /* A file with N hard links counts 1/N for each, so no table of inodes is needed. */
    uint64_t names = S_ISDIR(file->st_mode) ? 1 : MAX(file->st_nlink, 1);
    count->bytes += (uint64_t)file->st_blocks * S_BLKSIZE / names;
}

static uint64_t shared_bytes(int parent_fd, const char *name)
{
    AUTO_CLOSE int fd = open_within(parent_fd, name, O_RDONLY | O_NOATIME | O_NONBLOCK);
    struct extent_sums sums = {0};
    if (fd >= 0)
        extents_sum(fd, FIEMAP_MAX_OFFSET, &sums);
    return sums.shared_bytes;
}

/* Closes `fd`. */
static bool count_folder(struct tree_count *count, int fd, unsigned depth)
{
    AUTO_CLOSEDIR DIR *folder = list_folder(fd);
    struct stat top;
    if (!folder || fstat(dirfd(folder), &top) < 0)
        return false;
    count_file(count, &top);
    for (struct dirent *entry = NULL; (entry = folder_next(folder));) {
        if ((count->stop && *count->stop) || clock_monotonic() > count->deadline) {
            count->partial = true;
            break;
        }
        /* A folder is opened without a stat(), which could hang on a dead mount. */
        struct stat file = {.st_mode = S_IFDIR};
        if (entry->d_type != DT_DIR &&
            fstatat(dirfd(folder), entry->d_name, &file, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
            continue;
        if (S_ISDIR(file.st_mode) && depth < MOST_DEPTH)
            count_folder(count, tree_open(dirfd(folder), entry->d_name), depth + 1);
        else if (file.st_dev == top.st_dev)
            count_file(count, &file);
        if (count->find_shared && S_ISREG(file.st_mode) && file.st_blocks > 0)
            count->shared_bytes +=
                shared_bytes(dirfd(folder), entry->d_name) / MAX(file.st_nlink, 1);
    }
    return true;
}

bool tree_count(const char *path, struct tree_count *count)
{
    return count_folder(count, open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), 0);
}
