# shellcheck shell=bash
# Snapshot objects, and claims that are made from them. Load it after tests/lab/nodes.bash.

SNAPSHOT_API=/apis/snapshot.storage.k8s.io/v1
CONTENTS=$SNAPSHOT_API/volumesnapshotcontents

# These mean the namespace $NS, or else the default one.
claims() {
  echo "/api/v1/namespaces/${NS:-default}/persistentvolumeclaims"
}

snapshots() {
  echo "$SNAPSHOT_API/namespaces/${NS:-default}/volumesnapshots"
}

# snapshot_from NAME SOURCE-FIELD VALUE
snapshot_from() {
  jq -n --arg name "$1" --arg field "$2" --arg value "$3" '{apiVersion: "snapshot.storage.k8s.io/v1",
    kind: "VolumeSnapshot", metadata: {$name}, spec: {source: {($field): $value}}}' |
    kube_create "$(snapshots)"
}

# snapshot NAME CLAIM: returns once it is ready.
snapshot() {
  snapshot_from "$1" persistentVolumeClaimName "$2"
  await is_ready "$1"
}

is_ready() {
  kube_has "$(snapshots)/$1" .status.readyToUse
}

content_of() {
  kube "$(snapshots)/$1" | jq -er .status.boundVolumeSnapshotContentName
}

handle_of() {
  kube "$CONTENTS/$(content_of "$1")" | jq -er .status.snapshotHandle
}

# content NAME SNAPSHOT SOURCE-FIELD HANDLE [JQ-FILTER]: as an administrator would write one.
content() {
  jq -n --arg name "$1" --arg snapshot "$2" --arg field "$3" --arg handle "$4" \
    --arg namespace "${NS:-default}" '{apiVersion: "snapshot.storage.k8s.io/v1",
    kind: "VolumeSnapshotContent", metadata: {$name}, spec: {driver: "csi.orlop.io",
      deletionPolicy: "Delete", source: {($field): $handle},
      volumeSnapshotRef: {name: $snapshot, $namespace}}} | '"${5:-.}" | kube_create "$CONTENTS"
}

# copy NAME SIZE VolumeSnapshot|PersistentVolumeClaim SOURCE [SELECTED-NODE]
copy() {
  claim_json "$1" small "$2" "${5:-}" | jq --arg kind "$3" --arg name "$4" '.spec.dataSource =
    {$kind, $name, apiGroup: {VolumeSnapshot: "snapshot.storage.k8s.io"}[$kind]}' |
    kube_create "$(claims)"
}

# forget SNAPSHOT...: deletes them, and waits until they are gone.
forget() {
  local name
  for name; do kube_delete "$(snapshots)/$name"; done
  for name; do await kube_lacks "$(snapshots)/$name"; done
}

# kept FOLDER: the files of the snapshots that lie below it.
kept() {
  find "$1" -path '*/.snapshots/*' -printf '%f\n' | sort
}

# keeps FOLDER COUNT: so many snapshots lie below it.
keeps() {
  equals "$(kept "$1" | grep -c '\.img$')" "$2"
}

# no_snapshot_left: neither an object nor storage, on any node.
no_snapshot_left() {
  kube_has "$SNAPSHOT_API/volumesnapshots" '.items == []' && kube_has "$CONTENTS" '.items == []' &&
    equals "$(kept "$SANDBOX")" ""
}
