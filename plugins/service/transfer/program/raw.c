#include "raw.h"

#include "meter.h"
#include "support/base/file.h"
#include "support/block/device.h"
#include "support/cli/output.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

/* Zeros are skipped in pieces of this size. Any device's sector divides it. */
#define GRAIN (64 * KIB)
#define CHUNK (4 * MIB)
/* A map is held in memory, so beyond this the nearest ranges are joined. */
#define MOST_RANGES 32768

static bool failed(const char *what, uint64_t offset)
{
    fail("cannot %s the volume at byte %" PRIu64 ": %m", what, offset);
    return false;
}

bool raw_size(int fd, uint64_t *bytes)
{
    return device_bytes(fd, bytes) || failed("measure", 0);
}

uint32_t raw_sector_bytes(int fd)
{
    int bytes = 0;
    return ioctl(fd, BLKSSZGET, &bytes) == 0 ? (uint32_t)bytes : 0;
}

bool raw_read(int fd, char *buffer, size_t bytes, uint64_t offset)
{
    errno = EIO;
    return pread(fd, buffer, bytes, (off_t)offset) == (ssize_t)bytes || failed("read", offset);
}

bool raw_write(int fd, const char *buffer, size_t bytes, uint64_t offset)
{
    errno = ENOSPC;
    return pwrite(fd, buffer, bytes, (off_t)offset) == (ssize_t)bytes || failed("write", offset);
}

/* A device does not tell where it has holes, but the file behind a loop device does. Returns -1 for
 * any other device. */
static int open_backing_file(int fd)
{
    struct stat device;
    struct stat file;
    struct loop_info64 loop;
    if (fstat(fd, &device) < 0 || ioctl(fd, LOOP_GET_STATUS64, &loop) < 0 || loop.lo_offset != 0)
        return -1;
    AUTO_FREE char *path = file_read(
        AT_FDCWD, device_attribute(device.st_rdev, "loop/backing_file").text, PATH_MAX + 1, NULL);
    if (text_empty(path))
        return -1;
    path[strlen(path) - 1] = '\0';
    AUTO_CLOSE int backing = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool is_it = backing >= 0 && fstat(backing, &file) == 0 && S_ISREG(file.st_mode) &&
                 file.st_ino == loop.lo_inode && file.st_dev == loop.lo_device;
    return is_it && fsync(fd) == 0 ? TAKE_FD(backing) : -1;
}

/* The start of the first grain from `offset` on that may have data, or `end`. */
static uint64_t next_data(int backing, uint64_t offset, uint64_t end)
{
    off_t found = backing < 0 ? (off_t)offset : lseek(backing, (off_t)offset, SEEK_DATA);
    if (found < 0)
        return errno == ENXIO ? end : offset;
    return MIN(MAX((uint64_t)found / GRAIN * GRAIN, offset), end);
}

static uint64_t next_hole(int backing, uint64_t offset, uint64_t end)
{
    off_t data = lseek(backing, (off_t)offset, SEEK_DATA);
    off_t found = data < 0 ? data : lseek(backing, data, SEEK_HOLE);
    return found <= (off_t)offset ? end : MIN(roundup((uint64_t)found, GRAIN), end);
}

/* Joins it to the last range if no more than `gap` lies between them. */
static void append_range(struct raw_map *map, struct range range, uint64_t gap)
{
    struct range *last = &map->ranges[map->count > 0 ? map->count - 1 : 0];
    if (map->count > 0 && range.offset - (last->offset + last->bytes) <= gap)
        last->bytes = range.offset + range.bytes - last->offset;
    else
        map->ranges[map->count++] = range;
}

static void add_range(struct raw_map *map, struct range range, uint64_t *gap)
{
    while (map->count == MOST_RANGES) {
        *gap = MAX(*gap * 2, GRAIN);
        map->count = 0;
        for (size_t i = 0; i < MOST_RANGES; i++)
            append_range(map, map->ranges[i], *gap);
    }
    append_range(map, range, *gap);
}

static bool scan_for_data(int fd, struct raw_map *map, uint64_t *gap)
{
    AUTO_FREE char *buffer = must(malloc(CHUNK));
    struct meter meter = meter_start("looking for its data", map->device_bytes);
    for (uint64_t offset = 0; offset < map->device_bytes; offset += CHUNK) {
        size_t bytes = MIN(CHUNK, map->device_bytes - offset);
        if (!raw_read(fd, buffer, bytes, offset))
            return false;
        for (size_t at = 0; at < bytes; at += GRAIN) {
            if (!bytes_are_zero(buffer + at, MIN(GRAIN, bytes - at)))
                add_range(map, (struct range){offset + at, MIN(GRAIN, bytes - at)}, gap);
        }
        meter_add(&meter, bytes);
    }
    return true;
}

bool raw_map(int fd, struct raw_map *map)
{
    *map = (struct raw_map){.ranges = must(calloc(MOST_RANGES, sizeof(*map->ranges)))};
    uint64_t gap = 0;
    AUTO_CLOSE int backing = open_backing_file(fd);
    if (!raw_size(fd, &map->device_bytes) || (backing < 0 && !scan_for_data(fd, map, &gap)))
        return false;
    uint64_t end = map->device_bytes;
    for (uint64_t at = 0; backing >= 0 && (at = next_data(backing, at, end)) < end;) {
        uint64_t hole = next_hole(backing, at, end);
        add_range(map, (struct range){at, hole - at}, &gap);
        at = hole;
    }
    for (size_t i = 0; i < map->count; i++)
        map->data_bytes += map->ranges[i].bytes;
    return true;
}

struct mirror {
    int source;
    int target;
    char *wanted;
    char *present;
    uint64_t written;
};

static bool mirror_chunk(struct mirror *mirror, size_t bytes, uint64_t offset)
{
    if (!raw_read(mirror->source, mirror->wanted, bytes, offset) ||
        !raw_read(mirror->target, mirror->present, bytes, offset))
        return false;
    uint64_t before = mirror->written;
    for (size_t start = 0, end = 0; start < bytes; start = end + GRAIN) {
        for (end = start; end < bytes; end = MIN(end + GRAIN, bytes)) {
            if (memcmp(mirror->wanted + end, mirror->present + end, MIN(GRAIN, bytes - end)) == 0)
                break;
        }
        if (end > start &&
            !raw_write(mirror->target, mirror->wanted + start, end - start, offset + start))
            return false;
        mirror->written += end - start;
    }
    if (mirror->written == before)
        return true;
    if (!raw_read(mirror->target, mirror->present, bytes, offset))
        return false;
    errno = EIO;
    return memcmp(mirror->wanted, mirror->present, bytes) == 0 || failed("verify", offset);
}

/* With direct I/O, so that what is read back comes from the device. */
bool raw_mirror(int source, int target, const char *title, uint64_t *written)
{
    uint64_t end = 0;
    if (!raw_size(source, &end))
        return false;
    if (fcntl(source, F_SETFL, O_DIRECT) < 0 || fcntl(target, F_SETFL, O_DIRECT) < 0)
        return failed("use direct I/O on", 0);
    AUTO_CLOSE int source_file = open_backing_file(source);
    AUTO_CLOSE int target_file = open_backing_file(target);
    AUTO_FREE char *buffers = must(aligned_alloc(GRAIN, 2 * CHUNK));
    struct mirror mirror = {source, target, buffers, buffers + CHUNK};
    struct meter meter = meter_start(title, end);
    for (uint64_t at = 0; at < end; at += CHUNK) {
        at = MIN(next_data(source_file, at, end), next_data(target_file, at, end));
        if (at < end && !mirror_chunk(&mirror, MIN(CHUNK, end - at), at))
            return false;
        meter_add(&meter, MIN(at + CHUNK, end) - meter.done);
    }
    *written = mirror.written;
    return fsync(target) == 0 || failed("sync", 0);
}
