/* What the schedule plugins share: turning wall times into instants, and telling their two
 * grammars apart. */
#ifndef SUPPORT_TIME_RECURRENCE_H
#define SUPPORT_TIME_RECURRENCE_H

#include "support/time/civil.h"
#include "support/time/zone.h"

#include <orlop/schedule.h>

#define BLANKS " \t\n\v\f\r"

/* What becomes of a wall time that a change of the clocks skips or repeats. */
enum clock_change {
    /* It is due never, or twice. */
    CLOCK_CHANGE_FOLLOW,
    /* It is due at the change, or the first time. */
    CLOCK_CHANGE_ONCE,
    /* It is due never, or the first time. */
    CLOCK_CHANGE_AT_MOST_ONCE
};

/* The first instant after `after`, which is in nanoseconds, at which the pattern is due. False if
 * there is none. */
bool recurrence_next(const struct civil_pattern *pattern, const struct zone *zone,
                     enum clock_change change, int64_t after, struct orlop_schedule_result *result);
/* Gives an instant, in seconds, as the result. False if it is too late to be counted. */
bool recurrence_result(const struct zone *zone, int64_t time, struct orlop_schedule_result *result);

size_t count_words(const char *text);
/* Whether an expression, right or wrong, is shaped like one of systemd's calendar events. */
bool looks_like_calendar_event(const char *expression);

#endif
