/* Small things that every volume plugin does. */
#ifndef SUPPORT_BLOCK_VOLUME_H
#define SUPPORT_BLOCK_VOLUME_H

#include "support/base/util.h"

#include <orlop/volume.h>

#define VOLUME_NAME_MAX 100
#define VOLUME_GONE_ADVICE                                                                         \
    "put it back; or, if it was moved to another pool, run orlop recover; or delete the claim"

/* Whether it is a name that `create` may be given. Such a name is safe in a path. */
bool volume_name_valid(const char *name);
orlop_status volume_check_name(struct orlop_call *call, const char *name);

/* Rounds up to a whole number of units, at least one. ORLOP_INFEASIBLE if that is out of range. */
orlop_status volume_round_size(struct orlop_call *call, uint64_t bytes, uint64_t unit,
                               uint64_t *rounded);

/* A declared boolean parameter. `spec` may be NULL. */
bool volume_spec_says(const struct orlop_volume_spec *spec, const char *parameter);

/* For `health`: reports the volume as broken, with the call's message. */
orlop_status volume_report_broken(struct orlop_call *call, const char *reason,
                                  struct orlop_health *health);

/* Adds an attribute. The text is borrowed, and a NULL value counts as a failed allocation. */
orlop_status volume_add_attribute(struct orlop_call *call, struct orlop_volume_result *result,
                                  const char *key, const char *value);

#endif
