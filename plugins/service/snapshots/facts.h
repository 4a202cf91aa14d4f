/* The snapshot kinds of Kubernetes, and reading their objects. "Snapshot" is a VolumeSnapshot, and
 * "content" a VolumeSnapshotContent. Both the agent and the orlop command use this. */
#ifndef SNAPSHOTS_FACTS_H
#define SNAPSHOTS_FACTS_H

#include "support/base/text.h"
#include "support/kube/object.h"

#include <orlop/service.h>

#define SNAPSHOT_GROUP "snapshot.storage.k8s.io"
#define SNAPSHOT_API SNAPSHOT_GROUP "/v1"
#define KIND_SNAPSHOT "VolumeSnapshot"
#define KIND_CONTENT "VolumeSnapshotContent"
#define KIND_SNAPSHOT_CLASS "VolumeSnapshotClass"

#define SNAPSHOT_PREFIX "snapshot.storage.kubernetes.io/"
#define FINALIZER_SNAPSHOT SNAPSHOT_PREFIX "volumesnapshot-bound-protection"
#define FINALIZER_CONTENT SNAPSHOT_PREFIX "volumesnapshotcontent-bound-protection"
/* On a content: its snapshot has been deleted, so it may go too. */
#define ANNOTATION_BEING_DELETED SNAPSHOT_PREFIX "volumesnapshot-being-deleted"
#define ANNOTATION_ANY_MODE SNAPSHOT_PREFIX "allow-volume-mode-change"
#define ANNOTATION_DEFAULT_SNAPSHOT_CLASS SNAPSHOT_PREFIX "is-default-class"
/* On a content, from before the cut: the handle that it will have. */
#define ANNOTATION_HANDLE "orlop.io/snapshot-handle"

/* On a claim, and their twins in a class. */
#define ANNOTATION_SCHEDULE "orlop.io/snapshot-schedule"
#define ANNOTATION_KEEP "orlop.io/snapshot-keep"
#define PARAMETER_SCHEDULE "snapshotSchedule"
#define PARAMETER_KEEP "snapshotKeep"
#define NO_SCHEDULE "none"
/* On a snapshot that a schedule made: a hash of its volume's id, and the time that it stands for.
 */
#define LABEL_SCHEDULED "orlop.io/scheduled"
#define ANNOTATION_SLOT "orlop.io/scheduled-for"

#define SOURCE_CLAIM "spec.source.persistentVolumeClaimName"
#define SOURCE_CONTENT "spec.source.volumeSnapshotContentName"
#define BOUND_CONTENT "status.boundVolumeSnapshotContentName"
#define SOURCE_VOLUME "spec.source.volumeHandle"
#define SOURCE_HANDLE "spec.source.snapshotHandle"
#define CONTENT_REFERENCE "spec.volumeSnapshotRef"

#define ROUTE_SNAPSHOTS "/orlop/v1/snapshots"
#define ROUTE_REVERT "/orlop/v1/revert"

extern const struct orlop_kind *const snapshot_kinds[];
extern const struct orlop_command *const snapshot_commands[];
extern const struct orlop_claim_option *const snapshot_options[];
extern const struct orlop_view *const snapshot_views[];

/* These two read a snapshot or a content. */
bool is_ready(json_t *object);
const char *error_of(json_t *object);

/* The id of its storage, or NULL before that is chosen. */
const char *content_handle(json_t *content);
bool content_deletes_storage(json_t *content);
/* Whether the content names the snapshot. One that is to be imported may lack the uid. */
bool content_names(json_t *content, json_t *snapshot);
/* Whether each names the other, with the uid. Only then may the one be trusted for the other. */
bool are_bound(json_t *snapshot, json_t *content);

/* A new snapshot object, whose source is at the path `source`. */
json_t *snapshot_build(const char *namespace_name, const char *name, const char *source,
                       const char *source_name);

struct snapshot_name {
    char text[254];
};
/* "CLAIM-ENDING", with as much of the claim's name as fits. */
struct snapshot_name name_with_ending(const char *claim, const char *ending);
/* The ending is the time in UTC: "db-20270101-063000". */
struct snapshot_name name_with_time(const char *claim, int64_t time);

/* The claim's own annotation, or else its class's parameter; or NULL. Either object may be NULL. */
const char *setting_of(json_t *claim, const char *annotation, json_t *class, const char *parameter);

/* A VolumeSnapshotClass may name a secret for this use. Returns any other parameter, or NULL. */
#define SECRET_USE "snapshotter"
const char *class_unknown_parameter(json_t *class);

#endif
