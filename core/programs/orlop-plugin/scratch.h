/* A folder for one clause. Where the user may mount, it is a tmpfs that no other process sees. */
#ifndef VENDOR_SCRATCH_H
#define VENDOR_SCRATCH_H

#include "base/error.h"

#include <limits.h>

struct scratch {
    char path[PATH_MAX];
    bool mounted;
};

/* Gives this process mounts of its own, which end with it. False if it may not. */
bool scratch_isolate(void);
orlop_status scratch_open(struct scratch *scratch, bool isolated, struct error *error);
/* Also unmounts what lies below it, and releases the loop devices of its files. Deletes nothing
 * from a filesystem that a plugin mounted there. */
orlop_status scratch_close(struct scratch *scratch, struct error *error);

#endif
