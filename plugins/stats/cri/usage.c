#include "usage.h"

#include "convert.h"
#include "support/base/text.h"

/* The filesystem that was last asked for. Nearly always, all layers are on one. */
struct room {
    const char *mountpoint;
    bool known;
    struct statvfs filesystem;
};

const char *usage_mountpoint(const Cri__FilesystemUsage *usage)
{
    return usage && usage->id && text_starts(usage->id->mountpoint, "/") ? usage->id->mountpoint
                                                                         : NULL;
}

static void measure_filesystem(const Cri__FilesystemUsage *usage, struct room *room,
                               struct figures *figures)
{
    convert_filesystem(usage, figures);
    const char *mountpoint = usage_mountpoint(usage);
    if (!mountpoint)
        return;
    if (!text_equal(mountpoint, room->mountpoint)) {
        room->mountpoint = mountpoint;
        room->known = statvfs(mountpoint, &room->filesystem) == 0;
    }
    if (room->known)
        figures_set_room(figures, &room->filesystem);
}

static orlop_status add_containers(const Cri__ContainerStatsList *list,
                                   struct orlop_collector *collector)
{
    struct room room = {0};
    orlop_status status = ORLOP_OK;
    for (size_t i = 0; i < list->n_items && status == ORLOP_OK; i++) {
        const Cri__ContainerStats *stats = list->items[i];
        if (!stats->attributes || !*stats->attributes->id)
            continue;
        struct figures figures = {0};
        convert_container(stats, &figures);
        measure_filesystem(stats->writable_layer, &room, &figures);
        status = figures_add_sample(collector, ORLOP_SUBJECT_RUNTIME, stats->attributes->id,
                                    LABELS(SAMPLE_CONTAINER), &figures);
    }
    return status;
}

static orlop_status add_filesystem(const char *kind, const Cri__FilesystemUsage *usage,
                                   struct orlop_collector *collector)
{
    struct figures figures = {0};
    measure_filesystem(usage, &(struct room){0}, &figures);
    return figures_add_sample(collector, ORLOP_SUBJECT_RUNTIME, NULL, LABELS(kind), &figures);
}

static orlop_status add_filesystems(const Cri__ImageFsInfo *info, struct orlop_collector *collector)
{
    const Cri__FilesystemUsage *images =
        info->n_image_filesystems ? *info->image_filesystems : NULL;
    const Cri__FilesystemUsage *layers =
        info->n_container_filesystems ? *info->container_filesystems : images;
    orlop_status status = add_filesystem(SAMPLE_IMAGE_FS, images, collector);
    return status == ORLOP_OK ? add_filesystem(SAMPLE_CONTAINER_FS, layers, collector) : status;
}

orlop_status collect_usage(const struct runtime *runtime, struct orlop_call *call,
                           struct orlop_collector *collector)
{
    orlop_status status = ORLOP_OK;
    orlop_status added = ORLOP_OK;
    AUTO_REPLY Cri__ContainerStatsList *containers =
        rpc_call(runtime, call, RPC_LIST_CONTAINER_STATS, &status);
    if (containers)
        added = add_containers(containers, collector);
    else if (status == ORLOP_TRANSIENT)
        return status;
    AUTO_REPLY Cri__ImageFsInfo *info = rpc_call(runtime, call, RPC_IMAGE_FS_INFO, &status);
    if (info && added == ORLOP_OK)
        added = add_filesystems(info, collector);
    return added == ORLOP_OK ? status : added;
}
