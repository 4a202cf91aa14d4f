/* Copying a volume's files, which are its consumer's and may change meanwhile. Each is pinned by a
 * descriptor before it is looked at, so no swap can make the copy follow a link, cross a mount or
 * open a device. */
#ifndef DIR_COPY_H
#define DIR_COPY_H

#include "support/block/pool.h"

/* What a finished copy is called in its work folder. */
#define COPY_FILES "files"

struct copy {
    struct orlop_call *call;
    /* The copy stays out of this pool's reserve. */
    const struct pool *pool;
    int pool_fd;
    /* The folder to copy: its name in an open folder, and its path. */
    int parent_fd;
    const char *name;
    const char *path;
    /* An empty folder in the pool, which only root can enter. The copy takes its project. */
    int work_fd;

    /* The rest is the copy's own. */
    int links_fd;
    bool encrypted;
    bool weighed;
    /* Bytes written since the room was last checked. */
    uint64_t unchecked;
};

/* After a failure, what was copied is left in the work folder. */
orlop_status copy_tree(struct copy *copy);
/* Makes the copy durable, and only then names it COPY_FILES. */
orlop_status copy_commit(struct copy *copy);

/* ---- The parts of that. `name` is the file's own, for messages. ---- */

/* Reports errno. */
orlop_status copy_fail(const struct copy *copy, const char *verb, const char *name);
/* Fails if the call is cancelled, or if the pool has no room for so many more bytes. */
orlop_status copy_proceed(struct copy *copy, uint64_t bytes);
/* Gives an empty file the content of another: by reflink, or else all but its holes. */
orlop_status copy_content(struct copy *copy, int from_fd, int to_fd, const char *name);

#endif
