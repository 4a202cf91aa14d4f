/* What a held call will take. The kernel's event gives a file and a range, and does not say whether
 * that is read, mapped or written; /proc does. */
#ifndef AUTOGROW_GATE_CALL_H
#define AUTOGROW_GATE_CALL_H

#include "support/base/util.h"

#include <sys/stat.h>

struct call {
    /* The event's descriptor, and what it shows. */
    int fd;
    struct stat file;
    pid_t thread;
    /* It opens the file, and has no range. */
    bool opens;
    uint64_t offset;
    uint64_t range_bytes;
    /* The most that it can take: at first, its whole range. */
    uint64_t bytes;
    /* After call_examine(): the thread's own descriptor of the file, or -1 if that is unknown. */
    int thread_fd;
};

/* Lowers `bytes` as far as the call allows. One that cannot be told counts as a write. */
void call_examine(struct call *call);

/* Looks at a descriptor of another thread, without keeping its file open. */
bool thread_stat(pid_t thread, int fd, struct stat *file);

static inline uint64_t allocated_bytes(const struct stat *file)
{
    return (uint64_t)file->st_blocks * S_BLKSIZE;
}

#endif
