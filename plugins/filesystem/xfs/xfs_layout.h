/* Decisions about an xfs filesystem's geometry and features. */
#ifndef XFS_LAYOUT_H
#define XFS_LAYOUT_H

#include "support/base/util.h"

/* mkfs.xfs refuses less. */
#define XFS_MINIMUM_BYTES (300 * MIB)
/* Beyond this many allocation groups, mounting and allocating are slow. */
#define XFS_MOST_GROUPS 1000

/* The size of an allocation group, which growth never changes; 0 if mkfs chooses well by itself.
 * A `limit` of 0 is unknown. */
uint64_t xfs_group_bytes(uint64_t bytes, uint64_t limit);
uint64_t xfs_groups_at_limit(uint64_t bytes, uint64_t limit);
/* How many of the device's blocks the kernel would use: it leaves out a tiny last group. */
uint64_t xfs_usable_blocks(uint64_t device_blocks, uint32_t group_blocks);

/* "6.1.0-9" as a number that orders releases; 0 if it is none. */
unsigned xfs_release_number(const char *release);
/* Whether to prefer one of xfsprogs' profiles to another (0 for none), each named by the release
 * it is for: the newest that is not ahead of the kernel, or else the oldest. */
bool xfs_profile_is_better(unsigned candidate, unsigned best, unsigned kernel);
/* Whether a feature that the kernel's profile turns off is left on all the same. */
bool xfs_feature_is_kept(const char *feature, unsigned kernel);

/* Whether options for mkfs give the log a size or a device. */
bool xfs_options_size_log(const char *const *options);

#endif
