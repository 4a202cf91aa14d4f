/* The grammar of Kubernetes' CronJobs. */
#ifndef CRON_PARSE_H
#define CRON_PARSE_H

#include "support/time/recurrence.h"

enum {
    CRON_MINUTE,
    CRON_HOUR,
    CRON_DAY,
    CRON_MONTH,
    CRON_WEEKDAY,
    CRON_FIELDS
};

struct cron_field {
    /* Bit N stands for the value N. */
    uint64_t values;
    /* Some item is a star; some item is a star with no step, or with a step of 1. */
    bool has_star;
    bool unrestricted;
};

struct cron_schedule {
    /* From a CRON_TZ= prefix, or NULL. It lasts as long as the call. */
    const char *zone;
    /* The seconds of "@every", which has no fields; otherwise 0. */
    int64_t interval;
    struct cron_field fields[CRON_FIELDS];
};

bool looks_like_cron(const char *expression);
orlop_status cron_parse(struct orlop_call *call, const char *expression,
                        struct cron_schedule *schedule);

#endif
