/* A folder that holds volumes: its identity and its space. pool_entry.h has the volumes in it.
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
/* The slot `spaces`. */
orlop_status pool_spaces(const struct pool *pool, struct orlop_call *call,
                         struct orlop_space_list *list);
/* ORLOP_NO_SPACE unless `bytes` is at most `overcommit` times what is available. */
orlop_status pool_check_room(const struct pool *pool, struct orlop_call *call, int fd,
                             uint64_t bytes, uint64_t overcommit);
/* For a volume that may yet write `unbacked` bytes for which the pool has set nothing aside. */
orlop_status pool_health(const struct pool *pool, struct orlop_call *call, int fd,
                         uint64_t unbacked, struct orlop_health *health);
/* Reports on the pool's presence and space. False if it cannot be used. */
bool pool_doctor(const struct pool *pool, struct orlop_call *call);

/* Reads one of the pool's JSON files, and refuses a newer format. Leaves `document` NULL if there
 * is no such file. `folder` is the path of `fd`, for messages. */
orlop_status pool_document_read(struct orlop_call *call, int fd, const char *folder,
                                const char *name, json_t **document);
/* Adds the format to `document` and replaces the file durably. Sets errno on failure. */
bool pool_document_write(int fd, const char *name, json_t *document);

#endif
