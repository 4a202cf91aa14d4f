/* The configured volume group: what is in it, and how much more fits. */
#ifndef LVM_GROUP_H
#define LVM_GROUP_H

#include "lvm_space.h"
#include "lvm_tags.h"
#include "tools.h"

#include "support/block/pool_hold.h"

#include <orlop/volume.h>
#include <pthread.h>

/* Where lvm keeps its locks, which all who use it on one host must share. */
#define LVM_LOCKS "/run/lock/lvm"

struct group {
    const char *name;
    /* NULL if there is none. */
    const char *thin_pool;
    /* What marks a volume as this instance's. */
    const char *tag;
    uint64_t reserve;
    uint64_t overcommit;
    uint64_t full_percent;
    bool resizes_disks;
    /* Held from a check for room until that room is taken. */
    pthread_mutex_t allocation;
    struct pool_hold *hold;
    struct survey *survey;
};

/*     GROUP_LOCKED pthread_mutex_t *lock = group_lock(group); */
#define GROUP_LOCKED CLEANUP(group_unlock) UNUSED
pthread_mutex_t *group_lock(struct group *group);
void group_unlock(pthread_mutex_t *const *lock);

/* A logical volume. Its text lasts as long as the call. */
struct logical {
    const char *name;
    /* "GROUP/NAME" */
    const char *full_name;
    const char *device;
    const char *tags;
    /* The pool of a thin volume, or NULL. */
    const char *thin_pool;
    /* What it is a snapshot of, or "". */
    const char *origin;
    uint64_t bytes;
    /* It is linear or thin: no RAID, stripes or cache. */
    bool plain;
    bool active;
    bool open;
    bool suspended;
};

/* Reserves the group and tag for this agent: ORLOP_TRANSIENT if another has them. Every lookup of
 * volumes calls this first. */
orlop_status group_hold(const struct group *group, struct orlop_call *call);
/* ORLOP_NOT_FOUND if there is none, and ORLOP_EXISTS if it is somebody else's. */
orlop_status group_find(const struct group *group, struct orlop_call *call, const char *name,
                        struct logical *logical);
/* A new array of the rows that fit a selection of lvs, ours or not. NULL counts as a failed
 * allocation. */
orlop_status group_select(const struct group *group, struct orlop_call *call, const char *selection,
                          json_t **rows);
/* As group_find(), among such rows. */
orlop_status group_pick(const struct group *group, struct orlop_call *call, json_t *rows,
                        const char *name, struct logical *logical);
/* A new array of the rows of our volumes, for logical_from_row(). */
orlop_status group_list(const struct group *group, struct orlop_call *call, json_t **rows);
orlop_status logical_from_row(const struct group *group, struct orlop_call *call, json_t *row,
                              struct logical *logical);
/* ORLOP_IN_USE if lvremove would take other volumes along with this one. */
orlop_status group_require_no_dependents(const struct group *group, struct orlop_call *call,
                                         const struct logical *logical);
/* ORLOP_NO_SPACE if the group's metadata is nearly full, since then no volume could grow. */
orlop_status group_require_metadata_room(const struct group *group, struct orlop_call *call);

/* Below, `thin_pool` is NULL for a thick volume. */

/* Counts what enlarged physical volumes could add, but does not resize them. */
orlop_status group_room(const struct group *group, struct orlop_call *call, const char *thin_pool,
                        struct room *room);
/* The slot `spaces`: the group, the configured thin pool, and any other that has a volume of ours.
 */
orlop_status group_spaces(const struct group *group, struct orlop_call *call,
                          struct orlop_space_list *list);
/* Rounds `bytes` up to extents, and refuses unless the gain over `present` fits. Resizes the
 * physical volumes if that makes it fit. */
orlop_status group_admit(const struct group *group, struct orlop_call *call, const char *thin_pool,
                         uint64_t present, uint64_t *bytes);

#endif
