#include "tree.h"

#include "support/base/file.h"
#include "support/cli/output.h"

/* With the stream's prefix it is still below PATH_MAX. docs/backup.md states it. */
#define LONGEST_PATH 4000
#define BLOCK_BYTES (4 * KIB)
#define INODE_BYTES 512

struct walk {
    tree_visit_fn *visit;
    void *data;
};

/* On a volume in use, an entry may go or be replaced at any time. */
static bool has_vanished(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

static bool cannot_read(const char *path)
{
    fail("cannot read %s: %m", path);
    return false;
}

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_CLOEXEC);
}

static bool visit_entry(const struct walk *walk, struct tree_entry *entry);

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool descend(const struct walk *walk, const struct tree_entry *parent)
{
    int fd = open_folder(parent->folder, parent->name);
    if (fd < 0)
        return has_vanished() || cannot_read(parent->path);
    AUTO_CLOSEDIR DIR *folder = must(fdopendir(fd));
    AUTO_CLOSE int twin =
        parent->twin_folder < 0 ? -1 : open_folder(parent->twin_folder, parent->name);
    if (twin < 0 && parent->twin_folder >= 0 && !has_vanished())
        return cannot_read(parent->path);
    for (;;) {
        errno = 0;
        const struct dirent *next = folder_next(folder);
        if (!next)
            return errno == 0 || has_vanished() || cannot_read(parent->path);
        AUTO_FREE char *path = must(text_format("%s/%s", parent->path, next->d_name));
        if (!visit_entry(walk, &(struct tree_entry){fd, twin, next->d_name, path}))
            return false;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool visit_entry(const struct walk *walk, struct tree_entry *entry)
{
    if (fstatat(entry->folder, entry->name, &entry->status, AT_SYMLINK_NOFOLLOW) < 0)
        return has_vanished() || cannot_read(entry->path);
    if (strlen(entry->path) > LONGEST_PATH) {
        fail("a path is longer than %d bytes: shorten %.200s...", LONGEST_PATH, entry->path);
        return false;
    }
    return walk->visit(walk->data, entry) &&
           (!S_ISDIR(entry->status.st_mode) || descend(walk, entry));
}

bool tree_walk(int root, int twin_root, tree_visit_fn *visit, void *data)
{
    return visit_entry(&(struct walk){visit, data},
                       &(struct tree_entry){root, twin_root, ".", "."});
}

static uint64_t name_count(const struct stat *status)
{
    return S_ISDIR(status->st_mode) ? 1 : MAX(status->st_nlink, 1U);
}

/* Blocks past the end, which xfs allocates ahead, are not copied. */
uint64_t tree_entry_bytes(const struct stat *status)
{
    uint64_t bytes = MIN((uint64_t)status->st_blocks * S_BLKSIZE,
                         roundup((uint64_t)status->st_size, BLOCK_BYTES));
    return (bytes + INODE_BYTES) / name_count(status);
}

struct sum {
    uint64_t bytes;
    /* Each name has its share of an inode. */
    double inodes;
};

static bool add_entry(void *data, const struct tree_entry *entry)
{
    struct sum *sum = data;
    sum->bytes += tree_entry_bytes(&entry->status);
    sum->inodes += 1 / (double)name_count(&entry->status);
    return true;
}

bool tree_measure(int root, struct tree_size *size)
{
    struct sum sum = {0};
    show_progress("counting its files");
    bool measured = tree_walk(root, -1, add_entry, &sum);
    *size = (struct tree_size){sum.bytes, (uint64_t)(sum.inodes + 0.5)};
    return measured;
}

bool attribute_is_portable(const char *name)
{
    return !text_starts(name, "trusted.SGI_") && !text_starts(name, "btrfs.") &&
           (!text_starts(name, "system.") || text_starts(name, ATTRIBUTE_ACL));
}
