#!/usr/bin/env bats
# What happens to a volume behind the agent's back shows as its health, and can be mended.

# shellcheck source=tests/e2e/lib/common.bash
source "$BATS_TEST_DIRNAME/lib/common.bash"
# shellcheck source=tests/e2e/lib/faults.bash
source "$BATS_TEST_DIRNAME/lib/faults.bash"
# shellcheck source=tests/e2e/lib/trust.bash
source "$BATS_TEST_DIRNAME/lib/trust.bash"

teardown() {
  local target
  let_go
  for target in $(mounts_under "$SANDBOX"); do
    fsfreeze --unfreeze "$target" 2>/dev/null || true
  done
  test_end
}

# consume CLAIM PATH: asks for one more mount of it.
consume() {
  api "/test/mount?volume=$(volume_of "$1")&path=$2" -X POST
}

@test "a filesystem that is shut down is not Ready, gets no new consumer, and is mended by a remount" {
  trust_start
  mounted ext
  mounted xfs thin 300Mi
  mounted calm
  for name in ext xfs; do
    xfs_io -x -c shutdown "$SANDBOX/$name"
    is_unhealthy "$name" ShutDown "unmount and mount"
    run ! consume "$name" "$SANDBOX/another-$name"
    says "shut down"
    run ! orlop mount "$name" "$SANDBOX/$name"
  done
  progress_is calm .state Ready
  agent_stop
  trust_start
  for name in ext xfs; do
    is_unhealthy "$name" ShutDown dmesg
    mend_by_remounting "$name"
  done
  await has_event VolumeHealthy
  orlop doctor
}

@test "a filesystem that turns read-only or records errors says so" {
  trust_start
  mounted butter butter 256Mi
  mount -o remount,ro "$SANDBOX/butter"
  is_unhealthy butter ReadOnly "turned read-only"
  mend_by_remounting butter

  mounted ext
  echo test >"/sys/fs/ext4/$(basename "$(progress ext .volume.source)")/trigger_fs_error"
  is_unhealthy ext Errors "recorded errors"
  mend_by_remounting ext

  orlop unmount ext
  tune2fs -e remount-ro "$(image_of ext)"
  orlop mount ext "$SANDBOX/ext"
  echo test >"/sys/fs/ext4/$(basename "$(progress ext .volume.source)")/trigger_fs_error"
  is_unhealthy ext ReadOnly "unmount and mount"
  mend_by_remounting ext

  orlop mount ext "$SANDBOX/ext" --read-only
  api "/orlop/v1/progress?claim=ext" -X POST
  await progress_is ext .state Ready
}

@test "a path that shows something else is told of, until it shows the volume again" {
  trust_start
  mounted data folder
  mount -t tmpfs cover "$SANDBOX/data"
  is_unhealthy data PathReplaced "$SANDBOX/data no longer shows the volume"
  umount "$SANDBOX/data"
  await progress_is data .state Ready
}

@test "the only copy of a removed or replaced image is held until it is saved, across a restart too" {
  trust_start
  mounted removed
  mounted replaced
  rm "$(image_of removed)"
  cp "$(image_of replaced)" "$POOL/stale" && mv "$POOL/stale" "$(image_of replaced)"
  write_data "$SANDBOX/replaced"
  is_unhealthy removed StorageGone "only copy"
  is_unhealthy replaced StorageReplaced "only copy"
  for name in removed replaced; do
    device=$(progress "$name" .volume.health.message | grep -om 1 '/dev/loop[0-9]*' | head -n 1)
    run ! orlop unmount "$name"
    says "cp --sparse=always $device"
    agent_stop
    trust_start
    run ! orlop mount "$name" "$SANDBOX/$name"
    says "only copy"
    cp --sparse=always "$device" "$POOL/saved" && mv "$POOL/saved" "$(image_of "$name")"
    mend_by_remounting "$name"
  done
  equals "$(loops_under "$POOL" | wc -l)" 2
}

@test "a deletion lets go of the only copy" {
  trust_start
  mounted data
  rm "$(image_of data)"
  agent_stop
  trust_start
  orlop delete pvc data
  await all_gone
}

@test "a deletion from a restored backup does not let go of the only copy" {
  trust_start
  mounted data
  image=$(image_of data)
  hold "$SANDBOX/data"
  run ! orlop delete pvc data
  agent_stop
  state_save "$SANDBOX_ROOT/backup"
  trust_start 7<&-
  orlop undelete data
  let_go
  agent_stop
  rm "$image"
  state_restore "$SANDBOX_ROOT/backup" both
  : >"$LOG"
  trust_start
  await grep -q "detach failed: .*only copy" "$LOG"
  await grep -qE "its data is kept|VolumeFailedDelete" "$LOG"
  equals "$(loops_under "$POOL" | wc -l)" 1
}

@test "storage that is gone, cut short or swapped is seen while nothing mounts it, and is left alone" {
  trust_start
  mounted one
  mounted two
  orlop unmount one
  orlop unmount two
  one=$(image_of one) two=$(image_of two)

  mv "$one" "$POOL/away"
  is_unhealthy one StorageGone "put it back"
  cp "$POOL/away" "$one" && truncate -s 16M "$one"
  is_unhealthy one StorageTruncated "only 16Mi"
  run ! orlop mount one "$SANDBOX/one"
  run ! orlop grow one 64Mi
  equals "$(stat -c %s "$one")" $((16 << 20))
  orlop unmount one

  mv "$two" "$one" && mv "$POOL/away" "$two"
  is_unhealthy two StorageReplaced "--fs-uuid"
  run ! orlop mount two "$SANDBOX/two"
  not mountpoint -q "$SANDBOX/two"
  run ! orlop delete pvc two
  says "left alone"
  orlop undelete two --no-wait
  await field_is pvc two .status.phase Bound
  orlop set two --fs-uuid "$(blkid -p -o value -s UUID "$two")"
  orlop mount two "$SANDBOX/two"
  data_intact "$SANDBOX/two"
}

@test "an image that is renamed while it is attached is told of, and let go of after a restart" {
  trust_start
  mounted data
  image=$(image_of data)
  mv "$image" "$POOL/renamed"
  is_unhealthy data StorageGone "now $POOL/renamed"
  agent_stop
  trust_start
  orlop unmount data
  equals "$(loops_under "$POOL")" ""
  mv "$POOL/renamed" "$image"
  mend_by_remounting data
}

@test "a folder that is removed or replaced is told of" {
  trust_start
  mounted data folder
  folder=$POOL-dir/$(volume_of data).dir
  mv "$folder" "$SANDBOX/away"
  is_unhealthy data StorageGone "put it back"
  mkdir "$folder"
  is_unhealthy data StorageReplaced "no longer the folder"
  mv -T "$SANDBOX/away" "$folder"
  await progress_is data .state Ready
}

@test "a pool that is about to fill warns its thin volumes alone, and they can still be mounted" {
  small_disk "$SANDBOX/disk" 400M
  POOL=$SANDBOX/disk/pool
  trust_start
  mounted thick
  mounted thin thin 1Gi
  fallocate -l $(($(df --output=avail -B1 "$POOL" | tail -n 1) - (20 << 20))) "$POOL/filler"
  is_unhealthy thin PoolFull "make room"
  progress_is thick .state Ready
  orlop unmount thin
  orlop mount thin "$SANDBOX/thin"
  rm "$POOL/filler"
  await progress_is thin .state Ready
}

@test "the volumes of a failed pool let go of it, after a restart too, and come back once it is repaired" {
  for mkfs in "mkfs.xfs -q" "mkfs.ext4 -q"; do
    # shellcheck disable=SC2086 # a command and its option
    small_disk "$SANDBOX/disk" 400M $mkfs
    backing=$(losetup -nO BACK-FILE "$(findmnt -no SOURCE "$SANDBOX/disk")")
    POOL=$SANDBOX/disk/pool
    trust_start
    mounted early
    mounted late
    mounted folder folder
    xfs_io -x -c 'shutdown -f' "$SANDBOX/disk"
    is_unhealthy early PoolUnavailable "unmount its volumes"
    is_unhealthy folder PoolUnavailable "$POOL-dir"
    orlop unmount early
    agent_stop
    trust_start
    orlop unmount late
    orlop unmount folder
    await umount "$SANDBOX/disk"
    mount -o loop "$backing" "$SANDBOX/disk"
    for name in early late folder; do
      mend_by_remounting "$name"
    done
    lose_state
  done
}

@test "a frozen volume keeps a path to thaw it by" {
  trust_start
  for class in small thin butter; do
    mounted data "$class" 300Mi
    stage=$(progress data .volume.stagePath)
    fsfreeze --freeze "$SANDBOX/data"
    run ! orlop delete pvc data
    says "fsfreeze --unfreeze $stage"
    fsfreeze --unfreeze "$stage"
    await all_gone
  done
}

@test "a check that hangs delays no other volume's" {
  trust_start
  mounted stuck
  mounted other
  fault health.before hang "$(volume_of stuck)"
  await called health $(($(calls health) + 4))
  xfs_io -x -c shutdown "$SANDBOX/other"
  await health_is other ShutDown
  await health_is stuck NotResponding
  mend
  await progress_is stuck .state Ready
}

@test "CSI gives the verdict as the volume's condition, and publishes a broken volume no more" {
  command -v csi-call >/dev/null || skip "needs the csi plugin"
  trust_start --set "plugins.csi.endpoint=$SANDBOX_ROOT/csi"
  capability='{"access_mode": {"mode": "SINGLE_NODE_MULTI_WRITER"}, "mount": {"fs_type": "ext4"}}'
  staged="\"volume_id\": \"db\", \"staging_target_path\": \"$SANDBOX/staging\", \"volume_capability\": $capability"
  csi() {
    csi-call "$SANDBOX_ROOT/csi" "$1" "{$2}"
  }
  condition_says() {
    csi NodeGetVolumeStats "\"volume_id\": \"db\", \"volume_path\": \"$SANDBOX/pod\"" |
      jq -e --arg part "$1" '.volume_condition | .abnormal and (.message | contains($part))'
  }
  create="\"name\": \"db\", \"volume_capabilities\": [$capability],
    \"capacity_range\": {\"required_bytes\": 33554432, \"limit_bytes\": 33554432}"
  mkdir "$SANDBOX/staging"
  csi CreateVolume "$create"
  csi ControllerExpandVolume '"volume_id": "db", "capacity_range": {"required_bytes": 67108864}'

  # With its record lost, the volume is larger than this call allows, but is not this call's.
  agent_stop
  rm "$STATE/volumes/db/record.json"
  trust_start --set "plugins.csi.endpoint=$SANDBOX_ROOT/csi"
  run ! csi CreateVolume "$create"
  says "larger than the limit"

  csi NodeStageVolume "$staged"
  csi NodePublishVolume "$staged, \"target_path\": \"$SANDBOX/pod\""
  not condition_says ""
  xfs_io -x -c shutdown "$SANDBOX/pod"
  await condition_says "shut down"
  run ! csi NodePublishVolume "$staged, \"target_path\": \"$SANDBOX/another\""
  says "shut down"
}
