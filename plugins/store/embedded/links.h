/* The database's second index. An object has tags, each with a rank, by which the binder and the
 * collector find what concerns them without reading anything else. They are part of the format.
 * Another release may have left a tag that no longer holds, so check the object that one leads to.
 */
#ifndef EMBEDDED_LINKS_H
#define EMBEDDED_LINKS_H

#include "support/kube/object.h"

#define ANNOTATION_BIND_COMPLETED "pv.kubernetes.io/bind-completed"

/* Objects, by the uid of each owner. */
#define TAG_OWNED "owned"
/* Volumes, by the claim in their claimRef. */
#define TAG_RESERVED "reserved"
/* Volumes with no claimRef, by class, ranked by size. */
#define TAG_FREE "free-in-class"
/* Claims, by the volume that they name. */
#define TAG_NAMING "naming"
/* Claims that name no volume, by class, ranked by size. */
#define TAG_WAITING "waiting-in-class"
/* The same two by spec.storageClassName alone. Only earlier releases read them. */
#define TAG_FREE_BY_FIELD "free"
#define TAG_WAITING_BY_FIELD "waiting"
/* Default classes. */
#define TAG_DEFAULT "default"

struct tag {
    char text[16 + sizeof(struct object_key)];
};

/* `value` may be NULL. */
struct tag tag_of(const char *type, const char *value);

/* A new JSON object from tags to ranks, empty for NULL. NULL if memory ran out. */
json_t *links_of(json_t *object);

/* The name of a claim's or a volume's class: empty for none, NULL if it is left open. As in
 * Kubernetes, the old annotation comes before the field. */
const char *class_name_of(json_t *object);

#endif
