#!/usr/bin/env bats
# Volumes that follow their pods, with the real attach-detach controller.
# lab: LAB_NODE=0 LAB_KCM=--pvclaimbinder-sync-period=1s

# shellcheck source=tests/cluster/lib/sharing.bash
source "$BATS_TEST_DIRNAME/lib/sharing.bash"
load lib/snapshots

has_disks() {
  equals "$(array_disks)" "$1"
}

has_bytes() {
  equals "$(blockdev --getsize64 "$1")" "$2"
}

@test "a volume moves with its data, and is formatted once" {
  begin
  kube_has "$VOLUMES/$VOLUME" '.spec.nodeAffinity == null'
  await kube_has "$CLAIMS/data" '.metadata.finalizers == ["kubernetes.io/pvc-protection"]'
  has_no_record two

  arrive data "$VOLUME" two
  write_data "$SANDBOX/two-$VOLUME"
  equals "$(array_holders "$VOLUME")" two
  depart data "$VOLUME" two
  equals "$(array_holders "$VOLUME")" ""
  await has_no_record two

  # The leader's own record is from before the volume had a filesystem.
  arrive data "$VOLUME" one
  data_intact "$SANDBOX/one-$VOLUME"
  depart data "$VOLUME" one
  not grep fence <(array_requests)

  remove data
  equals "$(array_disks)" ""
  await has_no_record one
  array_is_detached
}

@test "a second node is refused with the holder's name, with or without an attachment" {
  begin
  arrive data "$VOLUME" one
  run -1 stage "$VOLUME" two
  says "not attached to the node two, but to one"

  make_attachment "$VOLUME" two
  await kube_has "$(attachment "$VOLUME" two)" '.status.attachError.message | test("one has it")'
  await has_cluster_event data "the volume allows one node, and one has it"
  await test -e "$SANDBOX/two/volumes/$VOLUME/record.json"
  run -1 stage "$VOLUME" two
  says "one has it"
  equals "$(array_holders "$VOLUME")" one

  # What was never attached is detached, and the holder keeps its access.
  kube_delete "$(attachment "$VOLUME" two)"
  await is_detached "$VOLUME" two
  write_data "$SANDBOX/one-$VOLUME"
}

@test "the leader grows the storage, and the node that has it the filesystem" {
  begin
  arrive data "$VOLUME" two
  kube_patch "$CLAIMS/data" '{"spec": {"resources": {"requests": {"storage": "640Mi"}}}}'
  await kube_has "$CLAIMS/data" '.status.capacity.storage == "640Mi"'
  (($(size_mib "$SANDBOX/two-$VOLUME") > 500))

  kube_patch "$CLAIMS/data" '{"metadata": {"annotations": {"orlop.io/grow-limit": "1Gi"}}}'
  fallocate -l 500M "$SANDBOX/two-$VOLUME/big"
  await kube_has "$CLAIMS/data" '.status.capacity.storage != "640Mi"'
  (($(size_mib "$SANDBOX/two-$VOLUME") > 640))
  run -0 api /metrics
  use_node one
  run -0 api /metrics
  [[ $output != *'operation="grow"'* ]]
}

@test "an orderly stop hands over the Lease, and losing it disturbs no mount" {
  begin --set lease_duration=10m
  arrive data "$VOLUME" one
  use_node one
  agent_stop
  await is_leader two
  make_claim second array
  start_node one --set lease_duration=10m
  run -0 orlop doctor
  says "the pool array is led by two"
  write_data "$SANDBOX/one-$(volume_of data)"
  not test -e "$SANDBOX/one/volumes/$VOLUME"

  # Deletion works with the first node gone.
  depart data "$(volume_of data)" one
  agent_stop
  remove data second
  equals "$(array_disks)" ""
}

@test "storage goes only after its last attachment, and one whose volume is gone is released" {
  begin
  make_attachment "$VOLUME" two
  await is_attached "$VOLUME" two
  kube_delete "$CLAIMS/data"
  await kube_has "$VOLUMES/$VOLUME" '.status.phase == "Released"'
  make_claim second array
  equals "$(array_disks | wc -l)" 2
  kube_delete "$(attachment "$(array_disks | grep -v "$VOLUME")" two)"
  await has_disks "$VOLUME"

  make_attachment "$VOLUME" two
  await is_attached "$VOLUME" two
  use_node one
  agent_stop
  use_node two
  agent_stop
  kube_delete "$VOLUMES/$VOLUME"
  kube_patch "$VOLUMES/$VOLUME" '{"metadata": {"finalizers": null}}'
  kube_delete "$(attachment "$VOLUME" two)"
  start_node one
  await is_detached "$VOLUME" two
}

@test "a claim that is deleted while a dead leader was making its volume leaks nothing" {
  begin --set lease_duration=2s
  remove data
  array_fault lose-PUT
  kube_claim lost array 320Mi
  await not has_disks ""
  use_node "$(leader)"
  agent_kill
  array_mend lose-PUT
  kube_delete "$CLAIMS/lost"
  await kube_lacks "$CLAIMS/lost"
  await has_disks ""
}

@test "an unfinished volume is not mounted, and goes with its claim though its class went first" {
  begin
  kube_class brief Immediate type=array fsType=xfs
  claim_json late brief 320Mi | jq '.spec.volumeAttributesClassName = "absent"' | kube_create "$CLAIMS"
  await has_cluster_event late "it does not exist"
  run -1 stage "$(array_disks | grep -v "$VOLUME")" one
  says "not attached to the node one"

  kube_delete /apis/storage.k8s.io/v1/storageclasses/brief
  await has_cluster_event late "there is no storage class"
  kube_delete "$CLAIMS/late"
  await kube_lacks "$CLAIMS/late"
  await has_disks "$VOLUME"
}

@test "a second PersistentVolume with the same handle does not take a mount away" {
  begin
  arrive data "$VOLUME" two
  write_data "$SANDBOX/two-$VOLUME" 1
  kube "$VOLUMES/$VOLUME" | jq '{metadata: {name: "earlier"}, spec: (.spec | {capacity, accessModes, csi})}' |
    kube_create "$VOLUMES"
  agent_stop
  start_node two
  await stage "$VOLUME" two
  not grep "taken from this node" "$LOG"
  data_intact "$SANDBOX/two-$VOLUME"
}

@test "a filesystem is refused to several nodes" {
  begin
  claim_json many array 320Mi | sed s/ReadWriteOnce/ReadWriteMany/ | kube_create "$CLAIMS"
  await has_cluster_event many "use ReadWriteOnce"
  equals "$(array_disks)" "$VOLUME"
}

@test "a raw volume is written from two nodes, and grows on both" {
  begin
  claim_json raw array 32Mi | jq '.spec += {accessModes: ["ReadWriteMany"], volumeMode: "Block"}' |
    kube_create "$CLAIMS"
  await is_bound raw
  local volume node device devices=()
  volume=$(volume_of raw)
  for node in one two; do
    CAPABILITY='{"block": {}, "access_mode": {"mode": "MULTI_NODE_MULTI_WRITER"}}' \
      arrive raw "$volume" "$node"
    use_node "$node"
    devices+=("$(api "/orlop/v1/volumes/$volume" | jq -r .source)")
  done
  echo hello | dd of="${devices[0]}" bs=4096 conv=sync oflag=direct status=none
  equals "$(dd if="${devices[1]}" bs=4096 count=1 iflag=direct status=none | head -n 1)" hello

  kube_patch "$CLAIMS/raw" '{"spec": {"resources": {"requests": {"storage": "64Mi"}}}}'
  await kube_has "$CLAIMS/raw" '.status.capacity.storage == "64Mi"'
  for device in "${devices[@]}"; do await has_bytes "$device" $((64 << 20)); done
  depart raw "$volume" one
  await kube_has "$VOLUMES/$volume" '.metadata.annotations["orlop.io/holder"] == "two"'
}

@test "each site has its own leader, which makes the volumes of its nodes" {
  start_node one --set plugins.array.rack=a
  start_node two --set plugins.array.rack=b
  await is_leader "one two"
  run -0 csi-call "$SANDBOX_ROOT/two-csi.sock" NodeGetInfo
  local key
  key=$(jq -r '.accessible_topology.segments | to_entries[] | select(.value == "b") | .key' <<<"$output")
  jq -n --arg key "$key" '{metadata: {name: "three", labels: {($key): "b"}}}' | kube_create /api/v1/nodes
  kube_class racked WaitForFirstConsumer type=array fsType=xfs
  kube_claim data racked 320Mi three
  await is_bound data
  kube_has "$VOLUMES/$(volume_of data)" '.spec.nodeAffinity.required.nodeSelectorTerms ==
    [{matchExpressions: [{key: "'"$key"'", operator: "In", values: ["b"]}]}]'
  has_no_record one
  remove data
}

set_secret() {
  kubectl -n orlop-secrets create secret generic default-array --from-literal "token=$1" \
    --dry-run=client -o json | kubectl apply -f - >/dev/null
}

@test "secrets are read at each call, and are never stored or logged" {
  begin --set log_level=debug
  kubectl apply -f "$ORLOP_SOURCE/etc/kubernetes/secrets.yaml"
  # shellcheck disable=SC2016 # a template
  kube_class locked Immediate type=array fsType=xfs 'csi.storage.k8s.io/secret-name=${pvc.namespace}-array' \
    csi.storage.k8s.io/secret-namespace=orlop-secrets
  array_demand first-s3cret
  kube_claim unwanted locked 320Mi
  kube_claim safe locked 320Mi
  await has_cluster_event safe "cannot read the Secret orlop-secrets/default-array"
  kube_delete "$CLAIMS/unwanted"
  await kube_lacks "$CLAIMS/unwanted"

  set_secret first-s3cret
  bound safe
  kube_has "$VOLUMES/$VOLUME" '.spec.csi.controllerPublishSecretRef ==
    {name: "default-array", namespace: "orlop-secrets"}'
  array_demand second-s3cret
  set_secret second-s3cret
  arrive safe "$VOLUME" two
  not grep -r s3cret "$LOG" "$SANDBOX/one" "$SANDBOX/two/volumes/$VOLUME/record.json"
  not grep s3cret <(kube "$VOLUMES"; kube "$ATTACHMENTS"; kube /api/v1/events)
  depart safe "$VOLUME" two
  remove safe
}

attributes_class() {
  jq -n --arg name "$1" --arg iops "$2" '{metadata: {$name}, driverName: "csi.orlop.io", parameters: {$iops}}' |
    kube_create /apis/storage.k8s.io/v1/volumeattributesclasses
}

choose() {
  kube_patch "$CLAIMS/tuned" "{\"spec\": {\"volumeAttributesClassName\": \"$1\"}}"
}

@test "a VolumeAttributesClass is applied at creation and later" {
  begin
  attributes_class slow 100
  attributes_class wrong many
  claim_json tuned array 320Mi | jq '.spec.volumeAttributesClassName = "slow"' | kube_create "$CLAIMS"
  bound tuned
  equals "$(array_disk "$VOLUME" .iops)" 100

  choose wrong
  await kube_has "$CLAIMS/tuned" '.status.modifyVolumeStatus.status == "Infeasible"'
  choose fast
  await kube_has "$CLAIMS/tuned" '.status.modifyVolumeStatus ==
    {status: "Pending", targetVolumeAttributesClassName: "fast"}'
  attributes_class fast 9000
  await kube_has "$CLAIMS/tuned" '.status | .currentVolumeAttributesClassName == "fast" and
    .modifyVolumeStatus == null and .conditions == null'
  kube_has "$VOLUMES/$VOLUME" '.spec.volumeAttributesClassName == "fast"'
  equals "$(array_disk "$VOLUME" .iops)" 9000
}

@test "a snapshot of a volume on another node outlasts its leader, and is restored" {
  orlop plugin crd "$ORLOP_BUILD/lib/orlop/snapshots.so" | kubectl create -f -
  kubectl wait --for condition=Established crd --all
  kubectl apply -f "$ORLOP_SOURCE/etc/kubernetes/overlays/snapshots/class.yaml"
  kubectl apply -f "$ORLOP_SOURCE/etc/kubernetes/overlays/snapshot-binding/rbac.yaml"
  kube_class small Immediate type=array fsType=xfs
  begin --set plugins.snapshots.bind=true
  arrive data "$VOLUME" two
  write_data "$SANDBOX/two-$VOLUME"
  snapshot before data
  [[ $(handle_of before) == array/*'@*' ]]
  depart data "$VOLUME" two

  use_node one
  agent_stop
  await is_leader two
  copy again 320Mi VolumeSnapshot before
  bound again
  arrive again "$VOLUME" two
  data_intact "$SANDBOX/two-$VOLUME"
  forget before
  await not compgen -G "$ARRAY/snapshots/*"
}
