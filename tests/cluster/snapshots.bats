#!/usr/bin/env bats
# Snapshots and clones, on the DaemonSet under its own RBAC and a real kubelet. The tests build on
# each other. Some start a second agent, as the node "other", which has no kubelet.
# lab: LAB_KCM=--pvclaimbinder-sync-period=1s

# shellcheck source=tests/e2e/lib/common.bash
source "$BATS_TEST_DIRNAME/../e2e/lib/common.bash"
# shellcheck source=tests/e2e/lib/faults.bash
source "$BATS_TEST_DIRNAME/../e2e/lib/faults.bash"
# shellcheck source=tests/lab/driver.bash
source "$BATS_TEST_DIRNAME/../lab/driver.bash"
# shellcheck source=tests/lab/nodes.bash
source "$BATS_TEST_DIRNAME/../lab/nodes.bash"
# shellcheck source=tests/cluster/lib/objects.bash
source "$BATS_TEST_DIRNAME/lib/objects.bash"
# shellcheck source=tests/cluster/lib/snapshots.bash
source "$BATS_TEST_DIRNAME/lib/snapshots.bash"

setup_file() {
  [[ -n ${LAB_KUBELET:-} ]] || skip "run this inside tests/lab/cluster"
  test_begin 4G
  export SANDBOX SANDBOX_ROOT STATE LOG
  driver_deploy etc/kubernetes
  kube_class small WaitForFirstConsumer fsType=ext4
  kube_node other
  kubectl create namespace velero
  kubectl create namespace tenant
  kube_claim db small 32Mi
  pod db db
  pods_ready db
  kubectl exec db -- sh -ec 'cd /data; head -c 4000000 /dev/urandom >data; sha256sum data >sum'
}

teardown_file() {
  driver_remove
}

setup() {
  :
}

teardown() {
  local status=0
  [[ -z ${ORLOP_FAULTS:-} ]] || mend
  nodes_stop || status=1
  if [[ -z ${BATS_TEST_COMPLETED:-} ]]; then
    driver_log | tail -n 25 | cut -d ' ' -f 4-
    [[ ! -e $LOG ]] || tail -n 25 "$LOG"
    kubectl events --all-namespaces | grep -v MissingClusterDNS | tail -n 15
  fi
  [[ ! -e $LOG ]] || not grep "add this permission" "$LOG" || status=1
  not grep "add this permission" <(driver_log) && return "$status"
}

start_other() {
  [[ -e $LAB/agent.kubeconfig ]] ||
    agent_account "$LAB/agent.kubeconfig" etc/kubernetes/overlays/snapshot-binding
  use_node other
  faulty_start --set "plugins.kubernetes.kubeconfig=$LAB/agent.kubeconfig" \
    --set plugins.snapshots.bind=true --set "plugins.csi.endpoint=$SANDBOX_ROOT/csi.sock" \
    --set plugins.csi.registration_dir=
}

# used_on_other CLAIM: makes it there, and has it mounted once, as a kubelet would.
used_on_other() {
  local fields
  kube_claim "$1" small 32Mi other
  await is_bound "$1"
  mkdir -p "$SANDBOX/staging"
  fields="\"volume_id\": \"$(volume_of "$1")\", \"staging_target_path\": \"$SANDBOX/staging\""
  csi-call "$SANDBOX_ROOT/csi.sock" NodeStageVolume "{$fields, \"volume_capability\":
    {\"mount\": {}, \"access_mode\": {\"mode\": \"SINGLE_NODE_WRITER\"}}}"
  csi-call "$SANDBOX_ROOT/csi.sock" NodeUnstageVolume "{$fields}"
}

# mark TEXT: leaves it in the volume of db, unsynced.
mark() {
  kubectl exec db -- sh -c "echo $1 >/data/mark"
}

# reads POD MARK: it has the data of db, from when that had this mark.
reads() {
  equals "$(kubectl exec "$1" -- sh -ec 'cd /data; sha256sum -cs sum; cat mark')" "$2"
}

# has_no_volume CLAIM
has_no_volume() {
  local uid
  uid=$(kube "$(claims)/$1" | jq -er 'select(.status.phase == "Pending") | .metadata.uid') &&
    equals "$(find "$SANDBOX" -name "*$uid*")" ""
}

@test "missing definitions are no error, and once they arrive the plain role cuts for a controller" {
  local agent
  agent=$(driver_pid)
  in_agent orlop doctor
  in_agent orlop describe pvc db
  in_agent orlop recover
  not grep -i 'warn.*snapshot' <(driver_log)
  run -1 in_agent orlop snapshot db
  says "no definition"

  in_agent orlop plugin crd /usr/lib/orlop/snapshots.so | kubectl create -f -
  await kube "$CONTENTS"
  content by-hand by-hand volumeHandle "$(volume_of db)" '.spec.volumeSnapshotRef.uid = "1234" |
    .metadata.finalizers = ["snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection"]'
  await kube_has "$CONTENTS/by-hand" '.status | .readyToUse and .restoreSize == 32 * 1024 * 1024'
  keeps "$STATE" 1
  kubectl annotate vsc by-hand snapshot.storage.kubernetes.io/volumesnapshot-being-deleted=yes
  kube_delete "$CONTENTS/by-hand"
  await no_snapshot_left
  equals "$(driver_pid)" "$agent"
}

@test "a pod reads a larger restore and a clone, each of its own moment" {
  driver_deploy etc/kubernetes/overlays/snapshot-binding
  mark early
  snapshot early db
  kube_has "$CONTENTS/$(content_of early)" '.spec.volumeSnapshotClassName == "orlop"'
  kube_has "$(snapshots)/early" '
    .status.restoreSize == "32Mi" and (.status.creationTime | fromdate | now - . | fabs < 120)'
  mark late
  copy restored 128Mi VolumeSnapshot early
  copy cloned 32Mi PersistentVolumeClaim db
  pod restored restored
  pod cloned cloned
  pods_ready restored cloned
  reads restored early
  reads cloned late
  (($(kubectl exec restored -- df -m /data | awk 'END { print $2 }') > 100))
  keeps "$STATE" 1
  in_agent orlop doctor
  run -0 in_agent orlop describe snapshot early
  says "for which writers waited"
  discard restored cloned
}

@test "when the scheduler picks the wrong node, the volume and the pod go to the source" {
  start_other
  kube_patch /api/v1/nodes/other/status '{"status": {"allocatable": {"pods": "10"}}}'
  await kube_has /apis/storage.k8s.io/v1/csistoragecapacities \
    'any(.items[]; .storageClassName == "small" and .nodeTopology.matchLabels[] == "other")'
  copy restored 32Mi VolumeSnapshot early
  copy cloned 32Mi PersistentVolumeClaim db
  for name in restored cloned; do
    pod "$name" "$name" '.spec += {tolerations: [{operator: "Exists"}], affinity: {nodeAffinity:
      {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: {matchFields:
        [{key: "metadata.name", operator: "In", values: ["other"]}]}}]}}}'
  done
  for name in restored cloned; do
    await has_cluster_event "$name" "is on the node lab, so its volume is made there, not on other"
    await is_bound "$name"
    has_nothing_of other "$(volume_of "$name")"
  done
  pods_ready restored cloned
  reads restored early
  reads cloned late
  discard restored cloned
}

@test "too small a claim is told the size that would do" {
  copy restored 16Mi VolumeSnapshot early lab
  copy cloned 16Mi PersistentVolumeClaim db lab
  for name in restored cloned; do
    await has_cluster_event "$name" "a size of 32Mi or more"
    await has_no_volume "$name"
    kube_delete "$CLAIMS/$name"
  done
  await keeps "$STATE" 1
}

@test "a tenant cannot reach another namespace's snapshot, by its name or by its content" {
  local content
  content=$(content_of early)
  NS=tenant copy by-name 32Mi VolumeSnapshot early lab
  NS=tenant copy by-claim 32Mi PersistentVolumeClaim db lab
  NS=tenant snapshot_from of-claim persistentVolumeClaimName db
  NS=tenant snapshot_from borrowed volumeSnapshotContentName "$content"
  NS=tenant copy by-content 32Mi VolumeSnapshot borrowed lab
  # Some roles let a tenant write the status too.
  NS=tenant snapshot_from forged volumeSnapshotContentName "$content"
  kube_patch "$(NS=tenant snapshots)/forged/status" \
    "{\"status\": {\"readyToUse\": true, \"boundVolumeSnapshotContentName\": \"$content\"}}"
  NS=tenant copy by-status 32Mi VolumeSnapshot forged lab

  for name in by-name by-claim by-content by-status; do
    await kube_has "/api/v1/events?fieldSelector=involvedObject.name=$name" \
      'any(.items[]; .reason == "ProvisioningFailed")'
    NS=tenant has_no_volume "$name"
    kube_delete "$(NS=tenant claims)/$name"
  done
  NS=tenant not is_ready borrowed
  NS=tenant not is_ready of-claim
  NS=tenant forget of-claim borrowed forged
  kube_has "$CONTENTS/$content" '.spec.volumeSnapshotRef.namespace == "default" and
    .metadata.deletionTimestamp == null'
  keeps "$STATE" 1
}

@test "Velero imports a handle with no label, drops the first pair, and reads the data" {
  local first
  start_other
  first=$(content_of early)
  NS=velero snapshot_from backup volumeSnapshotContentName backup
  NS=velero content backup backup snapshotHandle "$(handle_of early)" \
    '.spec.volumeSnapshotClassName = "orlop"'
  NS=velero await is_ready backup
  kube_patch "$CONTENTS/$first" '{"spec": {"deletionPolicy": "Retain"}}'
  forget early
  kube_delete "$CONTENTS/$first"
  await kube_lacks "$CONTENTS/$first"

  NS=velero copy backup "$(kube "$(NS=velero snapshots)/backup" | jq -r .status.restoreSize)" \
    VolumeSnapshot backup
  pod backup backup '.metadata.namespace = "velero"'
  pods_ready -n velero backup
  equals "$(kubectl -n velero exec backup -- sh -ec 'cd /data; sha256sum -cs sum; cat mark')" early
  kubectl -n velero delete --wait=false pod,pvc,vs backup
  await no_snapshot_left
  await kube_has "$VOLUMES" '.items | length == 1'
}

@test "a snapshot and its claim are deleted during the cut, and nothing is left" {
  start_other
  used_on_other source
  fault snapshot_cut.after hang
  snapshot_from doomed persistentVolumeClaimName source
  await keeps "$STATE" 1
  kube_delete "$(snapshots)/doomed"
  kube_delete "$CLAIMS/source"
  await kube_has "$CONTENTS" 'any(.items[]; .metadata.deletionTimestamp)'
  mend
  await no_snapshot_left
  await has_nothing_of other pvc-
}

@test "a failed cut says why, and one that was killed and deleted meanwhile leaves nothing" {
  start_other
  used_on_other source
  fault snapshot_cut.before no_space
  snapshot_from doomed persistentVolumeClaimName source
  await kube_has "$(snapshots)/doomed" '.status.error.message | contains("injected no_space")'
  forget doomed
  await no_snapshot_left

  mend
  fault snapshot_cut.after kill
  snapshot_from doomed persistentVolumeClaimName source
  await not kill -0 "$AGENT_PID"
  agent_kill
  keeps "$STATE" 1
  kube_delete "$(snapshots)/doomed"
  start_other
  await no_snapshot_left
  remove source
}

@test "a snapshot, or the new claim, is deleted during a restore, and nothing is left" {
  start_other
  used_on_other source
  snapshot doomed source
  remove source

  fault restore.before hang
  copy wanted 32Mi VolumeSnapshot doomed other
  copy dropped 32Mi VolumeSnapshot doomed other
  await called restore 2
  kube_delete "$(snapshots)/doomed"
  kube_delete "$CLAIMS/dropped"
  await kube_lacks "$CLAIMS/dropped"
  keeps "$STATE" 1
  mend
  await is_bound wanted
  await no_snapshot_left
  remove wanted
  await has_nothing_of other pvc-
}

@test "a deleted Node's snapshot is released by another, and is recovered if it returns" {
  local handle content
  start_other
  used_on_other source
  snapshot stranded source
  handle=$(handle_of stranded) content=$(content_of stranded)
  remove source
  agent_stop
  copy waiting 32Mi VolumeSnapshot stranded lab
  await has_cluster_event waiting "whose agent has not taken the claim"
  has_no_volume waiting
  kube_delete "$CLAIMS/waiting"
  await kube_lacks "$CLAIMS/waiting"

  kube_delete /api/v1/nodes/other
  snapshot_from imported volumeSnapshotContentName imported
  content imported imported snapshotHandle "$handle"
  forget stranded
  await has_cluster_event "$content" "The node other no longer exists"
  await kube_has "$(snapshots)/imported" '.status.error.message | contains("names the node other")'
  forget imported
  await kube_has "$CONTENTS" '.items == []'
  keeps "$STATE" 1

  kube_node other
  start_other
  orlop recover -o yaml | kubectl create -f -
  await is_ready stranded
  forget stranded
  await no_snapshot_left
}

@test "a volume is reverted once its pod has gone" {
  mark wanted
  in_agent orlop snapshot db manual
  mark mistaken
  run -1 in_agent orlop revert db manual
  says "stop that first"
  kubectl delete pod db
  await not test -e "$(staged db)"
  in_agent orlop revert db manual
  pod db db
  pods_ready db
  reads db wanted
}

@test "a schedule cuts snapshots, and keeps only the newest of its own" {
  kubectl annotate pvc db 'orlop.io/snapshot-schedule=@every 2s' orlop.io/snapshot-keep=last=2
  local others first
  others='[.items[] | select(.metadata.labels["orlop.io/scheduled"] and .status.readyToUse)]'
  await kube_has "$(snapshots)" "$others | length > 0"
  first=$(kube "$(snapshots)" | jq -r "$others | min_by(.status.creationTime).metadata.name")
  await kube_lacks "$(snapshots)/$first"
  kubectl annotate pvc db orlop.io/snapshot-schedule- orlop.io/snapshot-keep-
  kube_has "$(snapshots)" "$others | length >= 2"

  discard db
  is_ready manual
  kubectl delete vs --all
  await no_snapshot_left
  await nothing_left
}
