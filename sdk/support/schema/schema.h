/* Holding objects against their tables of fields. */
#ifndef SUPPORT_SCHEMA_SCHEMA_H
#define SUPPORT_SCHEMA_SCHEMA_H

#include "support/schema/verdict.h"

/* Short names, for the tables. */
enum {
    TYPE_ANY = ORLOP_FIELD_ANY,
    TYPE_TEXT = ORLOP_FIELD_TEXT,
    TYPE_BOOLEAN = ORLOP_FIELD_BOOLEAN,
    TYPE_INT32 = ORLOP_FIELD_INT32,
    TYPE_INT64 = ORLOP_FIELD_INT64,
    TYPE_TIME = ORLOP_FIELD_TIME,
    TYPE_QUANTITY = ORLOP_FIELD_QUANTITY,
    TYPE_SIZE = ORLOP_FIELD_SIZE,
    TYPE_OBJECT = ORLOP_FIELD_OBJECT
};

enum {
    LIST = ORLOP_FIELD_LIST,
    MAP = ORLOP_FIELD_MAP,
    REQUIRED = ORLOP_FIELD_REQUIRED,
    IMMUTABLE = ORLOP_FIELD_IMMUTABLE,
    NOT_NEGATIVE = ORLOP_FIELD_NOT_NEGATIVE,
    KEEP_EMPTY = ORLOP_FIELD_KEEP_EMPTY,
    OMIT_ZERO = ORLOP_FIELD_OMIT_ZERO,
    OPEN = ORLOP_FIELD_OPEN,
    UNCHECKED = ORLOP_FIELD_UNCHECKED
};

#define MOST_TOP_FIELDS 12

/* Further rules for a value of the right type, whose members may be mistyped. `old` may be NULL. */
typedef void rule_fn(struct verdict *verdict, const struct place *place, json_t *value,
                     json_t *old);

struct orlop_field_rule {
    rule_fn *check;
};
#define RULE(function) (&(const struct orlop_field_rule){function})

/* What Kubernetes' API server does for one of its own kinds, beyond the table. A kind without
 * these is treated as a custom resource is. */
struct orlop_kind_rules {
    /* Must equal the store's ORLOP_VERSION. */
    const char *release;
    /* Defaults that depend on other fields. `old` is NULL for a new object. May be NULL. */
    void (*complete)(struct verdict *verdict, json_t *object, json_t *old);
    /* For the whole object. May be NULL. */
    rule_fn *check;
    /* By path, the JSON of a value that no validator objects to, for each required field. It stands
     * in for a refused one while the object's other mistakes are looked for. May be NULL. */
    const struct orlop_pair *stand_ins;
    /* What a field selector may name beside the name and the namespace, each between spaces. */
    const char *selectable;
    bool has_no_generation;
    /* A deletion is answered with the object, not with a Status. */
    bool returns_deleted;
};

/* A kind's whole table: what every object has, then its own fields. */
struct schema {
    struct orlop_field fields[3 + MOST_TOP_FIELDS + 1];
};
struct schema schema_of(const struct orlop_kind *kind);

/* The entry with this name, or else the one named "*", or NULL. The table may be NULL. */
const struct orlop_field *schema_field(const struct orlop_field *fields, const char *name);

/* One value on a walk. */
struct visit {
    /* What holds it: an object with `key`, or a list with `index`. */
    json_t *parent;
    const char *key;
    size_t index;
    json_t *value;
    /* The value at the same place of an older object, or NULL. */
    json_t *old;
    const struct place *place;
    /* NULL if the table does not know it. For an item of a list or a map, it is the item's own: it
     * has the collection's name, but not its flag. */
    const struct orlop_field *field;
    /* Where the field was looked up; NULL for an item of a list. */
    const struct orlop_field *table;
};

/* Returns whether to go on into the value. Each may replace it, or remove it from an object. */
struct walker {
    bool (*enter)(struct walker *walker, const struct visit *visit);
    /* Optional. After all that lies in a value that was entered. */
    void (*leave)(struct walker *walker, const struct visit *visit);
};

/* Visits each value in an object, the outer before the inner. A known field that is null counts as
 * absent. */
void schema_walk(struct walker *walker, const struct place *place, const struct orlop_field *fields,
                 json_t *object, json_t *old);
/* Whether a field's table lists all that a manifest may hold in it. */
bool schema_is_complete(const struct orlop_field *field);
/* What a value must be, such as "a list, as in [a, b]"; or NULL if it is that. */
const char *schema_expected(const struct orlop_field *field, json_t *value);

/* Drops what counts as absent, fills in defaults, writes quantities and times in their canonical
 * form, and finds values of the wrong type. A field that no table names is left as it is. */
void schema_normalize(struct verdict *verdict, const struct place *place,
                      const struct orlop_field *fields, json_t *object);
/* Applies the flags, choices and rules to a normalized object. `old` is NULL for a new one. */
void schema_validate(struct verdict *verdict, const struct place *place,
                     const struct orlop_field *fields, json_t *object, json_t *old);

/* Whether two values, either of which may be NULL, are the same. */
bool same_value(json_t *left, json_t *right);
/* Sets a field that is absent. Steals `value`. */
void default_to(struct verdict *verdict, json_t *object, const char *path, json_t *value);

#endif
