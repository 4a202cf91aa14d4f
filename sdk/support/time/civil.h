/* The Gregorian calendar. A "wall time" is what a clock on the wall shows, counted in seconds from
 * 1970-01-01 00:00 as if every day had 24 hours. */
#ifndef SUPPORT_TIME_CIVIL_H
#define SUPPORT_TIME_CIVIL_H

#include "support/base/util.h"

enum {
    SECONDS_PER_MINUTE = 60,
    SECONDS_PER_HOUR = 3600,
    SECONDS_PER_DAY = 86400
};

struct civil_date {
    int year;
    /* These two count from 1. */
    int month;
    int day;
};

int64_t floor_divide(int64_t number, int64_t divisor);

int civil_month_length(int year, int month);
/* Days since 1970-01-01, and back. */
int64_t civil_to_days(struct civil_date date);
struct civil_date civil_from_days(int64_t days);
/* Sunday is 0. */
int civil_weekday(int64_t days);

/* A set of wall times. In each mask, bit N stands for the value N. */
struct civil_pattern {
    uint64_t months;
    uint64_t hours;
    uint64_t minutes;
    uint64_t seconds;
    bool (*takes_day)(const struct civil_pattern *pattern, struct civil_date date, int weekday);
    /* Where the search gives up. */
    int last_year;
};

/* The first wall time of the set that is later than `after`. False if there is none. */
bool civil_next(const struct civil_pattern *pattern, int64_t after, int64_t *next);

static inline bool mask_has(uint64_t mask, int value)
{
    return mask >> value & 1;
}

#endif
