/* How full mounted volumes are, as statfs(2) tells it. */
#include "support/base/file.h"
#include "support/time/clock.h"

#include <orlop/stats.h>
#include <sys/stat.h>
#include <sys/vfs.h>

static struct orlop_usage usage_from(const struct statfs *status)
{
    uint64_t unit = (uint64_t)(status->f_frsize ? status->f_frsize : status->f_bsize);
    return (struct orlop_usage){
        .size = sizeof(struct orlop_usage),
        /* A filesystem that makes inodes as it needs them, such as btrfs, reports none. */
        .known = ORLOP_USAGE_BYTES | (status->f_files ? ORLOP_USAGE_INODES : 0),
        .capacity_bytes = status->f_blocks * unit,
        .used_bytes = (status->f_blocks - MIN(status->f_bfree, status->f_blocks)) * unit,
        .available_bytes = status->f_bavail * unit,
        .inodes = status->f_files,
        .inodes_free = MIN(status->f_ffree, status->f_files),
    };
}

static orlop_status measure(struct orlop_call *call, const struct orlop_stats_volume *volume,
                            struct orlop_usage *usage)
{
    /* Both questions go to one descriptor, so that an unmount between them cannot pass off the
     * host's filesystem as the volume. */
    AUTO_CLOSE int fd = open(volume->path, O_PATH | O_CLOEXEC);
    struct stat file;
    struct statfs filesystem;
    if (fd < 0 || fstat(fd, &file) < 0 || fstatfs(fd, &filesystem) < 0)
        return orlop_fail(call, ORLOP_FINAL, "cannot measure volume %s at %s: %m", volume->id,
                          volume->path);
    if (file.st_dev != volume->device_number)
        return orlop_fail(call, ORLOP_FINAL, "volume %s is no longer mounted at %s", volume->id,
                          volume->path);
    *usage = usage_from(&filesystem);
    return ORLOP_OK;
}

static orlop_status statfs_collect(UNUSED void *instance, struct orlop_call *call,
                                   const struct orlop_stats_query *query,
                                   struct orlop_collector *collector)
{
    orlop_status outcome = ORLOP_OK;
    for (const struct orlop_stats_volume *const *volume = query->volumes; *volume; volume++) {
        struct orlop_usage usage;
        orlop_status status = measure(call, *volume, &usage);
        if (status != ORLOP_OK) {
            outcome = status;
            continue;
        }
        struct orlop_sample sample = {.size = sizeof(sample),
                                      .subject = ORLOP_SUBJECT_VOLUME,
                                      .id = (*volume)->id,
                                      .time = clock_wall(),
                                      .usage = &usage};
        status = collector->add(collector, &sample);
        if (status != ORLOP_OK)
            return status;
    }
    return outcome;
}

static const struct orlop_stats_ops statfs_ops = {
    .size = sizeof(statfs_ops),
    .subjects = ORLOP_SUBJECT_VOLUME,
    .collect = statfs_collect,
};

ORLOP_PLUGIN(.name = "statfs", .summary = "bytes and inodes of mounted volumes",
             .version = ORLOP_VERSION, .threads = ORLOP_THREADS_CONCURRENT, .stats = &statfs_ops);
