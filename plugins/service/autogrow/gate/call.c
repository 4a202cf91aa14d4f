#include "call.h"

#include "support/base/file.h"
#include "support/base/text.h"

#include <linux/falloc.h>
#include <linux/magic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

/* The event is queued a moment before its thread goes to sleep. */
#define MOST_LOOKS 40
#define LOOK_MICROSECONDS 50
/* The most that a pipe holds by default. */
#define PIPE_BYTES MIB
/* xfs wants room for a range of up to this length, even where that is allocated already. */
#define XFS_LONGEST_EXTENT (8 * GIB)

struct system_call {
    long number;
    unsigned long arguments[3];
};

bool thread_stat(pid_t thread, int fd, struct stat *file)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", thread, fd);
    return stat(path, file) == 0;
}

static bool read_system_call(pid_t thread, struct system_call *call)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/syscall", thread);
    for (int looks = 0; looks < MOST_LOOKS; looks++) {
        AUTO_FREE char *text = file_read(AT_FDCWD, path, 512, NULL);
        if (!text)
            return false;
        char *rest = text;
        call->number = strtol(text, &rest, 10);
        if (rest != text) {
            for (size_t i = 0; i < ARRAY_SIZE(call->arguments); i++)
                call->arguments[i] = strtoul(rest, &rest, 16);
            return true;
        }
        usleep(LOOK_MICROSECONDS);
    }
    return false;
}

static uint64_t bytes_to_allocate(const struct call *call, unsigned long mode)
{
    if (mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE))
        return 0;
    uint64_t end = MAX(call->offset + call->bytes, (uint64_t)call->file.st_size);
    uint64_t holes = end - MIN(allocated_bytes(&call->file), end);
    struct statfs filesystem;
    if (fstatfs(call->fd, &filesystem) == 0 && filesystem.f_type == XFS_SUPER_MAGIC)
        holes = MAX(holes, XFS_LONGEST_EXTENT);
    return mode & FALLOC_FL_UNSHARE_RANGE ? call->bytes : MIN(call->bytes, holes);
}

/* A copy raises an event for each of its two files. Callers ask for far more than there is. */
static void examine_copy(struct call *call, int from_fd, int to_fd)
{
    struct stat from;
    struct stat to;
    if (!thread_stat(call->thread, from_fd, &from) || !thread_stat(call->thread, to_fd, &to))
        return;
    bool is_target = to.st_dev == call->file.st_dev && to.st_ino == call->file.st_ino;
    uint64_t source_bytes = S_ISREG(from.st_mode) ? (uint64_t)from.st_size : PIPE_BYTES;
    call->bytes = is_target ? MIN(call->bytes, source_bytes) : 0;
    call->thread_fd = to_fd;
}

void call_examine(struct call *call)
{
    struct system_call system = {0};
    /* The file exists by now, and only a new one can be the start of a flood. */
    if (call->opens && call->file.st_size > 0)
        call->bytes = 0;
    if (call->opens || !read_system_call(call->thread, &system))
        return;
    const unsigned long *arguments = system.arguments;
    switch (system.number) {
    case SYS_fallocate:
        call->bytes = bytes_to_allocate(call, arguments[1]);
        call->thread_fd = (int)arguments[0];
        break;
    case SYS_write:
    case SYS_pwrite64:
    case SYS_writev:
    case SYS_pwritev:
    case SYS_pwritev2:
        call->thread_fd = (int)arguments[0];
        break;
    case SYS_sendfile:
        examine_copy(call, (int)arguments[1], (int)arguments[0]);
        break;
    case SYS_splice:
    case SYS_copy_file_range:
        examine_copy(call, (int)arguments[0], (int)arguments[2]);
        break;
    case SYS_read:
    case SYS_pread64:
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_execve:
    case SYS_execveat:
    /* A reflink takes no room, and a mapping is often far larger than what is ever stored in it. */
    case SYS_ioctl:
#ifdef SYS_mmap2
    case SYS_mmap2:
#else
    case SYS_mmap:
#endif
        call->bytes = 0;
        break;
    default:
        break;
    }
}
