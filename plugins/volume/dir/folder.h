/* One volume in the pool: its folder, its record and its quota. */
#ifndef DIR_FOLDER_H
#define DIR_FOLDER_H

#include "support/block/pool_entry.h"

uint64_t folder_bytes(const struct pool_entry *entry);
/* The volume's quota project, or 0. It comes from the record, since the folder's owner can change
 * the folder's project. */
uint32_t folder_project(const struct pool_entry *entry);

/* ORLOP_NOT_FOUND unless the folder is there. */
orlop_status folder_require(struct orlop_call *call, const struct pool_entry *entry);
orlop_status folder_describe(struct orlop_call *call, const struct pool_entry *entry,
                             struct orlop_volume_result *result);

/* Writes the record of a new volume, with a project of its own, if the pool has room for it. */
orlop_status folder_record(const struct pool *pool, struct orlop_call *call, const char *label,
                           uint64_t bytes, struct pool_entry *entry);
/* Makes the folder unless it is there, and puts it under its limit. */
orlop_status folder_make_ready(struct orlop_call *call, const struct pool_entry *entry);
/* The record is the truth, and the kernel's limit follows it at every attach. */
orlop_status folder_apply_limit(struct orlop_call *call, const struct pool_entry *entry);

#endif
