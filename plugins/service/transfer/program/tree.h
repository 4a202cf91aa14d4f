/* Walking a volume's files. It follows no symbolic link, even if files change meanwhile. */
#ifndef TRANSFER_TREE_H
#define TRANSFER_TREE_H

#include "support/base/util.h"

#include <sys/stat.h>

struct tree_entry {
    /* The folder that it is in; and the folder at the same path in the other tree, or -1. */
    int folder;
    int twin_folder;
    const char *name;
    /* From the root, which is ".". */
    const char *path;
    struct stat status;
};

/* Returns false to end the walk, having said why. It may remove an entry that is no folder. */
typedef bool tree_visit_fn(void *data, const struct tree_entry *entry);

/* Visits the root too. `twin_root` may be -1. */
bool tree_walk(int root, int twin_root, tree_visit_fn *visit, void *data);

/* About how much room a copy of the entry takes. Hard links share it. */
uint64_t tree_entry_bytes(const struct stat *status);

struct tree_size {
    uint64_t bytes;
    uint64_t inodes;
};
bool tree_measure(int root, struct tree_size *size);

/* Whether an extended attribute means the same on any filesystem. The others are how xfs shows
 * ACLs, and btrfs's own settings. */
bool attribute_is_portable(const char *name);
#define ATTRIBUTE_ACL "system.posix_acl_"
#define ATTRIBUTE_HINT "if its ACL or extended attributes are large, choose a class with xfs"
/* The same as rsync's options. */
#define ATTRIBUTE_FILTERS "--filter=-x trusted.SGI_*", "--filter=-x btrfs.*", "--filter=-x system.*"

#endif
