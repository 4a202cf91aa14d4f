/* Copying the written parts of one image into another, for a pool that cannot share blocks. */
#ifndef LOOP_COPY_H
#define LOOP_COPY_H

#include "image.h"

/* The two ends of a copy or of a reflink. The target is at least as large as the source. */
struct transfer {
    struct orlop_call *call;
    const struct image *source;
    const struct image *target;
};

/* Fails with errno's cause, and the status that fits it. */
orlop_status transfer_fail(const struct transfer *transfer);
orlop_status transfer_check_cancelled(const struct transfer *transfer);

/* How much copy_image() would copy. */
uint64_t copy_size(const struct image *source);
bool copy_range(const struct transfer *transfer, uint64_t from, uint64_t to);
/* For a source that nothing writes to. */
orlop_status copy_image(const struct transfer *transfer);
/* One instant of a volume, which is paused for at most `max_pause`. */
orlop_status copy_cut(const struct transfer *transfer, struct orlop_cut *cut, int64_t max_pause);

#endif
