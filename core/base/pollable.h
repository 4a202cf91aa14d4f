/* One descriptor that is readable whenever an event loop has work, for an embedder to poll.
 * libevent does not give out its own, so after each pass the loop's descriptors and next timeout
 * are copied into this one. */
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

/* These return false with errno set. A new one is readable, so that the loop gets its first
 * pass. */
bool pollable_open(struct pollable *pollable);
bool pollable_update(struct pollable *pollable, struct event_base *loop);
/* Makes it readable, if it is open. */
void pollable_wake(const struct pollable *pollable);
void pollable_clear(struct pollable *pollable);

#endif
