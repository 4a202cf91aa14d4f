/* When a volume must grow, by how much, and when to look at it again. */
#ifndef AUTOGROW_DECIDE_H
#define AUTOGROW_DECIDE_H

#include "history.h"
#include "policy.h"

/* A smaller gain is not worth a growth, unless it is the last. */
#define LEAST_GAIN (16 * MIB)

enum cause {
    CAUSE_NONE,
    CAUSE_LOW_SPACE,
    CAUSE_LOW_INODES,
    CAUSE_HELD,
    /* These two are guesses. */
    CAUSE_SPACE_RATE,
    CAUSE_INODE_RATE,
    /* Not from decide_growth(): the disk under the volume was enlarged. */
    CAUSE_DISK,
    CAUSE_COUNT
};

struct decision {
    enum cause cause;
    /* Within the limit, so it may be no more than the present size. */
    uint64_t target;
    /* The same with no guess, or 0 if nothing but a guess asks for growth. */
    uint64_t needed;
    /* Earlier growth brought no more of what is short. */
    bool futile;
};

struct decision decide_growth(const struct policy *policy, const struct history *history,
                              uint64_t size, int64_t horizon);

/* The free inodes, as their share of the volume's size; or UINT64_MAX if they are not counted. */
uint64_t decide_inode_room(const struct history *history, uint64_t size);

/* How far to look ahead, given the configured time and how long a growth takes. */
int64_t decide_horizon(int64_t configured, int64_t growth_time);

/* When the next sample is due. `guarded` says that the first write would be noticed anyway. */
int64_t decide_next_sample(const struct history *history, uint64_t size, bool guarded, int64_t now);

#endif
