/* ext4 and ext3, through e2fsprogs. They grow mounted or not. */
#include "ext_layout.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/device.h"
#include "support/block/tool.h"
#include "support/kube/quantity.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <orlop/filesystem.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Bits of e2fsck's exit code. */
enum {
    FSCK_CORRECTED = 1 | 2,
    FSCK_UNCORRECTED = 4,
    FSCK_COULD_NOT_RUN = 8
};

/* e2fsck and resize2fs move metadata about, so neither may be ended halfway. */
#define CAREFULLY (ORLOP_PROGRAM_UNINTERRUPTIBLE | ORLOP_PROGRAM_ANY_EXIT)
#define EXT3_MOST_BYTES (16383 * GIB)

static const char *ext_claims(UNUSED void *instance, const char *type)
{
    if (text_equal(type, "ext4"))
        return "ext4";
    return text_equal(type, "ext3") ? "ext3" : NULL;
}

static const char *mkfs_for(const char *type)
{
    return text_equal(type, "ext3") ? "mkfs.ext3" : "mkfs.ext4";
}

static orlop_status require_support(struct orlop_call *call, const char *type)
{
    return tool_require_filesystem(
        call, type, WORDS(mkfs_for(type), "e2fsck", "resize2fs", "debugfs"), "e2fsprogs");
}

static orlop_status ext_plan(UNUSED void *instance, struct orlop_call *call,
                             const struct orlop_filesystem_spec *spec,
                             struct orlop_filesystem_plan *plan)
{
    plan->minimum_bytes = EXT_MINIMUM_BYTES;
    if (text_equal(spec->type, "ext3") && spec->limit_bytes > EXT3_MOST_BYTES)
        plan->warning = "ext3 cannot grow to 16Ti or more: use ext4, or lower the limit";
    else if (ext_layout_for(spec->bytes, spec->limit_bytes).cramped)
        plan->warning = orlop_format(call,
                                     "the journal of this %s never grows, and would be slow at the "
                                     "limit of %s: start it at 512Mi or more, or lower the limit",
                                     spec->type, quantity_approximate(spec->limit_bytes).text);
    return require_support(call, spec->type);
}

/* Whether to zero the inode tables now. Left to the kernel, that would punch holes in a
 * preallocated device even though it refuses discards. Such a device zeroes quickly, and the tools
 * do it in a way that keeps the blocks. */
static bool should_zero_now(const char *device)
{
    struct stat node;
    uint64_t discard = 0;
    uint64_t zeroes = 0;
    return stat(device, &node) == 0 &&
           device_queue_limit(node.st_rdev, "discard_max_bytes", &discard) && discard == 0 &&
           device_queue_limit(node.st_rdev, "write_zeroes_max_bytes", &zeroes) && zeroes > 0;
}

/* Whether the user gave one of these options, or named a feature. `feature` may be NULL. */
static bool user_chose(const char *const *options, const char *letters, const char *feature)
{
    for (; *options; options++) {
        const char *word = *options;
        if ((word[0] == '-' && word[1] && strchr(letters, word[1])) ||
            (feature && strstr(word, feature)))
            return true;
    }
    return false;
}

static void add_layout(struct orlop_call *call, const struct orlop_filesystem_spec *spec,
                       struct command *command)
{
    struct ext_layout layout = ext_layout_for(spec->bytes, spec->limit_bytes);
    if (layout.meta_groups && !user_chose(spec->options, "", "resize"))
        command_add_all(command, WORDS("-O", "meta_bg,^resize_inode"));
    if (layout.bytes_per_inode && !user_chose(spec->options, "iNT", NULL)) {
        command_add(command, "-i");
        command_add(command, orlop_format(call, "%" PRIu64, layout.bytes_per_inode));
    }
    if (layout.journal_bytes && !user_chose(spec->options, "J", "has_journal")) {
        command_add(command, "-J");
        command_add(command, orlop_format(call, "size=%" PRIu64, layout.journal_bytes / MIB));
    }
}

/* Removes lost+found, since databases refuse a folder that is not empty. e2fsck makes it again when
 * it needs it, and debugfs leaves it if it holds anything. */
static orlop_status remove_lost_and_found(struct orlop_call *call, const char *device)
{
    return tool_run(call, WORDS("debugfs", "-w", "-R", "rmdir /lost+found", device),
                    ORLOP_PROGRAM_UNINTERRUPTIBLE, NULL);
}

/* Only a lost+found that this very check made is taken away again. */
static orlop_status run_e2fsck(struct orlop_call *call, const char *options, const char *device,
                               struct orlop_program_result *result)
{
    orlop_status status = tool_run(call, WORDS("e2fsck", options, device), CAREFULLY, result);
    if (status == ORLOP_OK && (result->exit_code & ~FSCK_CORRECTED) == 0 &&
        strstr(result->output, "/lost+found not found") &&
        remove_lost_and_found(call, device) != ORLOP_OK)
        orlop_log(call->context, ORLOP_LOG_WARNING, "lost+found stays on %s: %s", device,
                  call->host->error(call));
    return status;
}

/* An e2fsck that is too old exits with 12, as it does when it gives up on a damaged filesystem.
 * Only its output tells the two apart. */
static bool e2fsck_is_too_old(const struct orlop_program_result *result)
{
    const char *const words = "Get a newer version of e2fsck";
    return (result->exit_code & FSCK_COULD_NOT_RUN) &&
           (strstr(result->output, words) || strstr(result->errors, words));
}

static orlop_status ext_format(UNUSED void *instance, struct orlop_call *call,
                               const struct orlop_filesystem_spec *spec)
{
    struct command command = {0};
    command_add_all(&command, WORDS(mkfs_for(spec->type), "-q", "-F", "-b", "4096", "-m", "0"));
    add_layout(call, spec, &command);

    bool zero_now = (spec->flags & ORLOP_FORMAT_PREALLOCATED) || should_zero_now(spec->device);
    /* mke2fs heeds only its last -E, so the user's are joined to ours. */
    const char *extended = zero_now ? "nodiscard,lazy_itable_init=0" : "nodiscard";
    for (const char *const *word = spec->options; *word && extended; word++) {
        if (text_equal(*word, "-E") && word[1])
            extended = orlop_format(call, "%s,%s", extended, *++word);
        else if (text_starts(*word, "-E"))
            extended = orlop_format(call, "%s,%s", extended, *word + strlen("-E"));
        else
            command_add(&command, *word);
    }
    command_add(&command, "-E");
    command_add(&command, extended);
    command_add(&command, spec->device);
    orlop_status status = command_run(call, &command, 0, NULL);
    return status == ORLOP_OK ? remove_lost_and_found(call, spec->device) : status;
}

static orlop_status ext_check(UNUSED void *instance, struct orlop_call *call,
                              const struct orlop_filesystem *filesystem)
{
    struct orlop_program_result result;
    orlop_status status = run_e2fsck(call, "-p", filesystem->device, &result);
    if (status != ORLOP_OK)
        return status;
    if ((result.exit_code & FSCK_UNCORRECTED) && !e2fsck_is_too_old(&result))
        return orlop_fail(call, ORLOP_FINAL,
                          "the filesystem has errors that need a person: run \"e2fsck -f %s\" (%s)",
                          filesystem->device, tool_said(call, &result));
    /* If e2fsck could not run at all, the mount goes ahead and the kernel decides. */
    if (result.exit_code != 0)
        orlop_log(call->context, ORLOP_LOG_WARNING, "e2fsck: %s", tool_said(call, &result));
    return ORLOP_OK;
}

/* The kernel keeps a mounted superblock in the device's page cache, so this sees it as it is. */
static orlop_status measure(struct orlop_call *call, const struct orlop_filesystem *filesystem,
                            struct ext_superblock *super, int32_t *needed)
{
    uint8_t raw[EXT_SUPERBLOCK_BYTES] = {0};
    AUTO_CLOSE int fd = open(filesystem->device, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || pread(fd, raw, sizeof(raw), EXT_SUPERBLOCK_OFFSET) < 0)
        return orlop_fail(call, ORLOP_FINAL, "cannot read %s: %m", filesystem->device);
    if (!ext_superblock_parse(raw, super))
        return orlop_fail(call, ORLOP_FINAL, "the superblock is damaged: run \"e2fsck -f %s\"",
                          filesystem->device);
    *needed =
        ext_usable_blocks(super, filesystem->device_bytes, (uint64_t)getpagesize()) > super->blocks;
    return ORLOP_OK;
}

static orlop_status ext_needs_resize(UNUSED void *instance, struct orlop_call *call,
                                     const struct orlop_filesystem *filesystem, int32_t *needed)
{
    struct ext_superblock super;
    return measure(call, filesystem, &super, needed);
}

static const char *ext_growth_obstacle(UNUSED void *instance, UNUSED const char *type)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) < 0 || (sets[0].effective & (1U << CAP_SYS_RESOURCE)))
        return NULL;
    return "ext4 cannot grow while mounted, because the agent lacks CAP_SYS_RESOURCE: grant it, or "
           "unmount and mount the volume to grow it";
}

static orlop_status require_online_growth(struct orlop_call *call)
{
    const char *obstacle = ext_growth_obstacle(NULL, NULL);
    return obstacle ? orlop_fail(call, ORLOP_IN_USE, "%s", obstacle) : ORLOP_OK;
}

/* resize2fs is never given a size: with one, it could shrink. */
static orlop_status run_resize2fs(struct orlop_call *call,
                                  const struct orlop_filesystem *filesystem)
{
    const struct orlop_pair zero_now[] = {{"RESIZE2FS_FORCE_ITABLE_INIT", "1"}, {NULL}};
    const struct orlop_program program = {
        .size = sizeof(program),
        .flags = CAREFULLY,
        .argv = WORDS("resize2fs", filesystem->device),
        .environment = should_zero_now(filesystem->device) ? zero_now : NULL,
    };
    struct orlop_program_result result = {.size = sizeof(result)};
    orlop_status status = call->host->run(call, &program, &result);
    if (status != ORLOP_OK || result.exit_code == 0)
        return status;
    if (filesystem->mount_path &&
        (strstr(result.errors, "Permission denied") || strstr(result.errors, "not support")))
        return orlop_fail(call, ORLOP_IN_USE,
                          "the kernel will not grow this filesystem while it is mounted: unmount "
                          "and mount the volume to grow it (%s)",
                          tool_said(call, &result));
    return orlop_fail(call, ORLOP_FINAL, "resize2fs failed: %s", tool_said(call, &result));
}

/* resize2fs refuses an unmounted filesystem that was mounted since its last full check. */
static orlop_status check_in_full(struct orlop_call *call, const char *device)
{
    if (!device_is_free(device))
        return orlop_fail(call, errno == EBUSY ? ORLOP_IN_USE : ORLOP_FINAL,
                          "cannot have %s alone, to check it before growth: %m", device);
    struct orlop_program_result result;
    orlop_status status = run_e2fsck(call, "-fp", device, &result);
    if (status != ORLOP_OK || (result.exit_code & ~FSCK_CORRECTED) == 0)
        return status;
    if (e2fsck_is_too_old(&result))
        return orlop_fail(call, ORLOP_FINAL,
                          "the filesystem has features that this e2fsprogs does not know, so it "
                          "cannot grow: upgrade e2fsprogs (%s)",
                          tool_said(call, &result));
    return orlop_fail(call, ORLOP_FINAL,
                      "the filesystem needs a check by a person before it can grow: unmount it and "
                      "run \"e2fsck -f %s\" (%s)",
                      device, tool_said(call, &result));
}

static orlop_status ext_resize(UNUSED void *instance, struct orlop_call *call,
                               const struct orlop_filesystem *filesystem)
{
    struct ext_superblock super;
    int32_t needed = 0;
    orlop_status status = measure(call, filesystem, &super, &needed);
    if (status != ORLOP_OK || !needed)
        return status;
    if (!filesystem->mount_path)
        status = check_in_full(call, filesystem->device);
    else if (super.has_errors)
        status = orlop_fail(call, ORLOP_IN_USE,
                            "the filesystem has recorded errors, and needs a check before it can "
                            "grow: unmount and mount the volume to run one");
    else
        status = require_online_growth(call);
    return status == ORLOP_OK ? run_resize2fs(call, filesystem) : status;
}

static orlop_status ext_health(UNUSED void *instance, struct orlop_call *call,
                               const struct orlop_filesystem *filesystem,
                               struct orlop_health *result)
{
    struct stat device;
    struct device_path node;
    uint64_t errors = 0;
    if (stat(filesystem->device, &device) < 0 || !device_node(device.st_rdev, &node))
        return orlop_fail(call, ORLOP_FINAL, "cannot find %s: %m", filesystem->device);
    const char *name = strrchr(node.text, '/') + 1;
    const char *count = orlop_format(call, "/sys/fs/ext4/%s/errors_count", name);
    if (!count || !sysfs_number(AT_FDCWD, count, &errors) || errors == 0)
        return ORLOP_OK;
    /* Since Linux 6.15, one that refuses writes after an error is still mounted "rw". */
    const char *path = orlop_format(call, "/proc/fs/ext4/%s/options", name);
    AUTO_FREE char *options = path ? file_read(AT_FDCWD, path, 16 * KIB, NULL) : NULL;
    bool stopped = options && strstr(options, "emergency_ro");
    result->flags = stopped ? ORLOP_HEALTH_BROKEN : 0;
    result->reason = stopped ? "ReadOnly" : "Errors";
    result->message = orlop_format(call,
                                   "its filesystem has recorded errors%s: see the kernel's log "
                                   "(dmesg), then unmount and mount the volume to have it checked",
                                   stopped ? ", and takes no more writes" : "");
    return ORLOP_OK;
}

static void ext_doctor(UNUSED void *instance, struct orlop_call *call)
{
    orlop_status status = require_support(call, "ext4");
    if (status == ORLOP_OK)
        status = require_online_growth(call);
    tool_report(call, status, ORLOP_FINDING_WARNING, "ext4 can be made and grown");
}

static const struct orlop_filesystem_ops filesystem_ops = {
    .size = sizeof(filesystem_ops),
    .flags = ORLOP_FILESYSTEM_GROWS_OFFLINE,
    .claims = ext_claims,
    .plan = ext_plan,
    .format = ext_format,
    .check = ext_check,
    .needs_resize = ext_needs_resize,
    .resize = ext_resize,
    .growth_obstacle = ext_growth_obstacle,
    .health = ext_health,
};

ORLOP_PLUGIN(.name = "ext", .summary = "the ext4 and ext3 filesystems", .version = ORLOP_VERSION,
             .threads = ORLOP_THREADS_CONCURRENT, .doctor = ext_doctor,
             .filesystem = &filesystem_ops);
