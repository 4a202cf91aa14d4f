/* Slips in the keys of a claim's annotations. */
#ifndef SUPPORT_KUBE_ANNOTATIONS_H
#define SUPPORT_KUBE_ANNOTATIONS_H

#include "support/kube/object.h"

#include <orlop/plugin.h>

#define ANNOTATION_PREFIX "orlop.io/"

struct annotation_advice {
    char text[256];
};

/* Whether the key is a misspelling of a declared one. `advice` says what to write instead, also for
 * any other unknown key with orlop's prefix (which may be a plugin's). Otherwise it is empty. */
bool annotation_is_misspelt(const struct orlop_setting *declared, const char *key,
                            struct annotation_advice *advice);

#endif
