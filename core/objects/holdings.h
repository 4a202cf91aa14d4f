/* Which object has what no two may share, such as a mount path or a disk. Each such thing has a
 * name. One that begins with '/' is a path, and also excludes the paths above and below it. */
#ifndef OBJECTS_HOLDINGS_H
#define OBJECTS_HOLDINGS_H

#include "support/base/json.h"

/* A zeroed one is empty. */
struct holdings {
    /* {NAME: {OWNER: REFUSAL}} and {OWNER: {NAME: REFUSAL}}. A path is also entered under each
     * folder above it, with a '/' at the end. */
    json_t *by_name;
    json_t *by_owner;
};

struct holding {
    const char *owner;
    const char *name;
    /* What others are told: who has it, and what to do. */
    const char *refusal;
};

void holdings_clear(struct holdings *holdings);

/* These return false if memory ran out. Neither looks for a clash. */
bool holdings_add(struct holdings *holdings, const struct holding *holding);
bool holdings_copy(struct holdings *holdings, const struct holdings *from, const char *owner);
void holdings_release(struct holdings *holdings, const char *owner);

bool holdings_have(const struct holdings *holdings, const char *owner, const char *name);
/* The refusal of another owner who stands in the way, or NULL. */
const char *holdings_clash(const struct holdings *holdings, const char *owner, const char *name);

#endif
