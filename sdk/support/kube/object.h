/* Reading Kubernetes objects, and the names that several parts of orlop must agree on. */
#ifndef SUPPORT_KUBE_OBJECT_H
#define SUPPORT_KUBE_OBJECT_H

#include "support/base/json.h"
#include "support/kube/kinds.h"

#define ANNOTATION_PROVISIONER "volume.kubernetes.io/storage-provisioner"
#define ANNOTATION_BETA_PROVISIONER "volume.beta.kubernetes.io/storage-provisioner"
#define ANNOTATION_SELECTED_NODE "volume.kubernetes.io/selected-node"
#define ANNOTATION_PROVISIONED_BY "pv.kubernetes.io/provisioned-by"
#define ANNOTATION_PRE_RESIZE "volume.alpha.kubernetes.io/pre-resize-capacity"
#define ANNOTATION_DEFAULT_CLASS "storageclass.kubernetes.io/is-default-class"
#define ANNOTATION_BETA_CLASS "volume.beta.kubernetes.io/storage-class"
#define ANNOTATION_LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"
/* The claim label and the node record keep these two, so that recovery can restore them. */
#define ANNOTATION_MOUNT_PATH "orlop.io/mount-path"
#define ANNOTATION_MOUNT_READ_ONLY "orlop.io/mount-read-only"
#define ANNOTATION_MOUNT_OWNER "orlop.io/mount-owner"
#define ANNOTATION_MOUNT_MODE "orlop.io/mount-mode"
#define ANNOTATION_PROTECT "orlop.io/protect"
/* On a PersistentVolume: the filesystem that its storage is to hold. */
#define ANNOTATION_FS_UUID "orlop.io/fs-uuid"

#define FINALIZER_ORPHAN "orphan"
#define FINALIZER_FOREGROUND "foregroundDeletion"
#define FINALIZER_CLAIM_PROTECTION "kubernetes.io/pvc-protection"
#define FINALIZER_VOLUME_PROTECTION "kubernetes.io/pv-protection"

/* The node label in a volume's affinity is "topology." + the driver's name + "/node". */
#define TOPOLOGY_KEY_FORMAT "topology.%s/node"

#define CLAIM_REQUEST "spec.resources.requests.storage"
#define CLAIM_CAPACITY "status.capacity.storage"
#define CLAIM_ALLOCATED "status.allocatedResources.storage"
#define CLAIM_RESIZE_STATUS "status.allocatedResourceStatuses.storage"
#define VOLUME_CAPACITY "spec.capacity.storage"

const char *object_name(json_t *object);
const char *object_namespace(json_t *object);
const char *object_uid(json_t *object);
const char *object_version(json_t *object);
const char *object_annotation(json_t *object, const char *key);
/* The class of a claim or a PersistentVolume, or NULL for none. As in Kubernetes, the old
 * annotation comes before the field. */
const char *object_class(json_t *object);
/* A claim's dataSourceRef, or else its dataSource; or NULL. */
json_t *object_data_source(json_t *claim);
bool object_is_deleting(json_t *object);
bool object_has_finalizer(json_t *object, const char *finalizer);
bool object_in_phase(json_t *object, const char *phase);
/* The entry of status.conditions with this type, or NULL. */
json_t *object_condition(json_t *object, const char *type);
/* The quantity at a path, written as text or as a number; 0 if it is absent, bad or negative. */
uint64_t object_bytes(json_t *object, const char *path);

/* "NAMESPACE/NAME", or "NAME" for a NULL namespace: a key for tables. */
struct object_key {
    char text[63 + 1 + 253 + 1];
};
struct object_key object_key(const char *namespace_name, const char *name);

/* Removes what the store set, so that the output of `get` can be applied. That includes the uid in
 * a claimRef: a stale one would have the volume released, and its data deleted. */
void object_drop_stored_fields(json_t *object);

/* A new merge patch that applies only to this version of the object. */
json_t *object_guarded_patch(json_t *object);
/* A new merge patch that adds or removes the finalizer. */
json_t *object_finalizer_patch(json_t *object, const char *finalizer, bool present);

/* A new Status for a failed request. */
json_t *object_failure(int code, const char *reason, const char *message);

#endif
