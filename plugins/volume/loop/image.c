#include "image.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/device.h"
#include "support/block/extents.h"
#include "support/block/volume.h"
#include "support/kube/quantity.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#define SMALL_SECTOR 512U
#define LARGE_SECTOR 4096U
/* Every filesystem has its superblock within this. */
#define START_BYTES (128 * KIB)

uint64_t image_shortfall(const struct stat *status, uint64_t bytes)
{
    return bytes - MIN(bytes, (uint64_t)status->st_blocks * S_BLKSIZE);
}

static orlop_status fail_to_reach(struct orlop_call *call, const struct pool_entry *entry)
{
    if (errno == ENOENT)
        return orlop_fail(call, ORLOP_NOT_FOUND, "%s does not exist", entry->path);
    return orlop_fail(call, errno == ENOSPC ? ORLOP_NO_SPACE : ORLOP_FINAL, "cannot open %s: %m",
                      entry->path);
}

orlop_status image_examine(struct orlop_call *call, const struct pool_entry *entry,
                           struct image *image)
{
    image->path = entry->path;
    if ((image->fd >= 0
             ? fstat(image->fd, &image->status)
             : fstatat(entry->pool_fd, entry->file, &image->status, AT_SYMLINK_NOFOLLOW)) < 0)
        return fail_to_reach(call, entry);
    if (!S_ISREG(image->status.st_mode))
        return orlop_fail(call, ORLOP_NOT_FOUND, "%s is not a regular file", entry->path);
    /* An image with no record counts as thin if it has holes. It gets small sectors, on which any
     * filesystem mounts. */
    json_t *thin = json_at(entry->record, "thin");
    image->thin =
        thin ? json_is_true(thin) : image_shortfall(&image->status, image_bytes(image)) > 0;
    image->sector_bytes = json_integer_at(entry->record, "sectorSize", 0) == LARGE_SECTOR
                              ? LARGE_SECTOR
                              : SMALL_SECTOR;
    return ORLOP_OK;
}

void image_name(const struct pool_entry *entry, struct image *image)
{
    struct stat pool = {0};
    fstat(entry->pool_fd, &pool);
    char identity[VOLUME_NAME_MAX + 40];
    snprintf(identity, sizeof(identity), "%jx %jx %s", (uintmax_t)pool.st_dev,
             (uintmax_t)pool.st_ino, entry->name);
    snprintf(image->reference, sizeof(image->reference), IMAGE_REFERENCE_PREFIX "%016" PRIx64,
             text_hash(identity));
}

/* With copy-on-write an overwrite needs new blocks, which defeats preallocation. It can be turned
 * off only while the file is empty. */
static void forbid_copy_on_write(int fd)
{
    struct statfs pool;
    int flags = 0;
    if (fstatfs(fd, &pool) == 0 && (uint32_t)pool.f_type == BTRFS_SUPER_MAGIC &&
        ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0) {
        flags |= FS_NOCOW_FL;
        ioctl(fd, FS_IOC_SETFLAGS, &flags);
    }
}

orlop_status image_open(struct orlop_call *call, const struct pool_entry *entry, int flags,
                        struct image *image)
{
    image_name(entry, image);
    image->fd =
        openat(entry->pool_fd, entry->file, flags | O_NOFOLLOW | O_CLOEXEC, IMAGE_UNUSED_MODE);
    if (image->fd < 0)
        return fail_to_reach(call, entry);
    orlop_status status = image_examine(call, entry, image);
    if (status == ORLOP_OK && (flags & O_CREAT) && image_bytes(image) == 0)
        forbid_copy_on_write(image->fd);
    return status;
}

orlop_status image_create_like(struct orlop_call *call, const struct pool_entry *entry,
                               const char *file, const struct image *model, struct image *image)
{
    unlinkat(entry->pool_fd, file, 0);
    image->path = entry->path;
    image->fd = openat(entry->pool_fd, file, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (image->fd < 0 || fstat(image->fd, &image->status) < 0)
        return fail_to_reach(call, entry);
    /* btrfs shares blocks only between files that agree on this. */
    int wanted = 0;
    int flags = 0;
    if (ioctl(model->fd, FS_IOC_GETFLAGS, &wanted) == 0 &&
        ioctl(image->fd, FS_IOC_GETFLAGS, &flags) == 0 && ((wanted ^ flags) & FS_NOCOW_FL)) {
        flags ^= FS_NOCOW_FL;
        ioctl(image->fd, FS_IOC_SETFLAGS, &flags);
    }
    return ORLOP_OK;
}

struct draft_name image_draft(const struct pool_entry *entry)
{
    struct draft_name name;
    snprintf(name.text, sizeof(name.text), "%s.new", entry->file);
    return name;
}

void image_free_removed(const struct image *image)
{
    struct stat status;
    if (fstat(image->fd, &status) == 0 && status.st_nlink == 0 && image_is_unshared(image) &&
        ftruncate(image->fd, 0) == 0)
        fsync(image->fd);
}

void image_close(struct image *image)
{
    cleanup_close(&image->fd);
}

static bool starts_blank(const struct pool_entry *entry)
{
    AUTO_CLOSE int fd = openat(entry->pool_fd, entry->file, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *bytes = malloc(START_BYTES);
    ssize_t count = fd >= 0 && bytes ? pread(fd, bytes, START_BYTES, 0) : -1;
    return count >= 0 && bytes_are_zero(bytes, (size_t)count);
}

/* The record must say so, and the file must agree. It may lack IMAGE_UNUSED_MODE if it is a copy or
 * from release 0.1.0, and then it must start with zeroes. */
bool image_is_unused(const struct pool_entry *entry, const struct image *image)
{
    return json_true_at(entry->record, "unused") &&
           ((image->status.st_mode & S_ISVTX) || starts_blank(entry));
}

orlop_status image_set_unused(struct orlop_call *call, struct pool_entry *entry,
                              const struct image *image, bool unused)
{
    mode_t mode = image->status.st_mode & ALLPERMS;
    mode_t wanted = unused ? mode | S_ISVTX : mode & ~(mode_t)S_ISVTX;
    /* If the pool's filesystem cannot keep the mode, only the record is updated. */
    if (wanted != mode && fchmod(image->fd, wanted) == 0 && fsync(image->fd) < 0)
        return orlop_fail(call, ORLOP_FINAL, "cannot sync %s: %m", image->path);
    if (unused || !json_true_at(entry->record, "unused"))
        return ORLOP_OK;
    return pool_entry_update(call, entry, json_pack("{sb}", "unused", false));
}

uint32_t image_sector_for(int pool_fd)
{
    struct stat pool;
    uint64_t bytes = LARGE_SECTOR;
    if (fstat(pool_fd, &pool) == 0)
        device_queue_limit(pool.st_dev, "logical_block_size", &bytes);
    return bytes == SMALL_SECTOR ? SMALL_SECTOR : LARGE_SECTOR;
}

bool image_is_unshared(const struct image *image)
{
    /* A write lease is granted only to a file's sole opener. Should someone open it meanwhile, the
     * kernel signals us: with SIGURG, which is ignored, in place of SIGIO, which kills. */
    if (fcntl(image->fd, F_SETSIG, SIGURG) < 0 || fcntl(image->fd, F_SETLEASE, F_WRLCK) < 0)
        return false;
    fcntl(image->fd, F_SETLEASE, F_UNLCK);
    return true;
}

static orlop_status fail_to_grow(const struct pool *pool, struct orlop_call *call, int pool_fd,
                                 const struct image *image, uint64_t bytes)
{
    int cause = errno;
    /* A failed fallocate keeps what it got. The size has not moved, so no data is cut off. */
    if (ftruncate(image->fd, image->status.st_size) < 0)
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot grow %s (%s), nor undo that: %m",
                          image->path, strerror(cause));
    if (cause == ENOSPC || cause == EDQUOT) {
        struct orlop_capacity capacity = {0};
        pool_capacity(pool, call, pool_fd, &capacity);
        return orlop_fail(call, ORLOP_NO_SPACE, "cannot grow %s to %s: %s; the pool has %s free",
                          image->path, quantity_approximate(bytes).text, strerror(cause),
                          quantity_approximate(capacity.available_bytes).text);
    }
    if (cause == EOPNOTSUPP)
        return orlop_fail(call, ORLOP_INFEASIBLE,
                          "the filesystem of the pool %s cannot preallocate: move the pool, or use "
                          "a class with thin=true",
                          pool->path);
    return orlop_fail(call, cause == EFBIG ? ORLOP_INFEASIBLE : ORLOP_FINAL,
                      "cannot grow %s to %s: %s", image->path, quantity_approximate(bytes).text,
                      strerror(cause));
}

static bool allocate(const struct image *image, uint64_t from, uint64_t to)
{
    return TEMP_FAILURE_RETRY(
               fallocate(image->fd, FALLOC_FL_KEEP_SIZE, (off_t)from, (off_t)(to - from))) == 0;
}

bool pool_may_share(int pool_fd)
{
    struct statfs pool;
    return fstatfs(pool_fd, &pool) < 0 || pool.f_type != EXT4_SUPER_MAGIC;
}

/* The argument of XFS_IOC_FREE_EOFBLOCKS, which only xfsprogs' headers have. */
struct spare_blocks {
    uint32_t version;
    uint32_t flags;
    uint32_t owner;
    uint32_t unused[29];
};

void pool_drop_spare_blocks(int pool_fd)
{
    const uint32_t wait = 1U << 0;
    const uint32_t by_owner = 1U << 1;
    struct spare_blocks request = {1, wait | by_owner, geteuid()};
    struct statfs pool;
    if (fstatfs(pool_fd, &pool) == 0 && pool.f_type == XFS_SUPER_MAGIC)
        ioctl(pool_fd, _IOR('X', 58, struct spare_blocks), &request);
}

uint64_t image_shared_bytes(int pool_fd, const char *file)
{
    struct stat status;
    if (!pool_may_share(pool_fd) || fstatat(pool_fd, file, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(status.st_mode) || !image_should_be_whole(pool_fd, file))
        return 0;
    AUTO_CLOSE int fd = openat(pool_fd, file, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct extent_sums sums;
    extents_sum(fd, (uint64_t)status.st_size, &sums);
    return sums.shared_bytes;
}

bool image_should_be_whole(int pool_fd, const char *file)
{
    char name[VOLUME_NAME_MAX + 1];
    snprintf(name, sizeof(name), "%.*s", (int)(strlen(file) - strlen(IMAGE_SUFFIX)), file);
    json_auto_t *record = pool_record_read(pool_fd, name);
    return json_is_false(json_at(record, "thin"));
}

struct filler {
    const struct image *image;
    /* All before this has blocks. */
    uint64_t at;
    bool failed;
};

static bool allocate_before(void *data, const struct fiemap_extent *extent)
{
    struct filler *filler = data;
    filler->failed =
        extent->fe_logical > filler->at && !allocate(filler->image, filler->at, extent->fe_logical);
    filler->at = extent->fe_logical + extent->fe_length;
    return !filler->failed;
}

/* xfs needs free space for all of a range, even the part that has blocks already. So only the holes
 * are allocated, where the filesystem can list them. */
static bool allocate_holes(const struct image *image, uint64_t end)
{
    struct filler filler = {image};
    extents_walk(image->fd, end, false, allocate_before, &filler);
    return !filler.failed && (filler.at >= end || allocate(image, filler.at, end));
}

/* The size moves last and in one step, so that a crash never leaves part of a growth in use. */
static orlop_status extend(const struct pool *pool, struct orlop_call *call, int pool_fd,
                           const struct image *image, uint64_t bytes, uint64_t overcommit)
{
    POOL_LOCKED int lock = pool_lock(pool_fd);
    uint64_t present = image_bytes(image);
    /* The pool counts the holes as taken already. */
    uint64_t holes = image_shortfall(&image->status, present);
    orlop_status status = image->thin
                              ? pool_check_room(pool, call, pool_fd, bytes - present, overcommit)
                              : pool_check_room(pool, call, pool_fd,
                                                image_shortfall(&image->status, bytes) - holes, 1);
    if (status != ORLOP_OK)
        return status;
    bool allocated =
        image->thin || (holes ? allocate_holes(image, bytes) : allocate(image, present, bytes));
    if (!allocated || ftruncate(image->fd, (off_t)bytes) < 0)
        return fail_to_grow(pool, call, pool_fd, image, bytes);
    return ORLOP_OK;
}

orlop_status image_grow(const struct pool *pool, struct orlop_call *call, int pool_fd,
                        struct image *image, uint64_t bytes, uint64_t overcommit)
{
    if (bytes > image_bytes(image)) {
        orlop_status status = extend(pool, call, pool_fd, image, bytes, overcommit);
        if (status != ORLOP_OK)
            return status;
    }
    /* Synced before the filesystem grows: it would be ruined if a power cut then undid the new
     * size. */
    if (fsync(image->fd) < 0 || fstat(image->fd, &image->status) < 0)
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot sync %s: %m", image->path);
    return ORLOP_OK;
}

void image_refill(const struct pool *pool, int pool_fd, struct image *image)
{
    if (image->thin)
        return;
    POOL_LOCKED int lock = pool_lock(pool_fd);
    if (fstat(image->fd, &image->status) < 0)
        return;
    uint64_t missing = image_shortfall(&image->status, image_bytes(image));
    if (missing > 0 && missing <= pool_unused_bytes(pool, pool_fd))
        allocate_holes(image, image_bytes(image));
}
