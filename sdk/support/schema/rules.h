/* What Kubernetes asks of each kind. These are pure: admission.c has what needs other objects. */
#ifndef SUPPORT_SCHEMA_RULES_H
#define SUPPORT_SCHEMA_RULES_H

#include "support/schema/schema.h"

struct kind_rules {
    const char *kind;
    /* All but the metadata. */
    const struct field *fields;
    /* Defaults that depend on other fields. `old` is NULL for a new object. May be NULL. */
    void (*complete)(struct verdict *verdict, json_t *object, json_t *old);
    /* For the whole object. May be NULL. */
    rule_fn *rule;
    /* What a field selector may name beside the name and the namespace, each between spaces. */
    const char *selectable;
    bool has_status;
    bool has_generation;
    /* A deletion is answered with the object, not with a Status. */
    bool returns_deleted;
};

extern const struct kind_rules CLASS_RULES, VOLUME_RULES, CLAIM_RULES, CRONJOB_RULES, JOB_RULES,
    EVENT_RULES;

/* A table whose one field is "metadata". */
extern const struct field METADATA[];
extern const struct field TEMPLATE_METADATA_FIELDS[];
extern const struct field REFERENCE_FIELDS[];
extern const struct field CONDITION_FIELDS[];
extern const struct field SELECTOR_FIELDS[];
extern const struct field POD_TEMPLATE_FIELDS[];

/* For the whole object: its name, and what may not change in its metadata. */
rule_fn check_identity;
/* For metadata. */
rule_fn check_labels_and_annotations;
rule_fn check_selector;
/* For text. */
rule_fn check_subdomain;

void complete_pod_template(struct verdict *verdict, json_t *template);

#endif
