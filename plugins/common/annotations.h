/* The orlop.io/ annotations that a claim may have. */
#ifndef COMMON_ANNOTATIONS_H
#define COMMON_ANNOTATIONS_H

#include "common/object.h"

#define ANNOTATION_PREFIX "orlop.io/"
#define ANNOTATION_GROW_THRESHOLD "orlop.io/grow-threshold"
#define ANNOTATION_GROW_STEP "orlop.io/grow-step"
#define ANNOTATION_FOLLOW_DISK "orlop.io/follow-disk"

struct annotation_advice {
    char text[256];
};

bool annotation_is_for_claims(const char *key);
/* Whether the key is meant for orlop, and yet is none of a claim's. Then the advice says what to
 * write instead. */
bool annotation_is_unknown(const char *key, struct annotation_advice *advice);

#endif
