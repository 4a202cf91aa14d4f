/* Mistakes that a store accepts silently, though the author cannot have meant them. */
#ifndef OBJECTS_SLIPS_H
#define OBJECTS_SLIPS_H

#include "support/kube/object.h"

#include <orlop/plugin.h>

/* Looks at what an object or a patch adds to `old`, which may be NULL. Appends a text to
 * `mistakes` for each size such as "512m", and to `warnings` for each field that has no effect. */
void slips_find(const struct orlop_kind *kind, const struct orlop_setting *claim_annotations,
                json_t *written, json_t *old, json_t *mistakes, json_t *warnings);

#endif
