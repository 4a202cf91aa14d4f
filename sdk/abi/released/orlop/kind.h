/* Kinds of object that a service adds. Since level 2.
 *
 * One description serves all: the embedded store checks objects against it, `orlop apply` reads
 * manifests by it, and `orlop plugin crd` makes of it the definition that Kubernetes needs. Rules
 * that a table cannot state belong in a validator.
 */
#ifndef ORLOP_KIND_H
#define ORLOP_KIND_H

#include <orlop/base.h>

enum {
    /* Taken as it is written. */
    ORLOP_FIELD_ANY = 0,
    ORLOP_FIELD_TEXT = 10,
    ORLOP_FIELD_BOOLEAN = 20,
    ORLOP_FIELD_INT32 = 30,
    ORLOP_FIELD_INT64 = 40,
    /* In RFC 3339. */
    ORLOP_FIELD_TIME = 50,
    /* Such as "2" or "500m". */
    ORLOP_FIELD_QUANTITY = 60,
    /* A quantity of bytes, in which "512m" is treated as a mistake for "512Mi". */
    ORLOP_FIELD_SIZE = 70,
    ORLOP_FIELD_OBJECT = 80
};

enum {
    /* A list of the type, or a map from text to it. An empty one counts as absent. */
    ORLOP_FIELD_LIST = 1U << 0,
    ORLOP_FIELD_MAP = 1U << 1,
    ORLOP_FIELD_REQUIRED = 1U << 2,
    ORLOP_FIELD_IMMUTABLE = 1U << 3,
    ORLOP_FIELD_NOT_NEGATIVE = 1U << 4,
    /* Empty text is a value. Otherwise it counts as absent. */
    ORLOP_FIELD_KEEP_EMPTY = 1U << 5,
    /* 0 and false count as absent. */
    ORLOP_FIELD_OMIT_ZERO = 1U << 6,
    /* The object may have other fields than those listed, and none is reported as a mistake. */
    ORLOP_FIELD_OPEN = 1U << 7,
    /* The store keeps it as it is written. Its type only says how to read a manifest. */
    ORLOP_FIELD_UNCHECKED = 1U << 8
};

/* These two are private to one release of orlop. */
struct orlop_field_rule;
struct orlop_kind_rules;

/* A table of fields ends with a NULL name. This struct never grows. */
struct orlop_field {
    const char *name;
    uint32_t type;
    uint32_t flags;
    /* The default as JSON, or NULL. */
    const char *default_json;
    /* The values that text may have, joined by ", "; or NULL for any. */
    const char *choices;
    /* What to write when a required field is missing, or NULL. */
    const char *hint;
    /* Of an object; NULL allows any. For a map of quantities: the keys that it may have, where "*"
     * stands for any other. */
    const struct orlop_field *fields;
    /* NULL. */
    const struct orlop_field_rule *rule;
};

enum {
    ORLOP_KIND_NAMESPACED = 1U << 0
};

/* `orlop apply` writes kinds in rising order. These are the places of the core's own. */
enum {
    ORLOP_ORDER_CLASS = 100,
    ORLOP_ORDER_VOLUME = 200,
    ORLOP_ORDER_CLAIM = 300
};

struct orlop_kind {
    uint32_t size;
    uint32_t flags;
    /* As in a manifest: "Backup" and "example.com/v1". */
    const char *name;
    const char *api_version;
    /* In lower case. The short name may be NULL. */
    const char *plural;
    const char *short_name;
    /* Above ORLOP_ORDER_CLASS; or 0 to come last. */
    uint32_t order;
    uint32_t reserved;
    /* At most 12, beside apiVersion, kind and metadata. One named "status" is written only with
     * ORLOP_OBJECT_STATUS. NULL for a kind that only a cluster has, which the service reads there:
     * it is neither served on the socket nor applied. */
    const struct orlop_field *fields;
    /* NULL. */
    const struct orlop_kind_rules *rules;
    /* One more word for it on orlop's command line, which may take an "s"; or NULL. */
    const char *alias;
};

#endif
