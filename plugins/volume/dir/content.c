/* The content of one file, and the room that it takes. */
#include "copy.h"

#include "support/block/tree.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>

#define PIECE_BYTES (4 * MIB)
/* A count that is cut short only leaves the refusal to the checks along the way. */
#define WEIGHING_TIME (5 * ORLOP_SECOND)

orlop_status copy_fail(const struct copy *copy, const char *verb, const char *name)
{
    if (errno == ENOSPC || errno == EDQUOT)
        return orlop_fail(copy->call, ORLOP_NO_SPACE,
                          "the pool %s has no room for a copy of %s (%m): make room",
                          copy->pool->path, copy->path);
    return orlop_fail(copy->call, ORLOP_FINAL, "cannot %s \"%s\" of %s: %m", verb, name,
                      copy->path);
}

orlop_status copy_proceed(struct copy *copy, uint64_t bytes)
{
    if (copy->call->host->cancelled(copy->call))
        return orlop_fail(copy->call, ORLOP_CANCELLED, "the copy of %s was called off", copy->path);
    copy->unchecked += bytes;
    if (copy->unchecked < MIB)
        return ORLOP_OK;
    copy->unchecked = 0;
    if (pool_unused_bytes(copy->pool, copy->pool_fd) >= bytes)
        return ORLOP_OK;
    return orlop_fail(copy->call, ORLOP_NO_SPACE,
                      "a copy of %s would fill the pool %s into its reserve: make room", copy->path,
                      copy->pool->path);
}

/* Refuses a full copy that cannot fit, before it takes room that volumes may need meanwhile. */
static orlop_status weigh(struct copy *copy)
{
    struct tree_count count = {.deadline = clock_monotonic() + WEIGHING_TIME};
    copy->weighed = true;
    tree_count(copy->path, &count);
    uint64_t room = pool_unused_bytes(copy->pool, copy->pool_fd);
    if (count.bytes <= room)
        return ORLOP_OK;
    return orlop_fail(copy->call, ORLOP_NO_SPACE,
                      "the pool %s has %s free beyond its reserve, and a copy of %s takes %s: make "
                      "room",
                      copy->pool->path, quantity_approximate(room).text, copy->path,
                      quantity_approximate(count.bytes).text);
}

/* Stops early if the file was cut short meanwhile. */
static orlop_status copy_range(struct copy *copy, int from_fd, int to_fd, off_t at, off_t end,
                               const char *name)
{
    if (lseek(to_fd, at, SEEK_SET) < 0)
        return copy_fail(copy, "copy", name);
    for (ssize_t count = 1; at < end && count > 0;) {
        uint64_t piece = MIN((uint64_t)(end - at), PIECE_BYTES);
        orlop_status status = copy_proceed(copy, piece);
        if (status != ORLOP_OK)
            return status;
        count = TEMP_FAILURE_RETRY(sendfile(to_fd, from_fd, &at, (size_t)piece));
        if (count < 0)
            return copy_fail(copy, "copy", name);
    }
    return ORLOP_OK;
}

/* Copies no further than `size`, so that a file which keeps growing has an end. */
static orlop_status copy_data(struct copy *copy, int from_fd, int to_fd, off_t size,
                              const char *name)
{
    for (off_t at = 0; at < size;) {
        off_t data = lseek(from_fd, at, SEEK_DATA);
        at = data < 0 ? data : lseek(from_fd, data, SEEK_HOLE);
        if (at < 0 && errno == ENXIO)
            break;
        orlop_status status = at < 0 ? copy_fail(copy, "read", name)
                                     : copy_range(copy, from_fd, to_fd, data, MIN(at, size), name);
        if (status != ORLOP_OK)
            return status;
    }
    struct stat now;
    return fstat(from_fd, &now) == 0 && ftruncate(to_fd, MIN(size, now.st_size)) == 0
               ? ORLOP_OK
               : copy_fail(copy, "copy", name);
}

orlop_status copy_content(struct copy *copy, int from_fd, int to_fd, const char *name)
{
    struct stat file;
    if (fstat(from_fd, &file) < 0)
        return copy_fail(copy, "read", name);
    if (file.st_size == 0 || ioctl(to_fd, FICLONE, from_fd) == 0)
        return ORLOP_OK;
    bool never_shares = errno == EOPNOTSUPP || errno == ENOTTY;
    /* A reflink that failed may have got part of the way. */
    if (!never_shares && ftruncate(to_fd, 0) < 0)
        return copy_fail(copy, "copy", name);
    orlop_status status = never_shares && !copy->weighed ? weigh(copy) : ORLOP_OK;
    return status == ORLOP_OK ? copy_data(copy, from_fd, to_fd, file.st_size, name) : status;
}
