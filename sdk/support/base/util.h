/* Scope-exit cleanup, and the small macros that every file wants. */
#ifndef SUPPORT_BASE_UTIL_H
#define SUPPORT_BASE_UTIL_H

#include "support/base/compat.h"

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((uintptr_t)(pointer)-offsetof(type, member)))
#define UNUSED __attribute__((unused))

/* The C library's MIN and MAX evaluate an argument twice. MAX(deadline - clock(), 0) can then be
 * negative, which timers and poll() take for "never". These evaluate each once. */
#undef MIN
#undef MAX
#define MIN(a, b) PICK(a, <, b, __COUNTER__)
#define MAX(a, b) PICK(a, >, b, __COUNTER__)
/* The number keeps the variables of nested uses apart. */
#define PICK(a, order, b, number) PICK_NUMBERED(a, order, b, number)
#define PICK_NUMBERED(a, order, b, number)                                                         \
    ({                                                                                             \
        __typeof__((a) + (b)) pair_##number[] = {(a), (b)};                                        \
        pair_##number[0] order pair_##number[1] ? pair_##number[0] : pair_##number[1];             \
    })

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(cleanup_free)
#define AUTO_CLOSE CLEANUP(cleanup_close)
#define AUTO_FCLOSE CLEANUP(cleanup_fclose)
#define AUTO_CLOSEDIR CLEANUP(cleanup_closedir)

/* Moves a value out of a variable that has a cleanup. */
#define TAKE(variable)                                                                             \
    ({                                                                                             \
        __typeof__(variable) taken_ = (variable);                                                  \
        (variable) = NULL;                                                                         \
        taken_;                                                                                    \
    })
#define TAKE_FD(variable)                                                                          \
    ({                                                                                             \
        int taken_ = (variable);                                                                   \
        (variable) = -1;                                                                           \
        taken_;                                                                                    \
    })

static inline bool bytes_are_zero(const char *bytes, size_t length)
{
    return length == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0);
}

static inline void cleanup_free(void *pointer)
{
    free(*(void **)pointer);
}

/* These keep errno, so that a function can return -1 through them. */
static inline void cleanup_close(const int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    errno = saved;
}

static inline void cleanup_fclose(FILE **file)
{
    int saved = errno;
    if (*file)
        fclose(*file);
    errno = saved;
}

static inline void cleanup_closedir(DIR **dir)
{
    int saved = errno;
    if (*dir)
        closedir(*dir);
    errno = saved;
}

#endif
