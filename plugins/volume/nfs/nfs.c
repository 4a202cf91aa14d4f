/* Volumes that are folders on an NFS export, which many nodes can write to at once. */
#include "folder.h"

#include "support/block/tool.h"
#include "support/block/volume.h"
#include "support/kube/quantity.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define SIZE_UNIT (4 * KIB)

static orlop_status measure(struct orlop_call *call, const struct folder *pool,
                            struct orlop_capacity *capacity)
{
    struct statvfs space;
    if (fstatvfs(pool->pool_fd, &space) < 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot measure %s: %m", pool->export->source);
    capacity->total_bytes = (uint64_t)space.f_blocks * space.f_frsize;
    capacity->available_bytes = (uint64_t)space.f_bavail * space.f_frsize / MIB * MIB;
    return ORLOP_OK;
}

static orlop_status check_room(struct orlop_call *call, const struct folder *pool, uint64_t bytes)
{
    struct orlop_capacity room = {0};
    orlop_status status = measure(call, pool, &room);
    if (status != ORLOP_OK || bytes <= room.available_bytes)
        return status;
    return orlop_fail(call, ORLOP_NO_SPACE,
                      "%s has %s free, too little to add %s: ask for less, or make room",
                      pool->export->source, quantity_approximate(room.available_bytes).text,
                      quantity_approximate(bytes).text);
}

static orlop_status nfs_create(void *instance, struct orlop_call *call,
                               const struct orlop_volume_create *request,
                               struct orlop_volume_result *result)
{
    FOLDER(folder);
    uint64_t bytes = 0;
    orlop_status status = volume_round_size(call, request->bytes, SIZE_UNIT, &bytes);
    if (status == ORLOP_OK)
        status = folder_find(instance, call, request->name, &folder);
    if (status == ORLOP_NOT_FOUND) {
        status = check_room(call, &folder, bytes);
        if (status == ORLOP_OK)
            status = folder_create(call, &folder, bytes, request->label);
    }
    if (status != ORLOP_OK)
        return status;
    if (folder_describe(call, &folder, result) != ORLOP_OK)
        return ORLOP_UNCERTAIN;
    if (result->bytes < bytes)
        return orlop_fail(call, ORLOP_EXISTS, "%s exists already, with only %s", folder.title,
                          quantity_approximate(result->bytes).text);
    return ORLOP_OK;
}

static orlop_status nfs_destroy(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume)
{
    FOLDER(folder);
    orlop_status status = folder_find(instance, call, volume->handle, &folder);
    return status == ORLOP_OK || status == ORLOP_NOT_FOUND ? folder_remove(call, &folder) : status;
}

static orlop_status nfs_attach(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume,
                               struct orlop_volume_attached *result)
{
    FOLDER(folder);
    orlop_status status = folder_find(instance, call, volume->handle, &folder);
    if (status != ORLOP_OK)
        return status;
    result->source = folder_source(call, &folder);
    return result->source ? ORLOP_OK : ORLOP_TRANSIENT;
}

static orlop_status nfs_expand(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume,
                               const struct orlop_volume_size *wanted,
                               struct orlop_volume_size *result)
{
    FOLDER(folder);
    struct orlop_volume_result present = {0};
    uint64_t bytes = 0;
    orlop_status status = volume_round_size(call, wanted->bytes, SIZE_UNIT, &bytes);
    if (status == ORLOP_OK)
        status = folder_find(instance, call, volume->handle, &folder);
    if (status == ORLOP_OK)
        status = folder_describe(call, &folder, &present);
    result->bytes = MAX(bytes, present.bytes);
    if (status != ORLOP_OK || bytes <= present.bytes)
        return status;
    status = check_room(call, &folder, bytes - present.bytes);
    return status == ORLOP_OK ? folder_resize(call, &folder, bytes) : status;
}

static orlop_status nfs_list(void *instance, struct orlop_call *call,
                             struct orlop_volume_list *list)
{
    FOLDER(pool);
    orlop_status status = folder_open_pool(instance, call, &pool);
    return status == ORLOP_OK ? folder_list(call, &pool, list) : status;
}

static orlop_status nfs_capacity(void *instance, struct orlop_call *call,
                                 UNUSED const struct orlop_volume_spec *spec,
                                 struct orlop_capacity *result)
{
    FOLDER(pool);
    orlop_status status = folder_open_pool(instance, call, &pool);
    return status == ORLOP_OK ? measure(call, &pool, result) : status;
}

static orlop_status nfs_spaces(void *instance, struct orlop_call *call,
                               struct orlop_space_list *list)
{
    struct orlop_capacity room = {0};
    orlop_status status = nfs_capacity(instance, call, NULL, &room);
    const struct orlop_space space = {.size = sizeof(space),
                                      .known = ORLOP_SPACE_TOTAL | ORLOP_SPACE_RESERVE |
                                               ORLOP_SPACE_FREE,
                                      .location = link_export(instance)->source,
                                      .total_bytes = room.total_bytes,
                                      .free_bytes = room.available_bytes};
    return status == ORLOP_OK ? list->add(list, &space) : status;
}

static orlop_status nfs_adopt(void *instance, struct orlop_call *call,
                              const struct orlop_volume_adopt *request,
                              struct orlop_volume_result *result)
{
    FOLDER(folder);
    orlop_status status = folder_find(instance, call, request->handle, &folder);
    return status == ORLOP_OK ? folder_describe(call, &folder, result) : status;
}

static orlop_status nfs_relabel(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume, const char *label)
{
    FOLDER(folder);
    orlop_status status = folder_find(instance, call, volume->handle, &folder);
    return status == ORLOP_OK ? folder_relabel(call, &folder, label) : status;
}

static bool is_nearly_full(const struct orlop_capacity *room, uint64_t wanted)
{
    return room->available_bytes < MIN(wanted, MIN(room->total_bytes / 10, 10 * GIB));
}

static orlop_status nfs_health(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume, struct orlop_health *result)
{
    FOLDER(folder);
    struct orlop_capacity room = {0};
    orlop_status status = folder_find(instance, call, volume->handle, &folder);
    if (status == ORLOP_NOT_FOUND)
        return orlop_fail(call, status, "%s is gone: " VOLUME_GONE_ADVICE, folder.title);
    if (status == ORLOP_OK && volume->source)
        status = measure(call, &folder, &room);
    if (status != ORLOP_OK || !is_nearly_full(&room, volume->bytes))
        return status;
    result->reason = "PoolFull";
    result->message = orlop_format(call,
                                   "%s is nearly full, and has set no room aside for this volume, "
                                   "whose writes will fail: make room on the server",
                                   folder.export->source);
    return result->message ? ORLOP_OK : ORLOP_TRANSIENT;
}

static void nfs_reach(UNUSED void *instance, struct orlop_reach *result)
{
    result->scope = ORLOP_SCOPE_CLUSTER;
    result->modes = ORLOP_MODE_MANY_READERS | ORLOP_MODE_MANY_WRITERS;
}

static void nfs_doctor(void *instance, struct orlop_call *call)
{
    FOLDER(pool);
    struct orlop_capacity room = {0};
    const char *source = link_export(instance)->source;
    orlop_status status = folder_open_pool(instance, call, &pool);
    if (status == ORLOP_OK)
        status = measure(call, &pool, &room);
    if (status == ORLOP_OK && faccessat(pool.pool_fd, ".", W_OK, 0) < 0)
        status = orlop_fail(call, ORLOP_FINAL,
                            "cannot write to %s: %m; export it with rw and no_root_squash", source);
    if (status != ORLOP_OK) {
        tool_report(call, status, ORLOP_FINDING_ERROR, NULL);
        return;
    }
    bool low = is_nearly_full(&room, UINT64_MAX);
    const char *what = orlop_format(call, "%s has %s free of %s", source,
                                    quantity_approximate(room.available_bytes).text,
                                    quantity_approximate(room.total_bytes).text);
    if (what)
        call->host->finding(call, low ? ORLOP_FINDING_WARNING : ORLOP_FINDING_OK, what,
                            low ? "make room on the server" : NULL);
    struct stat marker;
    if (fstatat(pool.pool_fd, POOL_MARKER, &marker, AT_SYMLINK_NOFOLLOW) == 0 && marker.st_uid != 0)
        call->host->finding(call, ORLOP_FINDING_WARNING,
                            "the server has taken root for another user, who can neither set a "
                            "volume's owner nor delete other users' files",
                            "export with no_root_squash, then give " POOL_MARKER " to root");
}

static orlop_status nfs_new(struct orlop_call *call, void **instance)
{
    struct link *link = NULL;
    orlop_status status = link_new(call, &link);
    *instance = link;
    return status;
}

static void nfs_stop(void *instance)
{
    link_stop(instance);
}

static void nfs_free(void *instance)
{
    link_free(instance);
}

static const struct orlop_setting settings[] = {
    {"server", ORLOP_SETTING_TEXT, ORLOP_SETTING_REQUIRED, NULL, "the server's name or address"},
    {"path", ORLOP_SETTING_PATH, ORLOP_SETTING_REQUIRED, NULL,
     "the export, or an existing folder in it"},
    {"options", ORLOP_SETTING_TEXT, 0, NULL, "mount options, as in nfs(5)"},
    {"timeout", ORLOP_SETTING_DURATION, 0, "4s",
     "how long the server may take to answer before it counts as away"},
    {NULL},
};

static const struct orlop_volume_ops volume_ops = {
    .size = sizeof(volume_ops),
    .form = ORLOP_FORM_DIRECTORY,
    .create = nfs_create,
    .destroy = nfs_destroy,
    .attach = nfs_attach,
    .expand = nfs_expand,
    .list = nfs_list,
    .capacity = nfs_capacity,
    .adopt = nfs_adopt,
    .relabel = nfs_relabel,
    .health = nfs_health,
    .spaces = nfs_spaces,
    .reach = nfs_reach,
};

ORLOP_PLUGIN(.name = "nfs", .summary = "volumes that are folders on an NFS export",
             .version = ORLOP_VERSION, .threads = ORLOP_THREADS_CONCURRENT, .settings = settings,
             .create = nfs_new, .stop = nfs_stop, .destroy = nfs_free, .doctor = nfs_doctor,
             .volume = &volume_ops);
