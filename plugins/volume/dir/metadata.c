#include "metadata.h"

#include "support/base/text.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

/* Not "immutable" or "append only", with which the copy could not be removed. */
#define KEPT_FLAGS                                                                                 \
    (FS_NOCOW_FL | FS_CASEFOLD_FL | FS_COMPR_FL | FS_NOCOMP_FL | FS_NODUMP_FL | FS_NOATIME_FL |    \
     FS_SYNC_FL | FS_DIRSYNC_FL)
/* The kernel's limit on a value, and on the list of names. */
#define ATTRIBUTE_BYTES (64 * KIB)

struct proc_path proc_path(int fd, const char *name)
{
    struct proc_path path;
    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d%s%s", fd, name ? "/" : "",
             name ? name : "");
    return path;
}

void metadata_copy_flags(int from_fd, int to_fd)
{
    int theirs = 0;
    int ours = 0;
    if (ioctl(from_fd, FS_IOC_GETFLAGS, &theirs) < 0 || ioctl(to_fd, FS_IOC_GETFLAGS, &ours) < 0 ||
        !((theirs ^ ours) & KEPT_FLAGS))
        return;
    ours = (ours & ~KEPT_FLAGS) | (theirs & KEPT_FLAGS);
    ioctl(to_fd, FS_IOC_SETFLAGS, &ours);
}

/* EVM's is a signature of the very inode, and xfs shows each ACL under a second name. */
static bool is_derived(const char *attribute)
{
    return text_equal(attribute, "security.evm") || text_starts(attribute, "trusted.SGI_ACL_");
}

static bool copy_attributes(const char *from, const char *to)
{
    ssize_t length = listxattr(from, NULL, 0);
    if (length <= 0)
        return length == 0 || errno == EOPNOTSUPP;
    AUTO_FREE char *names = malloc(2 * ATTRIBUTE_BYTES);
    length = names ? listxattr(from, names, ATTRIBUTE_BYTES) : -1;
    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(names + at) + 1) {
        const char *name = names + at;
        char *value = names + ATTRIBUTE_BYTES;
        ssize_t size = getxattr(from, name, value, ATTRIBUTE_BYTES);
        if (is_derived(name) || (size < 0 && errno == ENODATA))
            continue;
        /* A filesystem that is mounted with one SELinux context takes none for a file. */
        if (size < 0 || (lsetxattr(to, name, value, (size_t)size, 0) < 0 &&
                         !(errno == EOPNOTSUPP && text_equal(name, "security.selinux"))))
            return false;
    }
    return length >= 0;
}

bool metadata_copy(int from_fd, const struct statx *file, int parent_fd, const char *name)
{
    const struct timespec times[] = {{file->stx_atime.tv_sec, file->stx_atime.tv_nsec},
                                     {file->stx_mtime.tv_sec, file->stx_mtime.tv_nsec}};
    /* The owner comes first, since a change of it drops set-user-ID and capabilities. */
    return fchownat(parent_fd, name, file->stx_uid, file->stx_gid, AT_SYMLINK_NOFOLLOW) == 0 &&
           copy_attributes(proc_path(from_fd, NULL).text, proc_path(parent_fd, name).text) &&
           (S_ISLNK(file->stx_mode) ||
            fchmodat(parent_fd, name, file->stx_mode & ALLPERMS, 0) == 0) &&
           utimensat(parent_fd, name, times, AT_SYMLINK_NOFOLLOW) == 0;
}
