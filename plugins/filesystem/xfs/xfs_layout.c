#include "xfs_layout.h"

#include "support/base/text.h"

#define FIRST_WITH_BIGTIME 5010
#define DEFAULT_GROUPS 4
#define LARGEST_GROUP (1023 * GIB)
/* mkfs insists on a second group, and drops one that is much smaller than this. */
#define SECOND_GROUP (32 * MIB)
#define SMALLEST_GROUP_BLOCKS 64
/* The growth to plan for if a volume has no limit, and so is only grown by hand. */
#define ASSUMED_LIMIT (64 * GIB)

uint64_t xfs_group_bytes(uint64_t bytes, uint64_t limit)
{
    if (bytes < XFS_MINIMUM_BYTES)
        return 0;
    limit = limit ? limit : ASSUMED_LIMIT;
    /* Writers run in parallel across groups, so the aim is 16 of them, and at most 256. */
    uint64_t wanted = MAX(MIN(limit / 16, 4 * GIB), limit / 256);
    wanted = MIN(MIN(wanted, LARGEST_GROUP), bytes - SECOND_GROUP) / MIB * MIB;
    return wanted > bytes / DEFAULT_GROUPS ? wanted : 0;
}

uint64_t xfs_groups_at_limit(uint64_t bytes, uint64_t limit)
{
    bytes = MAX(bytes, XFS_MINIMUM_BYTES);
    uint64_t group = xfs_group_bytes(bytes, limit);
    return limit / (group ? group : MIN(bytes / DEFAULT_GROUPS, LARGEST_GROUP));
}

uint64_t xfs_usable_blocks(uint64_t device_blocks, uint32_t group_blocks)
{
    uint64_t rest = device_blocks % group_blocks;
    return rest < SMALLEST_GROUP_BLOCKS ? device_blocks - rest : device_blocks;
}

unsigned xfs_release_number(const char *release)
{
    char *end = NULL;
    unsigned long major = strtoul(release, &end, 10);
    return *end == '.' ? (unsigned)(major * 1000 + strtoul(end + 1, NULL, 10)) : 0;
}

bool xfs_profile_is_better(unsigned candidate, unsigned best, unsigned kernel)
{
    if (candidate == 0 || best == 0)
        return candidate != 0;
    return best > kernel ? candidate < best : candidate > best && candidate <= kernel;
}

bool xfs_feature_is_kept(const char *feature, unsigned kernel)
{
    return text_equal(feature, "bigtime") && kernel >= FIRST_WITH_BIGTIME;
}

bool xfs_options_size_log(const char *const *options)
{
    for (; *options; options++) {
        if (!text_starts(*options, "-l"))
            continue;
        const char *list = text_or(text_equal(*options, "-l") ? options[1] : *options + 2, "");
        if (text_starts(list, "size=") || strstr(list, ",size=") || strstr(list, "logdev=") ||
            strstr(list, "name="))
            return true;
    }
    return false;
}
