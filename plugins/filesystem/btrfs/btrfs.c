/* btrfs on one device, through btrfs-progs. It grows only while mounted. */
#include "btrfs_space.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/device.h"
#include "support/block/tool.h"

#include <linux/btrfs.h>
#include <orlop/filesystem.h>
#include <sys/ioctl.h>

/* mkfs accepts half of this, but two copies of the metadata would leave little of it. */
#define MINIMUM_BYTES (256 * MIB)
/* The start of a device is never given to a chunk. */
#define BOOT_AREA_BYTES MIB
/* In the first superblock: where the log tree starts, or 0 if there is none. */
#define LOG_ROOT_OFFSET (64 * KIB + 96)
#define FEATURES "/sys/fs/btrfs/features"

struct mounted {
    struct btrfs_ioctl_fs_info_args filesystem;
    struct btrfs_ioctl_dev_info_args device;
};

static const char *btrfs_claims(UNUSED void *instance, const char *type)
{
    return text_equal(type, "btrfs") ? "btrfs" : NULL;
}

static orlop_status require_support(struct orlop_call *call)
{
    return tool_require_filesystem(call, "btrfs", WORDS("mkfs.btrfs", "btrfs"), "btrfs-progs");
}

static orlop_status btrfs_plan(UNUSED void *instance, struct orlop_call *call,
                               UNUSED const struct orlop_filesystem_spec *spec,
                               struct orlop_filesystem_plan *plan)
{
    plan->minimum_bytes = MINIMUM_BYTES;
    return require_support(call);
}

/* Two defaults of mkfs do not mount on every kernel: the block group tree, since btrfs-progs 6.19,
 * and sectors smaller than a page, since 6.7. The user's options come later, and so prevail. */
static void add_kernel_limits(struct orlop_call *call, struct command *command)
{
    if (access(FEATURES "/block_group_tree", F_OK) < 0 &&
        tool_prints(call, WORDS("mkfs.btrfs", "-O", "list-all"), "block-group-tree"))
        command_add_all(command, WORDS("-O", "^block-group-tree"));
    AUTO_FREE char *sizes = file_read(AT_FDCWD, FEATURES "/supported_sectorsizes", KIB, NULL);
    if (!sizes || !strstr(sizes, "4096"))
        command_add(command, orlop_format(call, "--sectorsize=%d", getpagesize()));
}

static orlop_status btrfs_format(UNUSED void *instance, struct orlop_call *call,
                                 const struct orlop_filesystem_spec *spec)
{
    /* This loads the module, without which the kernel lists no features. */
    orlop_status status = require_support(call);
    if (status != ORLOP_OK)
        return status;
    struct command command = {0};
    command_add_all(&command, WORDS("mkfs.btrfs", "--quiet", "--force", "--nodiscard"));
    add_kernel_limits(call, &command);
    command_add_all(&command, spec->options);
    command_add(&command, spec->device);
    return command_run(call, &command, 0, NULL);
}

static orlop_status examine(struct orlop_call *call, const char *path, struct mounted *mounted)
{
    if (!path)
        return orlop_fail(call, ORLOP_UNSUPPORTED, "btrfs grows only while it is mounted");
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && ioctl(fd, BTRFS_IOC_FS_INFO, &mounted->filesystem) == 0) {
        if (mounted->filesystem.num_devices != 1)
            return orlop_fail(call, ORLOP_UNSUPPORTED,
                              "the btrfs at %s spans several devices: grow it with btrfs itself",
                              path);
        mounted->device.devid = mounted->filesystem.max_id;
        if (ioctl(fd, BTRFS_IOC_DEV_INFO, &mounted->device) == 0)
            return ORLOP_OK;
    }
    return orlop_fail(call, ORLOP_FINAL, "cannot measure the btrfs at %s: %m", path);
}

static bool has_room(const struct mounted *mounted, uint64_t device_bytes)
{
    return device_bytes >= mounted->device.total_bytes + mounted->filesystem.sectorsize;
}

static orlop_status btrfs_needs_resize(UNUSED void *instance, struct orlop_call *call,
                                       const struct orlop_filesystem *filesystem, int32_t *needed)
{
    struct mounted mounted = {0};
    orlop_status status = examine(call, filesystem->mount_path, &mounted);
    *needed = status == ORLOP_OK && has_room(&mounted, filesystem->device_bytes);
    return status;
}

static orlop_status btrfs_resize(UNUSED void *instance, struct orlop_call *call,
                                 const struct orlop_filesystem *filesystem)
{
    struct mounted mounted = {0};
    orlop_status status = examine(call, filesystem->mount_path, &mounted);
    if (status != ORLOP_OK || !has_room(&mounted, filesystem->device_bytes))
        return status;
    const char *size = orlop_format(call, "%llu:max", mounted.device.devid);
    if (!size)
        return ORLOP_FINAL;
    return tool_run(call, WORDS("btrfs", "filesystem", "resize", size, filesystem->mount_path), 0,
                    NULL);
}

static int open_allocation(const uint8_t id[BTRFS_FSID_SIZE])
{
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "/sys/fs/btrfs/");
    for (int i = 0; i < BTRFS_FSID_SIZE; i++)
        buffer_printf(&path, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", id[i]);
    buffer_printf(&path, "/allocation");
    return path.failed ? -1 : open(path.text, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool read_chunks(int allocation, const char *kind, const char *const *taken,
                        struct btrfs_chunks *chunks)
{
    AUTO_CLOSE int fd = openat(allocation, kind, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || !sysfs_number(fd, "total_bytes", &chunks->bytes) ||
        !sysfs_number(fd, "disk_total", &chunks->disk_bytes))
        return false;
    for (; *taken; taken++) {
        uint64_t bytes = 0;
        if (!sysfs_number(fd, *taken, &bytes))
            return false;
        chunks->taken_bytes += bytes;
    }
    return true;
}

static bool read_space(int allocation, struct btrfs_space *space)
{
    /* In the order in which bytes move, so that none are missed between two readings. */
    const char *const *data =
        WORDS("bytes_may_use", "bytes_reserved", "bytes_used", "bytes_pinned", "bytes_readonly");
    /* bytes_may_use is a worst case, many times the real need, so for metadata only the global
     * reserve is counted. */
    const char *const *metadata = WORDS("bytes_reserved", "bytes_used", "../global_rsv_size");
    if (read_chunks(allocation, "data", data, &space->data))
        return read_chunks(allocation, "metadata", metadata, &space->metadata);
    return errno == ENOENT && read_chunks(allocation, "mixed", data, &space->data);
}

static orlop_status btrfs_usage(UNUSED void *instance, struct orlop_call *call,
                                const struct orlop_filesystem *filesystem,
                                struct orlop_usage *usage)
{
    struct mounted mounted = {0};
    usage->known &= ~(uint32_t)ORLOP_USAGE_INODES;
    orlop_status status = examine(call, filesystem->mount_path, &mounted);
    if (status != ORLOP_OK)
        return status == ORLOP_UNSUPPORTED ? ORLOP_OK : status;
    AUTO_CLOSE int allocation = open_allocation(mounted.filesystem.fsid);
    struct btrfs_space space = {0};
    if (allocation < 0 || !read_space(allocation, &space))
        return orlop_fail(call, ORLOP_FINAL, "cannot read /sys/fs/btrfs for %s: %m",
                          filesystem->mount_path);
    /* Summed from the same readings, so that a chunk made meanwhile is not counted twice. */
    uint64_t system_bytes = 0;
    sysfs_number(allocation, "system/disk_total", &system_bytes);
    uint64_t allocated =
        BOOT_AREA_BYTES + system_bytes + space.data.disk_bytes + space.metadata.disk_bytes;
    space.unallocated_bytes =
        mounted.device.total_bytes - MIN(mounted.device.total_bytes, allocated);
    btrfs_space_to_usage(&space, usage);
    return ORLOP_OK;
}

static orlop_status btrfs_health(UNUSED void *instance, struct orlop_call *call,
                                 const struct orlop_filesystem *filesystem,
                                 struct orlop_health *result)
{
    struct btrfs_ioctl_fs_info_args whole = {0};
    AUTO_CLOSE int fd = open(filesystem->mount_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || ioctl(fd, BTRFS_IOC_FS_INFO, &whole) < 0)
        return orlop_fail(call, ORLOP_FINAL, "cannot ask the btrfs at %s: %m",
                          filesystem->mount_path);
    struct btrfs_ioctl_get_dev_stats device = {.devid = whole.max_id,
                                               .nr_items = BTRFS_DEV_STAT_VALUES_MAX};
    if (ioctl(fd, BTRFS_IOC_GET_DEV_STATS, &device) == 0 &&
        !bytes_are_zero((const char *)device.values, sizeof(device.values))) {
        result->reason = "Errors";
        result->message = orlop_format(call,
                                       "its filesystem has recorded errors: run \"btrfs scrub "
                                       "start -B\" and then \"btrfs device stats --reset\" on %s",
                                       filesystem->mount_path);
    }
    return ORLOP_OK;
}

/* The kernel knows a btrfs by its id, and before Linux 6.7 cannot mount two that share one. */
static orlop_status btrfs_separate(UNUSED void *instance, struct orlop_call *call,
                                   const struct orlop_filesystem *filesystem)
{
    uint64_t log_root = 0;
    AUTO_CLOSE int fd = open(filesystem->device, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || pread(fd, &log_root, sizeof(log_root), LOG_ROOT_OFFSET) != sizeof(log_root))
        return orlop_fail(call, ORLOP_FINAL, "cannot read %s: %m", filesystem->device);
    if (log_root == 0)
        return tool_run(call, WORDS("btrfstune", "-f", "-m", filesystem->device),
                        ORLOP_PROGRAM_UNINTERRUPTIBLE, NULL);
    /* btrfstune would damage one whose log has yet to be replayed. */
    if (require_support(call) == ORLOP_OK && access(FEATURES "/temp_fsid", F_OK) == 0)
        return ORLOP_OK;
    return orlop_fail(call, ORLOP_FINAL,
                      "its btrfs was copied after a crash, and this kernel cannot mount it beside "
                      "its original: mount the source once and copy it again, or use Linux 6.7");
}

static void btrfs_doctor(UNUSED void *instance, struct orlop_call *call)
{
    tool_report(call, require_support(call), ORLOP_FINDING_WARNING, "btrfs can be made and grown");
}

/* There is no `check`: btrfs recovers as it mounts, and its repair tool is for a person to run. */
static const struct orlop_filesystem_ops filesystem_ops = {
    .size = sizeof(filesystem_ops),
    .claims = btrfs_claims,
    .plan = btrfs_plan,
    .format = btrfs_format,
    .needs_resize = btrfs_needs_resize,
    .resize = btrfs_resize,
    .usage = btrfs_usage,
    .health = btrfs_health,
    .separate = btrfs_separate,
};

ORLOP_PLUGIN(.name = "btrfs", .summary = "the btrfs filesystem", .version = ORLOP_VERSION,
             .threads = ORLOP_THREADS_CONCURRENT, .doctor = btrfs_doctor,
             .filesystem = &filesystem_ops);
