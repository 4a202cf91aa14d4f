/* Puts a container's volumes at their paths, in a mount namespace of its own.
 *
 * A mount point that is missing must not be made on the host. So the nearest folder that exists is
 * covered by a stand-in: a tmpfs into which each of its entries is bound. The mount point is made
 * there. The stand-in then becomes read-only, since a new file in it would be lost.
 *
 * The C library wraps the newer mount calls only from version 2.36 on.
 */
#include "supervisor.h"

#include "../field.h"

#include "support/base/file.h"
#include "support/base/text.h"

#include <libgen.h>
#include <linux/mount.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

struct placement {
    const char *path;
    bool read_only;
    /* A copy of the source's mount, and whether that is a folder. */
    int tree_fd;
    bool is_folder;
    /* Where the path led, once it is mounted. */
    char *target;
    /* The stand-in that was made for it, or -1. */
    int stand_in_fd;
    bool needs_seal;
};

struct view {
    struct placement *placements;
    size_t count;
};

static int copy_tree(int dir_fd, const char *path, unsigned flags)
{
    return (int)syscall(SYS_open_tree, dir_fd, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | flags);
}

static bool attach_tree(int tree_fd, int dir_fd, const char *path)
{
    return syscall(SYS_move_mount, tree_fd, "", dir_fd, path, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

static bool configure(int context_fd, unsigned command, const char *key)
{
    return syscall(SYS_fsconfig, context_fd, command, key, NULL, 0) == 0;
}

static bool make_mount_point(int dir_fd, const char *name, bool is_folder)
{
    if (is_folder)
        return mkdirat(dir_fd, name, 0755) == 0;
    AUTO_CLOSE int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return fd >= 0;
}

static bool replicate_entry(int real_fd, int stand_in_fd, const char *name)
{
    char link[PATH_MAX];
    ssize_t length = readlinkat(real_fd, name, link, sizeof(link) - 1);
    if (length >= 0) {
        link[length] = '\0';
        return symlinkat(link, stand_in_fd, name) == 0;
    }
    struct stat entry;
    AUTO_CLOSE int tree_fd =
        copy_tree(real_fd, name, AT_RECURSIVE | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT);
    if (tree_fd >= 0 && fstat(tree_fd, &entry) == 0 &&
        make_mount_point(stand_in_fd, name, S_ISDIR(entry.st_mode)) &&
        attach_tree(tree_fd, stand_in_fd, name))
        return true;
    /* It was removed meanwhile, or is a mount whose server is gone or will not answer root. */
    return errno == ENOENT || errno == ENOTCONN || errno == ESTALE || errno == EACCES;
}

static int make_stand_in(const char *path)
{
    struct stat like;
    AUTO_CLOSEDIR DIR *real = opendir(path);
    AUTO_CLOSE int context_fd = (int)syscall(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC);
    if (!real || fstat(dirfd(real), &like) != 0 || context_fd < 0 ||
        !configure(context_fd, FSCONFIG_CMD_CREATE, NULL))
        return -1;
    AUTO_CLOSE int fd = (int)syscall(SYS_fsmount, context_fd, FSMOUNT_CLOEXEC, 0);
    if (fd < 0 || fchownat(fd, ".", like.st_uid, like.st_gid, 0) != 0 ||
        fchmodat(fd, ".", like.st_mode & ALLPERMS, 0) != 0 || !attach_tree(fd, AT_FDCWD, path))
        return -1;
    for (const struct dirent *entry; (entry = folder_next(real));) {
        if (!replicate_entry(dirfd(real), fd, entry->d_name))
            return -1;
    }
    /* A process does not see what is mounted over its root, so enter the stand-in. */
    if (text_equal(path, "/") && (fchdir(fd) != 0 || chroot(".") != 0))
        return -1;
    return TAKE_FD(fd);
}

/* Programs cannot do without these, and what is put there is not meant to last. */
static bool is_temporary(const char *folder)
{
    return text_equal(folder, "/tmp") || text_equal(folder, "/var/tmp") ||
           text_equal(folder, "/dev/shm");
}

static bool seal_stand_in(int fd)
{
    AUTO_CLOSE int context_fd =
        (int)syscall(SYS_fspick, fd, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
    return context_fd >= 0 && configure(context_fd, FSCONFIG_SET_FLAG, "ro") &&
           configure(context_fd, FSCONFIG_CMD_RECONFIGURE, NULL);
}

/* Whether a folder lies in a stand-in or in a writable volume. */
static bool may_write_in(const struct view *view, const char *folder)
{
    struct stat place;
    struct stat own;
    if (stat(folder, &place) != 0)
        return false;
    bool writable = false;
    for (const struct placement *each = view->placements; each < view->placements + view->count;
         each++) {
        if (each->stand_in_fd >= 0 && fstat(each->stand_in_fd, &own) == 0 &&
            own.st_dev == place.st_dev)
            return true;
        if (each->target && path_within(folder, each->target))
            writable = !each->read_only;
    }
    return writable;
}

/* Returns the allocated real path, after making what is missing. */
static char *provide_path(const struct view *view, struct placement *placement, const char *path,
                          bool is_folder)
{
    char *real = realpath(path, NULL);
    if (real || errno != ENOENT)
        return real;
    AUTO_FREE char *copy = strdup(path);
    AUTO_FREE char *parent = copy ? provide_path(view, placement, dirname(copy), true) : NULL;
    if (!parent)
        return NULL;
    if (!may_write_in(view, parent)) {
        if ((placement->stand_in_fd = make_stand_in(parent)) < 0)
            return NULL;
        placement->needs_seal = !is_temporary(parent);
    }
    return make_mount_point(AT_FDCWD, path, is_folder) ? realpath(path, NULL) : NULL;
}

/* A hostPath may have claims below it. Before Linux 5.12, only the top mount is protected. */
static bool make_read_only(const char *path)
{
    struct mount_attr change = {.attr_set = MOUNT_ATTR_RDONLY};
    if (syscall(SYS_mount_setattr, AT_FDCWD, path, AT_RECURSIVE, &change, sizeof(change)) == 0)
        return true;
    struct statvfs now;
    if (errno != ENOSYS || statvfs(path, &now) != 0)
        return false;
    /* These flags have the same values in both calls. */
    unsigned long kept = now.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    return syscall(SYS_mount, NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, NULL) == 0;
}

static bool place(const struct view *view, struct placement *placement)
{
    AUTO_FREE char *target = provide_path(view, placement, placement->path, placement->is_folder);
    if (!target || !attach_tree(placement->tree_fd, AT_FDCWD, target) ||
        (placement->read_only && !make_read_only(target)))
        return false;
    placement->target = TAKE(target);
    return true;
}

/* A link is not followed, since whoever writes to the volume could lead it out to the host. If
 * `may_make`, missing folders are made like the one that holds them. */
static int open_below(int parent_fd, char *path, bool may_make)
{
    AUTO_CLOSE int fd = fcntl(parent_fd, F_DUPFD_CLOEXEC, 0);
    for (const char *part; fd >= 0 && (part = strsep(&path, "/"));) {
        struct stat like;
        if (!*part)
            continue;
        if (fstat(fd, &like) != 0)
            return -1;
        if (may_make && mkdirat(fd, part, 0700) == 0 &&
            (fchownat(fd, part, like.st_uid, like.st_gid, AT_SYMLINK_NOFOLLOW) != 0 ||
             fchmodat(fd, part, like.st_mode & ALLPERMS, AT_SYMLINK_NOFOLLOW) != 0))
            return -1;
        AUTO_CLOSE int above = TAKE_FD(fd);
        fd = openat(above, part, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0 && fstat(fd, &like) == 0 && S_ISLNK(like.st_mode)) {
            errno = ELOOP;
            return -1;
        }
    }
    return TAKE_FD(fd);
}

static json_t *volume_named(json_t *record, const char *name)
{
    size_t i = 0;
    json_t *volume = NULL;
    json_array_foreach (json_at(record, "pod.spec.volumes"), i, volume) {
        if (text_equal(json_text_at(volume, "name"), name))
            return volume;
    }
    return NULL;
}

static const char *subpath_trouble(void)
{
    if (errno == ENOENT)
        return "it does not exist, and a read-only mount makes no folder; make it first";
    return errno == ELOOP ? "it leads through a link" : strerror(errno);
}

static bool prepare(json_t *record, json_t *mount, struct placement *placement,
                    struct problem *problem)
{
    const char *name = json_text_at(mount, "name");
    const char *source = text_or(json_text_of(json_at(record, "sources"), name), "");
    const char *sub_path = text_or(json_text_at(mount, "subPath"), "");
    json_t *volume = volume_named(record, name);
    bool is_scratch = !json_at(volume, "persistentVolumeClaim") && !json_at(volume, "hostPath");
    bool may_make = is_scratch || pod_writes_to(json_at(record, "pod.spec"), volume);
    *placement =
        (struct placement){.path = json_text_at(mount, "mountPath"),
                           .read_only = json_true_at(mount, "readOnly") ||
                                        json_true_at(volume, "persistentVolumeClaim.readOnly"),
                           .stand_in_fd = -1};
    AUTO_CLOSE int root_fd = open(source, O_PATH | O_CLOEXEC);
    if (root_fd < 0)
        return complain(problem, "cannot open %s, the volume %s: %m", source, name);
    AUTO_FREE char *parts = strdup(sub_path);
    AUTO_CLOSE int fd = parts ? open_below(root_fd, parts, may_make) : -1;
    struct stat top;
    if (fd < 0 || fstat(fd, &top) != 0)
        return complain(problem, "cannot open the subPath %s of the volume %s: %s", sub_path, name,
                        subpath_trouble());
    placement->is_folder = S_ISDIR(top.st_mode);
    placement->tree_fd = copy_tree(fd, "", AT_EMPTY_PATH | AT_RECURSIVE);
    return placement->tree_fd >= 0 || complain(problem, "cannot bind the volume %s: %m", name);
}

static int parents_first(const void *left, const void *right)
{
    return strcmp(((const struct placement *)left)->path, ((const struct placement *)right)->path);
}

/* The process ends or runs its command next, which frees all that is held here. */
bool mounts_set_up(json_t *record, json_t *container, struct problem *problem)
{
    json_t *mounts = json_at(container, "volumeMounts");
    if (json_array_size(mounts) == 0)
        return true;
    struct view view = {calloc(json_array_size(mounts), sizeof(struct placement)),
                        json_array_size(mounts)};
    if (!view.placements || unshare(CLONE_NEWNS) != 0)
        return complain(problem, "cannot make a mount namespace: %m");
    /* Take hold of every source before mounting any, since one mount may hide another's source. */
    for (size_t i = 0; i < view.count; i++) {
        if (!prepare(record, json_array_get(mounts, i), &view.placements[i], problem))
            return false;
    }
    for (size_t i = 0; i < view.count; i++)
        covers_lift_above(record, view.placements[i].path);
    qsort(view.placements, view.count, sizeof(struct placement), parents_first);
    for (size_t i = 0; i < view.count; i++) {
        if (!place(&view, &view.placements[i]))
            return complain(problem, "cannot mount a volume at %s: %m", view.placements[i].path);
    }
    for (size_t i = 0; i < view.count; i++) {
        if (view.placements[i].needs_seal && !seal_stand_in(view.placements[i].stand_in_fd))
            return complain(problem, "cannot protect the folder above %s: %m",
                            view.placements[i].path);
    }
    return true;
}
