/* Buffered output that is written by a thread of its own, while the next piece is gathered. */
#ifndef TRANSFER_OUTLET_H
#define TRANSFER_OUTLET_H

#include "support/base/util.h"

#include <pthread.h>

struct outlet {
    int fd;
    /* The one that is being filled, with so many bytes; and the one that is being written. */
    char *filling;
    size_t held;
    char *writing;
    unsigned pieces;
    bool has_thread;
    pthread_t thread;
    /* Why a write failed, as an errno value; or 0. Read it only after a failure. */
    int error;
};

void outlet_open(struct outlet *outlet, int fd);
bool outlet_add(struct outlet *outlet, const char *bytes, size_t length);
/* Writes the rest, and waits for that. */
bool outlet_finish(struct outlet *outlet);
/* Drops what has not been written. */
void outlet_close(struct outlet *outlet);

#endif
