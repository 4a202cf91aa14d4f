/* From an engine's name for a volume, which may be any text, to the name of a claim. */
#ifndef DOCKER_NAMES_H
#define DOCKER_NAMES_H

#include "support/base/text.h"

#define LONGEST_VOLUME_NAME 255

struct claim_name {
    char text[253 + 1];
};

/* The name itself if a claim may have it, and else the nearest that one may: shop_db gives shop-db.
 * Several names can give the same. */
struct claim_name name_plain(const char *name);
/* For when the plain one is taken: it ends in a hash of the whole name. */
struct claim_name name_hashed(const char *name);

#endif
