/* CPU rates from CPU counters. A rate runs from a baseline to the present reading, and only the
 * service's own steady tick moves baselines, so that no reader changes what another one sees. */
#ifndef SUMMARY_RATES_H
#define SUMMARY_RATES_H

#include "snapshot.h"

#define RATE_TICK (10 * ORLOP_SECOND)
/* A baseline is used once it is this old. Until then the one before it serves. */
#define RATE_SETTLED (2 * ORLOP_SECOND)
/* Over less time than this there is no rate. */
#define RATE_SHORTEST (250 * ORLOP_MILLISECOND)
#define RATE_EXPIRY (600 * ORLOP_SECOND)

/* A zeroed one is empty. */
struct rates {
    struct map counters;
};

/* Sets FIGURE_CPU_RATE if there is one, and otherwise leaves it out. */
void rates_apply(struct rates *rates, const char *key, struct figures *figures, bool is_tick);
/* The same for everything in a snapshot that has a CPU counter. */
void rates_apply_all(struct rates *rates, struct snapshot *snapshot, bool is_tick);
/* Forgets the counters that were last read more than RATE_EXPIRY from `now`. */
void rates_expire(struct rates *rates, int64_t now);
void rates_clear(struct rates *rates);

#endif
