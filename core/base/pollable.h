/* One descriptor that is readable whenever an event loop has work. libevent does not give out its
 * own, so this one is told after each pass what the loop waits for. */
#ifndef BASE_POLLABLE_H
#define BASE_POLLABLE_H

#include "support/base/util.h"

struct event_base;

/* All -1 until it is opened. */
struct pollable {
    int fd;
    /* Within `fd`: the loop's descriptors, and its next timeout. */
    int set_fd;
    int timer_fd;
};

/* These return false with errno set. It opens readable. */
bool pollable_open(struct pollable *pollable);
bool pollable_update(struct pollable *pollable, struct event_base *loop);
/* Makes it readable, if it is open. */
void pollable_wake(const struct pollable *pollable);
void pollable_clear(struct pollable *pollable);

#endif
