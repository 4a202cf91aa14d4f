/* Owners of files, written as for chown: "USER", "USER:GROUP" or ":GROUP", each a name or a number.
 */
#ifndef SUPPORT_BASE_OWNER_H
#define SUPPORT_BASE_OWNER_H

#include "support/base/util.h"

struct owner {
    bool has_user;
    bool has_group;
    uint32_t user;
    uint32_t group;
    /* Why it could not be read. */
    char problem[200];
};

/* If so, owner_read() asks the name service, which may block. */
bool owner_has_names(const char *text);
bool owner_read(const char *text, struct owner *owner);

#endif
