/* Making one image share the written blocks of another. */
#ifndef LOOP_REFLINK_H
#define LOOP_REFLINK_H

#include "copy.h"

/* Whether files in the open folder can share blocks, and say where those are. */
bool reflink_works(int folder_fd);
/* For a source that nothing writes to. */
orlop_status reflink_image(const struct transfer *transfer);
/* One instant of a volume, which is paused for at most `max_pause`. */
orlop_status reflink_cut(const struct transfer *transfer, struct orlop_cut *cut, int64_t max_pause);

#endif
