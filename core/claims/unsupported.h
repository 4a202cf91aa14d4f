/* Fields and parameters that orlop does not honour. One that would give a claim another volume
 * than it asks for is refused before any storage is taken. The others get a warning. */
#ifndef CLAIMS_UNSUPPORTED_H
#define CLAIMS_UNSUPPORTED_H

#include "claims/controller.h"

/* Before a volume is made for the claim. */
orlop_status unsupported_refuse(const struct claims *claims, json_t *claim, json_t *class,
                                struct error *error);
/* After provisioning: warns on the claim of the class's settings that have no effect. */
void unsupported_warn_of_class(const struct claims *claims, json_t *claim, json_t *class);
/* The same for a bound claim and its volume. It is silent until that changes. */
void unsupported_warn_of_bound(struct claims *claims, json_t *claim, json_t *pv);

#endif
