/* How fast a volume is filling, from samples taken at any intervals. */
#ifndef AUTOGROW_HISTORY_H
#define AUTOGROW_HISTORY_H

#include "support/base/util.h"

#include <orlop/base.h>

/* A volume counts as active for this long after its last change. */
#define QUIET_AFTER (3 * ORLOP_SECOND)

/* Bytes, or inodes. Rates are per second. */
struct gauge {
    /* Zero if the filesystem does not count them. */
    uint64_t total;
    uint64_t available;
    /* The rate over the last moments, never negative. Decisions rest on it. */
    double surge;
    /* The part of `surge` that is owed to one single rise. */
    double jump;
    /* The net rate over several seconds, for people. */
    double trend;
    /* The volume's size when `total` last rose. */
    uint64_t size_at_gain;
};

/* A zeroed one has seen no sample. */
struct history {
    struct gauge space;
    struct gauge inodes;
    int64_t sampled_at;
    /* When usage last changed, or a write was noticed; and when that first happened after a rest.
     */
    int64_t active_at;
    int64_t active_since;
    /* How many seconds of samples the trends rest on; zero while there is no trend. */
    double trend_seconds;
};

/* `size` is the volume's. `horizon` is how far ahead the decisions look. */
void history_add(struct history *history, const struct orlop_usage *usage, uint64_t size,
                 int64_t now, int64_t horizon);

void history_note_activity(struct history *history, int64_t now);
bool history_is_active(const struct history *history, int64_t now);

/* The surge, discounted if it is nearly all one allocation: that says nothing about the next. */
double gauge_rate(const struct gauge *gauge);

/* Until bytes or inodes run out at the trend. Negative if neither is running out. */
double history_seconds_left(const struct history *history);

static inline double seconds_of(int64_t duration)
{
    return (double)duration / (double)ORLOP_SECOND;
}

#endif
