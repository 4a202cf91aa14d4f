/* Who owns the files on a volume. Blocks. */
#ifndef NODE_OWNERSHIP_H
#define NODE_OWNERSHIP_H

#include "node/record.h"

/* Gives the volume at `root` the owner, group and mode that the spec asks for, unless the record
 * shows them as applied. For ORLOP_CONSUMER_FS_GROUP, shares its files with the group. */
orlop_status ownership_apply(const char *root, const struct record *record,
                             const struct consumer_spec *spec, struct error *error);

#endif
