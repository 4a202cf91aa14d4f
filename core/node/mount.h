/* Mounting, unmounting, and finding out what is mounted. These block. */
#ifndef NODE_MOUNT_H
#define NODE_MOUNT_H

#include "base/error.h"

#include <sys/stat.h>

/* What lies at a path. */
struct path_info {
    bool exists;
    bool is_mount;
    /* A mount whose filesystem answers with errors. Nothing more is known of it. */
    bool is_corrupt;
    /* The type alone. */
    mode_t mode;
    uint64_t mount_id;
    uint64_t device;
    uint64_t inode;
    /* For a device node: the device that it names. */
    uint64_t special;
};

orlop_status path_inspect(const char *path, struct path_info *info, struct error *error);
/* The same for what is open. False with errno set. */
bool path_inspect_open(int fd, struct path_info *info);
/* Whether `mount` shows `source`: the same directory, the same device node, or the filesystem
 * on that device. */
bool mount_shows(const struct path_info *mount, const struct path_info *source);
/* Whether several mounts lie on top of each other there. */
bool mount_is_stacked(const char *path);
/* Whether the mount table calls it a network filesystem. */
bool mount_is_remote(const struct path_info *mount);
/* Whether a file server no longer knows the folder that is mounted there. It asks the server. */
bool mount_is_stale(const char *path);

/* Whether its filesystem is frozen. Only for one that is about to be unmounted, since it is asked
 * by a remount with no options. */
bool mount_is_frozen(const char *path);

/* Options are separated by commas, as for mount(8). */
bool mount_options_read_only(const char *options);
bool mount_options_have(const char *options, const char *name);
/* The options that the filesystem itself reads, without the generic flags. Allocated, or NULL if
 * there are none. */
char *mount_filesystem_options(const char *options);
orlop_status mount_device(const char *device, const char *path, const char *type,
                          const char *options, struct error *error);
/* Applies only the options that belong to a single mount, such as ro and noexec. */
orlop_status mount_bind(const char *source, const char *path, const char *options,
                        struct error *error);
/* Gives a bind mount the flags that mount_bind() would give it now. */
orlop_status mount_rebind(const char *source, const char *path, const char *options,
                          struct error *error);
/* Unmounts a consumer's path. Never forced or lazy. ORLOP_IN_USE names the processes that hold it.
 */
orlop_status mount_unbind(const char *path, struct error *error);
/* The same for a staging point, except that a busy network filesystem is detached lazily: the
 * agent's own statfs holds it for as long as its server is away, and it has no device to free. */
orlop_status mount_remove(const char *path, struct error *error);

#endif
