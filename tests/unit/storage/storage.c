/* The decisions of the volume and filesystem plugins. */
#include "filesystem/btrfs/btrfs_space.h"
#include "filesystem/ext/ext_layout.h"
#include "filesystem/xfs/xfs_layout.h"
#include "volume/lvm/lvm_space.h"
#include "volume/lvm/lvm_tags.h"

#include "support/base/text.h"
#include "support/block/volume.h"
#include "support/testing.h"

#define TIB (1024 * GIB)

START_TEST(names_are_safe_in_a_path)
{
    const char *const bad[] = {NULL, "", ".", "..", ".hidden", "-h", "a/b", "a b", "a+spare"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        ck_assert_msg(!volume_name_valid(bad[i]), "took %s", bad[i]);
    char name[VOLUME_NAME_MAX + 2] = "";
    memset(name, 'a', VOLUME_NAME_MAX);
    ck_assert(volume_name_valid(name) && volume_name_valid("0_A.b-c"));
    name[VOLUME_NAME_MAX] = 'a';
    ck_assert(!volume_name_valid(name));
}
END_TEST

START_TEST(xfs_groups_suit_the_limit)
{
    ck_assert_uint_eq(xfs_group_bytes(512 * MIB, 100 * GIB), 480 * MIB);
    ck_assert_uint_eq(xfs_group_bytes(10 * GIB, 100 * GIB), 4 * GIB);
    ck_assert_uint_eq(xfs_group_bytes(512 * MIB, GIB), 0);
    ck_assert_uint_eq(xfs_group_bytes(100 * GIB, 0), 0);
    ck_assert_uint_le(xfs_groups_at_limit(MIB, 100 * GIB), XFS_MOST_GROUPS);
    ck_assert_uint_gt(xfs_groups_at_limit(300 * MIB, 3 * TIB), XFS_MOST_GROUPS);
    for (uint64_t bytes = XFS_MINIMUM_BYTES; bytes < 100 * TIB; bytes += bytes / 3) {
        uint64_t group = xfs_group_bytes(bytes, INT64_MAX);
        ck_assert(group < TIB && group + 16 * MIB <= bytes && group % MIB == 0);
    }
    ck_assert_uint_eq(xfs_usable_blocks(2063, 1000), 2000);
    ck_assert_uint_eq(xfs_usable_blocks(2064, 1000), 2064);
}
END_TEST

static unsigned profile_for(const char *kernel, bool reversed)
{
    const char *const profiles[] = {"5.10.conf", "6.12.conf", "4.19.conf", "x.conf", "5.4.conf"};
    unsigned best = 0;
    for (size_t i = 0; i < ARRAY_SIZE(profiles); i++) {
        unsigned next = xfs_release_number(profiles[reversed ? ARRAY_SIZE(profiles) - 1 - i : i]);
        if (xfs_profile_is_better(next, best, xfs_release_number(kernel)))
            best = next;
    }
    return best;
}

START_TEST(xfs_features_suit_the_kernel)
{
    for (int reversed = 0; reversed < 2; reversed++) {
        ck_assert_uint_eq(profile_for("5.9.16-1-amd64", reversed), 5004);
        ck_assert_uint_eq(profile_for("5.10.0", reversed), 5010);
        ck_assert_uint_eq(profile_for("6.2.0", reversed), 5010);
        ck_assert_uint_eq(profile_for("7.0", reversed), 6012);
        ck_assert_uint_eq(profile_for("3.10.0", reversed), 4019);
    }
    ck_assert(xfs_feature_is_kept("bigtime", xfs_release_number("5.14.0-503.el9.x86_64")));
    ck_assert(xfs_feature_is_kept("bigtime", xfs_release_number("5.10.0")));
    ck_assert(!xfs_feature_is_kept("bigtime", xfs_release_number("5.9.16")));
    ck_assert(!xfs_feature_is_kept("nrext64", xfs_release_number("5.14.0")));
}
END_TEST

START_TEST(ext_layout_suits_the_limit)
{
    struct ext_layout layout = ext_layout_for(32 * MIB, 320 * GIB);
    ck_assert(layout.meta_groups && layout.cramped);
    ck_assert_uint_eq(layout.bytes_per_inode, 4 * KIB);
    layout = ext_layout_for(GIB, 100 * GIB);
    ck_assert(!layout.meta_groups && !layout.cramped && !layout.bytes_per_inode);
    ck_assert_uint_eq(layout.journal_bytes, 64 * MIB);
    ck_assert(ext_layout_for(100 * GIB, 20 * TIB).meta_groups);
    ck_assert(!ext_layout_for(512 * MIB, INT64_MAX).cramped);
    ck_assert(!ext_layout_for(32 * MIB, 0).cramped);
    ck_assert_uint_eq(ext_layout_for(10 * GIB, 0).journal_bytes, 0);
}
END_TEST

START_TEST(ext_leaves_out_a_short_last_group)
{
    const uint64_t group = 32768;
    const struct ext_superblock super = {.block_bytes = 4096,
                                         .cluster_blocks = 1,
                                         .group_blocks = group,
                                         .inode_table_blocks = 512,
                                         .descriptor_bytes = 64,
                                         .reserved_descriptor_blocks = 100,
                                         .sparse_backups = true};
    ck_assert_uint_eq(ext_usable_blocks(&super, (4 * group + 563) * 4096, 4096), 4 * group);
    ck_assert_uint_eq(ext_usable_blocks(&super, (4 * group + 564) * 4096, 4096), 4 * group + 564);
    /* Group 5 also holds a spare superblock. */
    ck_assert_uint_eq(ext_usable_blocks(&super, (5 * group + 665) * 4096, 4096), 5 * group);
    ck_assert_uint_eq(ext_usable_blocks(&super, (5 * group + 666) * 4096, 4096), 5 * group + 666);

    uint8_t raw[EXT_SUPERBLOCK_BYTES] = {0};
    struct ext_superblock parsed;
    ck_assert(!ext_superblock_parse(raw, &parsed));
    raw[0x38] = 0x53;
    raw[0x39] = 0xef;
    ck_assert_msg(!ext_superblock_parse(raw, &parsed), "took groups of no blocks");
}
END_TEST

START_TEST(btrfs_is_as_full_as_its_fuller_half)
{
    struct orlop_usage usage = {.known = ORLOP_USAGE_INODES};
    struct btrfs_space space = {.unallocated_bytes = 200 * MIB,
                                .data = {200 * MIB, 200 * MIB, 100 * MIB},
                                .metadata = {32 * MIB, 64 * MIB, 4 * MIB}};
    btrfs_space_to_usage(&space, &usage);
    ck_assert_uint_eq(usage.capacity_bytes, 464 * MIB);
    ck_assert_uint_eq(usage.used_bytes, 164 * MIB);
    ck_assert_uint_eq(usage.available_bytes, 300 * MIB);
    ck_assert_uint_eq(usage.known, ORLOP_USAGE_BYTES);

    space.unallocated_bytes = 0;
    space.metadata.taken_bytes = 28 * MIB;
    btrfs_space_to_usage(&space, &usage);
    ck_assert_uint_eq(usage.available_bytes, 25 * MIB);
    space.data.taken_bytes = 201 * MIB;
    btrfs_space_to_usage(&space, &usage);
    ck_assert_uint_eq(usage.available_bytes, 0);
}
END_TEST

START_TEST(a_thin_pool_is_never_overrun)
{
    const struct thin_pool pool = {.bytes = 100 * GIB,
                                   .chunk_bytes = 64 * KIB,
                                   .metadata_bytes = 100 * MIB,
                                   .promised_bytes = 70 * GIB};
    ck_assert_uint_eq(thin_pool_room(&pool, 1, 90).available_bytes, 30 * GIB);
    ck_assert_uint_eq(thin_pool_room(&pool, 2, 90).available_bytes, 130 * GIB);
    struct thin_pool other = pool;
    other.data_percent = 90;
    ck_assert_uint_eq(thin_pool_room(&other, 2, 90).available_bytes, 0);
    other = pool;
    other.metadata_percent = 90;
    ck_assert_uint_eq(thin_pool_room(&other, 2, 90).available_bytes, 0);
    other = pool;
    other.metadata_bytes = 80 * MIB;
    ck_assert_uint_eq(thin_pool_room(&other, 2, 90).available_bytes, 10 * GIB);
    ck_assert_contains(thin_pool_room(&other, 2, 90).advice, "poolmetadatasize");

    uint64_t part = 0;
    ck_assert(percent_of("12.05", 10000 * GIB, &part));
    ck_assert_uint_eq(part, 1205 * GIB);
    ck_assert(percent_of("100,00", 7, &part));
    ck_assert_uint_eq(part, 7);
    ck_assert(!percent_of("", GIB, &part));

    struct physical_volume disk = {.device_bytes = GIB, .start = MIB, .bytes = 1020 * MIB};
    ck_assert_uint_eq(physical_volume_gain(&disk, 4 * MIB), 0);
    disk.device_bytes += MIB;
    ck_assert_uint_eq(physical_volume_gain(&disk, 4 * MIB), 4 * MIB);
}
END_TEST

START_TEST(a_label_survives_as_tags)
{
    char label[1025] = "";
    for (size_t i = 0; i < sizeof(label) - 1; i++)
        label[i] = (char)(255 - i % 255);
    AUTO_BUFFER struct buffer tags = {0};
    buffer_join(&tags, ",", "orlop.unusedx,orlop.dirty=64");
    for (unsigned index = 5; index-- > 0;) {
        AUTO_FREE char *tag = tag_of_label(label, index);
        ck_assert_uint_le(strlen(tag), 1024);
        if (*tag)
            buffer_join(&tags, ",", tag);
    }
    AUTO_FREE char *found = label_of_tags(tags.text);
    ck_assert_str_eq(found, label);

    uint64_t offset = 0;
    ck_assert(tags_number(tags.text, TAG_DIRTY, &offset) && offset == 64);
    ck_assert(!tags_have(tags.text, "orlop") && !tags_have(tags.text, TAG_UNUSED));
    ck_assert(tags_have("a,orlop,b", "orlop") && !tags_have("", "orlop"));
}
END_TEST

TEST_SUITE("storage", names_are_safe_in_a_path, xfs_groups_suit_the_limit,
           xfs_features_suit_the_kernel, ext_layout_suits_the_limit,
           ext_leaves_out_a_short_last_group, btrfs_is_as_full_as_its_fuller_half,
           a_thin_pool_is_never_overrun, a_label_survives_as_tags)
