#include "node/examine.h"

#include "plugin/routing.h"
#include "support/base/file.h"
#include "support/block/device.h"

#include <sys/statvfs.h>
#include <sys/xattr.h>

/* Adds a finding, whose message is the call's present error. It replaces an earlier finding only if
 * it is worse. */
static void note(struct operation *operation, struct verdict *verdict, const char *reason,
                 bool broken)
{
    if (verdict->reason && (verdict->broken || !broken))
        return;
    verdict->message = operation_keep_text(operation, operation->call.error.text);
    verdict->reason = operation_keep_text(operation, reason);
    verdict->broken = broken;
    verdict->unknown |= !verdict->message || !verdict->reason;
}

#define NOTE(operation, verdict, reason, broken, ...)                                              \
    (error_set(&(operation)->call.error, __VA_ARGS__), note(operation, verdict, reason, broken))

static void note_reported(struct operation *operation, struct verdict *verdict,
                          const struct orlop_health *health)
{
    if (!text_empty(health->reason))
        NOTE(operation, verdict, health->reason, health->flags & ORLOP_HEALTH_BROKEN, "%s",
             text_or(health->message, health->reason));
}

orlop_status examine_identity(struct operation *operation, const char *device,
                              const struct signature *found)
{
    const struct record *record = &operation->record;
    if (!record->fs_uuid || text_equal(record->fs_uuid, found->uuid))
        return ORLOP_OK;
    if (!found->uuid[0])
        return operation_fail(operation, ORLOP_FINAL,
                              "%s no longer shows the volume's %s: put the right storage back, or "
                              "repair it with the filesystem's own tool",
                              device, record->fs_type);
    return operation_fail(
        operation, ORLOP_FINAL,
        "%s holds another filesystem than the volume's, which is %s: put the "
        "right storage back, or accept this one with orlop set CLAIM --fs-uuid %s",
        device, record->fs_uuid, found->uuid);
}

static void examine_image(struct operation *operation, const char *image, struct verdict *verdict)
{
    const struct record *record = &operation->record;
    struct stat file;
    if (!image || !record->fs_uuid || !record->fs_type || stat(image, &file) < 0)
        return;
    uint64_t stamp =
        file.st_ino ^ ((uint64_t)file.st_ctim.tv_sec << 30) ^ (uint64_t)file.st_ctim.tv_nsec;
    struct signature found;
    if (stamp == verdict->image_stamp ||
        device_probe_for(image, record->fs_type, &found, &operation->call.error) != ORLOP_OK)
        return;
    if (examine_identity(operation, image, &found) == ORLOP_OK)
        verdict->image_stamp = stamp;
    else
        note(operation, verdict, "StorageReplaced", true);
}

static void examine_backend(struct operation *operation, struct verdict *verdict)
{
    struct orlop_volume volume;
    struct orlop_health health = {.size = sizeof(health)};
    orlop_status status = operation_find_pool(operation);
    if (status == ORLOP_OK && operation->pool->plugin->volume.health) {
        status =
            spec_volume(&operation->call, &operation->record, operation->source, NULL, &volume);
        if (status == ORLOP_OK)
            status = POOL_CALL(operation, health, &volume, &health);
    }
    if (operation->call.out_of_memory) {
        verdict->unknown = true;
    } else if (status != ORLOP_OK) {
        note(operation, verdict, status == ORLOP_NOT_FOUND ? "StorageGone" : "PoolUnavailable",
             true);
    } else {
        note_reported(operation, verdict, &health);
        if (!verdict->broken)
            examine_image(operation, health.image, verdict);
    }
}

/* Returns the size of the device, or 0. */
static uint64_t examine_source(struct operation *operation, struct verdict *verdict)
{
    struct stat source;
    uint64_t sectors = 0;
    bool exists = stat(operation->source, &source) == 0;
    if (exists && S_ISBLK(source.st_mode))
        exists = sysfs_number(AT_FDCWD, device_attribute(source.st_rdev, "size").text, &sectors) &&
                 sectors > 0;
    if (!exists)
        NOTE(operation, verdict, "StorageGone", true,
             "%s is gone: bring it back, then unmount and mount the volume", operation->source);
    else if (S_ISDIR(source.st_mode) && operation->staged == PRESENT &&
             (source.st_dev != operation->stage.device || source.st_ino != operation->stage.inode))
        NOTE(operation, verdict, "StorageReplaced", true,
             "%s is no longer the folder that is mounted: put that one back, or copy its files "
             "from %s, then unmount and mount the volume",
             operation->source, operation->stage_path);
    return sectors * S_BLKSIZE;
}

static bool is_read_only(const char *path)
{
    struct statvfs mounted;
    return statvfs(path, &mounted) == 0 && (mounted.f_flag & ST_RDONLY);
}

/* Detects a filesystem that is shut down. ext4 still answers stat() then, but both it and xfs fail
 * getxattr(). */
static bool refuses_reads(const char *path)
{
    return getxattr(path, "user.orlop.none", NULL, 0) < 0 && errno == EIO;
}

static void examine_filesystem(struct operation *operation, uint64_t device_bytes,
                               struct verdict *verdict)
{
    struct instance *plugin = NULL;
    struct orlop_filesystem filesystem = {.size = sizeof(filesystem),
                                          .device = operation->source,
                                          .device_bytes = device_bytes,
                                          .mount_path = operation->stage_path};
    if (operation->record.form == FORM_FILESYSTEM &&
        route_filesystem(operation->registry, operation->record.fs_type, &plugin, &filesystem.type,
                         &operation->call.error) != ORLOP_OK)
        return;
    const struct orlop_filesystem_ops *ops = plugin ? &plugin->plugin->filesystem : NULL;
    if (!operation->stage_read_only && !(ops && mount_options_read_only(ops->mount_options)) &&
        is_read_only(operation->stage_path))
        NOTE(operation, verdict, "ReadOnly", true,
             "its filesystem has turned read-only: see the kernel's log (dmesg), stop what uses "
             "it, then unmount and mount the volume");
    struct orlop_health health = {.size = sizeof(health)};
    if (ops && ops->health &&
        INSTANCE_CALL(plugin, &operation->call, filesystem.health, &filesystem, &health) ==
            ORLOP_OK)
        note_reported(operation, verdict, &health);
}

static bool note_if_stale(struct operation *operation, const char *path, struct verdict *verdict)
{
    if (operation->record.form != FORM_DIRECTORY || !pool_is_shared(operation->pool) ||
        !mount_is_stale(path))
        return false;
    NOTE(operation, verdict, "StaleHandle", true,
         "its server no longer knows the folder that is mounted, as after that was replaced, "
         "so all I/O on it fails: stop what uses it, then unmount and mount the volume");
    return true;
}

void examine_volume(struct operation *operation, struct verdict *verdict)
{
    examine_backend(operation, verdict);
    if (verdict->broken || verdict->unknown)
        return;
    if (operation->staged != ABSENT && note_if_stale(operation, operation->stage_path, verdict))
        return;
    /* These checks skip a volume that its plugin mounts: its source need not be a path, and it may
     * be read-only by design. */
    bool generic = !operation->pool->plugin->volume.stage && operation->source &&
                   operation->attached == PRESENT;
    uint64_t device_bytes = generic ? examine_source(operation, verdict) : 0;
    struct path_info stage;
    if (operation->staged == ABSENT ||
        path_inspect(operation->stage_path, &stage, &operation->call.error) != ORLOP_OK ||
        !stage.is_mount)
        return;
    if (stage.is_corrupt || refuses_reads(operation->stage_path))
        NOTE(operation, verdict, "ShutDown", true, SHUT_DOWN_MESSAGE);
    else if (generic && operation->staged == PRESENT)
        examine_filesystem(operation, device_bytes, verdict);
}

void examine_path(struct operation *operation, const struct mount_seen *seen, bool writable,
                  struct verdict *verdict)
{
    struct path_info info;
    if (verdict->broken || note_if_stale(operation, seen->path, verdict) ||
        path_inspect(seen->path, &info, &operation->call.error) != ORLOP_OK)
        return;
    if (!info.is_mount || info.device != seen->device || info.inode != seen->inode)
        NOTE(operation, verdict, "PathReplaced", false,
             "%s no longer shows the volume, so what is written there goes elsewhere: unmount what "
             "covers it or a folder above it (see findmnt)",
             seen->path);
    else if (writable && is_read_only(seen->path))
        NOTE(operation, verdict, "ReadOnly", false,
             "%s was made read-only: run mount -o remount,bind,rw on it", seen->path);
}

orlop_status examine_before_use(struct operation *operation)
{
    struct verdict verdict = {0};
    examine_volume(operation, &verdict);
    if (verdict.unknown)
        return fail_memory(&operation->call.error);
    return verdict.broken ? operation_fail(operation, ORLOP_FINAL, "%s", verdict.message)
                          : ORLOP_OK;
}
