/* One descriptor that is readable whenever an event loop has work. libevent does not give out its
 * own, so this one is told after each pass what the loop waits for. */
#ifndef BASE_MIRROR_H
#define BASE_MIRROR_H

#include "support/base/util.h"

struct event_base;

/* All -1 until it is opened. */
struct mirror {
    int fd;
    /* Within `fd`: the loop's descriptors, and its next timeout. */
    int set_fd;
    int timer_fd;
};

/* These return false with errno set. It opens readable. */
bool mirror_open(struct mirror *mirror);
bool mirror_update(struct mirror *mirror, struct event_base *loop);
/* Makes it readable, if it is open. */
void mirror_wake(const struct mirror *mirror);
void mirror_clear(struct mirror *mirror);

#endif
