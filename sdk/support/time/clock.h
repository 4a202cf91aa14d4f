/* Clocks, timestamps and durations, all in nanoseconds. */
#ifndef SUPPORT_TIME_CLOCK_H
#define SUPPORT_TIME_CLOCK_H

#include "support/base/util.h"

#include <orlop/base.h>
#include <pthread.h>

int64_t clock_monotonic(void);
/* Unlike that, it runs on while the host is suspended. */
int64_t clock_boot(void);
int64_t clock_wall(void);

/* Makes a condition whose timed waits go by the monotonic clock. */
void clock_condition_init(pthread_cond_t *condition);

struct timestamp_text {
    char text[40];
};

/* RFC 3339 in whole seconds: in UTC, or in a zone that is `utc_offset` ahead of it. */
struct timestamp_text timestamp_format(int64_t time);
struct timestamp_text timestamp_format_at(int64_t time, int64_t utc_offset);
/* RFC 3339. False for NULL too. */
bool timestamp_parse(const char *text, int64_t *time);

/* As Go writes it: "1h30m", "1.5s", "-2ms", "0". */
bool duration_parse(const char *text, int64_t *duration);

/* The wait after the given number of failures in a row: `first`, doubling up to `most`. */
int64_t backoff_delay(unsigned failures, int64_t first, int64_t most);

#endif
