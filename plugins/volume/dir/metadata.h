/* Copying what a file has beside its content. Failure is false, with errno set. */
#ifndef DIR_METADATA_H
#define DIR_METADATA_H

#include "support/base/util.h"

struct proc_path {
    char text[32 + NAME_MAX];
};

/* A path that leads to what the descriptor has open, and no further even if that is a link; or,
 * with `name`, to an entry of that folder. */
struct proc_path proc_path(int fd, const char *name);

/* The flags of chattr that only an empty file or folder can take, or that do no harm. One that the
 * filesystem refuses is left out. */
void metadata_copy_flags(int from_fd, int to_fd);
/* Owner, extended attributes with the ACLs, mode and times. `from_fd` may be an O_PATH descriptor.
 * The target, `name` in `parent_fd`, must lie where no consumer can swap it. */
bool metadata_copy(int from_fd, const struct statx *file, int parent_fd, const char *name);

#endif
