#include "support/base/spare.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

/* A slice lets xfs make a file. There are many, as another writer may take a freed one first. */
#define SLICE ((off_t)(256 * KIB))
#define WHOLE (16 * SLICE)
#define SMALLEST_PIECE ((off_t)(4 * KIB))

/* Returns the file, locked, or -1. */
static int open_spare(const char *folder, int flags, struct stat *file)
{
    AUTO_CLOSE int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int fd = openat(folder_fd, "spare", flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0600);
    return fd >= 0 && flock(fd, LOCK_EX) == 0 && fstat(fd, file) == 0 ? TAKE_FD(fd) : -1;
}

/* Not left to close(): another thread's child may hold a copy of the descriptor. */
static void close_spare(const int *fd)
{
    if (*fd >= 0)
        flock(*fd, LOCK_UN);
    cleanup_close(fd);
}

static void fill(const char *folder)
{
    struct stat file;
    CLEANUP(close_spare) int fd = open_spare(folder, O_CREAT, &file);
    if (fd < 0)
        return;
    /* A file restored from a backup may be sparse, so trust its size only if it has the blocks. */
    off_t size = file.st_blocks * 512 < file.st_size / 2 ? 0 : file.st_size;
    /* In pieces, since btrfs frees an extent only as a whole. The small ones take back what is
     * left of a slice, or other writes would use it up. */
    for (off_t piece = SLICE; size < WHOLE && piece >= SMALLEST_PIECE;) {
        off_t length = MIN(piece, SLICE - size % SLICE);
        if (posix_fallocate(fd, size, length) == 0)
            size += length;
        else
            piece /= 4;
    }
}

static bool give(const char *folder)
{
    struct stat file;
    CLEANUP(close_spare) int fd = open_spare(folder, 0, &file);
    return fd >= 0 && file.st_size > 0 && ftruncate(fd, (file.st_size - 1) / SLICE * SLICE) == 0;
}

void spare_fill(const char *folder)
{
    int saved = errno;
    fill(folder);
    errno = saved;
}

bool spare_give(const char *folder)
{
    int saved = errno;
    bool given = give(folder);
    errno = saved;
    return given;
}
