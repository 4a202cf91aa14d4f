/* Applying a claim's VolumeAttributesClass through the pool's `modify`, as external-resizer would.
 * Only a cluster has such classes. */
#ifndef CLAIMS_MODIFY_H
#define CLAIMS_MODIFY_H

#include "claims/controller.h"

#define ATTRIBUTES_CLASS "spec.volumeAttributesClassName"

bool modify_is_served(const struct claims *claims, const char *pool);
/* The work of a bound claim's task among `modify_tasks`. */
void modify_sync(struct task *task, json_t *claim);
/* As an action of the task: applies the class to a volume that has just been made. */
void modify_new_volume(struct task *task, const char *class_name, const struct volume *volume,
                       node_done_fn *done);

#endif
