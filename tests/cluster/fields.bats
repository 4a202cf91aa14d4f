#!/usr/bin/env bats
# What two agents make of topology, of fields that they do not honour, and of a server that drops
# their writes.
# lab: LAB_NODE=0 LAB_KCM=--pvclaimbinder-sync-period=1s
# lab: LAB_GATES=MutatingAdmissionPolicy=true LAB_APIS=admissionregistration.k8s.io/v1beta1=true

load ../e2e/lib/common
# shellcheck source=tests/lab/nodes.bash
source "$BATS_TEST_DIRNAME/../lab/nodes.bash"

setup_file() {
  agent_account "$LAB/agent.kubeconfig"
  kube_node one
  kube_node two
  kubectl label node one kubernetes.io/hostname=host-one zone=east
  kubectl label node two kubernetes.io/hostname=host-two zone=west disk=fast
  kube_class plain WaitForFirstConsumer type=loop fsType=ext4
}

setup() {
  test_begin 4G
  for node in two one; do
    use_node "$node"
    agent_start --set "plugins.kubernetes.kubeconfig=$LAB/agent.kubeconfig"
  done
}

teardown() {
  local status=0
  nodes_stop || status=1
  test_end && return "$status"
}

# class_in NAME TERM...: an Immediate class. A term is KEY=VALUE,KEY=VALUE...
class_in() {
  jq -n --arg name "$1" '{metadata: {$name}, provisioner: "csi.orlop.io",
    parameters: {type: "loop", fsType: "ext4"}, allowedTopologies: [$ARGS.positional[] |
      {matchLabelExpressions: [split(",")[] | split("=") | {key: .[0], values: .[1:]}]}]}' \
    --args "${@:2}" | kube_create /apis/storage.k8s.io/v1/storageclasses
}

# lands_on NODE CLAIM
lands_on() {
  await is_bound "$2"
  holds "$1" "$(volume_of "$2")"
}

@test "allowedTopologies is followed with any key, and as labels change" {
  class_in fast zone=east,disk=fast zone=west,disk=fast
  class_in named kubernetes.io/hostname=host-one
  class_in north zone=north
  for name in fast-{1..3} named-{1..3} north-1; do kube_claim "$name" "${name%-*}" 32Mi; done
  kube_claim forced fast 32Mi one
  for name in fast-{1..3} forced; do lands_on two "$name"; done
  for name in named-{1..3}; do lands_on one "$name"; done
  await has_cluster_event forced "match no allowedTopologies"

  await has_cluster_event north-1 "match no allowedTopologies"
  not is_bound north-1
  kubectl label --overwrite node one zone=north
  lands_on one north-1
  remove {fast,named}-{1..3} north-1 forced
  await nothing_left
}

# static_volume NAME JQ-FILTER: for an image on the node two, which it names by its host name.
static_volume() {
  mkdir -p "$SANDBOX/two/plugins/loop/pool"
  truncate -s 32M "$SANDBOX/two/plugins/loop/pool/$1.img"
  jq -n --arg name "$1" '{metadata: {$name}, spec: {capacity: {storage: "32Mi"},
    accessModes: ["ReadWriteOnce"], storageClassName: $name,
    csi: {driver: "csi.orlop.io", volumeHandle: $name, volumeAttributes: {type: "loop"}},
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{
      key: "kubernetes.io/hostname", operator: "In", values: ["host-two"]}]}]}}}} | '"$2" |
    kube_create "$VOLUMES"
  kube_claim "$1" "$1" 32Mi
}

@test "a volume that names a host is served there, and no other node takes that for deleted" {
  static_volume hosted '.spec.persistentVolumeReclaimPolicy = "Delete"'
  await holds two hosted
  await kube_has "$VOLUMES/hosted" '.metadata.finalizers | any(startswith("external-provisioner"))'
  use_node two
  agent_stop
  use_node one
  kube_delete "$CLAIMS/hosted"
  # The other agent asks whether the volume's Node exists, and so reads one more object.
  await kube_has "$VOLUMES/hosted" '.status.phase == "Released"'
  await has_sent $(($(requests) + 2))
  kube_has "$VOLUMES/hosted" '.metadata.deletionTimestamp == null'

  use_node two
  agent_start --set "plugins.kubernetes.kubeconfig=$LAB/agent.kubeconfig"
  await kube_lacks "$VOLUMES/hosted"
}

requests() {
  api /metrics | awk '$1 == "orlop_kubernetes_requests_total" { print $2 }'
}

has_sent() {
  (($(requests) >= $1))
}

@test "what would give another volume than was asked for is refused, and takes no storage" {
  kube_class mistyped WaitForFirstConsumer type=loop csi.storage.k8s.io/fsType=ext4
  kube_claim mistyped mistyped 32Mi one
  claim_json tuned plain 32Mi one | jq '.spec.volumeAttributesClassName = "gold"' |
    kube_create "$CLAIMS"
  await has_cluster_event mistyped "unknown parameter csi.storage.k8s.io/fsType"
  await has_cluster_event tuned "without volumeAttributesClassName"
  has_nothing_of one pvc-
  kubectl delete pvc mistyped tuned
}

@test "what has no effect draws a warning, and the volume is served" {
  kube_class secret WaitForFirstConsumer type=loop csi.storage.k8s.io/fstype=ext4 \
    csi.storage.k8s.io/node-stage-secret-{name=key,namespace=default}
  kube_claim secret secret 32Mi one
  static_volume keyed '.spec.csi.nodeStageSecretRef = {name: "key", namespace: "default"}'
  lands_on one secret
  await holds two keyed
  await has_cluster_event secret "node-stage-secret-name has no effect"
  await has_cluster_event keyed "nodeStageSecretRef has no effect"
  kube_patch "$CLAIMS/secret" '{"spec": {"volumeAttributesClassName": "gold"}}'
  await has_cluster_event secret "volumeAttributesClassName has no effect"
  remove secret
  kubectl delete pvc,pv keyed
}

# drops_capacity VOLUME: the server would answer a change of it with the old one.
drops_capacity() {
  kube "$VOLUMES/$1?dryRun=All" -X PATCH -H 'Content-Type: application/merge-patch+json' \
    -d '{"spec": {"capacity": {"storage": "1Gi"}}}' | jq -e '.spec.capacity.storage == "32Mi"'
}

doctor_says() {
  [[ $(orlop doctor) == *"$1"* ]]
}

@test "a write that the server accepts and drops is held back, shown, and made once it is kept" {
  kube_claim undone plain 32Mi one
  await is_bound undone
  volume=$(volume_of undone)
  kubectl create -f "$BATS_TEST_DIRNAME/undo-capacity.yaml"
  await drops_capacity "$volume"

  kube_patch "$CLAIMS/undone" '{"spec": {"resources": {"requests": {"storage": "64Mi"}}}}'
  # A loop would be far past this count before anybody could see it.
  await doctor_says "spec.capacity.storage of the PersistentVolume $volume, but has dropped 6 in"
  run orlop describe pvc undone
  says "mutating webhook"

  kubectl delete -f "$BATS_TEST_DIRNAME/undo-capacity.yaml"
  await kube_has "$VOLUMES/$volume" '.spec.capacity.storage == "64Mi"'
  await not doctor_says dropped
  remove undone
}
