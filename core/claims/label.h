/* The claim label: what the storage itself keeps of its claim, class and PersistentVolume, as one
 * line of JSON. docs/architecture.md has the format. */
#ifndef CLAIMS_LABEL_H
#define CLAIMS_LABEL_H

#include "claims/controller.h"

/* Allocated, for a volume that is about to be made. `pv` is a draft of its PersistentVolume. */
char *label_first(const struct claims *claims, json_t *claim, json_t *class, json_t *pv);
/* Has the volume's label rewritten if it no longer matches the objects. */
void label_follow(const struct claims *claims, json_t *pv, struct volume *volume);
/* Whether the label is out of date with the objects, and writing it has not failed. */
bool label_is_behind(const struct claims *claims, json_t *pv, const struct volume *volume);

/* Why the label forbids this PersistentVolume to have the policy Delete, or NULL. */
const char *label_objection(const struct claims *claims, json_t *pv, const struct volume *volume);

/* A new value; NULL if the text is no label of a format that is known. */
json_t *label_parse(const char *text);
/* New objects as the label remembers them. A claim comes with no name and no volume. */
json_t *label_claim(json_t *label);
json_t *label_class(const struct claims *claims, json_t *label);

/* Any value but "false" protects, so that a typo cannot cost the data. */
bool annotations_protect(json_t *annotations);

#endif
