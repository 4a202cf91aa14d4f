/* Volumes that are folders, held to their size by project quotas where the pool has them. */
#include "draft.h"
#include "folder.h"
#include "holders.h"
#include "quota.h"
#include "scanner.h"
#include "snapshots.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/tree.h"
#include "support/block/volume.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#define SUFFIX ".dir"
#define MEASURING_TIME (300 * ORLOP_MILLISECOND)
#define SIZE_UNIT (4 * KIB)

struct dir {
    struct pool pool;
    struct scanner scanner;
};

static orlop_status open_volume(struct dir *dir, struct orlop_call *call, const char *handle,
                                struct pool_entry *entry)
{
    orlop_status status = pool_entry_open(&dir->pool, call, POOL_EXISTING, handle, entry);
    return status == ORLOP_OK ? folder_require(call, entry) : status;
}

/* A draft that stays costs only room, so it keeps nobody from the volume. Keeps the call's message.
 */
static void tidy(struct orlop_call *call, const struct pool_entry *entry)
{
    const char *message = orlop_format(call, "%s", call->host->error(call));
    if (draft_remove(call, entry) != ORLOP_OK && !call->host->cancelled(call))
        orlop_log(call->context, ORLOP_LOG_WARNING, "%s", call->host->error(call));
    if (message)
        call->host->set_error(call, "%s", message);
}

static orlop_status restore_folder(struct dir *dir, struct orlop_call *call,
                                   struct pool_entry *entry, const char *snapshot)
{
    orlop_status status = draft_restore(&dir->pool, call, entry, snapshot);
    if (status == ORLOP_OK)
        tidy(call, entry);
    if (status == ORLOP_OK || status == ORLOP_UNCERTAIN)
        return status;
    return draft_remove(call, entry) == ORLOP_OK && pool_entry_forget(call, entry) == ORLOP_OK
               ? status
               : ORLOP_UNCERTAIN;
}

static orlop_status make_volume(struct dir *dir, struct orlop_call *call, const char *label,
                                uint64_t bytes, const char *snapshot, struct pool_entry *entry)
{
    /* What an earlier attempt left would count against the room, and is in another project. */
    orlop_status status = draft_remove(call, entry);
    /* The record comes first, so that a folder without one is never a leftover of ours. */
    if (status == ORLOP_OK)
        status = folder_record(&dir->pool, call, label, bytes, entry);
    if (status == ORLOP_NO_SPACE && pool_entry_forget(call, entry) != ORLOP_OK)
        return ORLOP_UNCERTAIN;
    return status == ORLOP_OK && snapshot ? restore_folder(dir, call, entry, snapshot) : status;
}

/* With no snapshot, it makes an empty volume. */
static orlop_status dir_restore(void *instance, struct orlop_call *call,
                                const struct orlop_volume_create *request, const char *snapshot,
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

    status = folder_require(call, &entry);
    if (status == ORLOP_NOT_FOUND)
        status = make_volume(dir, call, request->label, bytes, snapshot, &entry);
    else if (status == ORLOP_OK && folder_bytes(&entry) < bytes)
        status = orlop_fail(call, ORLOP_EXISTS, "%s exists already, with only %s", entry.path,
                            quantity_approximate(folder_bytes(&entry)).text);
    if (status == ORLOP_OK)
        status = folder_make_ready(call, &entry);
    if (status != ORLOP_OK)
        return status;
    return pool_describe(call, &entry, folder_describe, result) == ORLOP_OK ? ORLOP_OK
                                                                            : ORLOP_UNCERTAIN;
}

static orlop_status dir_create(void *instance, struct orlop_call *call,
                               const struct orlop_volume_create *request,
                               struct orlop_volume_result *result)
{
    return dir_restore(instance, call, request, NULL, result);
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
    if (status == ORLOP_OK || status == ORLOP_NOT_FOUND)
        status = draft_remove(call, &entry);
    if (status != ORLOP_OK)
        return status;
    scanner_forget(&dir->scanner, entry.path);
    /* Failure is ignored: a limit that is left behind applies to no file. */
    if (folder_project(&entry))
        quota_set_limit(entry.pool_fd, folder_project(&entry), 0);
    return pool_entry_forget(call, &entry);
}

static orlop_status dir_attach(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume,
                               struct orlop_volume_attached *result)
{
    POOL_ENTRY(entry);
    orlop_status status = open_volume(instance, call, volume->handle, &entry);
    result->source = entry.path;
    if (status == ORLOP_OK)
        tidy(call, &entry);
    return status == ORLOP_OK ? folder_apply_limit(call, &entry) : status;
}

/* Looking through every mount namespace is slow, so it is done only where data depends on it. */
static orlop_status dir_detach(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume)
{
    if (!(volume->flags & ORLOP_STATE_SUSPENDING))
        return ORLOP_OK;
    POOL_ENTRY(entry);
    orlop_status status = open_volume(instance, call, volume->handle, &entry);
    return status == ORLOP_OK ? holders_check(call, &entry) : status;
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
    if (status == ORLOP_OK && bytes > folder_bytes(&entry)) {
        status = pool_check_room(&dir->pool, call, entry.pool_fd, bytes - folder_bytes(&entry), 1);
        if (status == ORLOP_OK)
            status = pool_entry_update(call, &entry, json_pack("{sI}", "bytes", (json_int_t)bytes));
    }
    result->bytes = folder_bytes(&entry);
    return status == ORLOP_OK ? folder_apply_limit(call, &entry) : status;
}

static bool read_quota(const struct orlop_pair *attributes, const char *path, struct quota_use *use)
{
    int64_t project = 0;
    const char *attribute = orlop_pair_get(attributes, "project");
    if (!attribute || !text_to_integer(attribute, &project))
        return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && quota_is_assigned(fd, (uint32_t)project) &&
           quota_read(fd, (uint32_t)project, use) && use->limit_bytes > 0;
}

/* Stands between pool_list() and the core's list, and adds what each volume takes. */
struct measuring {
    struct orlop_volume_list list;
    struct orlop_volume_list *next;
    struct dir *dir;
    int64_t deadline;
};

/* A folder that cannot be counted by the deadline is left to the scanner. */
static orlop_status add_measured(struct orlop_volume_list *list,
                                 const struct orlop_volume_result *volume)
{
    struct measuring *measuring = CONTAINER_OF(list, struct measuring, list);
    struct orlop_volume_result entry = *volume;
    struct quota_use use = {0};
    struct tree_count count = {.deadline = measuring->deadline};
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s" SUFFIX, measuring->dir->pool.path, volume->handle);
    entry.flags |= ORLOP_VOLUME_MEASURED;
    if (read_quota(volume->attributes, path, &use))
        entry.used_bytes = use.bytes;
    else if (clock_monotonic() < count.deadline && tree_count(path, &count) && !count.partial)
        entry.used_bytes = count.bytes;
    else if (!scanner_read(&measuring->dir->scanner, path, &entry.used_bytes))
        entry.flags = volume->flags;
    return measuring->next->add(measuring->next, &entry);
}

static orlop_status dir_list(void *instance, struct orlop_call *call,
                             struct orlop_volume_list *list)
{
    struct dir *dir = instance;
    struct measuring measuring = {{.size = sizeof(measuring.list), .add = add_measured},
                                  list,
                                  dir,
                                  clock_monotonic() + MEASURING_TIME};
    bool measure = ORLOP_HAS(list, measure) && list->measure;
    return pool_list(&dir->pool, call, folder_describe, measure ? &measuring.list : list);
}

static orlop_status dir_spaces(void *instance, struct orlop_call *call,
                               struct orlop_space_list *list)
{
    struct dir *dir = instance;
    return pool_spaces(&dir->pool, call, list);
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
    return status == ORLOP_OK ? pool_describe(call, &entry, folder_describe, result) : status;
}

static orlop_status dir_relabel(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume, const char *label)
{
    struct dir *dir = instance;
    return pool_relabel(&dir->pool, call, volume->handle, label, folder_describe);
}

static orlop_status dir_health(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume, struct orlop_health *result)
{
    struct dir *dir = instance;
    POOL_ENTRY(entry);
    orlop_status status =
        pool_entry_locate(&dir->pool, call, POOL_EXISTING, volume->handle, &entry);
    if (status == ORLOP_OK)
        status = folder_require(call, &entry);
    if (status == ORLOP_NOT_FOUND)
        return orlop_fail(call, status, "%s is gone: " VOLUME_GONE_ADVICE, entry.path);
    if (status != ORLOP_OK)
        return status;
    return pool_health(&dir->pool, call, entry.pool_fd, volume->source ? volume->bytes : 0, result);
}

static orlop_status dir_snapshot_cut(void *instance, struct orlop_call *call,
                                     const struct orlop_volume *volume, struct orlop_cut *cut,
                                     struct orlop_snapshot *result)
{
    struct dir *dir = instance;
    POOL_ENTRY(entry);
    orlop_status status = open_volume(dir, call, volume->handle, &entry);
    return status == ORLOP_OK ? snapshot_cut(&dir->pool, call, &entry, cut, result) : status;
}

static orlop_status dir_snapshot_finish(void *instance, struct orlop_call *call, const char *name,
                                        const char *label)
{
    struct dir *dir = instance;
    return snapshot_finish(&dir->pool, call, name, label);
}

static orlop_status dir_snapshot_find(void *instance, struct orlop_call *call, const char *name,
                                      int32_t measure, struct orlop_snapshot *result)
{
    struct dir *dir = instance;
    return snapshot_find(&dir->pool, call, name, measure, result);
}

static orlop_status dir_snapshot_list(void *instance, struct orlop_call *call,
                                      struct orlop_snapshot_list *list)
{
    struct dir *dir = instance;
    return pool_snapshot_list(&dir->pool, call, list);
}

static orlop_status dir_snapshot_destroy(void *instance, struct orlop_call *call, const char *name)
{
    struct dir *dir = instance;
    return snapshot_destroy(&dir->pool, call, name);
}

static orlop_status dir_revert(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume, const char *snapshot)
{
    struct dir *dir = instance;
    POOL_ENTRY(entry);
    orlop_status status = open_volume(dir, call, volume->handle, &entry);
    if (status != ORLOP_OK)
        return status;
    status = draft_revert(&dir->pool, call, &entry, snapshot);
    /* If the swap may not be durable, the old files stay until the next attach. */
    if (status != ORLOP_UNCERTAIN)
        tidy(call, &entry);
    scanner_forget(&dir->scanner, entry.path);
    /* A failure is not this call's: `attach` sets the limit too, before anything can write. */
    folder_apply_limit(call, &entry);
    return status;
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
    if (!read_quota(volume->attributes, path, &use)) {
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
    .detach = dir_detach,
    .expand = dir_expand,
    .list = dir_list,
    .capacity = dir_capacity,
    .adopt = dir_adopt,
    .usage = dir_usage,
    .relabel = dir_relabel,
    .health = dir_health,
    .snapshot_cut = dir_snapshot_cut,
    .snapshot_finish = dir_snapshot_finish,
    .snapshot_find = dir_snapshot_find,
    .snapshot_list = dir_snapshot_list,
    .snapshot_destroy = dir_snapshot_destroy,
    .restore = dir_restore,
    .revert = dir_revert,
    .spaces = dir_spaces,
};

ORLOP_PLUGIN(.name = "dir", .summary = "volumes that are folders", .version = ORLOP_VERSION,
             .threads = ORLOP_THREADS_CONCURRENT, .settings = settings, .create = dir_new,
             .stop = dir_stop, .destroy = dir_free, .doctor = dir_doctor, .volume = &volume_ops);
