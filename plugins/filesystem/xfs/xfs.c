/* xfs, made by xfsprogs. It is the default filesystem, and grows only while mounted. */
#include "xfs_layout.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/tool.h"
#include "support/kube/quantity.h"

#include <inttypes.h>
#include <orlop/filesystem.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#define PROFILES "/usr/share/xfsprogs/mkfs"

/* The oldest versions of the geometry and growth ioctls, which every kernel supports. They are
 * declared here since the kernel's public headers lack them. */
struct geometry {
    uint32_t block_bytes;
    uint32_t realtime_extent_blocks;
    uint32_t group_blocks;
    uint32_t unused_counts[4];
    uint32_t inode_percent;
    uint64_t data_blocks;
    uint32_t unused_rest[17];
};
#define XFS_IOC_FSGEOMETRY_V1 _IOR('X', 100, struct geometry)

/* The same call since Linux 5.2, which adds what the filesystem has found damaged. */
struct geometry_and_health {
    uint64_t unused_start[14];
    uint32_t sick;
    uint32_t unused_rest[35];
};
#define XFS_IOC_FSGEOMETRY _IOR('X', 126, struct geometry_and_health)

struct growth {
    uint64_t data_blocks;
    uint32_t inode_percent;
};
#define XFS_IOC_FSGROWFSDATA _IOW('X', 110, struct growth)

static const char *xfs_claims(UNUSED void *instance, const char *type)
{
    return !type || text_equal(type, "xfs") ? "xfs" : NULL;
}

static orlop_status require_support(struct orlop_call *call)
{
    return tool_require_filesystem(call, "xfs", WORDS("mkfs.xfs"), "xfsprogs");
}

/* mkfs.xfs refuses an option that is given twice, so ours give way to the user's. */
static bool mentions(const char *const *options, const char *name)
{
    for (; *options; options++) {
        if (strstr(*options, name))
            return true;
    }
    return false;
}

static bool chooses_groups(const char *const *options)
{
    return mentions(options, "agsize") || mentions(options, "agcount") ||
           mentions(options, "agnum") || mentions(options, "logdev") ||
           mentions(options, "concurrency") || mentions(options, "options=");
}

static orlop_status xfs_plan(UNUSED void *instance, struct orlop_call *call,
                             const struct orlop_filesystem_spec *spec,
                             struct orlop_filesystem_plan *plan)
{
    plan->minimum_bytes = XFS_MINIMUM_BYTES;
    uint64_t groups = xfs_groups_at_limit(spec->bytes, spec->limit_bytes);
    uint64_t better = (spec->limit_bytes / XFS_MOST_GROUPS / GIB + 2) * GIB;
    if (groups > XFS_MOST_GROUPS && better < 1024 * GIB && !chooses_groups(spec->options))
        plan->warning = orlop_format(call,
                                     "grown to its limit of %s, this xfs would have %" PRIu64
                                     " allocation groups and be "
                                     "slow: start it at %s or more, or lower the limit",
                                     quantity_approximate(spec->limit_bytes).text, groups,
                                     quantity_approximate(better).text);
    return require_support(call);
}

/* The text of xfsprogs' profile for the running kernel, or NULL. */
static char *read_profile(unsigned kernel)
{
    AUTO_CLOSEDIR DIR *folder = opendir(PROFILES);
    if (!folder)
        return NULL;
    char name[NAME_MAX + 1] = "";
    unsigned best = 0;
    for (struct dirent *entry = NULL; (entry = folder_next(folder));) {
        if (!text_starts(entry->d_name, "lts_") || !text_ends(entry->d_name, ".conf"))
            continue;
        unsigned release = xfs_release_number(entry->d_name + strlen("lts_"));
        if (xfs_profile_is_better(release, best, kernel)) {
            best = release;
            snprintf(name, sizeof(name), "%s", entry->d_name);
        }
    }
    return best ? file_read(dirfd(folder), name, 64 * KIB, NULL) : NULL;
}

/* mkfs enables the features of its own release, which an older kernel cannot mount. So the features
 * that the kernel's profile turns off are turned off here; passing the whole profile would clash
 * with the user's options. Timestamps beyond 2038 stay on if the kernel has them. */
static void add_kernel_limits(struct orlop_call *call, const char *const *options,
                              struct command *command)
{
    struct utsname system = {0};
    uname(&system);
    unsigned kernel = xfs_release_number(system.release);
    AUTO_FREE char *profile = mentions(options, "options=") ? NULL : read_profile(kernel);
    const char *flag = NULL;
    for (char *rest = profile, *line = NULL; (line = strsep(&rest, "\n"));) {
        if (line[0] == '[') {
            flag = text_equal(line, "[metadata]") ? "-m"
                   : text_equal(line, "[inode]")  ? "-i"
                   : text_equal(line, "[naming]") ? "-n"
                                                  : NULL;
        } else if (flag && line[0] != '#' && text_ends(line, "=0")) {
            line[strlen(line) - strlen("=0")] = '\0';
            if (!mentions(options, line) && !xfs_feature_is_kept(line, kernel)) {
                /* The profiles of xfsprogs 6.1 have this one in the wrong section. */
                command_add(command, text_equal(line, "nrext64") ? "-i" : flag);
                command_add(command, orlop_format(call, "%s=0", line));
            }
        }
    }
}

/* On a solid-state disk, a mkfs that knows "concurrency" sizes the log and the groups for the
 * host's CPUs, and on a large host the log takes most of a small volume. It refuses that option
 * beside any other that sizes the same thing. */
static void add_cpu_independence(struct orlop_call *call, const char *const *options,
                                 bool groups_are_set, struct command *command)
{
    if (mentions(options, "concurrency") || mentions(options, "options=") ||
        !tool_prints(call, WORDS("mkfs.xfs"), "concurrency"))
        return;
    if (!groups_are_set && !mentions(options, "agsize") && !mentions(options, "agcount"))
        command_add_all(command, WORDS("-d", "concurrency=0"));
    if (!xfs_options_size_log(options))
        command_add_all(command, WORDS("-l", "concurrency=0"));
}

static orlop_status xfs_format(UNUSED void *instance, struct orlop_call *call,
                               const struct orlop_filesystem_spec *spec)
{
    struct command command = {0};
    command_add_all(&command, WORDS("mkfs.xfs", "-q", "-f", "-K"));
    add_kernel_limits(call, spec->options, &command);
    uint64_t group = xfs_group_bytes(spec->bytes, spec->limit_bytes);
    bool sets_groups = group && !chooses_groups(spec->options);
    add_cpu_independence(call, spec->options, sets_groups, &command);
    if (sets_groups) {
        command_add(&command, "-d");
        command_add(&command, orlop_format(call, "agsize=%" PRIu64, group));
        /* mkfs would put the log in the middle group, which may be the short last one. */
        if (spec->bytes <= 2 * group)
            command_add_all(&command, WORDS("-l", "agnum=0"));
    }
    command_add_all(&command, spec->options);
    command_add(&command, spec->device);
    return command_run(call, &command, 0, NULL);
}

/* Opens the mount, and fills in `growth` if the device has room for more. */
static orlop_status plan_growth(struct orlop_call *call, const struct orlop_filesystem *filesystem,
                                int *fd, struct growth *growth)
{
    if (!filesystem->mount_path)
        return orlop_fail(call, ORLOP_UNSUPPORTED, "xfs grows only while it is mounted");
    *fd = open(filesystem->mount_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct geometry geometry = {0};
    if (*fd < 0 || ioctl(*fd, XFS_IOC_FSGEOMETRY_V1, &geometry) < 0 || geometry.block_bytes == 0 ||
        geometry.group_blocks == 0)
        return orlop_fail(call, ORLOP_FINAL, "cannot measure the xfs at %s: %m",
                          filesystem->mount_path);
    uint64_t blocks =
        xfs_usable_blocks(filesystem->device_bytes / geometry.block_bytes, geometry.group_blocks);
    if (blocks > geometry.data_blocks)
        *growth = (struct growth){blocks, geometry.inode_percent};
    return ORLOP_OK;
}

static orlop_status xfs_needs_resize(UNUSED void *instance, struct orlop_call *call,
                                     const struct orlop_filesystem *filesystem, int32_t *needed)
{
    AUTO_CLOSE int fd = -1;
    struct growth growth = {0};
    orlop_status status = plan_growth(call, filesystem, &fd, &growth);
    *needed = growth.data_blocks > 0;
    return status;
}

/* Calls the ioctl directly. xfs_growfs does no more, but first looks at every mount of the host,
 * and a writer may be about to run out of space. */
static orlop_status xfs_resize(UNUSED void *instance, struct orlop_call *call,
                               const struct orlop_filesystem *filesystem)
{
    AUTO_CLOSE int fd = -1;
    struct growth growth = {0};
    orlop_status status = plan_growth(call, filesystem, &fd, &growth);
    if (growth.data_blocks == 0 || ioctl(fd, XFS_IOC_FSGROWFSDATA, &growth) == 0)
        return status;
    if (errno == EWOULDBLOCK)
        return orlop_fail(call, ORLOP_TRANSIENT, "another program is growing the xfs at %s",
                          filesystem->mount_path);
    return orlop_fail(call, ORLOP_FINAL, "cannot grow the xfs at %s: %m; see dmesg",
                      filesystem->mount_path);
}

/* Damage within one allocation group or file is not in this mask, and most of that shuts the
 * filesystem down. */
static orlop_status xfs_health(UNUSED void *instance, UNUSED struct orlop_call *call,
                               const struct orlop_filesystem *filesystem,
                               struct orlop_health *result)
{
    struct geometry_and_health geometry = {0};
    AUTO_CLOSE int fd = open(filesystem->mount_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && ioctl(fd, XFS_IOC_FSGEOMETRY, &geometry) == 0 && geometry.sick) {
        result->reason = "Errors";
        result->message = "its filesystem has found damage: see the kernel's log (dmesg), unmount "
                          "the volume, and run xfs_repair on its storage";
    }
    return ORLOP_OK;
}

static void xfs_doctor(UNUSED void *instance, struct orlop_call *call)
{
    tool_report(call, require_support(call), ORLOP_FINDING_WARNING, "xfs can be made and grown");
}

/* There is no `check`: xfs replays its log as it mounts, and xfs_repair is for a person to run. */
static const struct orlop_filesystem_ops filesystem_ops = {
    .size = sizeof(filesystem_ops),
    /* Without nouuid, a copy of a volume would not mount beside its source. */
    .mount_options = "nouuid",
    .claims = xfs_claims,
    .plan = xfs_plan,
    .format = xfs_format,
    .needs_resize = xfs_needs_resize,
    .resize = xfs_resize,
    .health = xfs_health,
};

ORLOP_PLUGIN(.name = "xfs", .summary = "the xfs filesystem", .version = ORLOP_VERSION,
             .threads = ORLOP_THREADS_CONCURRENT, .doctor = xfs_doctor,
             .filesystem = &filesystem_ops);
