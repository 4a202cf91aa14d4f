/* When to sample again, and whether a request waits for that. Times are on the monotonic clock. */
#ifndef SUMMARY_FRESHNESS_H
#define SUMMARY_FRESHNESS_H

#include "support/base/util.h"

#include <orlop/base.h>

/* The usual `patience`. */
#define PASS_PATIENCE (1500 * ORLOP_MILLISECOND)

struct ages {
    /* A request that finds the last pass older than this starts another. */
    int64_t refresh;
    /* If it is older than this, the request also waits for the new one. */
    int64_t limit;
    /* But it does not wait for a pass that has run longer than this. */
    int64_t patience;
};

struct pass_history {
    /* Of the last pass that ended; `began` is 0 if none has. */
    int64_t began;
    int64_t duration;
    bool failed;
    /* Pods have come since it began. */
    bool outdated;
    /* When the running pass began, or 0. */
    int64_t running_since;
};

struct verdict {
    /* The last pass is good enough for this request. */
    bool current;
    bool start_pass;
    /* The request waits for a pass to end, but not beyond this; 0 if it does not wait. */
    int64_t wait_until;
};

struct verdict freshness_judge(const struct pass_history *history, struct ages ages,
                               int64_t asked_at, int64_t now);

/* Most requests come from a scraper at a steady pace. Sampling this long before the next one is due
 * lets it be answered at once, and a wrong guess costs one pass. */
#define READ_AHEAD_LEAD (500 * ORLOP_MILLISECOND)

/* For a request that came `gap` after the last: how long until reading ahead, or negative if there
 * is nothing to learn from that gap. */
int64_t read_ahead_delay(int64_t gap);

#endif
