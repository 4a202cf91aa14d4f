/* The client's end of a transfer. Once the process ends, the agent clears away what was not
 * committed. */
#ifndef TRANSFER_LINK_H
#define TRANSFER_LINK_H

#include "protocol.h"
#include "support/cli/invocation.h"

struct link {
    struct client client;
    /* The reply that opened it, or NULL. */
    json_t *opened;
    int lifeline;
    /* The mounted volumes: each a folder or a device, or -1. While they are open, they cannot be
     * unmounted, and so their paths cannot lead anywhere else. */
    int source;
    int target;
    /* Of the last request that was refused: whether the volume was busy, and the cause. */
    bool busy;
    char *refusal;
};

#define LINK(name)                                                                                 \
    CLEANUP(link_close) struct link name = {.lifeline = -1, .source = -1, .target = -1}

/* `claim` is the one that it is to make, or NULL. With one, the process exits if the agent stops
 * before the commit. */
bool link_open(struct link *link, const struct invocation *call, json_t *claim);
/* Waits for the agent to clear up. */
void link_close(struct link *link);
/* The allocated path of FILE_SOURCE or FILE_TARGET. */
char *link_path(const struct link *link, const char *file);

/* Has the agent mount the source, by the body of a "read" request, which this steals. If the agent
 * refuses, that is not printed but is left in `refusal`. */
bool link_try_read(struct link *link, json_t *body);
/* The same for one way to read a volume. */
bool link_try_volume(struct link *link, const char *volume, const char *how);
/* Prints `refusal`, if there is one. Returns false. */
bool link_explain(const struct link *link);
bool link_release(struct link *link);

/* Makes and mounts the target, or grows it to the claim's size. */
bool link_write(struct link *link, json_t *claim);
/* Steals the body of the request. Waits for at most `timeout`, or with 0 for ever. */
bool link_commit(struct link *link, json_t *body, int64_t timeout);

#endif
