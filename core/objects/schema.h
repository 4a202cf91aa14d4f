/* The fields of Kubernetes 1.34's objects, as far as a slip in them would go unnoticed. */
#ifndef OBJECTS_SCHEMA_H
#define OBJECTS_SCHEMA_H

#include "support/base/util.h"

enum field_type {
    /* Taken as it is. */
    FIELD_ANY,
    FIELD_TEXT,
    FIELD_INTEGER,
    FIELD_TRUTH,
    /* A quantity of bytes. */
    FIELD_SIZE,
    FIELD_QUANTITY,
    FIELD_OBJECT
};

/* Stands for every key that is not listed. */
#define FIELD_OTHERS "*"

/* A table of fields ends with a NULL name. */
struct field {
    /* One name, or several that spaces part. */
    const char *names;
    enum field_type type;
    /* Of an object. */
    const struct field *fields;
    /* The value is a list of such. */
    bool list;
};

/* NULL for a kind that is not applied. */
const struct field *schema_of(const char *kind);
/* The entry of a table that lists this name, or NULL. */
const struct field *schema_field(const struct field *fields, const char *name);

#endif
