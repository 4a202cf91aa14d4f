/* What the controller manager would do. A `notice` function marks the objects that a change may
 * concern; `old` or `object` is NULL for a creation or a deletion. A `sync` function decides from
 * present state alone, and what it writes is noticed in turn. */
#ifndef EMBEDDED_CONTROLLERS_H
#define EMBEDDED_CONTROLLERS_H

#include "transaction.h"

void binder_notice(struct transaction *transaction, json_t *old, json_t *object);
void binder_sync(struct transaction *transaction, json_t *object);
/* Catches up at a start. A claim may wait for a node of another name, if the host was renamed. An
 * earlier release made neither TAG_FREE nor TAG_WAITING, and ignored a class in an annotation. */
void binder_resume(struct transaction *transaction);
/* The newest default class, or NULL. */
json_t *binder_default_class(struct transaction *transaction);

void collector_notice(struct transaction *transaction, json_t *old, json_t *object);
/* Returns whether it wrote the object. */
bool collector_sync(struct transaction *transaction, json_t *object);

#endif
