/* The volume contract: growth, usage and limits. */
#include "volume_contract.h"

#include "support/time/clock.h"

#include <linux/capability.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

/* How much is written for `usage` to find, and how long its figures may lag. */
#define USED_BYTES (2 * MIB)
#define USAGE_LAG (30 * ORLOP_SECOND)
/* How far past its size a volume may let a writer go, since some quotas act late. */
#define OVERRUN_BYTES (32 * MIB)
#define LARGEST_TO_FILL GIB

/* Storage that was only adopted grows as far as its owner left room. */
static orlop_status growth_step(struct specimen *specimen, uint64_t *step)
{
    struct trial *trial = specimen->trial;
    *step = SMALL;
    if (HAS_SLOT(trial, volume, create))
        return ORLOP_OK;
    struct orlop_volume_size most = {.size = sizeof(most)};
    ONLY_IF(trial, HAS_SLOT(trial, volume, rescan), "it has neither create nor rescan");
    EXPECT(trial, ORLOP_OK, "rescan", CALL(trial, volume, rescan, &specimen->volume, &most));
    REQUIRE(trial, most.bytes >= specimen->volume.bytes, "rescan gave less than the size");
    *step = MIN(SMALL, (most.bytes - specimen->volume.bytes) / 4);
    return ORLOP_OK;
}

orlop_status expand_keeps_data(struct trial *trial)
{
    ONLY_IF(trial, HAS_SLOT(trial, volume, expand), "it has no expand");
    SPECIMEN(one, trial);
    uint64_t step = 0;
    STEP(obtain_with_data(&one));
    STEP(growth_step(&one, &step));
    uint64_t target = one.volume.bytes + step;
    {
        AUTO_CLOSE UNUSED int held = claim_device(&one);
        STEP(grow_to(&one, target));
    }
    /* Simulate an agent that died before it had recorded the new size. */
    STEP(trial_restart(trial));
    one.volume.bytes = one.result.bytes;
    STEP(grow_to(&one, target));
    STEP(grow_to(&one, 1));
    STEP(specimen_detach(&one));
    STEP(grow_to(&one, one.volume.bytes + step));
    STEP(is_listed(&one, 1));
    return still_has_data(&one);
}

/* The kit makes no filesystem for a volume plugin, so a device is grown raw. */
orlop_status grow_follows_expand(struct trial *trial)
{
    ONLY_IF(trial, HAS_SLOT(trial, volume, grow) && HAS_SLOT(trial, volume, expand),
            "it has no grow, or no expand");
    SPECIMEN(one, trial);
    bool raw = specimen_is_device(&one);
    ONLY_IF(trial, !raw || (trial->volume->spec.flags & ORLOP_SPEC_BLOCK),
            "for a device, that takes --raw");
    uint64_t step = 0;
    STEP(obtain_with_data(&one));
    STEP(growth_step(&one, &step));
    STEP(grow_to(&one, one.volume.bytes + step));
    const struct orlop_volume_mount mount = {sizeof(mount), 0, specimen_folder(&one), ""};
    for (int round = 0; round < 2; round++) {
        orlop_status status = CALL(trial, volume, grow, &one.volume, raw ? NULL : &mount);
        if (status != ORLOP_UNSUPPORTED)
            EXPECT(trial, ORLOP_OK, round ? "a repeated grow" : "grow", status);
        if (raw)
            STEP(device_has_its_size(&one));
        STEP(trial_restart(trial));
    }
    return specimen_verify(&one, one.result.bytes);
}

/* What statfs would say of it. A device counts as a filesystem with `used` bytes in it. */
static struct orlop_usage plain_usage(const struct specimen *specimen, uint64_t used)
{
    struct statvfs space = {.f_frsize = 1,
                            .f_blocks = specimen->volume.bytes,
                            .f_bfree = specimen->volume.bytes - used,
                            .f_bavail = specimen->volume.bytes - used};
    if (!specimen_is_device(specimen))
        statvfs(specimen_folder(specimen), &space);
    return (struct orlop_usage){.size = sizeof(struct orlop_usage),
                                .known =
                                    ORLOP_USAGE_BYTES | (space.f_files ? ORLOP_USAGE_INODES : 0U),
                                .capacity_bytes = space.f_blocks * space.f_frsize,
                                .used_bytes = (space.f_blocks - space.f_bfree) * space.f_frsize,
                                .available_bytes = space.f_bavail * space.f_frsize,
                                .inodes = space.f_files,
                                .inodes_free = space.f_ffree};
}

/* A backend may count in the background, so it is asked until it has caught up. */
static orlop_status usage_shows_data(struct specimen *specimen, const struct orlop_volume *measured)
{
    struct trial *trial = specimen->trial;
    uint64_t written = MIN(USED_BYTES, specimen->volume.bytes / 2);
    REQUIRE(trial, specimen_fill(specimen, written), "cannot write to %s: %m",
            specimen->volume.source);
    STEP(trial_restart(trial));
    int64_t deadline = clock_monotonic() + MIN(USAGE_LAG, trial->volume->runtime.call_timeout);
    for (;; usleep(50000)) {
        struct orlop_usage usage = plain_usage(specimen, written);
        orlop_status status = CALL(trial, volume, usage, measured, &usage);
        if (status == ORLOP_UNSUPPORTED)
            return ORLOP_OK;
        EXPECT(trial, ORLOP_OK, "usage", status);
        if (!(usage.known & ORLOP_USAGE_BYTES) ||
            (usage.used_bytes >= written / 2 && usage.available_bytes > 0))
            return ORLOP_OK;
        REQUIRE(trial, clock_monotonic() < deadline,
                "usage says %ju bytes used and %ju available, of a volume of %ju that holds %ju; "
                "if it cannot tell, clear ORLOP_USAGE_BYTES in `known`",
                usage.used_bytes, usage.available_bytes, specimen->volume.bytes, written);
    }
}

orlop_status usage_adds_up(struct trial *trial)
{
    ONLY_IF(trial, HAS_SLOT(trial, volume, usage), "it has no usage");
    SPECIMEN(one, trial);
    STEP(obtain_with_data(&one));
    struct orlop_volume measured = one.volume;
    measured.secrets = NULL;
    const struct orlop_usage plain = plain_usage(&one, 0);
    struct orlop_usage usage;
    for (int round = 0; round < 2; round++) {
        usage = plain;
        orlop_status status = CALL(trial, volume, usage, &measured, &usage);
        if (status != ORLOP_UNSUPPORTED) {
            EXPECT(trial, ORLOP_OK, "usage", status);
            REQUIRE(trial, !usage_fault(&usage), "%s", usage_fault(&usage));
        }
        STEP(trial_restart(trial));
    }
    STEP(specimen_verify(&one, one.result.bytes));
    STEP(usage_shows_data(&one, &measured));
    if (!HAS_SLOT(trial, volume, create))
        return ORLOP_OK;
    /* A sample can be under way when the volume goes. It may fail, but must bring nothing back. */
    STEP(specimen_destroy(&one));
    usage = plain;
    CALL(trial, volume, usage, &measured, &usage);
    return trial_expect(trial, ORLOP_NOT_FOUND, "attach, after usage of a missing volume,",
                        specimen_attach_try(&one));
}

/* As specimen_fill(), without the capability by which root passes a quota on ext4. */
static bool fill_as_user(struct specimen *specimen, uint64_t bytes)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    if (syscall(SYS_capget, &header, sets) < 0)
        return false;
    uint32_t effective = sets[0].effective;
    sets[0].effective &= ~(1U << CAP_SYS_RESOURCE);
    bool filled = syscall(SYS_capset, &header, sets) == 0 && specimen_fill(specimen, bytes);
    int cause = errno;
    sets[0].effective = effective;
    syscall(SYS_capset, &header, sets);
    errno = cause;
    return filled;
}

orlop_status size_is_enforced(struct trial *trial)
{
    SPECIMEN(one, trial);
    STEP(specimen_obtain(&one, SMALL));
    uint64_t bytes = one.volume.bytes;
    ONLY_IF(trial, !(one.result.flags & ORLOP_VOLUME_UNENFORCED), "it says that it does not");
    ONLY_IF(trial, bytes > 0, "it gives no size");
    STEP(specimen_attach(&one));
    if (specimen_is_device(&one))
        return device_has_its_size(&one);
    ONLY_IF(trial, bytes <= LARGEST_TO_FILL, "the volume is too large to fill");
    REQUIRE(trial, !fill_as_user(&one, bytes + OVERRUN_BYTES),
            "a volume of %ju bytes took %ju: enforce its size, or give it ORLOP_VOLUME_UNENFORCED",
            bytes, bytes + OVERRUN_BYTES);
    REQUIRE(trial, errno == ENOSPC || errno == EDQUOT || errno == EFBIG, "cannot write to %s: %m",
            one.volume.source);
    return ORLOP_OK;
}

static bool is_refusal(orlop_status status)
{
    return status == ORLOP_NO_SPACE || status == ORLOP_INFEASIBLE;
}

orlop_status excess_changes_nothing(struct trial *trial)
{
    SPECIMEN(one, trial);
    SPECIMEN(huge, trial);
    STEP(obtain_with_data(&one));
    uint64_t excess[] = {UINT64_MAX, INT64_MAX, UINT64_C(1) << 60};
    if (HAS_SLOT(trial, volume, capacity)) {
        struct orlop_capacity room = {.size = sizeof(room)};
        EXPECT(trial, ORLOP_OK, "capacity",
               CALL(trial, volume, capacity, &trial->volume->spec, &room));
        REQUIRE(trial, room.available_bytes <= room.total_bytes, "more is available than exists");
        excess[2] = room.total_bytes + one.volume.bytes + GIB;
    }
    for (size_t i = 0; i < ARRAY_SIZE(excess); i++) {
        REQUIRE(trial,
                !HAS_SLOT(trial, volume, create) ||
                    is_refusal(specimen_create_try(&huge, excess[i])),
                "create did not refuse %ju bytes as ORLOP_NO_SPACE or ORLOP_INFEASIBLE (%s)",
                excess[i], text_or(trial->call.error.text, "it succeeded"));
        REQUIRE(trial,
                !HAS_SLOT(trial, volume, expand) ||
                    is_refusal(specimen_expand_try(&one, excess[i])),
                "expand did not refuse %ju bytes as ORLOP_NO_SPACE or ORLOP_INFEASIBLE (%s)",
                excess[i], text_or(trial->call.error.text, "it succeeded"));
    }
    STEP(is_listed(&huge, 0));
    STEP(still_has_data(&one));
    return HAS_SLOT(trial, volume, create) ? specimen_obtain(&huge, SMALL) : ORLOP_OK;
}
