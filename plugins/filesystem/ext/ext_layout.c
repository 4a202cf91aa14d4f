#include "ext_layout.h"

/* With 4 KiB blocks. */
#define GROUP_BYTES (128 * MIB)
#define USUAL_BYTES_PER_INODE (16 * KIB)
/* Below this size mke2fs makes four times as many inodes per byte, and growth keeps that ratio. */
#define SMALL_BYTES (512 * MIB)
/* mke2fs reserves group descriptors for growth by this factor, up to this size. */
#define RESERVED_FACTOR 1000
#define RESERVED_MOST (8000 * GIB)
/* The growth to plan for if a volume has no limit, and so is only grown by hand. */
#define ASSUMED_LIMIT (1000 * GIB)
/* What resize2fs wants a last group to hold beside its own tables. */
#define SPARE_BLOCKS 50

/* As mke2fs chooses it. */
static uint64_t usual_journal(uint64_t bytes)
{
    if (bytes < 128 * MIB)
        return 4 * MIB;
    if (bytes < 2 * GIB)
        return bytes < GIB ? 16 * MIB : 32 * MIB;
    uint64_t journal = 64 * MIB;
    for (uint64_t step = 16 * GIB; bytes >= step && journal < GIB; step *= 2)
        journal *= 2;
    return journal;
}

struct ext_layout ext_layout_for(uint64_t bytes, uint64_t limit)
{
    struct ext_layout layout = {0};
    bytes = MAX(bytes, EXT_MINIMUM_BYTES);
    uint64_t reach = MIN(MIN(bytes, RESERVED_MOST) * RESERVED_FACTOR, RESERVED_MOST);
    layout.meta_groups = (limit ? limit : ASSUMED_LIMIT) > reach;

    /* Every later group gets as many inodes as the first, however short that one is. */
    if (bytes < SMALL_BYTES)
        layout.bytes_per_inode = USUAL_BYTES_PER_INODE * MIN(bytes, GROUP_BYTES) / GROUP_BYTES;

    uint64_t journal = MIN(usual_journal(limit), bytes / 16 / MIB * MIB);
    if (journal > usual_journal(bytes))
        layout.journal_bytes = journal;
    layout.cramped = MAX(journal, usual_journal(bytes)) * 32 < usual_journal(limit);
    return layout;
}

/* Offsets and bits of the on-disk format, which is little-endian. */
enum {
    AT_BLOCKS_LOW = 0x04,
    AT_FIRST_BLOCK = 0x14,
    AT_LOG_BLOCK_SIZE = 0x18,
    AT_LOG_CLUSTER_SIZE = 0x1c,
    AT_GROUP_BLOCKS = 0x20,
    AT_GROUP_INODES = 0x28,
    AT_MAGIC = 0x38,
    AT_STATE = 0x3a,
    AT_INODE_SIZE = 0x58,
    AT_INCOMPATIBLE = 0x60,
    AT_READ_ONLY_COMPATIBLE = 0x64,
    AT_RESERVED_DESCRIPTORS = 0xce,
    AT_DESCRIPTOR_SIZE = 0xfe,
    AT_BLOCKS_HIGH = 0x150,

    MAGIC = 0xef53,
    STATE_ERRORS = 0x2,
    INCOMPATIBLE_64BIT = 0x80,
    READ_ONLY_SPARSE_SUPER = 0x1,
    READ_ONLY_BIGALLOC = 0x200
};

static uint64_t read_16(const uint8_t *raw, size_t offset)
{
    return raw[offset] | (uint64_t)raw[offset + 1] << 8;
}

static uint64_t read_32(const uint8_t *raw, size_t offset)
{
    return read_16(raw, offset) | read_16(raw, offset + 2) << 16;
}

bool ext_superblock_parse(const uint8_t raw[EXT_SUPERBLOCK_BYTES], struct ext_superblock *super)
{
    bool wide = read_32(raw, AT_INCOMPATIBLE) & INCOMPATIBLE_64BIT;
    uint64_t features = read_32(raw, AT_READ_ONLY_COMPATIBLE);
    uint64_t log_block = read_32(raw, AT_LOG_BLOCK_SIZE);
    uint64_t log_cluster =
        features & READ_ONLY_BIGALLOC ? read_32(raw, AT_LOG_CLUSTER_SIZE) : log_block;
    if (read_16(raw, AT_MAGIC) != MAGIC || log_block > 6 || log_cluster < log_block ||
        log_cluster > 20 || read_32(raw, AT_GROUP_BLOCKS) == 0)
        return false;
    uint64_t block_bytes = KIB << log_block;
    uint64_t table_bytes = read_32(raw, AT_GROUP_INODES) * MAX(read_16(raw, AT_INODE_SIZE), 128);
    *super = (struct ext_superblock){
        .blocks = read_32(raw, AT_BLOCKS_LOW) | (wide ? read_32(raw, AT_BLOCKS_HIGH) << 32 : 0),
        .block_bytes = block_bytes,
        .cluster_blocks = UINT64_C(1) << (log_cluster - log_block),
        .first_block = read_32(raw, AT_FIRST_BLOCK),
        .group_blocks = read_32(raw, AT_GROUP_BLOCKS),
        .inode_table_blocks = howmany(table_bytes, block_bytes),
        .descriptor_bytes = wide ? read_16(raw, AT_DESCRIPTOR_SIZE) : 32,
        .reserved_descriptor_blocks = read_16(raw, AT_RESERVED_DESCRIPTORS),
        .sparse_backups = features & READ_ONLY_SPARSE_SUPER,
        .has_errors = read_16(raw, AT_STATE) & STATE_ERRORS,
    };
    return true;
}

static bool is_power_of(uint64_t number, uint64_t base)
{
    while (number > 1 && number % base == 0)
        number /= base;
    return number <= 1;
}

uint64_t ext_usable_blocks(const struct ext_superblock *super, uint64_t device_bytes,
                           uint64_t page_bytes)
{
    uint64_t blocks = device_bytes / page_bytes * page_bytes / super->block_bytes;
    blocks -= blocks % super->cluster_blocks;
    if (blocks <= super->first_block)
        return 0;
    uint64_t last = (blocks - super->first_block) / super->group_blocks;
    uint64_t rest = (blocks - super->first_block) % super->group_blocks;
    uint64_t overhead = 2 + super->inode_table_blocks;
    if (!super->sparse_backups || is_power_of(last, 3) || is_power_of(last, 5) ||
        is_power_of(last, 7))
        overhead += 1 + howmany((last + 1) * super->descriptor_bytes, super->block_bytes) +
                    super->reserved_descriptor_blocks;
    return last > 0 && rest < overhead + SPARE_BLOCKS ? blocks - rest : blocks;
}
