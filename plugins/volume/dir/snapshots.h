/* The pool's snapshots. Each is a folder that only root can enter, with a copy of a volume in it.
 * These do what the slots of <orlop/volume.h> say. */
#ifndef DIR_SNAPSHOTS_H
#define DIR_SNAPSHOTS_H

#include "copy.h"

#include "support/block/pool_snapshot.h"

orlop_status snapshot_cut(const struct pool *pool, struct orlop_call *call,
                          const struct pool_entry *volume, struct orlop_cut *cut,
                          struct orlop_snapshot *result);
orlop_status snapshot_finish(const struct pool *pool, struct orlop_call *call, const char *name,
                             const char *label);
orlop_status snapshot_find(const struct pool *pool, struct orlop_call *call, const char *name,
                           bool measure, struct orlop_snapshot *result);
orlop_status snapshot_destroy(const struct pool *pool, struct orlop_call *call, const char *name);

/* Opens the folder that has a snapshot's COPY_FILES, and gives their path. ORLOP_NOT_FOUND unless
 * it is finished. The caller closes `fd` in any case. */
orlop_status snapshot_open(const struct pool *pool, struct orlop_call *call, const char *name,
                           int *fd, const char **path);

#endif
