#!/usr/bin/env bats
# Volumes that the release made, used with today's build.

# shellcheck source=tests/released/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"
load ../e2e/lib/autogrow

POOLED=(xfs ext4 btrfs dir)

# A mounted claim with data for each name in POOLED, and "disk" on an adopted partition.
make_volumes() {
  local name
  make_class xfs type=loop fsType=xfs
  make_class ext4 type=loop fsType=ext4
  make_class btrfs type=loop fsType=btrfs thin=true
  make_class dir type=dir
  for name in "${POOLED[@]}"; do
    orlop create "$name" --class "$name" --size 320Mi --mount "$SANDBOX/$name" --owner 12:34 --mode 750
  done
  new_disk disk 400M 'label: gpt\n,\n'
  orlop create disk --device "${DISK}p1" --format --mount "$SANDBOX/disk"
  for name in "${POOLED[@]}" disk; do
    write_data "$SANDBOX/$name" 1
  done
}

all_have_their_data() {
  local name
  for name in "${POOLED[@]}" disk; do
    has_its_data "$name" || return
  done
  equals "$(stat -c '%u:%g %a' "${POOLED[@]/#/$SANDBOX/}" | sort -u)" '12:34 750'
}

# What users asked for and were given, which an upgrade must not change.
objects() {
  orlop get sc,pv,pvc -o json | jq -cS '.items[] | [.kind, .metadata.name, .metadata.uid,
    .parameters, .spec, .status.phase, .status.capacity]'
}

reboot() {
  reboot_under "$SANDBOX"
  plug_disk "$IMAGE"
}

grow_all() {
  local name
  # Not every machine lets ext4 grow while it is mounted.
  orlop unmount ext4
  for name in "${POOLED[@]}"; do
    orlop grow "$name" 640Mi
  done
  orlop mount ext4 "$SANDBOX/ext4"
  truncate -s 700M "$IMAGE"
  orlop grow disk 640Mi
  for name in "${POOLED[@]}" disk; do
    await field_is pvc "$name" .status.capacity.storage 640Mi
    [[ $name == dir ]] || at_least "$(size_mib "$SANDBOX/$name")" 540
  done
}

delete_all() {
  orlop set disk --reclaim delete
  orlop delete pvc "${POOLED[@]}" disk
  losetup --detach "$DISK"
  await nothing_left
  await none_exist pv
}

@test "an upgrade leaves each backend's volumes mounted, and they grow, come back and are deleted" {
  start_released
  make_volumes
  before=$(objects && mounts_under "$SANDBOX")
  agent_stop

  start_today
  all_have_their_data
  equals "$(objects && mounts_under "$SANDBOX")" "$before"
  grow_all
  reboot
  start_today
  all_have_their_data
  delete_all
}

@test "each backend's volumes are mounted by today's build when the release ended in a reboot" {
  start_released
  make_volumes
  before=$(objects)
  reboot

  start_today
  all_have_their_data
  equals "$(objects)" "$before"
  delete_all
}

@test "a read-only mount, a pending growth and retained data carry over" {
  start_released
  for name in reader pending kept; do
    orlop create "$name" --size 320Mi --mount "$SANDBOX/$name"
    write_data "$SANDBOX/$name" 1
  done
  orlop mount reader "$SANDBOX/reader" --read-only
  orlop unmount pending
  orlop grow pending 640Mi
  volume=$(field pvc kept .spec.volumeName)
  orlop set kept --reclaim retain
  orlop delete pvc kept
  reboot_under "$SANDBOX"

  start_today
  has_its_data reader
  not touch "$SANDBOX/reader/file"
  orlop mount pending "$SANDBOX/pending"
  await field_is pvc pending .status.capacity.storage 640Mi
  has_its_data pending
  field_is pv "$volume" .status.phase Released
  orlop create kept --volume "$volume" --mount "$SANDBOX/kept"
  has_its_data kept
}

@test "the growth limits of a claim and of a class still hold" {
  start_released
  make_class limited growLimit=440Mi
  orlop create own --size 320Mi --limit 400Mi --mount "$SANDBOX/own"
  orlop create inherited --class limited --size 320Mi --mount "$SANDBOX/inherited"
  write_data "$SANDBOX/own" 1
  write_data "$SANDBOX/inherited" 1
  agent_stop

  start_today
  for claim in own:400Mi inherited:440Mi; do
    name=${claim%:*}
    await keep_filling "$SANDBOX/$name" field_is pvc "$name" .status.capacity.storage "${claim#*:}"
    leave_free "$SANDBOX/$name" 5
    await has_event GrowthLimitReached "its limit is ${claim#*:}"
    has_its_data "$name"
  done
}

@test "the release's pools alone bring their claims back" {
  mkdir "$SANDBOX"/{images,folders}
  pools=(--set "plugins.loop.pool_dir=$SANDBOX/images" --set "plugins.dir.pool_dir=$SANDBOX/folders")
  start_released "${pools[@]}"
  for name in loop dir; do
    make_class "$name" "type=$name"
    orlop create "$name" --class "$name" --size 320Mi --mount "$SANDBOX/$name"
    write_data "$SANDBOX/$name" 1
  done
  reboot_under "$SANDBOX"
  rm -r "$STATE"

  start_today "${pools[@]}"
  orlop recover
  has_its_data loop
  has_its_data dir
}

@test "a volume that the release published through CSI grows, is published again and is deleted" {
  start_released "$(csi_option)"
  id=$(csi_create pvc-pod 320 '{}' mount)
  csi_publish "$id" mount
  write_data "$SANDBOX/pod" 1
  agent_stop

  start_today "$(csi_option)"
  csi_grow "$id" 640
  at_least "$(size_mib "$SANDBOX/pod")" 540
  csi_unpublish "$id"
  not mountpoint -q "$SANDBOX/pod"
  csi_publish "$id" mount
  data_intact "$SANDBOX/pod"
  csi_delete "$id"
  await nothing_left
}
