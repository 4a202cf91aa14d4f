/* Raw volumes: where their data lies, and copying it. */
#ifndef TRANSFER_RAW_H
#define TRANSFER_RAW_H

#include "support/base/util.h"

struct range {
    uint64_t offset;
    uint64_t bytes;
};

/* In ascending order. All outside them reads as zeros. */
struct raw_map {
    struct range *ranges;
    size_t count;
    uint64_t device_bytes;
    uint64_t data_bytes;
};

bool raw_size(int fd, uint64_t *bytes);
/* Its logical sector size, or 0 for what is no device. */
uint32_t raw_sector_bytes(int fd);
#define SECTORS_DIFFER                                                                             \
    "its sectors have %u bytes, and the new volume's %u: a partition table or filesystem on it "   \
    "may not be readable there"
/* Free its `ranges`, after a failure too. */
bool raw_map(int fd, struct raw_map *map);
/* Writes what differs, reads that back, and makes it durable. The target is no smaller. */
bool raw_mirror(int source, int target, const char *title, uint64_t *written);

bool raw_read(int fd, char *buffer, size_t bytes, uint64_t offset);
bool raw_write(int fd, const char *buffer, size_t bytes, uint64_t offset);

#endif
