/* Threads for whatever may block. They come and go with the load, and one that is overdue no
 * longer counts against the limit, so hung calls never starve the rest. */
#ifndef BASE_WORKERS_H
#define BASE_WORKERS_H

#include "base/timer.h"

#include <sys/queue.h>

/* Embed it in the job's own struct. */
struct work {
    /* On a worker. */
    void (*run)(struct work *work);
    /* Afterwards, on the loop thread. */
    void (*done)(struct work *work);
    /* It goes to the front of the queue, and gets a thread even beyond the limit. For brief
     * work. */
    bool urgent;

    int64_t started;
    TAILQ_ENTRY(work) link;
};

struct workers;

struct workers *workers_new(struct event_base *loop, unsigned limit);
/* Only once workers_pending() is 0. Takes NULL. */
void workers_free(struct workers *workers);

/* Loop thread. */
void workers_submit(struct workers *workers, struct work *work);
/* Any thread. Has the loop call `done` soon; `run` is not used. */
void workers_post(struct workers *workers, struct work *work);
/* How many `done` calls are still owed. */
size_t workers_pending(struct workers *workers);

#endif
