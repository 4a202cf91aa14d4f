/* The export's mount in the instance's state folder. Whatever touches it blocks for as long as the
 * server is away: see link.h. */
#ifndef NFS_EXPORT_H
#define NFS_EXPORT_H

#include "support/base/util.h"

#include <orlop/host.h>

/* A file that makes the export a pool. No volume's name starts with a dot. */
#define POOL_MARKER ".orlop-nfs"

struct export
{
    char *server;
    /* SERVER:PATH */
    char *source;
    char *options;
    char *mount_point;
    /* A file that has the source of the mount there. */
    char *note;
    /* The mount there was made or checked by this process. */
    bool mounted;
    /* Why export_check() failed. */
    char problem[1024];
};

/* Reads the settings, and touches nothing. Clear it either way. */
orlop_status export_init(struct export *export, struct orlop_call *call);
void export_clear(struct export *export);

/* Mounts the export unless it is mounted, and has the server answer. */
bool export_check(struct export *export);
/* Unmounts it, unless a volume of it is mounted. True if nothing is mounted there now. */
bool export_release(struct export *export);
/* Opens its root as the server has it now. -1 with errno set; ENOENT if it is not mounted. */
int export_open(const struct export *export);

#endif
