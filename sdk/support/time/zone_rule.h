/* A POSIX TZ string such as "CET-1CEST,M3.5.0,M10.5.0/3". A zone file ends with one, which governs
 * the years after its table. All times are in seconds. */
#ifndef SUPPORT_TIME_ZONE_RULE_H
#define SUPPORT_TIME_ZONE_RULE_H

#include "support/base/util.h"

/* From `start` up to `end`, clocks are `offset` ahead of UTC. Either limit may be an extreme of
 * its type. */
struct zone_period {
    int64_t start;
    int64_t end;
    int offset;
};

struct zone_change {
    enum {
        CHANGE_ON_WEEKDAY,
        /* From 1, and 29 February is not counted. */
        CHANGE_ON_JULIAN_DAY,
        /* From 0. */
        CHANGE_ON_DAY_OF_YEAR
    } form;
    int month;
    /* 5 means the last. */
    int week;
    int day;
    /* From that day's midnight, on the clock that is about to change. */
    int time;
};

/* A zeroed one is UTC. */
struct zone_rule {
    int standard_offset;
    bool has_summer;
    int summer_offset;
    struct zone_change to_summer;
    struct zone_change to_standard;
};

bool zone_rule_parse(const char *text, struct zone_rule *rule);
struct zone_period zone_rule_period(const struct zone_rule *rule, int64_t time);

#endif
