/* One volume on the export. NAME.volume holds the files `size` and `label`, and the folder `data`,
 * which is all that a consumer sees.
 *
 * Agents on other hosts work on the same volumes, and no lock keeps them apart. So a volume exists
 * exactly while `data` does, which is made last and removed first, and each file appears whole. */
#ifndef NFS_FOLDER_H
#define NFS_FOLDER_H

#include "link.h"

#include <orlop/volume.h>

struct folder {
    const struct export *export;
    /* The export's root and NAME.volume, or -1. */
    int pool_fd;
    int fd;
    const char *name;
    /* NAME.volume: within the export, and for messages with the server and the path. */
    const char *file;
    const char *title;
};
#define FOLDER(variable) CLEANUP(folder_clear) struct folder variable = {.pool_fd = -1, .fd = -1}

void folder_clear(struct folder *folder);

/* Opens the export's root. ORLOP_TRANSIENT if the server is away, or the pool that this agent has
 * seen there is missing. */
orlop_status folder_open_pool(struct link *link, struct orlop_call *call, struct folder *folder);
/* Checks the name, and opens the pool and the volume. ORLOP_NOT_FOUND if it does not exist. */
orlop_status folder_find(struct link *link, struct orlop_call *call, const char *name,
                         struct folder *folder);

/* These two may follow ORLOP_NOT_FOUND, and finish what an interrupted call has left. */
orlop_status folder_create(struct orlop_call *call, struct folder *folder, uint64_t bytes,
                           const char *label);
orlop_status folder_remove(struct orlop_call *call, const struct folder *folder);

orlop_status folder_describe(struct orlop_call *call, const struct folder *folder,
                             struct orlop_volume_result *result);
orlop_status folder_resize(struct orlop_call *call, const struct folder *folder, uint64_t bytes);
orlop_status folder_relabel(struct orlop_call *call, const struct folder *folder,
                            const char *label);
/* Where the volume's files are on this host; NULL if memory ran out. */
const char *folder_source(struct orlop_call *call, const struct folder *folder);

/* Adds each volume of the open pool. */
orlop_status folder_list(struct orlop_call *call, const struct folder *pool,
                         struct orlop_volume_list *list);

#endif
