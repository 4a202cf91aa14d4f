/* Validators see only objects that the store would take. So that they can name an object's other
 * mistakes, the fields that the store refused are first put right. The result is never stored. */
#ifndef OBJECTS_REPAIR_H
#define OBJECTS_REPAIR_H

#include "objects/objects.h"

/* A new copy of the request's body without the fields that a Status's `causes` name, and with a
 * stand-in for each required one that is then missing. NULL if memory ran out. */
json_t *repair_body(const struct orlop_kind *kind, const struct store_request *request,
                    json_t *causes);
/* Whether a cause may come of a field that a repair took out, and so be no mistake of the writer's.
 */
bool repair_may_explain(json_t *cause);

#endif
