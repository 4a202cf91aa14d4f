/* The volumes in a pool: for each, NAME plus the pool's suffix, and a record NAME.json. */
#ifndef SUPPORT_BLOCK_POOL_ENTRY_H
#define SUPPORT_BLOCK_POOL_ENTRY_H

#include "support/block/pool.h"

/* One volume's place in an open pool. */
struct pool_entry {
    /* The folder that it lies in, open and by its path. */
    int pool_fd;
    const char *folder;
    const char *name;
    /* The storage: within that folder, and in full. */
    const char *file;
    const char *path;
    /* NULL if it has none. */
    json_t *record;
};
#define POOL_ENTRY(variable) CLEANUP(pool_entry_clear) struct pool_entry variable = {.pool_fd = -1}

/* Checks the name, opens the pool and reads the record. */
orlop_status pool_entry_open(const struct pool *pool, struct orlop_call *call, enum pool_use use,
                             const char *name, struct pool_entry *entry);
/* The same, without the record. The names are set even if the pool cannot be opened. */
orlop_status pool_entry_locate(const struct pool *pool, struct orlop_call *call, enum pool_use use,
                               const char *name, struct pool_entry *entry);
/* The parts of those two, for an entry of any folder. A NULL `folder` is a failed allocation. */
orlop_status pool_entry_name(const struct pool *pool, struct orlop_call *call, const char *folder,
                             const char *name, struct pool_entry *entry);
orlop_status pool_entry_read(struct orlop_call *call, struct pool_entry *entry);
void pool_entry_clear(struct pool_entry *entry);
/* A new value, or NULL: for where there is no call, and a record that cannot be read is none. */
json_t *pool_record_read(int fd, const char *name);
/* Sets the record's members to those of `changes`, durably. Steals `changes`. */
orlop_status pool_entry_update(struct orlop_call *call, struct pool_entry *entry, json_t *changes);
/* Removes the record, and makes that and the removal of the storage durable. */
orlop_status pool_entry_forget(struct orlop_call *call, struct pool_entry *entry);

/* ORLOP_NOT_FOUND skips the entry, and any other failure ends the visits. */
typedef orlop_status pool_visit_fn(void *data, struct orlop_call *call,
                                   const struct pool_entry *entry);
/* Visits each entry of the open folder `fd`, whose path is `path`. */
orlop_status pool_entries_visit(const struct pool *pool, struct orlop_call *call, int fd,
                                const char *path, pool_visit_fn *visit, void *data);

/* Fills in the size, flags and attributes of a volume. ORLOP_NOT_FOUND if it has no storage. */
typedef orlop_status pool_describe_fn(struct orlop_call *call, const struct pool_entry *entry,
                                      struct orlop_volume_result *result);
orlop_status pool_describe(struct orlop_call *call, const struct pool_entry *entry,
                           pool_describe_fn *describe, struct orlop_volume_result *result);
orlop_status pool_relabel(const struct pool *pool, struct orlop_call *call, const char *name,
                          const char *label, pool_describe_fn *describe);
orlop_status pool_list(const struct pool *pool, struct orlop_call *call, pool_describe_fn *describe,
                       struct orlop_volume_list *list);

#endif
