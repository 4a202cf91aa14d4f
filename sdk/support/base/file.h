/* Files. These block, so they belong on a worker. Failure is NULL or false, with errno set. */
#ifndef SUPPORT_BASE_FILE_H
#define SUPPORT_BASE_FILE_H

#include "support/base/util.h"

#include <fcntl.h>
#include <limits.h>

/* The whole content, allocated and ended by NUL. EFBIG past `limit` bytes. `length` may be NULL. */
char *file_read(int dir_fd, const char *path, size_t limit, size_t *length);
char *file_read_fd(int fd, size_t limit, size_t *length);
bool file_write_all(int fd, const void *bytes, size_t length);
/* Writes to a file that exists, such as one in sysfs. */
bool file_write_text(int dir_fd, const char *path, const char *text);
/* Replaces a file of mode 0600 as a whole, and durably. `dir_fd` is open for reading. */
bool file_replace(int dir_fd, const char *name, const char *text);

/* Makes a folder and its missing parents, durably. */
bool folder_make(const char *path, mode_t mode);
bool folder_sync(const char *path);
/* Opens it for listing. ENOTDIR if it is a symbolic link. */
DIR *folder_open(int dir_fd, const char *path);
/* The next entry but "." and "..", or NULL. */
struct dirent *folder_next(DIR *folder);

/* Opens a folder only if a filesystem other than its parent's is mounted there, since after an
 * unmount the path leads to the host's own. ENOENT if not. */
int mount_open_root(const char *path, int flags, dev_t *device);

/* Whether `path` is `folder` or lies below it, judged by the text alone. */
bool path_within(const char *path, const char *folder);
/* Absolute, with no empty, "." or ".." part. */
bool path_is_clean(const char *path);

#endif
