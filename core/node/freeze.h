/* Freezing a filesystem for a limited time. These block.
 *
 * A freeze outlives the process that made it. So a guard process makes it, and ends it when it is
 * told to, at its deadline, or when the agent dies, whichever comes first. */
#ifndef NODE_FREEZE_H
#define NODE_FREEZE_H

#include "base/error.h"

#include <sys/types.h>

struct freeze {
    /* The guard, or 0 if there is none; and a socket to it. */
    pid_t pid;
    int fd;
    int64_t longest;
    /* Once it has ended: for how long the writers were held. */
    int64_t length;
};

/* Freezes the filesystem of the open folder for at most `longest`. The guard holds `lock_fd` until
 * it has ended, unless that is -1. */
orlop_status freeze_begin(struct freeze *freeze, int folder_fd, int lock_fd, int64_t longest,
                          struct error *error);
/* Thaws it. Fails if it did not stay frozen until now. */
orlop_status freeze_end(struct freeze *freeze, struct error *error);
/* For when the guard was killed. False, with errno set, if the filesystem may still be frozen. */
bool freeze_undo(int folder_fd);

#endif
