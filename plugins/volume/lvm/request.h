/* What `create` and `restore` share: reading a request for a volume, and answering it. */
#ifndef LVM_REQUEST_H
#define LVM_REQUEST_H

#include "logical.h"

#include <orlop/volume.h>

/* The volume that an earlier call made: ORLOP_NOT_FOUND if there is none, and ORLOP_EXISTS if it is
 * too small or somebody else's. */
orlop_status request_find(struct group *group, struct orlop_call *call,
                          const struct orlop_volume_create *request, struct logical *logical);
/* Gives NULL for a thick volume. */
orlop_status request_choose_pool(const struct group *group, struct orlop_call *call,
                                 const struct orlop_volume_spec *spec, const char **thin_pool);
void request_add_tags(const struct group *group, struct orlop_call *call,
                      const struct orlop_volume_create *request, struct command *command);
orlop_status request_describe(const struct group *group, struct orlop_call *call,
                              const struct logical *logical, struct orlop_volume_result *result);

#endif
