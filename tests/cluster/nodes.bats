#!/usr/bin/env bats
# Two agents as two nodes of one cluster, with the rights that etc/kubernetes gives them.
# lab: LAB_NODE=0 LAB_KCM=--pvclaimbinder-sync-period=1s

load ../e2e/lib/common
load ../e2e/lib/notify
# shellcheck source=tests/lab/nodes.bash
source "$BATS_TEST_DIRNAME/../lab/nodes.bash"

SELECTED='.metadata.annotations["volume.kubernetes.io/selected-node"]'

setup_file() {
  agent_account "$LAB/agent.kubeconfig"
  kube_node one
  kube_node two
  kube_class waiting WaitForFirstConsumer type=loop fsType=ext4
  kube_class eager Immediate type=loop fsType=ext4
}

# start_node NAME [ORLOPD-OPTION...]
start_node() {
  use_node "$1"
  agent_start --set "plugins.kubernetes.kubeconfig=$LAB/agent.kubeconfig" "${@:2}"
}

setup() {
  test_begin 4G
  start_node one
  start_node two
}

teardown() {
  local status=0
  hook_stop
  nodes_stop || status=1
  [[ ! -e ${LOG:-} ]] || not grep "add this permission" "$LOG" || status=1
  test_end && return "$status"
}

is_pinned_to() {
  kube_has "$VOLUMES/$2" '.spec.nodeAffinity.required.nodeSelectorTerms == [{matchExpressions:
    [{key: "topology.csi.orlop.io/node", operator: "In", values: ["'"$1"'"]}]}]'
}

# stage VOLUME PATH: as node one's kubelet would.
stage() {
  mkdir "$2"
  jq -n --arg id "$1" --arg path "$2" '{volume_id: $id, staging_target_path: $path,
    volume_capability: {mount: {}, access_mode: {mode: "SINGLE_NODE_MULTI_WRITER"}}}' |
    xargs -0 csi-call "$SANDBOX_ROOT/csi.sock" NodeStageVolume
}

@test "each agent tells of its own warnings and their ends, and watches no Events" {
  hook_start
  nodes_stop
  for node in one two; do
    start_node "$node" --set "plugins.notify.url_file=$HOOK/url" --set pool_interval=1s
  done
  kube_claim huge waiting 100Gi two
  kube_claim told waiting 32Mi two
  await told huge ProvisioningFailed warning
  kube_delete "$CLAIMS/huge"
  await is_bound told
  fallocate -l 3600M "$SANDBOX/filler"
  await has_cluster_event loop "The pool has"
  rm "$SANDBOX/filler"
  await told loop PoolNearlyFull "warning resolved"
  await told huge ProvisioningFailed "warning gone"
  equals "$(jq -r .node "$HOOK/messages" | sort -u)" two
  equals "$(api /metrics | grep -cE 'watch_up.kind="(Event|StorageClass)"')" 1
  remove told
}

@test "a claim waits for its node, which alone makes, grows and deletes the volume" {
  kube_claim unplaced waiting 32Mi
  kube_claim second waiting 32Mi two
  await is_bound second
  local volume
  volume=$(volume_of second)
  is_pinned_to two "$volume"
  holds two "$volume"
  has_nothing_of one "$volume"
  kube_has "$CLAIMS/unplaced" ".status.phase == \"Pending\" and $SELECTED == null"

  kube_patch "$CLAIMS/second" '{"spec": {"resources": {"requests": {"storage": "64Mi"}}}}'
  await kube_has "$VOLUMES/$volume" '.spec.capacity.storage == "64Mi"'
  await kube_has "$CLAIMS/second" '.status.allocatedResourceStatuses.storage == "NodeResizePending"'
  has_nothing_of one "$volume"

  kube_patch "$CLAIMS/unplaced" \
    '{"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "one"}}}'
  await is_bound unplaced
  holds one "$(volume_of unplaced)"
  remove second unplaced
  await nothing_left
}

@test "an Immediate claim is taken by exactly one node" {
  local claims=(eager-{1..6}) claim node
  for claim in "${claims[@]}"; do kube_claim "$claim" eager 32Mi; done
  for claim in "${claims[@]}"; do
    await is_bound "$claim"
    node=$(kube "$CLAIMS/$claim" | jq -r "$SELECTED")
    is_pinned_to "$node" "$(volume_of "$claim")"
    holds "$node" "$(volume_of "$claim")"
  done
  equals "$(find "$SANDBOX" -name 'pvc-*' -size +1M | wc -l)" 6
  remove "${claims[@]}"
  await nothing_left
}

@test "a class's topology is followed, and a retained volume is bound again on its own node" {
  jq -n '{metadata: {name: "pinned"}, provisioner: "csi.orlop.io", reclaimPolicy: "Retain",
    parameters: {type: "loop", fsType: "ext4"}, allowVolumeExpansion: true, allowedTopologies:
    [{matchLabelExpressions: [{key: "topology.csi.orlop.io/node", values: ["two"]}]}]}' |
    kube_create /apis/storage.k8s.io/v1/storageclasses
  kube_claim first pinned 32Mi
  await is_bound first
  local volume
  volume=$(volume_of first)
  kube_delete "$CLAIMS/first"
  await kube_has "$VOLUMES/$volume" '.status.phase == "Released"'
  holds two "$volume"

  # This claim names no node, so its agent knows it only by its volume.
  kube_patch "$VOLUMES/$volume" '{"spec": {"claimRef": null}}'
  claim_json heir pinned 32Mi | jq ".spec.volumeName = \"$volume\"" | kube_create "$CLAIMS"
  await is_bound heir
  kube_patch "$CLAIMS/heir" '{"spec": {"resources": {"requests": {"storage": "64Mi"}}}}'
  await kube_has "$VOLUMES/$volume" '.spec.capacity.storage == "64Mi"'
  has_nothing_of one "$volume"

  kube_patch "$VOLUMES/$volume" '{"spec": {"persistentVolumeReclaimPolicy": "Delete"}}'
  remove heir
  await nothing_left
}

@test "a released PersistentVolume does not unmount storage that another has bound" {
  use_node one
  agent_stop
  start_node one --set "plugins.csi.endpoint=$SANDBOX_ROOT/csi.sock" \
    --set plugins.csi.registration_dir= --set plugins.csi.capacity_namespace=
  kube_claim former waiting 32Mi one
  kube_claim forgotten waiting 32Mi one
  await is_bound former
  await is_bound forgotten
  local volume
  volume=$(volume_of former)
  kube_patch "$VOLUMES/$volume" '{"spec": {"persistentVolumeReclaimPolicy": "Retain"}}'
  kube_delete "$CLAIMS/former"
  await kube_has "$VOLUMES/$volume" '.status.phase == "Released"'
  kube "$VOLUMES/$volume" | jq '{metadata: {name: "successor"}, spec: (.spec | del(.claimRef))}' |
    kube_create "$VOLUMES"
  claim_json latter waiting 32Mi | jq '.spec.volumeName = "successor"' | kube_create "$CLAIMS"
  await is_bound latter
  stage "$volume" "$SANDBOX/latter"
  stage "$(volume_of forgotten)" "$SANDBOX/forgotten"

  # The agent looks at the released one first, and then at one whose mount must go.
  kube_patch "$VOLUMES/$volume" '{"metadata": {"labels": {"edited": "yes"}}}'
  remove forgotten
  not mountpoint "$SANDBOX/forgotten"
  mountpoint "$SANDBOX/latter"

  await umount "$SANDBOX/latter"
  kube_delete "$VOLUMES/$volume"
  await kube_lacks "$VOLUMES/$volume"
  kube_patch "$VOLUMES/successor" '{"spec": {"persistentVolumeReclaimPolicy": "Delete"}}'
  remove latter
  await nothing_left
}

@test "a node with a full pool hands a claim back, and leaves Immediate ones to others" {
  use_node one
  agent_stop
  start_node one --set plugins.loop.reserve=1Ti
  kube_claim large waiting 32Mi one
  await kube_has "$CLAIMS/large" "$SELECTED == null"
  await has_cluster_event large free
  kube_patch "$CLAIMS/large" \
    '{"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "two"}}}'

  local claims=(large anywhere-{1..3}) claim
  for claim in "${claims[@]:1}"; do kube_claim "$claim" eager 32Mi; done
  for claim in "${claims[@]}"; do
    await is_bound "$claim"
    holds two "$(volume_of "$claim")"
  done
  remove "${claims[@]}"
  await nothing_left
}

@test "a deleted Node's volumes are released by another, and are orphans if it returns" {
  kube_node three
  start_node three
  kube_claim early waiting 32Mi three
  kube_claim late waiting 32Mi three
  kube_claim kept waiting 32Mi three
  await is_bound early
  await is_bound late
  await is_bound kept
  local early late kept
  early=$(volume_of early) late=$(volume_of late) kept=$(volume_of kept)
  agent_stop

  # While the Node exists, its volume waits for it.
  kube_delete "$CLAIMS/early"
  await kube_has "$VOLUMES/$early" '.status.phase == "Released"'
  kube_claim witness waiting 32Mi one
  await is_bound witness
  remove witness
  kube_has "$VOLUMES/$early" '.metadata.deletionTimestamp == null'

  kube_delete /api/v1/nodes/three
  remove late
  await kube_lacks "$VOLUMES/$early"
  await has_cluster_event "$late" three
  kube_has "$VOLUMES/$kept" '.status.phase == "Bound"'

  kube_node three
  start_node three
  run orlop doctor
  says "$early"
  says "$late"
  [[ $output != *"$kept"* ]]
  holds three "$early"
  holds three "$late"
  remove kept
}

@test "the claim of a static volume that names no node says so" {
  jq -n '{apiVersion: "v1", kind: "PersistentVolume", metadata: {name: "nowhere"},
    spec: {capacity: {storage: "32Mi"}, accessModes: ["ReadWriteOnce"], storageClassName: "static",
      csi: {driver: "csi.orlop.io", volumeHandle: "nowhere"}}}' | kube_create "$VOLUMES"
  kube_claim stranded static 32Mi
  await has_cluster_event stranded "its nodeAffinity must name the node"
}

# static_volume NAME HANDLE NODE...: a PersistentVolume and its claim, for an image in a loop pool.
static_volume() {
  jq -n --arg name "$1" --arg handle "$2" '{metadata: {$name}, spec: {capacity: {storage: "32Mi"},
    accessModes: ["ReadWriteOnce"], storageClassName: $name,
    csi: {driver: "csi.orlop.io", volumeHandle: $handle, volumeAttributes: {type: "loop"}},
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{
      key: "topology.csi.orlop.io/node", operator: "In", values: $ARGS.positional}]}]}}}}' \
    --args "${@:3}" | kube_create "$VOLUMES"
  kube_claim "$1" "$1" 32Mi
}

serves() {
  ORLOP_SOCKET=$SANDBOX_ROOT/$1.sock api "/orlop/v1/volumes/$2"
}

@test "of several nodes that a volume names, one serves it, and that one has its storage" {
  mkdir -p "$SANDBOX"/{one,two}/plugins/loop/pool
  truncate -s 32M "$SANDBOX"/{one,two}/plugins/loop/pool/both.img "$SANDBOX/two/plugins/loop/pool/last.img"
  static_volume both both one two
  static_volume last last one two
  await serves two last
  await kube_has "$VOLUMES/both" '.metadata.annotations["orlop.io/served-by"]'
  server=$(kube "$VOLUMES/both" | jq -r '.metadata.annotations["orlop.io/served-by"]')
  await serves "$server" both
  not serves one both || not serves two both
  not serves one last
  kubectl delete pvc,pv both last
}

@test "a dead node's pool is recovered on another, once no PersistentVolume explains its volumes" {
  mkdir "$SANDBOX/disk"
  for node in one two; do
    use_node "$node" && agent_stop && rm -rf "$STATE"
  done
  start_node one --set "plugins.loop.pool_dir=$SANDBOX/disk"
  kube_claim heirloom waiting 32Mi one
  await is_bound heirloom
  volume=$(volume_of heirloom)
  agent_kill

  start_node two --set "plugins.loop.pool_dir=$SANDBOX/disk"
  run orlop doctor
  says "there is no orphaned storage"
  run -0 orlop recover
  says "PersistentVolumes of the node one"
  says "nothing to recover"

  kubectl patch pv "$volume" -p '{"metadata": {"finalizers": null}, "spec": {"persistentVolumeReclaimPolicy": "Retain"}}'
  kubectl delete pvc heirloom
  kubectl delete pv "$volume"
  # Its class is lost too, and the agent may not create that.
  kubectl delete storageclass waiting
  run -1 orlop recover
  says '"orlop recover -o yaml" to "kubectl apply -f -"'
  orlop recover -o yaml | kubectl apply -f -
  await is_bound heirloom
  is_pinned_to two "$volume"
  await serves two "$volume"

  kubectl delete pvc heirloom
  await kube_has "$VOLUMES/$volume" '.status.phase == "Released"'
  await orlop undelete heirloom
  await is_bound heirloom
  equals "$(volume_of heirloom)" "$volume"
  kubectl delete pvc heirloom
  kubectl delete pv "$volume"
  sed -i '/add this permission/d' "$LOG"
}

@test "a volume leaves its node under its claim's name, and the old one is retained" {
  kube_claim leaving waiting 32Mi one
  await is_bound leaving
  old=$(volume_of leaving)
  use_node one && agent_stop
  start_node one --set "plugins.csi.endpoint=$SANDBOX_ROOT/csi.sock"
  stage "$old" "$SANDBOX/staged"
  write_data "$SANDBOX/staged"
  orlop export leaving -o "$SANDBOX/leaving.tar"
  csi-call "$SANDBOX_ROOT/csi.sock" NodeUnstageVolume \
    "{\"volume_id\": \"$old\", \"staging_target_path\": \"$SANDBOX/staged\"}"

  use_node two
  run -1 orlop export leaving -o /dev/null
  says 'the volume of leaving is not on this node'
  run -1 orlop import leaving --replace -f "$SANDBOX/leaving.tar"
  says replace-claims.yaml
  kubectl apply -f "$ORLOP_SOURCE/etc/kubernetes/replace-claims.yaml"
  await kubectl auth can-i delete pvc --as system:serviceaccount:kube-system:orlop
  ORLOP_SOCKET=$SANDBOX_ROOT/one.sock orlop export leaving | orlop import leaving --replace
  is_bound leaving
  is_pinned_to two "$(volume_of leaving)"
  orlop export leaving | tar -C "$SANDBOX" -x data
  data_intact "$SANDBOX/data"
  await kube_has "$VOLUMES/$old" '.status.phase == "Released"'
  holds one "$old"
  kube_patch "$VOLUMES/$old" '{"spec": {"persistentVolumeReclaimPolicy": "Delete"}}'
  await has_nothing_of one "$old"
  remove leaving
  kubectl delete -f "$ORLOP_SOURCE/etc/kubernetes/replace-claims.yaml"
  sed -i '/add this permission/d' "$LOG"
}

@test "a protected claim keeps its data, and the shipped policy refuses its deletion" {
  for name in early late; do
    kube_claim "$name" waiting 32Mi one
    await is_bound "$name"
    use_node one
    orlop set "$name" --protect on
  done
  volume=$(volume_of early)
  kube_delete "$CLAIMS/early"
  await has_cluster_event "$volume" "its claim was protected"
  holds one "$volume"
  kubectl delete pv "$volume"

  kubectl apply -f "$ORLOP_SOURCE/etc/kubernetes/base/protect.yaml"
  await not kubectl delete pvc late --dry-run=server
  run ! kubectl delete pvc late
  says "the claim is protected"
  orlop set late --protect off
  remove late
}
