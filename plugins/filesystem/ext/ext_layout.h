/* Decisions about an ext3 or ext4 filesystem's geometry, and what its superblock says of it. */
#ifndef EXT_LAYOUT_H
#define EXT_LAYOUT_H

#include "support/base/util.h"

#define EXT_MINIMUM_BYTES (32 * MIB)
#define EXT_SUPERBLOCK_OFFSET 1024
#define EXT_SUPERBLOCK_BYTES 1024

/* Overrides of mke2fs's own choices for a new filesystem. Zero keeps its choice. */
struct ext_layout {
    uint64_t journal_bytes;
    uint64_t bytes_per_inode;
    /* Spread the group descriptors, because the room that can be reserved for them would run out.
     */
    bool meta_groups;
    /* The largest journal that fits is far too small for the limit. */
    bool cramped;
};

/* A `limit` of 0 is unknown. */
struct ext_layout ext_layout_for(uint64_t bytes, uint64_t limit);

struct ext_superblock {
    uint64_t blocks;
    uint64_t block_bytes;
    uint64_t cluster_blocks;
    uint64_t first_block;
    uint64_t group_blocks;
    uint64_t inode_table_blocks;
    uint64_t descriptor_bytes;
    uint64_t reserved_descriptor_blocks;
    bool sparse_backups;
    bool has_errors;
};

/* False if the bytes are no ext superblock. */
bool ext_superblock_parse(const uint8_t raw[EXT_SUPERBLOCK_BYTES], struct ext_superblock *super);
/* The blocks that resize2fs would use: it leaves out a last group that is mostly overhead. */
uint64_t ext_usable_blocks(const struct ext_superblock *super, uint64_t device_bytes,
                           uint64_t page_bytes);

#endif
