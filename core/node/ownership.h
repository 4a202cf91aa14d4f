/* Who owns the files on a volume. Blocks. */
#ifndef NODE_OWNERSHIP_H
#define NODE_OWNERSHIP_H

#include "node/record.h"

/* Applies to the volume mounted at `root` what the spec asks and the record does not show done. */
orlop_status ownership_apply(const char *root, const struct record *record,
                             const struct consumer_spec *spec, struct error *error);

#endif
