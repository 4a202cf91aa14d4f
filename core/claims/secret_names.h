/* Which secret a volume has for each use: from a class's templates, and to and from the places
 * where Kubernetes keeps them in a PersistentVolume. The names are as in struct record. */
#ifndef CLAIMS_SECRET_NAMES_H
#define CLAIMS_SECRET_NAMES_H

#include "base/error.h"
#include "support/base/json.h"

/* Whether a class's parameter is one of those. */
bool secret_is_parameter(const char *key);
/* Sets `names` to a new object, or to NULL if the class names none. */
orlop_status secret_names_resolve(json_t *parameters, json_t *claim, const char *pv_name,
                                  json_t **names, struct error *error);
/* False if memory ran out. */
bool secret_names_to_volume(json_t *names, json_t *pv);
/* A new object, or NULL if it names none. */
json_t *secret_names_of_volume(json_t *pv);

#endif
