#include "base/heap.h"

#include <event2/event.h>
#include <malloc.h>

#define CALM (2 * ORLOP_SECOND)
#define AGAIN_SECONDS 3

/* musl gives memory back unasked. */
static void give_back(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

static void trim_again(UNUSED evutil_socket_t fd, UNUSED short events, UNUSED void *data)
{
    give_back();
}

/* Trims now and again a little later, since a large reply may still be on its way to its client. */
static void trim(void *loop)
{
    give_back();
    event_base_once(loop, -1, EV_TIMEOUT, trim_again, NULL,
                    &(struct timeval){.tv_sec = AGAIN_SECONDS});
}

struct timer *heap_timer_new(struct event_base *loop)
{
    return timer_new(loop, trim, loop);
}

void heap_trim_when_calm(struct timer *timer)
{
    timer_set(timer, CALM);
}
