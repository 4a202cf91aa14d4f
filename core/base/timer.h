/* One-shot timers on the loop's monotonic clock. */
#ifndef BASE_TIMER_H
#define BASE_TIMER_H

#include "support/time/clock.h"

struct event_base;
struct timer;

struct timer *timer_new(struct event_base *loop, void (*fired)(void *data), void *data);
/* Takes NULL, and may be called from the timer's own callback. */
void timer_free(struct timer *timer);
/* Replaces any earlier setting. A negative delay stops the timer. */
void timer_set(struct timer *timer, int64_t delay);
/* Sets it unless it is due sooner already. */
void timer_within(struct timer *timer, int64_t delay);

#endif
