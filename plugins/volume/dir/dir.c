/* Volumes that are folders, held to their size by project quotas where the pool has them. */
#include "holders.h"
#include "quota.h"
#include "scanner.h"
#include "tree.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/volume.h"
#include "support/kube/quantity.h"

#include <inttypes.h>
#include <sys/stat.h>

#define SUFFIX ".dir"
#define SIZE_UNIT (4 * KIB)

struct dir {
    struct pool pool;
    struct scanner scanner;
};

static uint64_t recorded_bytes(const struct pool_entry *entry)
{
    return (uint64_t)MAX(json_integer_at(entry->record, "bytes", 0), 0);
}

/* The volume's quota project, or 0. It comes from the record, since the folder's owner can change
 * the folder's project. */
static uint32_t recorded_project(const struct pool_entry *entry)
{
    return (uint32_t)json_integer_at(entry->record, "project", 0);
}

static orlop_status require_folder(struct orlop_call *call, const struct pool_entry *entry)
{
    struct stat folder;
    if (fstatat(entry->pool_fd, entry->file, &folder, AT_SYMLINK_NOFOLLOW) < 0)
        return orlop_fail(call, errno == ENOENT ? ORLOP_NOT_FOUND : ORLOP_TRANSIENT,
                          "cannot find %s: %m", entry->path);
    if (!S_ISDIR(folder.st_mode))
        return orlop_fail(call, ORLOP_NOT_FOUND, "%s is not a folder", entry->path);
    return ORLOP_OK;
}

static bool is_in_project(const struct pool_entry *entry)
{
    AUTO_CLOSE int fd = tree_open(entry->pool_fd, entry->file);
    return fd >= 0 && quota_is_assigned(fd, recorded_project(entry));
}

static orlop_status describe(struct orlop_call *call, const struct pool_entry *entry,
                             struct orlop_volume_result *result)
{
    orlop_status status = require_folder(call, entry);
    uint32_t project = recorded_project(entry);
    result->bytes = recorded_bytes(entry);
    bool enforced = project && quota_is_enforced(entry->pool_fd) && is_in_project(entry);
    result->flags = enforced ? 0 : ORLOP_VOLUME_UNENFORCED;
    if (status != ORLOP_OK || !project)
        return status;
    return volume_add_attribute(call, result, "project", orlop_format(call, "%" PRIu32, project));
}

static orlop_status open_volume(struct dir *dir, struct orlop_call *call, const char *handle,
                                struct pool_entry *entry)
{
    orlop_status status = pool_entry_open(&dir->pool, call, POOL_EXISTING, handle, entry);
    return status == ORLOP_OK ? require_folder(call, entry) : status;
}

/* The record is the truth, and the kernel's limit follows it at every attach. */
static orlop_status apply_limit(struct orlop_call *call, const struct pool_entry *entry)
{
    uint32_t project = recorded_project(entry);
    if (!project)
        return ORLOP_OK;
    if (!quota_is_enforced(entry->pool_fd))
        orlop_log(call->context, ORLOP_LOG_WARNING,
                  "the size of %s is no longer enforced: mount its filesystem with prjquota",
                  entry->path);
    else if (!quota_set_limit(entry->pool_fd, project, recorded_bytes(entry)))
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot set the quota of %s: %m", entry->path);
    else if (!is_in_project(entry))
        orlop_log(call->context, ORLOP_LOG_WARNING,
                  "the size of %s is no longer enforced: it has left the project %" PRIu32
                  ", as a copy does; put it back with xfs_quota or chattr",
                  entry->path, project);
    return ORLOP_OK;
}

static orlop_status record_volume(struct dir *dir, struct orlop_call *call, const char *label,
                                  uint64_t bytes, struct pool_entry *entry)
{
    uint32_t project = 0;
    orlop_status status = pool_check_room(&dir->pool, call, entry->pool_fd, bytes, 1);
    if (status != ORLOP_OK)
        return status;
    if (quota_is_enforced(entry->pool_fd) && !quota_pick_project(entry->pool_fd, &project))
        return orlop_fail(call, ORLOP_FINAL, "cannot pick a project for %s: %m", entry->path);
    return pool_entry_update(call, entry,
                             json_pack("{so sI sI}", "label", json_from_text(label), "bytes",
                                       (json_int_t)bytes, "project", (json_int_t)project));
}

static orlop_status make_folder(struct orlop_call *call, const struct pool_entry *entry)
{
    bool made = mkdirat(entry->pool_fd, entry->file, 0755) == 0;
    AUTO_CLOSE int fd = made || errno == EEXIST ? tree_open(entry->pool_fd, entry->file) : -1;
    uint32_t project = recorded_project(entry);
    /* The mode is that of a new filesystem's root, whatever the agent's umask. */
    if (fd < 0 || (made && fchmod(fd, 0755) < 0) || (project && !quota_assign(fd, project)) ||
        fsync(fd) < 0 || fsync(entry->pool_fd) < 0)
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot make %s: %m", entry->path);
    return apply_limit(call, entry);
}

static orlop_status dir_create(void *instance, struct orlop_call *call,
                               const struct orlop_volume_create *request,
                               struct orlop_volume_result *result)
{
    struct dir *dir = instance;
    POOL_ENTRY(entry);
    uint64_t bytes = 0;
    orlop_status status = volume_round_size(call, request->bytes, SIZE_UNIT, &bytes);
    if (status == ORLOP_OK)
        status = pool_entry_open(&dir->pool, call, POOL_ESTABLISH, request->name, &entry);
    if (status != ORLOP_OK)
        return status;

    /* The record comes first, so that a folder without one is never a leftover of ours. */
    status = require_folder(call, &entry);
    if (status == ORLOP_NOT_FOUND)
        status = record_volume(dir, call, request->label, bytes, &entry);
    else if (status == ORLOP_OK && recorded_bytes(&entry) < bytes)
        status = orlop_fail(call, ORLOP_EXISTS, "%s exists already, with only %s", entry.path,
                            quantity_approximate(recorded_bytes(&entry)).text);
    if (status == ORLOP_OK)
        status = make_folder(call, &entry);
    if (status != ORLOP_OK)
        return status;
    return pool_describe(call, &entry, describe, result) == ORLOP_OK ? ORLOP_OK : ORLOP_UNCERTAIN;
}

static orlop_status dir_destroy(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume)
{
    struct dir *dir = instance;
    POOL_ENTRY(entry);
    orlop_status status = open_volume(dir, call, volume->handle, &entry);
    if (status == ORLOP_OK)
        status = holders_check(call, &entry);
    if (status == ORLOP_OK)
        status = tree_remove(call, entry.pool_fd, entry.file, entry.path);
    if (status != ORLOP_OK && status != ORLOP_NOT_FOUND)
        return status;
    scanner_forget(&dir->scanner, entry.path);
    /* Failure is ignored: a limit that is left behind applies to no file. */
    if (recorded_project(&entry))
        quota_set_limit(entry.pool_fd, recorded_project(&entry), 0);
    return pool_entry_forget(call, &entry);
}

static orlop_status dir_attach(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume,
                               struct orlop_volume_attached *result)
{
    POOL_ENTRY(entry);
    orlop_status status = open_volume(instance, call, volume->handle, &entry);
    result->source = entry.path;
    return status == ORLOP_OK ? apply_limit(call, &entry) : status;
}

static orlop_status dir_expand(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume,
                               const struct orlop_volume_size *wanted,
                               struct orlop_volume_size *result)
{
    struct dir *dir = instance;
    POOL_ENTRY(entry);
    uint64_t bytes = 0;
    orlop_status status = volume_round_size(call, wanted->bytes, SIZE_UNIT, &bytes);
    if (status == ORLOP_OK)
        status = open_volume(dir, call, volume->handle, &entry);
    if (status == ORLOP_OK && bytes > recorded_bytes(&entry)) {
        status =
            pool_check_room(&dir->pool, call, entry.pool_fd, bytes - recorded_bytes(&entry), 1);
        if (status == ORLOP_OK)
            status = pool_entry_update(call, &entry, json_pack("{sI}", "bytes", (json_int_t)bytes));
    }
    result->bytes = recorded_bytes(&entry);
    return status == ORLOP_OK ? apply_limit(call, &entry) : status;
}

static orlop_status dir_list(void *instance, struct orlop_call *call,
                             struct orlop_volume_list *list)
{
    struct dir *dir = instance;
    return pool_list(&dir->pool, call, describe, list);
}

static orlop_status dir_capacity(void *instance, struct orlop_call *call,
                                 UNUSED const struct orlop_volume_spec *spec,
                                 struct orlop_capacity *result)
{
    struct dir *dir = instance;
    AUTO_CLOSE int fd = -1;
    orlop_status status = pool_open(&dir->pool, call, POOL_EXISTING, &fd);
    return status == ORLOP_OK ? pool_capacity(&dir->pool, call, fd, result) : status;
}

static orlop_status dir_adopt(void *instance, struct orlop_call *call,
                              const struct orlop_volume_adopt *request,
                              struct orlop_volume_result *result)
{
    POOL_ENTRY(entry);
    orlop_status status = open_volume(instance, call, request->handle, &entry);
    return status == ORLOP_OK ? pool_describe(call, &entry, describe, result) : status;
}

static orlop_status dir_relabel(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume, const char *label)
{
    struct dir *dir = instance;
    return pool_relabel(&dir->pool, call, volume->handle, label, describe);
}

static orlop_status dir_health(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume, struct orlop_health *result)
{
    struct dir *dir = instance;
    POOL_ENTRY(entry);
    orlop_status status =
        pool_entry_locate(&dir->pool, call, POOL_EXISTING, volume->handle, &entry);
    if (status == ORLOP_OK)
        status = require_folder(call, &entry);
    if (status == ORLOP_NOT_FOUND)
        return orlop_fail(call, status, "%s is gone: " VOLUME_GONE_ADVICE, entry.path);
    if (status != ORLOP_OK)
        return status;
    return pool_health(&dir->pool, call, entry.pool_fd, volume->source ? volume->bytes : 0, result);
}

static bool read_quota(const struct orlop_volume *volume, const char *path, struct quota_use *use)
{
    int64_t project = 0;
    const char *attribute = orlop_pair_get(volume->attributes, "project");
    if (!attribute || !text_to_integer(attribute, &project))
        return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && quota_is_assigned(fd, (uint32_t)project) &&
           quota_read(fd, (uint32_t)project, use) && use->limit_bytes > 0;
}

static orlop_status dir_usage(void *instance, struct orlop_call *call,
                              const struct orlop_volume *volume, struct orlop_usage *usage)
{
    struct dir *dir = instance;
    const char *path = orlop_format(call, "%s/%s" SUFFIX, dir->pool.path, volume->handle);
    if (!path)
        return ORLOP_FINAL;
    struct quota_use use = {0};
    /* The inodes are the pool's, and growing the volume would add none. */
    usage->known &= ~(uint32_t)ORLOP_USAGE_INODES;
    if (!read_quota(volume, path, &use)) {
        use.limit_bytes = volume->bytes;
        if (!scanner_read(&dir->scanner, path, &use.bytes)) {
            usage->known = 0;
            return ORLOP_OK;
        }
    }
    uint64_t unused = use.limit_bytes - MIN(use.limit_bytes, use.bytes);
    usage->available_bytes =
        usage->known & ORLOP_USAGE_BYTES ? MIN(unused, usage->available_bytes) : unused;
    usage->capacity_bytes = use.limit_bytes;
    usage->used_bytes = use.bytes;
    usage->known |= ORLOP_USAGE_BYTES;
    return ORLOP_OK;
}

struct tally {
    struct orlop_volume_list list;
    unsigned unenforced;
};

static orlop_status add_to_tally(struct orlop_volume_list *list,
                                 const struct orlop_volume_result *volume)
{
    if (volume->flags & ORLOP_VOLUME_UNENFORCED)
        CONTAINER_OF(list, struct tally, list)->unenforced++;
    return ORLOP_OK;
}

static void dir_doctor(void *instance, struct orlop_call *call)
{
    struct dir *dir = instance;
    struct tally tally = {{.size = sizeof(tally.list), .add = add_to_tally}};
    if (!pool_doctor(&dir->pool, call) || dir_list(dir, call, &tally.list) != ORLOP_OK ||
        tally.unenforced == 0)
        return;
    const char *what =
        orlop_format(call, "the size of %u volume%s in %s is not enforced", tally.unenforced,
                     tally.unenforced == 1 ? "" : "s", dir->pool.path);
    if (what)
        call->host->finding(call, ORLOP_FINDING_WARNING, what,
                            "make volumes in a pool on xfs or ext4 that is mounted with prjquota, "
                            "or use the type loop");
}

static orlop_status dir_new(struct orlop_call *call, void **instance)
{
    int64_t interval = call->host->setting_number(call->context, "scan_interval");
    int64_t timeout = call->host->setting_number(call->context, "scan_timeout");
    if (interval < 0 || timeout <= 0)
        return orlop_fail(call, ORLOP_INVALID, "scan_interval and scan_timeout must be positive");
    AUTO_FREE struct dir *dir = calloc(1, sizeof(*dir));
    if (!dir)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    orlop_status status = pool_init(&dir->pool, call, SUFFIX);
    if (status != ORLOP_OK)
        return status;
    scanner_init(&dir->scanner, interval, timeout);
    *instance = TAKE(dir);
    return ORLOP_OK;
}

static void dir_stop(void *instance)
{
    struct dir *dir = instance;
    scanner_stop(&dir->scanner);
}

static void dir_free(void *instance)
{
    struct dir *dir = instance;
    scanner_clear(&dir->scanner);
    pool_clear(&dir->pool);
    free(dir);
}

static const struct orlop_setting settings[] = {
    POOL_SETTINGS,
    {"scan_interval", ORLOP_SETTING_DURATION, 0, "10s",
     "the least time between two scans of a volume that has no quota"},
    {"scan_timeout", ORLOP_SETTING_DURATION, 0, "1m", "the longest that one scan may take"},
    {NULL},
};

static const struct orlop_volume_ops volume_ops = {
    .size = sizeof(volume_ops),
    .form = ORLOP_FORM_DIRECTORY,
    .create = dir_create,
    .destroy = dir_destroy,
    .attach = dir_attach,
    .expand = dir_expand,
    .list = dir_list,
    .capacity = dir_capacity,
    .adopt = dir_adopt,
    .usage = dir_usage,
    .relabel = dir_relabel,
    .health = dir_health,
};

ORLOP_PLUGIN(.name = "dir", .summary = "volumes that are folders", .version = ORLOP_VERSION,
             .threads = ORLOP_THREADS_CONCURRENT, .settings = settings, .create = dir_new,
             .stop = dir_stop, .destroy = dir_free, .doctor = dir_doctor, .volume = &volume_ops);
