/* What is shown of objects beyond their own fields: their volumes' health, and what plugins add. */
#ifndef CLI_DETAILS_H
#define CLI_DETAILS_H

#include "programs/orlop/plugins.h"

/* A new array with a JSON object for each of some objects of one kind. An unhealthy volume's has
 * "health". Where plugins give the same member, the first counts. */
json_t *details_fetch(struct invocation *call, const struct orlop_kind *kind, json_t *objects);
/* What a plugin's column or line shows, or NULL. */
json_t *column_value(const struct orlop_column *column, json_t *object, json_t *details);

#endif
