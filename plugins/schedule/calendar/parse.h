/* The calendar events of systemd.time(7). */
#ifndef CALENDAR_PARSE_H
#define CALENDAR_PARSE_H

#include "support/time/recurrence.h"

enum {
    CALENDAR_FIRST_YEAR = 1970,
    CALENDAR_LAST_YEAR = 2199
};

/* A set of small numbers. Years count from the first. */
struct calendar_set {
    uint64_t words[4];
};

struct calendar_event {
    /* NULL if it names none. It lasts as long as the call. */
    const char *zone;
    /* Sunday is bit 0. */
    uint64_t weekdays;
    struct calendar_set years;
    struct calendar_set months;
    struct calendar_set days;
    /* Day 1 is the last of the month. */
    bool days_from_end;
    struct calendar_set hours;
    struct calendar_set minutes;
    struct calendar_set seconds;
};

static inline bool calendar_set_has(const struct calendar_set *set, int value)
{
    return mask_has(set->words[value / 64], value % 64);
}

orlop_status calendar_parse(struct orlop_call *call, const char *expression,
                            struct calendar_event *event);

#endif
