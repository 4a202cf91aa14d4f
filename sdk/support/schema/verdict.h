/* What is wrong with an object, field by field, and the Status that says so. */
#ifndef SUPPORT_SCHEMA_VERDICT_H
#define SUPPORT_SCHEMA_VERDICT_H

#include "support/base/text.h"
#include "support/kube/object.h"

enum cause {
    CAUSE_REQUIRED,
    CAUSE_INVALID,
    CAUSE_UNSUPPORTED,
    CAUSE_FORBIDDEN,
    CAUSE_DUPLICATE,
    CAUSE_NOT_FOUND,
    CAUSE_TOO_LONG
};

/* Where a field is: a chain of these, on the stack, from the field up. NULL is the object. */
struct place {
    const struct place *parent;
    /* One key or several joined by dots; or NULL for an index. */
    const char *name;
    size_t index;
};

#define PLACE(parent_place, field_name) (&(struct place){(parent_place), (field_name), 0})
#define PLACE_ITEM(parent_place, at) (&(struct place){(parent_place), NULL, (at)})
#define FIELD(path) PLACE(NULL, path)

/* A zeroed one finds nothing wrong. */
struct verdict {
    json_t *causes;
    /* How many of the first causes are values that could not be decoded. What is found later in
     * or around such a value only follows from that, and is left out. */
    size_t undecoded;
    bool out_of_memory;
};
#define AUTO_VERDICT CLEANUP(verdict_clear)

/* Appends it as "spec.volumes[0].name". */
void place_write(struct buffer *text, const struct place *place);

void verdict_clear(struct verdict *verdict);
void verdict_add(struct verdict *verdict, const struct place *place, enum cause cause,
                 const char *format, ...) ORLOP_PRINTF(4, 5);
/* Notes a failed allocation. */
void verdict_allocated(struct verdict *verdict, bool succeeded);
/* A new Status, with code 400 or 422, that lists the causes. */
json_t *verdict_status(const struct verdict *verdict, int code, const struct orlop_kind *kind,
                       const char *name);

#endif
