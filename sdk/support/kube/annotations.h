/* The orlop.io/ annotations that a claim may have. */
#ifndef SUPPORT_KUBE_ANNOTATIONS_H
#define SUPPORT_KUBE_ANNOTATIONS_H

#include "support/kube/object.h"

#define ANNOTATION_PREFIX "orlop.io/"
#define ANNOTATION_GROW_THRESHOLD "orlop.io/grow-threshold"
#define ANNOTATION_GROW_STEP "orlop.io/grow-step"
#define ANNOTATION_FOLLOW_DISK "orlop.io/follow-disk"

struct annotation_advice {
    char text[256];
};

bool annotation_is_for_claims(const char *key);
/* Whether the key is a slip for one of a claim's. The advice says what to write instead; it does so
 * too for any other unknown key with orlop's prefix, which may be a plugin's, and is else empty. */
bool annotation_is_misspelt(const char *key, struct annotation_advice *advice);

#endif
