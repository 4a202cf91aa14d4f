#include "base/timer.h"

#include <event2/event.h>

struct timer {
    struct event *event;
    void (*fired)(void *data);
    void *data;
    /* INT64_MAX while it is stopped. */
    int64_t due;
};

static void on_timeout(UNUSED evutil_socket_t fd, UNUSED short events, void *data)
{
    struct timer *timer = data;
    timer->due = INT64_MAX;
    timer->fired(timer->data);
}

struct timer *timer_new(struct event_base *loop, void (*fired)(void *data), void *data)
{
    AUTO_FREE struct timer *timer = malloc(sizeof(*timer));
    if (!timer)
        return NULL;
    *timer = (struct timer){evtimer_new(loop, on_timeout, timer), fired, data, INT64_MAX};
    return timer->event ? TAKE(timer) : NULL;
}

void timer_free(struct timer *timer)
{
    if (timer)
        event_free(timer->event);
    free(timer);
}

void timer_set(struct timer *timer, int64_t delay)
{
    if (delay < 0 || __builtin_add_overflow(clock_monotonic(), delay, &timer->due)) {
        timer->due = INT64_MAX;
        event_del(timer->event);
        return;
    }
    /* Rounded up, so that the callback never finds the clock short of its due time. */
    int64_t microseconds = delay / 1000 + (delay > 0 ? 2 : 0);
    event_add(timer->event, &(struct timeval){microseconds / 1000000, microseconds % 1000000});
}

void timer_within(struct timer *timer, int64_t delay)
{
    delay = MAX(delay, 0);
    if (delay < timer->due - clock_monotonic())
        timer_set(timer, delay);
}
