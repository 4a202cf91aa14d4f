#!/usr/bin/env bats
# Bringing claims back: from the pool after a loss, and from a deletion that is called off.

# shellcheck source=tests/e2e/lib/common.bash
source "$BATS_TEST_DIRNAME/lib/common.bash"
# shellcheck source=tests/e2e/lib/faults.bash
source "$BATS_TEST_DIRNAME/lib/faults.bash"
# shellcheck source=tests/e2e/lib/trust.bash
source "$BATS_TEST_DIRNAME/lib/trust.bash"

teardown() {
  let_go
  mend
  test_end
}

policy_is() {
  progress_is "$1" .persistentVolume.spec.persistentVolumeReclaimPolicy "$2"
}

own_annotations() {
  field pvc "$1" '.metadata.annotations | with_entries(select(.key | startswith("orlop.io/")))' | jq -cS .
}

@test "recovery brings back each claim as it last was" {
  trust_start
  for class in small folder; do
    mounted "old-$class" "$class"
    mounted "new-$class" "$class"
    orlop unmount "old-$class"
    orlop unmount "new-$class"
    orlop mount "new-$class" "$SANDBOX/old-$class" --owner 1234:5678 --mode 0750
    orlop set "new-$class" --limit 1Gi --protect on
    sha256sum <"$SANDBOX/old-$class/data" >"$SANDBOX/$class.sum"
    own_annotations "new-$class" >"$SANDBOX/$class.annotations"
  done
  lose_state
  trust_start
  orlop recover
  for class in small folder; do
    equals "$(sha256sum <"$SANDBOX/old-$class/data")" "$(cat "$SANDBOX/$class.sum")"
    equals "$(own_annotations "new-$class")" "$(cat "$SANDBOX/$class.annotations")"
    equals "$(own_annotations "old-$class")" '{}'
    field_is pvc "new-$class" .spec.storageClassName "$class"
  done
}

@test "a retained volume yields its name and path to the claim that came after it" {
  trust_start
  mounted data
  orlop set data --reclaim retain
  orlop delete pvc data
  mounted data
  present=$(volume_of data)
  lose_state
  trust_start
  orlop recover
  equals "$(volume_of data)" "$present"
  equals "$(own_annotations data-2)" '{}'
  data_intact "$SANDBOX/data"
}

@test "of two volumes whose labels name one path, neither is mounted there" {
  trust_start
  mounted data
  orlop unmount data --no-wait
  lose_state
  trust_start
  mounted data
  lose_state
  for record in "$POOL"/*.json; do
    jq --arg path "$SANDBOX/data" '.label |= (fromjson | .mountPath = $path | tojson)' "$record" \
      >"$SANDBOX/edited" && cp "$SANDBOX/edited" "$record"
  done
  trust_start
  run orlop recover
  says "is not mounted at $SANDBOX/data"
  equals "$(orlop get pvc -o name | wc -l)" 2
  not mountpoint -q "$SANDBOX/data"
}

@test "the original manifests apply after a recovery" {
  trust_start
  truncate -s 32M "$POOL/mine.img" && mkfs.ext4 -q "$POOL/mine.img"
  cat >"$SANDBOX/all.yaml" <<END
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: kept}, provisioner: csi.orlop.io,
  reclaimPolicy: Retain, volumeBindingMode: WaitForFirstConsumer, allowVolumeExpansion: true,
  mountOptions: [noatime], parameters: {fsType: ext4}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop,
  annotations: {orlop.io/mount-path: $SANDBOX/data}},
  spec: {storageClassName: kept, accessModes: [ReadWriteOncePod], resources: {requests: {storage: 32Mi}}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: handmade}, spec: {capacity: {storage: 32Mi},
  accessModes: [ReadWriteOnce], csi: {driver: csi.orlop.io, volumeHandle: mine, volumeAttributes: {type: loop}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: static}, spec: {storageClassName: "",
  volumeName: handmade, accessModes: [ReadWriteOnce], resources: {requests: {storage: 32Mi}}}}
END
  orlop apply -f "$SANDBOX/all.yaml"
  write_data "$SANDBOX/data"
  orlop unmount data -n shop
  orlop grow data 64Mi -n shop
  lose_state
  trust_start
  orlop recover
  run orlop apply -f "$SANDBOX/all.yaml"
  equals "$status" 0
  [[ $output != *created* ]]
  data_intact "$SANDBOX/data"
  findmnt -no OPTIONS "$SANDBOX/data" | grep -q noatime
}

@test "recovery makes no claim for storage that is gone" {
  trust_start
  mounted data
  volume=$(volume_of data)
  orlop set data --reclaim retain
  orlop delete pvc data
  orlop delete pv "$volume"
  rm "$POOL/$volume".*
  run orlop recover
  says "$volume gets no claim"
  await all_gone
  orlop doctor
}

@test "recovery refuses an image that was cut short, until it is whole again" {
  trust_start
  mounted data
  image=$(image_of data)
  await grep -q 'bytes' "${image%.img}.json"
  lose_state
  cp "$image" "$SANDBOX/whole" && truncate -s 8M "$image"
  trust_start
  run ! orlop recover
  says "cut short"
  equals "$(orlop get pvc -o name)" ""
  cp "$SANDBOX/whole" "$image"
  orlop recover
  data_intact "$SANDBOX/data"
}

@test "recovery finds an image that was moved to another pool, with its objects or without" {
  mkdir "$SANDBOX/fast"
  two_pools=(--set plugins.fast.plugin=loop --set "plugins.fast.pool_dir=$SANDBOX/fast")
  trust_start "${two_pools[@]}"
  make_class small fsType=ext4 pool=loop
  mounted data
  volume=$(volume_of data)
  reboot_host
  mv "$POOL/$volume.img" "$SANDBOX/fast/"
  trust_start "${two_pools[@]}"
  await health_is data StorageGone
  orlop recover
  progress_is data .volume.pool fast
  data_intact "$SANDBOX/data"

  reboot_host
  rm -rf "$STATE/plugins/embedded"
  mv "$SANDBOX/fast/$volume".* "$POOL/"
  trust_start "${two_pools[@]}"
  orlop recover
  progress_is data .volume.pool loop
  data_intact "$SANDBOX/data"
  orlop set data --reclaim delete
  orlop delete pvc data
  await all_gone
}

@test "undelete calls off a deletion that waits for a busy mount, which stays as it is" {
  trust_start
  mounted data
  orlop set data --limit 1Gi
  run ! orlop undelete data
  says "not being deleted"
  hold "$SANDBOX/data"
  run ! orlop delete pvc data
  says 'its data will then be destroyed, unless you run "orlop undelete data"'
  orlop undelete data
  let_go
  progress_is data .state Ready
  policy_is data Delete
  field_is pvc data '.metadata.annotations["orlop.io/grow-limit"]' 1Gi
  data_intact "$SANDBOX/data"
  orlop delete pvc data
  await all_gone
  run ! orlop undelete data
  says "no data of a claim data is left"
}

@test "undelete works once the claim is gone, after a restart, and if the volume was deleted too" {
  trust_start
  for with_volume in no yes; do
    mounted data
    volume=$(volume_of data)
    fault destroy.before in_use
    run ! orlop delete pvc data
    says "orlop undelete data"
    [[ $with_volume == no ]] || orlop delete pv "$volume" --no-wait
    agent_stop
    trust_start
    await orlop undelete data
    mend
    equals "$(volume_of data)" "$volume"
    policy_is data Delete
    data_intact "$SANDBOX/data"
    orlop delete pvc data
    await all_gone
  done
}

@test "undelete keeps the data of a claim whose name has been taken" {
  trust_start
  mounted data
  volume=$(volume_of data)
  fault destroy.before in_use
  run ! orlop delete pvc data
  mounted other folder
  claim data 32Mi '.spec.storageClassName = "folder"' | orlop apply -f -
  await eval 'orlop undelete data 2>&1 | grep "the data is kept"'
  mend
  orlop create back --volume "$volume" --mount "$SANDBOX/back"
  data_intact "$SANDBOX/back"
}

@test "a protected claim cannot be deleted, and its data is kept if it goes all the same" {
  trust_start
  mounted data
  orlop set data --protect on
  run ! orlop delete pvc data --yes
  says "orlop set data --protect off"
  run ! orlop delete pv "$(volume_of data)"
  run ! api /api/v1/namespaces/default/persistentvolumeclaims/data -X DELETE
  progress_is data .state Ready

  # The deletion of an owner takes its dependents along, and asks nobody.
  make_class owner type=dir
  patch_claim data "$(field sc owner '{metadata: {ownerReferences: [{apiVersion, kind,
    name: .metadata.name, uid: .metadata.uid}]}}')"
  orlop delete sc owner
  await has_event StorageKept protected
  orlop undelete data
  data_intact "$SANDBOX/data"

  orlop set data --protect off --reclaim delete
  orlop delete pvc data
  await all_gone
}

@test "on a terminal, delete first says who uses the volume" {
  trust_start
  mounted data
  orlop apply -f - <<END
{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: '0 0 1 1 *',
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never,
  containers: [{name: c, image: host, command: [ls], volumeMounts: [{name: v, mountPath: /mnt}]}],
  volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}}}}}
END
  hold "$SANDBOX/data"
  run ! script -qec 'orlop delete pvc data' /dev/null <<<n
  says "data is busy: it is held by"
  says "the CronJob nightly uses data"
  says "was not deleted"
  progress_is data .state Ready
}
