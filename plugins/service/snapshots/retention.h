/* Which of a schedule's snapshots to keep. */
#ifndef SNAPSHOTS_RETENTION_H
#define SNAPSHOTS_RETENTION_H

#include "support/base/text.h"

#define DEFAULT_KEEP "last=24"
#define MOST_KEPT 1000

enum period {
    KEEP_LAST,
    KEEP_HOURLY,
    KEEP_DAILY,
    KEEP_WEEKLY,
    KEEP_MONTHLY,
    KEEP_YEARLY,
    KEEP_RULES
};

/* Each rule keeps the newest snapshot of that many periods, counting only periods that have one. */
struct retention {
    unsigned counts[KEEP_RULES];
};

/* Reads "hourly=24,daily=7". False, with the cause appended to `problem`, if it cannot. */
bool retention_parse(const char *text, struct retention *retention, struct buffer *problem);

/* A walk from the newest snapshot to the oldest. Start with just `left` set. */
struct pruning {
    struct retention left;
    /* For each rule, the period of the last snapshot. */
    int64_t periods[KEEP_RULES];
    size_t seen;
};

/* Whether the next snapshot stays. The first always does. Periods go by the host's time zone. */
bool pruning_keeps(struct pruning *pruning, int64_t time);

#endif
