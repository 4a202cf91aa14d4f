#include "copy.h"

#include "support/base/text.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#include <fcntl.h>

#define PIECE_BYTES (8 * MIB)
/* So much is copied beforehand, to judge the length of a pause without making one. */
#define TRIAL_BYTES (64 * MIB)
/* Longer than the tick by which the kernel dates a write. */
#define TICK_MICROSECONDS 20000
#define WAYS_OUT                                                                                   \
    "cut it while it is not in use, or move the pool to xfs or btrfs, whose files can share "      \
    "blocks"

orlop_status transfer_fail(const struct transfer *transfer)
{
    return orlop_fail(transfer->call,
                      errno == ENOSPC || errno == EDQUOT ? ORLOP_NO_SPACE : ORLOP_FINAL,
                      "cannot copy %s to %s: %m", transfer->source->path, transfer->target->path);
}

orlop_status transfer_check_cancelled(const struct transfer *transfer)
{
    struct orlop_call *call = transfer->call;
    return call->host->cancelled(call)
               ? orlop_fail(call, ORLOP_CANCELLED, "the copy of %s was interrupted",
                            transfer->source->path)
               : ORLOP_OK;
}

struct range {
    uint64_t from;
    uint64_t to;
};

/* Moves to the next written range, of at most `most` bytes. False with ENXIO after the last. */
static bool next_data(const struct image *image, struct range *range, uint64_t most)
{
    off_t from = lseek(image->fd, (off_t)range->to, SEEK_DATA);
    off_t to = from < 0 ? -1 : lseek(image->fd, from, SEEK_HOLE);
    *range = (struct range){(uint64_t)from, (uint64_t)from + MIN((uint64_t)(to - from), most)};
    return to >= 0;
}

uint64_t copy_size(const struct image *source)
{
    uint64_t bytes = 0;
    for (struct range range = {0}; next_data(source, &range, UINT64_MAX);)
        bytes += range.to - range.from;
    return bytes;
}

bool copy_range(const struct transfer *transfer, uint64_t from, uint64_t to)
{
    for (off_t in = (off_t)from, out = in; (uint64_t)in < to;) {
        ssize_t count = TEMP_FAILURE_RETRY(copy_file_range(
            transfer->source->fd, &in, transfer->target->fd, &out, to - (uint64_t)in, 0));
        if (count == 0)
            errno = EIO;
        if (count <= 0)
            return false;
    }
    return true;
}

/* What a copy may take. */
struct pace {
    uint64_t total_bytes;
    /* 0 for no limit. */
    int64_t max_pause;
    bool is_trial;
};

static orlop_status check_pace(const struct transfer *transfer, const struct pace *pace,
                               uint64_t copied, int64_t elapsed)
{
    double expected = (double)elapsed * (double)pace->total_bytes / (double)copied;
    if (!pace->max_pause || expected <= (double)pace->max_pause)
        return ORLOP_OK;
    return orlop_fail(transfer->call, ORLOP_INFEASIBLE,
                      "copying its %s would hold the volume's writers for about %.2g s, and "
                      "max_pause is %g s: raise that setting, " WAYS_OUT,
                      quantity_approximate(pace->total_bytes).text, expected / (double)ORLOP_SECOND,
                      (double)pace->max_pause / (double)ORLOP_SECOND);
}

/* The device writes around the page cache, so what is cached of its image may be stale. */
static void drop_cache(const struct image *image)
{
    posix_fadvise(image->fd, 0, 0, POSIX_FADV_DONTNEED);
}

static orlop_status copy_at_pace(const struct transfer *transfer, const struct pace *pace)
{
    int64_t began = clock_monotonic();
    uint64_t copied = 0;
    if (fdatasync(transfer->source->fd) < 0)
        return transfer_fail(transfer);
    drop_cache(transfer->source);
    /* All are found first, since an unwritten block that was read ahead counts as data. */
    AUTO_BUFFER struct buffer pieces = {0};
    struct range range = {0};
    while (next_data(transfer->source, &range, PIECE_BYTES))
        buffer_append(&pieces, (const char *)&range, sizeof(range));
    if (errno != ENXIO || pieces.failed) {
        errno = pieces.failed ? ENOMEM : errno;
        return transfer_fail(transfer);
    }
    for (size_t at = 0; at < pieces.length; at += sizeof(range)) {
        memcpy(&range, pieces.text + at, sizeof(range));
        orlop_status status = copy_range(transfer, range.from, range.to)
                                  ? transfer_check_cancelled(transfer)
                                  : transfer_fail(transfer);
        copied += range.to - range.from;
        int64_t elapsed = clock_monotonic() - began;
        bool ends_trial = pace->is_trial && copied >= TRIAL_BYTES;
        if (status == ORLOP_OK && (ends_trial || elapsed > pace->max_pause / 5))
            status = check_pace(transfer, pace, copied, elapsed);
        if (status != ORLOP_OK || ends_trial)
            return status;
    }
    return ORLOP_OK;
}

orlop_status copy_image(const struct transfer *transfer)
{
    orlop_status status = copy_at_pace(transfer, &(struct pace){0});
    drop_cache(transfer->source);
    return status;
}

/* Nothing can hold the writers of a raw device, so its copy counts only if there were none. */
static orlop_status copy_unless_written(const struct transfer *transfer)
{
    struct stat before;
    struct stat after;
    if (fstat(transfer->source->fd, &before) < 0)
        return transfer_fail(transfer);
    usleep(TICK_MICROSECONDS);
    orlop_status status = copy_image(transfer);
    if (status != ORLOP_OK || (fstat(transfer->source->fd, &after) == 0 &&
                               before.st_mtim.tv_sec == after.st_mtim.tv_sec &&
                               before.st_mtim.tv_nsec == after.st_mtim.tv_nsec))
        return status;
    return orlop_fail(transfer->call, ORLOP_INFEASIBLE,
                      "the raw volume was written to while it was copied, and nothing can pause "
                      "it: " WAYS_OUT);
}

static orlop_status try_pace(const struct transfer *transfer, struct pace pace)
{
    pace.is_trial = true;
    orlop_status status = copy_at_pace(transfer, &pace);
    if (status == ORLOP_OK &&
        (ftruncate(transfer->target->fd, 0) < 0 ||
         ftruncate(transfer->target->fd, transfer->source->status.st_size) < 0))
        return transfer_fail(transfer);
    return status;
}

orlop_status copy_cut(const struct transfer *transfer, struct orlop_cut *cut, int64_t max_pause)
{
    bool holds_writers = (cut->flags & (ORLOP_CUT_STILL | ORLOP_CUT_IDLE)) == ORLOP_CUT_STILL;
    const struct pace pace = {copy_size(transfer->source), holds_writers ? max_pause : 0};
    orlop_status status =
        holds_writers && pace.total_bytes > TRIAL_BYTES ? try_pace(transfer, pace) : ORLOP_OK;
    if (status == ORLOP_OK)
        status = cut->pause(cut, max_pause);
    if (status != ORLOP_OK)
        return status;
    status = cut->flags & ORLOP_CUT_STILL ? copy_at_pace(transfer, &pace)
                                          : copy_unless_written(transfer);
    if (status == ORLOP_OK)
        status = cut->resume(cut);
    drop_cache(transfer->source);
    return status;
}
