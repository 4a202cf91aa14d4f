#include "node/mount.h"

#include "node/holders.h"
#include "support/base/file.h"

#include <libmount.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

/* <linux/mount.h> has these, but cannot be included beside every libc's <sys/mount.h>. */
#define CLONE_TREE 1U
#define MOVE_FROM_FD 4U
#define PICK_CLOEXEC 1U
#define RECONFIGURE 7U
struct mount_attributes {
    uint64_t set;
    uint64_t clear;
    uint64_t propagation;
    uint64_t user_namespace;
};

#define BRIEF_HOLD_TRIES 10
#define BRIEF_HOLD_MICROSECONDS 5000

/* The kernel knows these by itself. For STATX_MODE or a time it would ask an NFS server, and wait
 * for one that is away. */
#define INSPECTED (STATX_TYPE | STATX_INO | STATX_MNT_ID)

static struct path_info info_from(const struct statx *status)
{
    return (struct path_info){.exists = true,
                              .is_mount = status->stx_attributes & STATX_ATTR_MOUNT_ROOT,
                              .mode = status->stx_mode & S_IFMT,
                              .mount_id = status->stx_mnt_id,
                              .device = makedev(status->stx_dev_major, status->stx_dev_minor),
                              .inode = status->stx_ino,
                              .special = makedev(status->stx_rdev_major, status->stx_rdev_minor)};
}

bool path_inspect_open(int fd, struct path_info *info)
{
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, INSPECTED, &status) < 0)
        return false;
    *info = info_from(&status);
    return true;
}

orlop_status path_inspect(const char *path, struct path_info *info, struct error *error)
{
    *info = (struct path_info){0};
    struct statx status;
    if (statx(AT_FDCWD, path, AT_NO_AUTOMOUNT, INSPECTED, &status) < 0) {
        if (errno == ENOENT || errno == ENOTDIR)
            return ORLOP_OK;
        if (errno != EIO && errno != ENOTCONN && errno != ESTALE && errno != EHOSTDOWN &&
            errno != ENODEV)
            return fail(error, ORLOP_FINAL, "cannot look at %s: %m", path);
        *info = (struct path_info){.exists = true, .is_mount = true, .is_corrupt = true};
        return ORLOP_OK;
    }
    if (!(status.stx_attributes_mask & STATX_ATTR_MOUNT_ROOT))
        return fail(error, ORLOP_FINAL, "cannot tell mount points apart: orlop needs Linux 5.8");
    *info = info_from(&status);
    return ORLOP_OK;
}

static void table_free(struct libmnt_table **table)
{
    mnt_unref_table(*table);
}

static struct libmnt_fs *find_by_id(struct libmnt_table *table, uint64_t id)
{
    struct libmnt_iter *cursor = mnt_new_iter(MNT_ITER_BACKWARD);
    struct libmnt_fs *entry = NULL;
    struct libmnt_fs *found = NULL;
    while (!found && table && cursor && mnt_table_next_fs(table, cursor, &entry) == 0)
        found = (uint64_t)mnt_fs_get_id(entry) == id ? entry : NULL;
    mnt_free_iter(cursor);
    return found;
}

/* Some filesystems, such as btrfs, report a made-up device number. Only the mount table names their
 * real device. */
static bool table_names_device(uint64_t mount_id, uint64_t device)
{
    CLEANUP(table_free)
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_fs *entry = find_by_id(table, mount_id);
    const char *source = entry ? mnt_fs_get_srcpath(entry) : NULL;
    struct stat status;
    return source && *source == '/' && stat(source, &status) == 0 && S_ISBLK(status.st_mode) &&
           status.st_rdev == device;
}

bool mount_shows(const struct path_info *mount, const struct path_info *source)
{
    if (!mount->is_mount || mount->is_corrupt || !source->exists || source->is_corrupt)
        return false;
    if (!S_ISBLK(source->mode))
        return mount->device == source->device && mount->inode == source->inode;
    if (S_ISBLK(mount->mode))
        return mount->special == source->special;
    return mount->device == source->special ||
           (major(mount->device) == 0 && table_names_device(mount->mount_id, source->special));
}

bool mount_is_stacked(const char *path)
{
    struct path_info top;
    struct error ignored;
    if (path_inspect(path, &top, &ignored) != ORLOP_OK)
        return false;
    CLEANUP(table_free)
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_fs *entry = find_by_id(table, top.mount_id);
    struct libmnt_fs *below =
        entry ? find_by_id(table, (uint64_t)mnt_fs_get_parent_id(entry)) : NULL;
    return below && text_equal(mnt_fs_get_target(below), mnt_fs_get_target(entry));
}

bool mount_is_remote(const struct path_info *mount)
{
    CLEANUP(table_free)
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_fs *entry = find_by_id(table, mount->mount_id);
    return entry && mnt_fs_is_netfs(entry);
}

bool mount_is_stale(const char *path)
{
    struct statvfs mounted;
    return statvfs(path, &mounted) < 0 && errno == ESTALE;
}

/* A frozen filesystem refuses to be reconfigured. Testing by a freeze would leave it frozen if the
 * agent died just then. */
bool mount_is_frozen(const char *path)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fspick, AT_FDCWD, path, PICK_CLOEXEC);
    return context >= 0 && syscall(SYS_fsconfig, context, RECONFIGURE, NULL, NULL, 0) < 0 &&
           errno == EBUSY;
}

static unsigned long option_flags(const char *options)
{
    unsigned long flags = 0;
    mnt_optstr_get_flags(text_or(options, ""), &flags, mnt_get_builtin_optmap(MNT_LINUX_MAP));
    return flags;
}

bool mount_options_read_only(const char *options)
{
    return option_flags(options) & MS_RDONLY;
}

bool mount_options_have(const char *options, const char *name)
{
    return mnt_optstr_get_option(options, name, NULL, NULL) == 0;
}

char *mount_filesystem_options(const char *options)
{
    char *own_options = NULL;
    mnt_split_optstr(text_or(options, ""), NULL, NULL, &own_options, 0, 0);
    return own_options;
}

/* Options may hold secrets, so no message quotes them. */
orlop_status mount_device(const char *device, const char *path, const char *type,
                          const char *options, struct error *error)
{
    const unsigned long other_operations =
        MS_BIND | MS_MOVE | MS_REMOUNT | MS_SHARED | MS_SLAVE | MS_PRIVATE | MS_UNBINDABLE;
    unsigned long flags = option_flags(options);
    AUTO_FREE char *own_options = mount_filesystem_options(options);
    if (flags & other_operations)
        return fail(error, ORLOP_INVALID,
                    "the mount options cannot have bind, move, remount or a propagation mode such "
                    "as shared: remove it");
    if (mount(device, path, type, flags, own_options) == 0)
        return ORLOP_OK;

    const char *advice = "the kernel's log (dmesg) may say more";
    if (errno == EPERM)
        advice = "orlopd must run as root, with CAP_SYS_ADMIN";
    else if (errno == ENODEV)
        advice = "this kernel lacks that filesystem: load its module";
    else if (errno == EINVAL && own_options)
        advice = "check the mount options; the kernel's log (dmesg) says more";
    return fail(error, ORLOP_FINAL, "cannot mount %s as %s: %m; %s", device, type, advice);
}

/* A bind mount starts with its source's flags, and the options add to them. */
static unsigned long bind_flags(const char *source, const char *options)
{
    const unsigned long access_times = MS_NOATIME | MS_RELATIME | MS_STRICTATIME;
    const unsigned long per_mount =
        MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_NODIRATIME | access_times;
    struct statvfs status = {0};
    statvfs(source, &status);
    /* These four have the same values as their MS_ twins. */
    unsigned long inherited = status.f_flag & (ST_RDONLY | ST_NOSUID | ST_NODEV | ST_NOEXEC);
    return inherited | (option_flags(options) & per_mount);
}

orlop_status mount_rebind(const char *source, const char *path, const char *options,
                          struct error *error)
{
    if (mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | bind_flags(source, options), NULL) == 0)
        return ORLOP_OK;
    if (errno == EBUSY)
        return holders_blame(path, "cannot be made read-only", error);
    return fail(error, ORLOP_FINAL, "cannot remount %s: %m", path);
}

static struct mount_attributes attributes_for(unsigned long flags)
{
    static const uint64_t access_time_mask = 0x70;
    static const struct {
        unsigned long flag;
        uint64_t attribute;
    } twins[] = {{MS_RDONLY, 0x1},   {MS_NOSUID, 0x2},      {MS_NODEV, 0x4},       {MS_NOEXEC, 0x8},
                 {MS_NOATIME, 0x10}, {MS_NODIRATIME, 0x80}, {MS_STRICTATIME, 0x20}};
    struct mount_attributes attributes = {0};
    if (flags & MS_STRICTATIME)
        flags &= ~(unsigned long)MS_NOATIME;
    for (size_t i = 0; i < ARRAY_SIZE(twins); i++)
        attributes.set |= flags & twins[i].flag ? twins[i].attribute : 0;
    if (flags & (MS_NOATIME | MS_RELATIME | MS_STRICTATIME))
        attributes.clear = access_time_mask;
    return attributes;
}

/* The flags are set before the mount appears. A remount afterwards would leave it writable for a
 * moment, and for good in every namespace that it had propagated to. */
static bool bind_at_once(const char *source, const char *path, unsigned long flags)
{
    struct mount_attributes attributes = attributes_for(flags);
    AUTO_CLOSE int tree = (int)syscall(SYS_open_tree, AT_FDCWD, source, CLONE_TREE | O_CLOEXEC);
    AUTO_FREE char *target = realpath(path, NULL);
    return tree >= 0 && target &&
           syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH, &attributes, sizeof(attributes)) ==
               0 &&
           syscall(SYS_move_mount, tree, "", AT_FDCWD, target, MOVE_FROM_FD) == 0;
}

orlop_status mount_bind(const char *source, const char *path, const char *options,
                        struct error *error)
{
    if (bind_at_once(source, path, bind_flags(source, options)))
        return ORLOP_OK;
    /* Before Linux 5.12, or under a seccomp filter, it takes two steps. */
    if ((errno != ENOSYS && errno != EPERM) || mount(source, path, NULL, MS_BIND, NULL) < 0)
        return fail(error, ORLOP_FINAL, "cannot mount the volume at %s: %m%s", path,
                    errno == EPERM ? "; orlopd must run as root, with CAP_SYS_ADMIN" : "");
    orlop_status status = mount_rebind(source, path, options, error);
    return status != ORLOP_OK && umount(path) < 0 ? ORLOP_UNCERTAIN : status;
}

orlop_status mount_unbind(const char *path, struct error *error)
{
    /* A statfs, or a child between fork and exec, holds a mount for a moment. */
    for (int tries = 1; umount(path) < 0; tries++) {
        if (errno != EBUSY)
            return fail(error, ORLOP_FINAL, "cannot unmount %s: %m", path);
        if (tries == BRIEF_HOLD_TRIES)
            return holders_blame(path, "is busy", error);
        usleep(BRIEF_HOLD_MICROSECONDS);
    }
    return ORLOP_OK;
}

/* Whether it is of a network filesystem, and has no other mount below it. */
static bool is_remote_leaf(const char *path)
{
    struct path_info top;
    struct error ignored;
    if (path_inspect(path, &top, &ignored) != ORLOP_OK || !top.is_mount)
        return false;
    CLEANUP(table_free)
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_fs *entry = find_by_id(table, top.mount_id);
    struct libmnt_iter *cursor = mnt_new_iter(MNT_ITER_FORWARD);
    struct libmnt_fs *child = NULL;
    bool leaf = entry && cursor && mnt_fs_is_netfs(entry) &&
                mnt_table_next_child_fs(table, cursor, entry, &child) == 1;
    mnt_free_iter(cursor);
    return leaf;
}

orlop_status mount_remove(const char *path, struct error *error)
{
    orlop_status status = mount_unbind(path, error);
    if (status == ORLOP_IN_USE && is_remote_leaf(path) && umount2(path, MNT_DETACH) == 0)
        return ORLOP_OK;
    return status;
}
