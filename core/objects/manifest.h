/* What applying a manifest means for the object that it describes. Pure. */
#ifndef OBJECTS_MANIFEST_H
#define OBJECTS_MANIFEST_H

#include "base/error.h"
#include "support/kube/object.h"

/* A new copy without what the store sets, so that the output of `get` can be applied. */
json_t *manifest_clean(json_t *document, const struct orlop_kind *kind);
/* A new copy that carries itself as the last-applied annotation. */
json_t *manifest_remembered(json_t *manifest);
/* The new merge patch that brings the live object into line with a clean manifest: it sets what
 * the manifest has, and removes what the last one had and this one lacks. `note` is set to a
 * warning, or emptied. */
json_t *manifest_patch(json_t *manifest, json_t *live, struct error *note);

#endif
