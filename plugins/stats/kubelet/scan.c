#include "scan.h"

#include "support/base/file.h"
#include "support/time/clock.h"

#define BLOCK_BYTES 512

void scan_count(struct scan *scan, const struct stat *status)
{
    long double share = S_ISDIR(status->st_mode) ? 1 : 1.0L / MAX(status->st_nlink, 1);
    scan->bytes += share * status->st_blocks * BLOCK_BYTES;
    scan->inodes += share;
}

static bool may_go_on(const struct scan *scan)
{
    errno = ETIMEDOUT;
    return clock_monotonic() < scan->deadline &&
           !(scan->call && scan->call->host->cancelled(scan->call));
}

/* It was removed or replaced since it was listed. */
static bool has_vanished(void)
{
    return errno == ENOENT || errno == ENOTDIR;
}

/* With `levels` of 0 it skips folders. */
static bool scan_folder(struct scan *scan, int dir_fd, const char *path, unsigned levels)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(dir_fd, path);
    struct stat own;
    if (!folder || fstat(dirfd(folder), &own) < 0)
        return false;
    if (levels > 0)
        scan_count(scan, &own);
    for (struct dirent *entry = NULL; (entry = folder_next(folder));) {
        struct stat status;
        if (!may_go_on(scan))
            return false;
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
            if (has_vanished())
                continue;
            return false;
        }
        if (!S_ISDIR(status.st_mode)) {
            scan_count(scan, &status);
        } else if (levels > 0 && status.st_dev == own.st_dev) {
            errno = ELOOP;
            if (levels == 1 ||
                (!scan_folder(scan, dirfd(folder), entry->d_name, levels - 1) && !has_vanished()))
                return false;
        }
    }
    return true;
}

bool scan_tree(struct scan *scan, int dir_fd, const char *path)
{
    return scan_folder(scan, dir_fd, path, SCAN_DEPTH_LIMIT);
}

bool scan_files(struct scan *scan, int dir_fd, const char *path)
{
    return scan_folder(scan, dir_fd, path, 0);
}

void scan_result(const struct scan *scan, struct figures *figures)
{
    figures_set(figures, FIGURE_FS_USED, (uint64_t)(scan->bytes + 0.5L));
    figures_set(figures, FIGURE_INODES_USED, (uint64_t)(scan->inodes + 0.5L));
}
