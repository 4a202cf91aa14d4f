/* A reflink takes time for each extent, and holds the source's writers meanwhile. So the blocks are
 * shared in short slices while the volume runs. A shared block moves when it is overwritten, so the
 * two files then differ exactly where their addresses do, and only that is left for the pause. */
#include "reflink.h"

#include "support/block/extents.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>

#define SLICE_EXTENTS 64
#define MOST_PASSES 6
/* Roughly what the kernel takes to share one extent. */
#define EXTENT_TIME (60 * ORLOP_MILLISECOND / 1000)

/* An extent with one of these has no address to go by. */
#define NO_ADDRESS                                                                                 \
    (FIEMAP_EXTENT_UNKNOWN | FIEMAP_EXTENT_DELALLOC | FIEMAP_EXTENT_ENCODED |                      \
     FIEMAP_EXTENT_NOT_ALIGNED | FIEMAP_EXTENT_DATA_INLINE)
#define UNKNOWN_SHIFT UINT64_MAX

/* A written range of a file. */
struct run {
    uint64_t from;
    uint64_t to;
    /* Its address on the disk less its offset in the file, or UNKNOWN_SHIFT. */
    uint64_t shift;
};

struct runs {
    struct run *items;
    size_t count;
    size_t capacity;
};

static void runs_clear(struct runs *runs)
{
    free(runs->items);
}

static bool add_run(void *data, const struct fiemap_extent *extent)
{
    struct runs *runs = data;
    if (extent->fe_flags & FIEMAP_EXTENT_UNWRITTEN)
        return true;
    if (runs->count == runs->capacity) {
        size_t capacity = MAX(2 * runs->capacity, 256);
        struct run *items = reallocarray(runs->items, capacity, sizeof(*items));
        if (!items)
            return false;
        *runs = (struct runs){items, runs->count, capacity};
    }
    runs->items[runs->count++] = (struct run){
        extent->fe_logical, extent->fe_logical + extent->fe_length,
        extent->fe_flags & NO_ADDRESS ? UNKNOWN_SHIFT : extent->fe_physical - extent->fe_logical};
    return true;
}

static bool runs_read(const struct transfer *transfer, const struct image *image, struct runs *runs)
{
    runs->count = 0;
    return extents_walk(image->fd, image_bytes(transfer->source), true, add_run, runs);
}

/* Ranges that are waiting to be shared in one call. */
struct slice {
    const struct transfer *transfer;
    uint64_t from;
    uint64_t to;
    unsigned extents;
    /* How many ranges have differed in this pass. */
    size_t differences;
};

static orlop_status share_slice(struct slice *slice)
{
    const struct transfer *transfer = slice->transfer;
    if (slice->extents == 0)
        return ORLOP_OK;
    slice->extents = 0;
    /* Only whole blocks can be shared, and an image may end within one. */
    struct statvfs pool = {.f_bsize = 1};
    if (slice->to == image_bytes(transfer->source))
        fstatvfs(transfer->source->fd, &pool);
    uint64_t end = MAX(slice->from, slice->to / pool.f_bsize * pool.f_bsize);
    struct file_clone_range range = {transfer->source->fd, slice->from, end - slice->from,
                                     slice->from};
    if ((range.src_length && ioctl(transfer->target->fd, FICLONERANGE, &range) < 0) ||
        !copy_range(transfer, end, slice->to))
        return transfer_fail(transfer);
    return transfer_check_cancelled(transfer);
}

static orlop_status share(struct slice *slice, uint64_t from, uint64_t to)
{
    orlop_status status =
        from != slice->to || slice->extents == SLICE_EXTENTS ? share_slice(slice) : ORLOP_OK;
    if (slice->extents++ == 0)
        slice->from = from;
    slice->to = to;
    slice->differences++;
    return status;
}

static orlop_status punch(struct slice *slice, uint64_t from, uint64_t to)
{
    slice->differences++;
    return fallocate(slice->transfer->target->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                     (off_t)from, (off_t)(to - from)) == 0
               ? ORLOP_OK
               : transfer_fail(slice->transfer);
}

/* The run that holds the offset, or NULL in a gap. Lowers `end` to where that changes. `index` only
 * moves forward. */
static const struct run *run_at(const struct runs *runs, size_t *index, uint64_t offset,
                                uint64_t *end)
{
    while (*index < runs->count && runs->items[*index].to <= offset)
        ++*index;
    if (*index == runs->count)
        return NULL;
    const struct run *run = &runs->items[*index];
    *end = MIN(*end, run->from <= offset ? run->to : run->from);
    return run->from <= offset ? run : NULL;
}

/* One pass: brings the target, whose runs are `have`, up to the source as it is now. */
static orlop_status catch_up(const struct transfer *transfer, const struct runs *have,
                             size_t *differences)
{
    CLEANUP(runs_clear) struct runs wanted = {0};
    if (!runs_read(transfer, transfer->source, &wanted))
        return transfer_fail(transfer);
    struct slice slice = {transfer};
    orlop_status status = ORLOP_OK;
    size_t wanted_index = 0;
    size_t have_index = 0;
    for (uint64_t at = 0, end = 0; status == ORLOP_OK && at < image_bytes(transfer->source);
         at = end) {
        end = image_bytes(transfer->source);
        const struct run *new = run_at(&wanted, &wanted_index, at, &end);
        const struct run *old = run_at(have, &have_index, at, &end);
        if (new && (!old || new->shift != old->shift || new->shift == UNKNOWN_SHIFT))
            status = share(&slice, at, end);
        else if (!new &&old)
            status = punch(&slice, at, end);
    }
    *differences = slice.differences;
    return status == ORLOP_OK ? share_slice(&slice) : status;
}

orlop_status reflink_image(const struct transfer *transfer)
{
    size_t differences = 0;
    return catch_up(transfer, &(struct runs){0}, &differences);
}

/* Passes over the running volume, for as long as each leaves clearly less to do. */
static orlop_status run_ahead(const struct transfer *transfer, struct runs *have)
{
    size_t before = SIZE_MAX;
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        size_t differences = 0;
        orlop_status status = catch_up(transfer, have, &differences);
        if (status != ORLOP_OK)
            return status;
        bool is_last = differences <= SLICE_EXTENTS || differences > before / 2;
        /* The freeze syncs the pool's log, which would otherwise have all this to write. */
        if ((differences > SLICE_EXTENTS && fsync(transfer->target->fd) < 0) ||
            !runs_read(transfer, transfer->target, have))
            return transfer_fail(transfer);
        if (is_last)
            break;
        before = differences;
    }
    return ORLOP_OK;
}

/* Nothing else can hold the writers of a raw device, so the kernel does, for one whole reflink. */
static orlop_status reflink_at_once(const struct transfer *transfer, struct orlop_cut *cut,
                                    int64_t max_pause)
{
    struct extent_sums sums;
    if (!extents_sum(transfer->source->fd, image_bytes(transfer->source), &sums))
        return transfer_fail(transfer);
    if (sums.count > (uint64_t)(max_pause / EXTENT_TIME))
        return orlop_fail(
            transfer->call, ORLOP_INFEASIBLE,
            "the raw volume is in %ju pieces, and sharing them would hold its writers "
            "for longer than max_pause: raise that setting, or cut it while it is not "
            "in use",
            (uintmax_t)sums.count);
    orlop_status status = cut->pause(cut, max_pause);
    if (status == ORLOP_OK && ioctl(transfer->target->fd, FICLONE, transfer->source->fd) < 0)
        return transfer_fail(transfer);
    return status;
}

orlop_status reflink_cut(const struct transfer *transfer, struct orlop_cut *cut, int64_t max_pause)
{
    if (!(cut->flags & ORLOP_CUT_STILL))
        return reflink_at_once(transfer, cut, max_pause);
    CLEANUP(runs_clear) struct runs have = {0};
    size_t differences = 0;
    orlop_status status = cut->flags & ORLOP_CUT_IDLE ? ORLOP_OK : run_ahead(transfer, &have);
    if (status == ORLOP_OK)
        status = cut->pause(cut, max_pause);
    if (status == ORLOP_OK)
        status = catch_up(transfer, &have, &differences);
    return status == ORLOP_OK ? cut->resume(cut) : status;
}

bool reflink_works(int folder_fd)
{
    AUTO_CLOSE int source = openat(folder_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    AUTO_CLOSE int target = openat(folder_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    struct extent_sums sums;
    return source >= 0 && target >= 0 && ioctl(target, FICLONE, source) == 0 &&
           extents_sum(source, 1, &sums);
}
