/* The snapshots of a pool. They are entries of its folder ".snapshots", whose records have "bytes"
 * and, once they are finished, "label". */
#ifndef SUPPORT_BLOCK_POOL_SNAPSHOT_H
#define SUPPORT_BLOCK_POOL_SNAPSHOT_H

#include "support/block/pool_entry.h"

/* As pool_entry_open(). With POOL_EXISTING, ORLOP_NOT_FOUND if the pool never had a snapshot. */
orlop_status pool_snapshot_locate(const struct pool *pool, struct orlop_call *call,
                                  enum pool_use use, const char *name, struct pool_entry *entry);
/* The same, and ORLOP_NOT_FOUND unless its storage is there. Fills in all but the measurements. */
orlop_status pool_snapshot_open(const struct pool *pool, struct orlop_call *call, const char *name,
                                struct pool_entry *entry, struct orlop_snapshot *result);
/* Gives it its label, durably. Its storage must be durable by then. */
orlop_status pool_snapshot_label(struct orlop_call *call, struct pool_entry *entry,
                                 const char *label);
orlop_status pool_snapshot_list(const struct pool *pool, struct orlop_call *call,
                                struct orlop_snapshot_list *list);

#endif
