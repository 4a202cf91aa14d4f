/* Reading the secret that a volume names for a call: from the cluster, or on a lone host from
 * SECRETS_DIR/NAMESPACE/NAME/, which has a file for each key. Nothing is kept between calls. */
#ifndef NODE_SECRETS_H
#define NODE_SECRETS_H

#include "node/node.h"

/* The uses, as a class's parameters spell them. */
#define SECRET_PROVISIONER "provisioner"
#define SECRET_PUBLISH "controller-publish"
#define SECRET_EXPAND "controller-expand"
#define SECRET_MODIFY "controller-modify"
#define SECRET_STAGE "node-stage"
#define SECRET_GROW "node-expand"

/* "NAMESPACE/NAME", or NULL if the volume names none for this use or its pool takes none. */
const char *secret_name(const struct registry *registry, const struct record *record,
                        const char *use);
/* Calls `done` once, possibly before it returns. ORLOP_NOT_FOUND if there is no such secret. */
void secret_read(struct node *node, const char *name, ruling_fn *done, void *data);
/* On a worker of a lone host. Sets `values` to a new object. */
orlop_status secret_load(const struct runtime *runtime, const char *name, json_t **values,
                         struct error *error);

#endif
