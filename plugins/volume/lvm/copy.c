#include "copy.h"

#include "support/block/device.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#define PIECE_BYTES MIB
#define ZEROING_BYTES (64 * MIB)
#define ALIGNMENT (64 * KIB)

/* Both ends bypass the page cache: a copy then evicts nothing, and has little to flush. */
orlop_status copy_open_source(struct orlop_call *call, const struct logical *source, bool exclusive,
                              int *fd)
{
    *fd = exclusive ? device_open_exclusive(source->device, O_RDONLY | O_DIRECT)
                    : open(source->device, O_RDONLY | O_DIRECT | O_CLOEXEC);
    if (*fd < 0)
        return orlop_fail(call, errno == EBUSY ? ORLOP_IN_USE : ORLOP_FINAL, "cannot open %s: %m",
                          source->device);
    return ORLOP_OK;
}

static bool is_whole(ssize_t done, uint64_t wanted)
{
    if (done >= 0)
        errno = EIO;
    return done == (ssize_t)wanted;
}

/* A new thin volume reads as zeroes already, and takes no room for them. */
static bool write_zeroes(int fd, const struct logical *target, uint64_t offset, uint64_t length)
{
    uint64_t range[2] = {offset, length};
    return target->thin_pool || ioctl(fd, BLKZEROOUT, range) == 0;
}

orlop_status copy_onto(struct orlop_call *call, int source_fd, uint64_t bytes,
                       const struct logical *target)
{
    AUTO_FREE char *piece = aligned_alloc(ALIGNMENT, PIECE_BYTES);
    AUTO_CLOSE int fd = piece ? device_open_exclusive(target->device, O_WRONLY | O_DIRECT) : -1;
    bool written = fd >= 0;
    uint64_t end = MAX(bytes, target->bytes);
    for (uint64_t offset = 0, length; written && offset < end; offset += length) {
        if (call->host->cancelled(call))
            return orlop_fail(call, ORLOP_CANCELLED, "the copy to %s was interrupted",
                              target->full_name);
        bool copying = offset < bytes;
        length = copying ? MIN(PIECE_BYTES, bytes - offset) : MIN(ZEROING_BYTES, end - offset);
        if (copying && !is_whole(pread(source_fd, piece, length, (off_t)offset), length))
            return orlop_fail(call, ORLOP_FINAL, "cannot read the source of %s: %m",
                              target->full_name);
        written = copying && !bytes_are_zero(piece, length)
                      ? is_whole(pwrite(fd, piece, length, (off_t)offset), length)
                      : write_zeroes(fd, target, offset, length);
    }
    if (!written || fsync(fd) < 0)
        return orlop_fail(call, ORLOP_FINAL, "cannot write to %s: %m", target->device);
    return ORLOP_OK;
}
