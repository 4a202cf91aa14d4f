/* Verifying a mirror: its files' content, and in the last pass all else about them. */
#include "meter.h"
#include "mirror.h"
#include "support/base/file.h"
#include "support/cli/output.h"
#include "support/time/clock.h"

#include <linux/limits.h>
#include <sys/xattr.h>
#include <xxhash.h>

#define CHUNK MIB
/* A file that changed this lately is not stamped. A write that is under way has set its time
 * already, and some filesystems count in whole seconds. */
#define SETTLING_TIME (2 * ORLOP_SECOND)

struct comparison {
    struct mirror *mirror;
    struct stamps verified;
    int64_t settled_before;
    struct meter meter;
    /* Of CHUNK bytes each, for the source and the target. */
    char *buffers[2];
};

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * ORLOP_SECOND + (uint64_t)time.tv_nsec);
}

static uint64_t stamp_of(const struct stat *source, const struct stat *target)
{
    const uint64_t parts[] = {source->st_ino, (uint64_t)nanoseconds(source->st_ctim),
                              (uint64_t)source->st_size, target->st_ino,
                              (uint64_t)nanoseconds(target->st_ctim)};
    return XXH3_64bits(parts, sizeof(parts));
}

static int by_value(const void *left, const void *right)
{
    uint64_t values[] = {*(const uint64_t *)left, *(const uint64_t *)right};
    return (values[0] > values[1]) - (values[0] < values[1]);
}

bool mirror_is_verified(const struct mirror *mirror, const struct stat *source,
                        const struct stat *target)
{
    uint64_t stamp = stamp_of(source, target);
    const struct stamps *known = &mirror->verified;
    return known->count > 0 && bsearch(&stamp, known->items, known->count, sizeof(stamp), by_value);
}

static void add_stamp(struct stamps *stamps, uint64_t stamp)
{
    if (stamps->count == stamps->capacity) {
        stamps->capacity = MAX(2 * stamps->capacity, 1024U);
        stamps->items = must(reallocarray(stamps->items, stamps->capacity, sizeof(stamp)));
    }
    stamps->items[stamps->count++] = stamp;
}

static off_t next_data(int fd, off_t offset, off_t end)
{
    off_t found = lseek(fd, offset, SEEK_DATA);
    return found >= 0 ? found : errno == ENXIO ? end : offset;
}

static int open_file(int folder, const char *name, const struct stat *expected)
{
    struct stat status;
    AUTO_CLOSE int fd =
        openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOATIME | O_CLOEXEC);
    bool is_it = fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == expected->st_ino &&
                 S_ISREG(status.st_mode);
    return is_it ? TAKE_FD(fd) : -1;
}

/* The target is synced, so without its cached pages it is read from the disk. */
static bool same_content(struct comparison *comparison, const struct tree_entry *entry,
                         const struct stat *copy)
{
    off_t size = entry->status.st_size;
    if (size != copy->st_size || size == 0)
        return size == copy->st_size;
    AUTO_CLOSE int source = open_file(entry->folder, entry->name, &entry->status);
    AUTO_CLOSE int target = open_file(entry->twin_folder, entry->name, copy);
    if (source < 0 || target < 0)
        return false;
    posix_fadvise(target, 0, 0, POSIX_FADV_DONTNEED);
    posix_fadvise(source, 0, 0, POSIX_FADV_SEQUENTIAL);
    posix_fadvise(target, 0, 0, POSIX_FADV_SEQUENTIAL);
    for (off_t at = 0; (at = MIN(next_data(source, at, size), next_data(target, at, size))) < size;
         at += (off_t)CHUNK) {
        size_t bytes = MIN(CHUNK, (size_t)(size - at));
        if (pread(source, comparison->buffers[0], bytes, at) != (ssize_t)bytes ||
            pread(target, comparison->buffers[1], bytes, at) != (ssize_t)bytes ||
            memcmp(comparison->buffers[0], comparison->buffers[1], bytes) != 0)
            return false;
        meter_add(&comparison->meter, bytes);
    }
    return true;
}

/* A change while it is compared gives the file a new stamp. */
static bool verify_content(struct comparison *comparison, const struct tree_entry *entry,
                           const struct stat *copy)
{
    const struct stat *status = &entry->status;
    if (!comparison->mirror->is_last && nanoseconds(status->st_ctim) >= comparison->settled_before)
        return false;
    if (!mirror_is_verified(comparison->mirror, status, copy) &&
        !same_content(comparison, entry, copy))
        return false;
    if (!comparison->mirror->is_last)
        add_stamp(&comparison->verified, stamp_of(status, copy));
    return true;
}

/* A sum over its extended attributes and ACLs that does not depend on their order. */
static bool sum_attributes(int folder, const char *name, char *buffer, uint64_t *sum)
{
    char path[NAME_MAX + 32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", folder, name);
    char *value = buffer + XATTR_LIST_MAX;
    ssize_t length = llistxattr(path, buffer, XATTR_LIST_MAX);
    *sum = 0;
    for (const char *key = buffer; key < buffer + MAX(length, 0); key += strlen(key) + 1) {
        if (!attribute_is_portable(key))
            continue;
        ssize_t size = lgetxattr(path, key, value, XATTR_SIZE_MAX);
        if (size < 0)
            return false;
        *sum += XXH3_64bits_withSeed(value, (size_t)size, XXH3_64bits(key, strlen(key)));
    }
    return length >= 0 || errno == ENOTSUP;
}

static bool same_attributes(const struct comparison *comparison, const struct tree_entry *entry)
{
    uint64_t sums[2];
    return sum_attributes(entry->folder, entry->name, comparison->buffers[0], &sums[0]) &&
           sum_attributes(entry->twin_folder, entry->name, comparison->buffers[0], &sums[1]) &&
           sums[0] == sums[1];
}

static bool same_link(const struct comparison *comparison, const struct tree_entry *entry)
{
    char *const *texts = comparison->buffers;
    ssize_t length = readlinkat(entry->folder, entry->name, texts[0], CHUNK);
    return length >= 0 && readlinkat(entry->twin_folder, entry->name, texts[1], CHUNK) == length &&
           memcmp(texts[0], texts[1], (size_t)length) == 0;
}

/* What differs, or NULL. */
static const char *difference(struct comparison *comparison, const struct tree_entry *entry,
                              const struct stat *copy)
{
    const struct stat *status = &entry->status;
    if (status->st_mode != copy->st_mode || status->st_rdev != copy->st_rdev)
        return "type or mode";
    if (status->st_uid != copy->st_uid || status->st_gid != copy->st_gid)
        return "owner";
    if (nanoseconds(status->st_mtim) != nanoseconds(copy->st_mtim))
        return "modification time";
    if (!S_ISDIR(status->st_mode) && status->st_nlink != copy->st_nlink)
        return "number of links";
    if (!same_attributes(comparison, entry))
        return "ACL or extended attributes";
    if (S_ISLNK(status->st_mode) && !same_link(comparison, entry))
        return "target";
    return S_ISREG(status->st_mode) && !verify_content(comparison, entry, copy) ? "content" : NULL;
}

static bool compare_entry(void *data, const struct tree_entry *entry)
{
    struct comparison *comparison = data;
    struct stat copy;
    bool has_copy = fstatat(entry->twin_folder, entry->name, &copy, AT_SYMLINK_NOFOLLOW) == 0;
    if (!comparison->mirror->is_last) {
        if (has_copy && S_ISREG(entry->status.st_mode) && S_ISREG(copy.st_mode))
            verify_content(comparison, entry, &copy);
        return true;
    }
    const char *differs = has_copy ? difference(comparison, entry, &copy) : NULL;
    if (!has_copy)
        fail("%s was not copied", entry->path);
    else if (differs)
        fail("the copy of %s differs in its %s", entry->path, differs);
    return has_copy && !differs;
}

static bool has_original(UNUSED void *data, const struct tree_entry *entry)
{
    struct stat status;
    if (fstatat(entry->twin_folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    fail("the copy has %s, which the volume has not", entry->path);
    return false;
}

bool mirror_compare(struct mirror *mirror)
{
    AUTO_FREE char *buffers = must(malloc(2 * CHUNK));
    struct comparison comparison = {.mirror = mirror,
                                    .settled_before = clock_wall() - SETTLING_TIME,
                                    .buffers = {buffers, buffers + CHUNK}};
    /* A write through a mapping sets the file's times only if the page was clean. */
    if (!mirror->is_last && syncfs(mirror->source) < 0) {
        fail("cannot sync the volume: %m");
        return false;
    }
    comparison.meter = meter_start("verifying", mirror->pending_bytes);
    bool same = tree_walk(mirror->source, mirror->target, compare_entry, &comparison) &&
                (!mirror->is_last || tree_walk(mirror->target, mirror->source, has_original, NULL));
    free(mirror->verified.items);
    mirror->verified = comparison.verified;
    if (mirror->verified.count > 0)
        qsort(mirror->verified.items, mirror->verified.count, sizeof(uint64_t), by_value);
    return same;
}
