/* Adding up the files in a folder, as du does. The folder may be a tenant's, and hostile. */
#ifndef KUBELET_SCAN_H
#define KUBELET_SCAN_H

#include "support/kube/figures.h"

#include <sys/stat.h>

/* Each level holds a descriptor open. */
#define SCAN_DEPTH_LIMIT 128

struct scan {
    /* On the monotonic clock. */
    int64_t deadline;
    /* Its cancellation ends the scan. May be NULL. */
    const struct orlop_call *call;
    /* A file with N links counts as 1/N under each name, which needs no table of those seen. */
    long double bytes;
    long double inodes;
};

/* These add to the scan. They follow no link and stay on one filesystem. Failure sets errno:
 * ETIMEDOUT past the deadline, and ELOOP below SCAN_DEPTH_LIMIT. */

/* A folder, and all that is below it. */
bool scan_tree(struct scan *scan, int dir_fd, const char *path);
/* What is directly in a folder, and is no folder itself. */
bool scan_files(struct scan *scan, int dir_fd, const char *path);
void scan_count(struct scan *scan, const struct stat *status);

/* Sets the used bytes and inodes. */
void scan_result(const struct scan *scan, struct figures *figures);

#endif
