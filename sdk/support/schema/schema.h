/* The shape of an object, as tables of fields. A field that no table names is left as it is. */
#ifndef SUPPORT_SCHEMA_SCHEMA_H
#define SUPPORT_SCHEMA_SCHEMA_H

#include "support/schema/verdict.h"

enum field_type {
    TYPE_TEXT,
    TYPE_BOOLEAN,
    TYPE_INT32,
    TYPE_INT64,
    TYPE_TIME,
    TYPE_QUANTITY,
    TYPE_OBJECT
};

enum {
    /* A list of the type, or a map to it. An empty one counts as absent. */
    LIST = 1U << 0,
    MAP = 1U << 1,
    REQUIRED = 1U << 2,
    IMMUTABLE = 1U << 3,
    NOT_NEGATIVE = 1U << 4,
    /* Empty text is a value. Otherwise it counts as absent. */
    KEEP_EMPTY = 1U << 5,
    /* 0 and false count as absent. */
    OMIT_ZERO = 1U << 6
};

/* Further rules for a value of the right type, whose own fields may have any. `old` may be NULL. */
typedef void rule_fn(struct verdict *verdict, const struct place *place, json_t *value,
                     json_t *old);

/* A table of them ends with a NULL name. */
struct field {
    const char *name;
    enum field_type type;
    unsigned flags;
    /* The default, as JSON. */
    const char *fallback;
    /* The values that text may have, joined by ", ". */
    const char *choices;
    /* What to write, when it is missing. */
    const char *hint;
    const struct field *fields;
    rule_fn *rule;
};

/* Drops what counts as absent, fills in defaults, writes quantities and times in their canonical
 * form, and finds values of the wrong type. */
void schema_normalize(struct verdict *verdict, const struct place *place,
                      const struct field *fields, json_t *object);
/* Applies the flags, choices and rules to a normalized object. `old` is NULL for a new one. */
void schema_validate(struct verdict *verdict, const struct place *place, const struct field *fields,
                     json_t *object, json_t *old);

/* Whether two values, either of which may be NULL, are the same. */
bool same_value(json_t *left, json_t *right);
/* Sets a field that is absent. Steals `value`. */
void default_to(struct verdict *verdict, json_t *object, const char *path, json_t *value);

#endif
