/* Making one folder the same as another, in passes: rsync copies, and then all is compared.
 *
 * rsync takes a file with the same size and modification time for unchanged, which a program can
 * bring about. So a file that is not known to be verified is removed from the target before each
 * pass. It is known by a stamp of both inodes and their change times, which nothing can set. */
#ifndef TRANSFER_MIRROR_H
#define TRANSFER_MIRROR_H

#include "tree.h"

/* Sorted once a pass has added all. */
struct stamps {
    uint64_t *items;
    size_t count;
    size_t capacity;
};

struct mirror {
    /* The two folders, open and by their paths. */
    int source;
    int target;
    const char *source_path;
    const char *target_path;
    /* Nothing writes to the source, so any difference that remains is a failure. */
    bool is_last;
    /* Of the files that the last pass verified. */
    struct stamps verified;
    /* How much this pass found to copy. */
    uint64_t pending_bytes;
    /* What rsync said, allocated, if the target ran out of room in this pass; or NULL. */
    char *shortage;
};

/* Unless it is the last, a pass with a shortage succeeds, and what it has copied is kept. */
bool mirror_pass(struct mirror *mirror);
/* Returns false. */
bool mirror_explain_shortage(const struct mirror *mirror);

/* compare.c */
bool mirror_is_verified(const struct mirror *mirror, const struct stat *source,
                        const struct stat *target);
/* Replaces `verified`. */
bool mirror_compare(struct mirror *mirror);

#endif
