/* A folder that holds volumes: for each, NAME plus a suffix, and a record NAME.json.
 *
 * The pool and the instance's state folder each keep the pool's random identity. That tells a pool
 * whose disk is missing from an empty one. No descriptor stays open between calls, so the disk can
 * come and go. */
#ifndef SUPPORT_BLOCK_POOL_H
#define SUPPORT_BLOCK_POOL_H

#include "support/base/json.h"
#include "support/block/pool_hold.h"

#include <orlop/volume.h>

/* The entries that pool_init() needs among a plugin's settings. */
#define POOL_SETTINGS                                                                              \
    {"pool_dir", ORLOP_SETTING_PATH, 0, NULL,                                                      \
     "an existing folder for the volumes (default: one in the state folder)"},                     \
    {                                                                                              \
        "reserve", ORLOP_SETTING_SIZE, 0, NULL,                                                    \
            "space that is left to the host (default: 5% of the filesystem, at most 5Gi)"          \
    }

struct pool {
    const struct orlop_context *context;
    const char *suffix;
    char *path;
    struct pool_hold *hold;
    /* Optional: room that volumes were promised and do not have yet. It counts as taken. */
    uint64_t (*owed_bytes)(void *owner, int fd);
    void *owner;
};

orlop_status pool_init(struct pool *pool, struct orlop_call *call, const char *suffix);
void pool_clear(struct pool *pool);

enum pool_use {
    POOL_EXISTING,
    /* A volume is about to be made, so a folder that is no pool yet becomes one. */
    POOL_ESTABLISH
};

/* ORLOP_TRANSIENT if the pool is not where it should be, or another agent has it. The caller closes
 * `fd` in any case. */
orlop_status pool_open(const struct pool *pool, struct orlop_call *call, enum pool_use use,
                       int *fd);

/* Excludes other threads, instances and processes until the variable leaves its scope:
 *     POOL_LOCKED int lock = pool_lock(fd); */
#define POOL_LOCKED CLEANUP(pool_unlock) UNUSED
int pool_lock(int fd);
void pool_unlock(const int *lock);

/* What an unprivileged writer could use, less the reserve; 0 if that cannot be measured. */
uint64_t pool_unused_bytes(const struct pool *pool, int fd);
/* The same, less what the pool owes. */
orlop_status pool_capacity(const struct pool *pool, struct orlop_call *call, int fd,
                           struct orlop_capacity *capacity);
/* ORLOP_NO_SPACE unless `bytes` is at most `overcommit` times what is available. */
orlop_status pool_check_room(const struct pool *pool, struct orlop_call *call, int fd,
                             uint64_t bytes, uint64_t overcommit);
/* For a volume that may yet write `unbacked` bytes for which the pool has set nothing aside. */
orlop_status pool_health(const struct pool *pool, struct orlop_call *call, int fd,
                         uint64_t unbacked, struct orlop_health *health);
/* Reports on the pool's presence and space. False if it cannot be used. */
bool pool_doctor(const struct pool *pool, struct orlop_call *call);

/* One volume's place in an open pool. */
struct pool_entry {
    int pool_fd;
    const char *name;
    /* The storage: within the pool, and in full. */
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
void pool_entry_clear(struct pool_entry *entry);
/* A new value, or NULL: for where there is no call, and a record that cannot be read is none. */
json_t *pool_record_read(int fd, const char *name);
/* Sets the record's members to those of `changes`, durably. Steals `changes`. */
orlop_status pool_entry_update(struct orlop_call *call, struct pool_entry *entry, json_t *changes);
/* Removes the record, and makes that and the removal of the storage durable. */
orlop_status pool_entry_forget(struct orlop_call *call, struct pool_entry *entry);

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
