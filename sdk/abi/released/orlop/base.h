/* Types that every orlop interface uses.
 *
 * These rules hold in all the headers:
 *  - A struct that begins with `size` may gain fields at its end. Whoever provides one zeroes it
 *    and sets `size` to its sizeof; zero in a field always means "as before this field existed".
 *  - A result is provided by the caller, whose struct may be the shorter. Set its fields one by
 *    one, and never assign or clear it whole.
 *  - Inputs are borrowed for the call and outputs are copied when it returns, so nobody frees
 *    another module's memory.
 *  - Sizes are bytes. Times and durations are nanoseconds. Text is UTF-8, ended by NUL.
 *  - Unknown flag bits are ignored, and an unknown status counts as ORLOP_FINAL. Fields named
 *    `reserved` are zero.
 */
#ifndef ORLOP_BASE_H
#define ORLOP_BASE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Changes only if compatibility is ever broken. */
#define ORLOP_ABI 1U
/* Rises with each release that adds to these headers. */
#define ORLOP_LEVEL 2U

#define ORLOP_EXPORT __attribute__((visibility("default")))
#define ORLOP_PRINTF(text, arguments) __attribute__((format(printf, text, arguments)))

#define ORLOP_MILLISECOND INT64_C(1000000)
#define ORLOP_SECOND INT64_C(1000000000)

/* Whether a struct that the other side filled is new enough to have a field. */
#define ORLOP_HAS(pointer, field)                                                                  \
    ((pointer)->size >= offsetof(__typeof__(*(pointer)), field) + sizeof((pointer)->field))

typedef int32_t orlop_status;

enum {
    ORLOP_OK = 0,
    /* It failed, and left nothing half done. It is tried again, with backoff. */
    ORLOP_FINAL = 10,
    /* Nothing was attempted, and the cause should pass by itself. */
    ORLOP_TRANSIENT = 20,
    /* It may or may not have happened. It is repeated or undone, never assumed. */
    ORLOP_UNCERTAIN = 30,
    /* This request can never succeed; a different one might. */
    ORLOP_INFEASIBLE = 40,
    /* Not while something uses the volume. */
    ORLOP_IN_USE = 50,
    ORLOP_UNSUPPORTED = 60,
    /* The pool lacks room, and nothing changed. The message gives the free space. */
    ORLOP_NO_SPACE = 70,
    ORLOP_NOT_FOUND = 80,
    /* The name is taken by something that differs from the request. */
    ORLOP_EXISTS = 90,
    /* The object changed since it was read. */
    ORLOP_CONFLICT = 100,
    /* The request is malformed. */
    ORLOP_INVALID = 110,
    ORLOP_FORBIDDEN = 120,
    /* The agent is stopping, or a later request replaced this one. */
    ORLOP_CANCELLED = 130
};

/* A list of pairs ends with a NULL key, and a NULL list is empty. This struct never grows. */
struct orlop_pair {
    const char *key;
    const char *value;
};

static inline const char *orlop_pair_get(const struct orlop_pair *pairs, const char *key)
{
    for (; pairs && pairs->key; pairs++) {
        if (strcmp(pairs->key, key) == 0)
            return pairs->value;
    }
    return NULL;
}

/* How full a volume is. Only the figures named in `known` mean anything. */
struct orlop_usage {
    uint32_t size;
    uint32_t known;
    uint64_t capacity_bytes;
    uint64_t used_bytes;
    uint64_t available_bytes;
    uint64_t inodes;
    uint64_t inodes_free;
};

enum {
    ORLOP_USAGE_BYTES = 1U << 0,
    ORLOP_USAGE_INODES = 1U << 1
};

/* What is wrong with a volume. With a NULL `reason`, nothing is. Since level 2. */
struct orlop_health {
    uint32_t size;
    /* ORLOP_HEALTH_* */
    uint32_t flags;
    /* One word in CamelCase. Where one fits, use "StorageGone", "StorageReplaced",
     * "StorageTruncated", "PoolUnavailable", "PoolFull", "ShutDown", "ReadOnly" or "Errors". */
    const char *reason;
    /* The cause, and what to do. */
    const char *message;
    /* Optional, from a volume plugin: a file that has the volume's bytes, attached or not. When it
     * has changed, the core checks that it still holds the volume's filesystem. */
    const char *image;
};

enum {
    /* It cannot be relied on, and is given to no new consumer. Without this it is only at risk. */
    ORLOP_HEALTH_BROKEN = 1U << 0
};

#endif
