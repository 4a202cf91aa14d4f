/* Giving a volume a snapshot's files. They are copied into a draft beside it, and take its place in
 * one step, so no crash leaves a part. */
#ifndef DIR_DRAFT_H
#define DIR_DRAFT_H

#include "support/block/pool_entry.h"

/* For a volume that has a record and no folder yet. After a failure, remove the draft. */
orlop_status draft_restore(const struct pool *pool, struct orlop_call *call,
                           const struct pool_entry *volume, const char *snapshot);
/* For one that has a folder. Its old files are left as the draft, and its limit is lifted. */
orlop_status draft_revert(const struct pool *pool, struct orlop_call *call,
                          const struct pool_entry *volume, const char *snapshot);
/* ORLOP_OK if there is none. */
orlop_status draft_remove(struct orlop_call *call, const struct pool_entry *volume);

#endif
