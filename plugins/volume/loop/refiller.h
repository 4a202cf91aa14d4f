/* A thread that allocates the holes of preallocated images again, as soon as they appear. */
#ifndef LOOP_REFILLER_H
#define LOOP_REFILLER_H

#include "shortfalls.h"

struct refiller {
    const struct pool *pool;
    struct shortfalls *shortfalls;
    pthread_t thread;
};

orlop_status refiller_start(struct refiller *refiller, struct orlop_call *call,
                            const struct pool *pool, struct shortfalls *shortfalls);
void refiller_stop(struct refiller *refiller);

#endif
