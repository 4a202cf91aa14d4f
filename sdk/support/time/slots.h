/* A slot is one of the times at which a schedule is due. */
#ifndef SUPPORT_TIME_SLOTS_H
#define SUPPORT_TIME_SLOTS_H

#include "support/time/agenda.h"

/* Counting stops here. */
#define MANY_SLOTS 100

struct schedule {
    const struct orlop_client *client;
    const char *expression;
    const char *zone;
};

struct slots {
    /* How many have come, and the first and the newest of them. MANY_SLOTS + 1 stands for more. */
    unsigned count;
    int64_t first;
    int64_t newest;
    /* A search from here finds the newest alone. */
    int64_t before_newest;
    int64_t newest_utc_offset;
    /* The first that is still to come, or AGENDA_NEVER. */
    int64_t next;
    /* The length of an interval; 0 for a schedule that follows the calendar. */
    int64_t interval;
};

/* The cause of a failure is the client's error. */
orlop_status schedule_after(const struct schedule *schedule, int64_t after,
                            struct orlop_schedule_result *result);
/* The slots later than `after`. That there are none is no failure. */
orlop_status slots_find(const struct schedule *schedule, int64_t after, int64_t now,
                        struct slots *slots);

#endif
