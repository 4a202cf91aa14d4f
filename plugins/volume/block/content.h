/* What a device holds. Nothing here writes. */
#ifndef BLOCK_CONTENT_H
#define BLOCK_CONTENT_H

#include "support/base/util.h"

#include <orlop/host.h>

/* Each text is NULL if there is no such thing, and lasts as long as the call. */
struct content {
    /* A signature, such as "xfs" or "LVM2_member". */
    const char *type;
    bool is_filesystem;
    /* RAID, LVM or encryption: all of the device belongs to another that is built on it. */
    bool is_member;
    const char *uuid;
    const char *partition_table;
    /* What its disk's table calls this partition. */
    const char *partition_uuid;
};

/* A failed read, or signatures that contradict each other, are errors. */
orlop_status content_probe(struct orlop_call *call, const char *path, struct content *content);

/* Whether it reads as zeroes at both ends, where filesystems keep their spare superblocks, and at
 * evenly spread places. A filesystem whose signature was damaged does not. */
orlop_status content_is_blank(struct orlop_call *call, const char *path, bool *blank);

#endif
