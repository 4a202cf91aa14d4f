/* One message on its way to the receiver, by a process that the loop does not wait for. */
#ifndef NOTIFY_DELIVERY_H
#define NOTIFY_DELIVERY_H

#include "support/base/util.h"

#include <orlop/api.h>

/* `problem` is NULL if the message has arrived. */
typedef void delivery_done_fn(void *data, const char *problem);

/* Set the first five, and zero the rest. It serves for one message after another. */
struct delivery {
    const struct orlop_client *client;
    /* The command line of protocol.h. */
    char *const *arguments;
    int64_t timeout;
    delivery_done_fn *done;
    void *data;

    /* NULL while none is on its way. */
    char *message;
    int answer_fd;
    struct orlop_io *io;
    struct orlop_timer *deadline;
};

/* Takes the allocated message, which is NULL if memory ran out. `done` may come before it returns.
 */
void delivery_start(struct delivery *delivery, char *message);
/* Once the agent is stopping: fails the message that is on its way. */
void delivery_cancel(struct delivery *delivery);

#endif
