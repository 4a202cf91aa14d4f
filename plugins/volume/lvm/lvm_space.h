/* Decisions about room in a volume group. */
#ifndef LVM_SPACE_H
#define LVM_SPACE_H

#include "support/base/util.h"

struct thin_pool {
    uint64_t bytes;
    uint64_t chunk_bytes;
    uint64_t metadata_bytes;
    uint64_t data_percent;
    uint64_t metadata_percent;
    /* The sizes of all its volumes, whoever made them. */
    uint64_t promised_bytes;
};

struct room {
    uint64_t total_bytes;
    uint64_t available_bytes;
    /* How the operator can make more room. */
    const char *advice;
};

/* A thin pool has no room left once its data or metadata is `full_percent` used. */
struct room thin_pool_room(const struct thin_pool *pool, uint64_t overcommit,
                           uint64_t full_percent);

/* The part of `bytes` that a percentage of lvs stands for, such as "12.34". False if it is none, as
 * for a volume that is not active. */
bool percent_of(const char *percent, uint64_t bytes, uint64_t *part);

struct physical_volume {
    uint64_t device_bytes;
    /* Where its extents start, and their sum. */
    uint64_t start;
    uint64_t bytes;
    /* The metadata that it keeps at the end of the device. */
    uint64_t trailer_bytes;
};

/* The bytes that pvresize would gain, in whole extents. */
uint64_t physical_volume_gain(const struct physical_volume *volume, uint64_t extent_bytes);

#endif
