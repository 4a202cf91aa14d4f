/* Gives a thin volume's free blocks back to its pool. A pass over the filesystem is many short
 * steps, so that growth, a snapshot or an unmount waits for one slice at most. */
#include "node/operation.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>

#define LEAST_SLICE (64 * MIB)
#define MOST_SLICES 4096
#define STEP_TIME (10 * ORLOP_MILLISECOND)

/* `outcome.bytes` is where the next step goes on, or 0 at the end of the pass. */
static orlop_status step_trim(struct operation *operation)
{
    struct path_info stage;
    struct statvfs mounted;
    AUTO_CLOSE int fd = open(operation->stage_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || !path_inspect_open(fd, &stage) || fstatvfs(fd, &mounted) < 0)
        return operation_fail(operation, ORLOP_TRANSIENT, "cannot open %s: %m",
                              operation->stage_path);
    if (stage.device != operation->stage.device || (mounted.f_flag & ST_RDONLY))
        return ORLOP_OK;

    uint64_t slice = MAX(operation->record.bytes / MOST_SLICES, LEAST_SLICE);
    uint64_t offset = operation->action.bytes;
    int64_t deadline = clock_monotonic() + STEP_TIME;
    do {
        /* The last slice has no end, since a filesystem's addresses may go beyond its size. */
        bool last = offset + 2 * slice > operation->record.bytes;
        struct fstrim_range range = {.start = offset, .len = last ? UINT64_MAX - offset : slice};
        /* EINVAL: the filesystem ends before the slice, since it has yet to grow. */
        if (ioctl(fd, FITRIM, &range) < 0)
            return errno == EINVAL && offset > 0
                       ? ORLOP_OK
                       : operation_fail(operation, ORLOP_FINAL,
                                        "cannot give its free space back to the pool: %m; the "
                                        "setting trim = false stops these attempts");
        offset = last ? 0 : offset + slice;
    } while (offset > 0 && clock_monotonic() < deadline);
    operation->outcome.bytes = offset;
    return ORLOP_OK;
}

static bool trimmed(struct volume *volume, UNUSED const struct action *action,
                    const struct outcome *outcome)
{
    volume->trim.offset = outcome->bytes;
    volume->trim.wanted = outcome->bytes > 0;
    return true;
}

static void trim_failed(struct volume *volume, UNUSED const struct action *action,
                        UNUSED const struct outcome *outcome)
{
    volume->trim.wanted = false;
}

const struct step_type trim_step = {
    .name = "trim",
    .retry = RETRY_BY_CALLER,
    /* It must not queue, since the volume's other steps would wait as long. */
    .urgent = true,
    .run = step_trim,
    .succeeded = trimmed,
    .failed = trim_failed,
    .fails_waiter = waiter_is_unaffected,
};
