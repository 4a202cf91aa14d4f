/* The kinds of Kubernetes object. A list of kinds ends with NULL. */
#ifndef SUPPORT_KUBE_KINDS_H
#define SUPPORT_KUBE_KINDS_H

#include "support/base/util.h"

#include <orlop/kind.h>

#define KIND_CLASS "StorageClass"
#define KIND_VOLUME "PersistentVolume"
#define KIND_CLAIM "PersistentVolumeClaim"
#define KIND_EVENT "Event"
#define KIND_NODE "Node"
#define KIND_POD "Pod"
#define KIND_LEASE "Lease"
#define KIND_CAPACITY "CSIStorageCapacity"
#define KIND_ATTACHMENT "VolumeAttachment"
#define KIND_ATTRIBUTES_CLASS "VolumeAttributesClass"
#define KIND_SECRET "Secret"

#define API_STORAGE "storage.k8s.io/v1"
#define API_COORDINATION "coordination.k8s.io/v1"

/* No store has this kind. The agent measures its pools, and serves them as objects of it. */
#define KIND_POOL "StoragePool"
#define API_POOL "orlop.io/v1"
#define POOL_PLURAL "storagepools"

static inline bool kind_is_namespaced(const struct orlop_kind *kind)
{
    return kind->flags & ORLOP_KIND_NAMESPACED;
}

/* By the name in a manifest, or NULL. */
const struct orlop_kind *kind_named(const struct orlop_kind *const *kinds, const char *name);
/* NULL if it has none. */
const char *kind_alias(const struct orlop_kind *kind);
/* By its alias, or any word that kubectl takes; or NULL. */
const struct orlop_kind *kind_from_word(const struct orlop_kind *const *kinds, const char *word);
/* The allocated REST path of an object, or without a name of its collection. */
char *kind_path(const struct orlop_kind *kind, const char *namespace_name, const char *name);

#endif
