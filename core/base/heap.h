/* A burst of work leaves holes all over the heap, which free() never returns to the kernel. */
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include "base/timer.h"

/* Free it with timer_free(). */
struct timer *heap_timer_new(struct event_base *loop);
/* Gives free memory back to the kernel, once two seconds pass without another such call. */
void heap_trim_when_calm(struct timer *timer);

#endif
