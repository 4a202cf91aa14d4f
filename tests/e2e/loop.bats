#!/usr/bin/env bats
# The loop plugin and its pool.

# shellcheck source=tests/e2e/lib/backends.bash
source "$BATS_TEST_DIRNAME/lib/backends.bash"

teardown() {
  [[ -z ${holder:-} ]] || exec {holder}<&-
  test_end
}

image_of() {
  echo "${POOL:-$STATE/plugins/loop/pool}/$(volume_field "$1" .handle).img"
}

is_allocated() {
  at_least "$(allocated_mib "$1")" $(($(stat -c %s "$1") / MIB))
}

# The pool is a folder on a disk of its own.
start_with_pool() {
  POOL=$SANDBOX/disk/pool
  agent_start --set "plugins.loop.pool_dir=$POOL" "$@"
}

make_pool() {
  small_disk "$SANDBOX/disk" "$1" "${@:2}"
  mkdir "$SANDBOX/disk/pool"
}

@test "the blocks stay allocated through mkfs, growth and fstrim, unless the volume is thin" {
  agent_start --set health_interval=1h
  run_example loop
  make_class ext4 fsType=ext4
  make_class btrfs fsType=btrfs
  make_class thin fsType=ext4 thin=true
  for name in ext4 btrfs thin; do
    orlop create "$name" --class "$name" --size 256Mi --mount "$SANDBOX/$name"
  done
  orlop grow btrfs 512Mi
  orlop unmount ext4
  orlop grow ext4 1Gi
  orlop mount ext4 "$SANDBOX/ext4"
  for name in data ext4 btrfs; do
    run ! fstrim "$SANDBOX/$name"
    is_allocated "$(image_of "$name")"
    equals "$(losetup --noheadings --raw --output DIO "$(volume_field "$name" .source)")" 1
  done
  # No table is left for the kernel to zero, which would punch holes later.
  equals "$(dumpe2fs "$(image_of ext4)" 2>/dev/null | grep '^Group [0-9]' | grep -vc ITABLE_ZEROED)" 0

  # Holes that appear all the same are filled again, with no sample or check to prompt that.
  fallocate --punch-hole --offset 900MiB --length 8MiB "$(image_of ext4)"
  await is_allocated "$(image_of ext4)"

  write_data "$SANDBOX/thin" 32
  at_least "$(allocated_mib "$(image_of thin)")" 32
  rm "$SANDBOX/thin/data"
  sync -f "$SANDBOX/thin"
  fstrim "$SANDBOX/thin"
  at_least 24 "$(allocated_mib "$(image_of thin)")"

  device=$(volume_field data .source)
  for name in data ext4 btrfs thin; do orlop delete pvc "$name"; done
  nothing_left
  [[ ! -e /sys/block/${device#/dev/} ]]
}

@test "mkfs need not write its zeroes, yet no consumer can ever discard" {
  agent_start
  before=$(allocated_mib "$SANDBOX_ROOT"/disk.*)
  orlop create data --size 512Mi --mount "$SANDBOX/data"
  # The log alone has 64 MiB.
  at_least $((before + 40)) "$(allocated_mib "$SANDBOX_ROOT"/disk.*)"
  run ! fstrim "$SANDBOX/data"
  is_allocated "$(image_of data)"
}

@test "neither the reserve nor root's blocks are taken, even by volumes that are made at once" {
  make_pool 1G mkfs.ext4 -q -m 30
  start_with_pool --set plugins.loop.reserve=200Mi
  make_class ext4 fsType=ext4
  run -1 orlop create big --size 600Mi
  says free
  for name in a b c d; do
    jq -n --arg name "$name" '{apiVersion: "v1", kind: "PersistentVolumeClaim",
      metadata: {name: $name}, spec: {storageClassName: "ext4", accessModes: ["ReadWriteOnce"],
      resources: {requests: {storage: "200Mi"}}}}' >"$SANDBOX/$name.json"
    api /api/v1/namespaces/default/persistentvolumeclaims -H 'Content-Type: application/json' \
      --data-binary "@$SANDBOX/$name.json" >/dev/null
  done
  settled() {
    equals "$(orlop get pvc -o json | jq '[.items[] | select(.status.phase == "Bound")] | length')" 2 &&
      has_event ProvisioningFailed "beyond its reserve of 200Mi" &&
      equals "$(find "$POOL" -name '*.img' | wc -l)" 2
  }
  await settled
  at_least "$(df --block-size=1M --output=avail "$POOL" | tail -n 1)" 200
}

@test "a request beyond the pool changes nothing, and a smaller one then succeeds" {
  make_pool 1G
  start_with_pool
  orlop create data --size 300Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data"
  api /api/v1/namespaces/default/persistentvolumeclaims/data -X PATCH \
    -H 'Content-Type: application/merge-patch+json' \
    -d '{"spec": {"resources": {"requests": {"storage": "2Gi"}}}}' >/dev/null
  await progress_says data "free beyond its reserve"
  equals "$(stat -c %s "$(image_of data)")" $((300 * MIB))
  equals "$(allocated_mib "$(image_of data)")" 300
  orlop grow data 600Mi
  at_least "$(size_mib "$SANDBOX/data")" 500
  data_intact "$SANDBOX/data"
}

health_is() {
  equals "$(volume_field "$1" .health.reason)" "$2"
}

# fill_pool MIB: somebody else leaves only so much free.
fill_pool() {
  fallocate --length $(($(df --block-size=1M --output=avail "$POOL" | tail -n 1) - $1))MiB \
    "$SANDBOX/disk/filler"
}

@test "holes that the pool has no room for are reported, and refilled once it has" {
  make_pool 1G
  start_with_pool --set plugins.loop.reserve=200Mi --set health_interval=1s
  orlop create data --size 300Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data"
  image=$(image_of data)
  fill_pool 4
  fallocate --punch-hole --offset 200MiB --length 50MiB "$image"
  run orlop doctor
  says "$image should be preallocated but is thin"
  says "make room in the pool"
  rm "$SANDBOX/disk/filler"
  await is_allocated "$image"
  run orlop doctor
  not says "is thin"
  data_intact "$SANDBOX/data"
}

@test "on a pool that reserves nothing a volume says that it is thin, and its room is still kept" {
  # shellcheck disable=SC2317 # agent_launch calls it
  orlopd() {
    ASAN_OPTIONS+=:verify_asan_link_order=0 LD_PRELOAD=$ORLOP_BUILD/tests/bin/hollow-fallocate.so \
      exec orlopd "$@"
  }
  make_pool 1G
  start_with_pool --set health_interval=1s
  orlop create data --size 500Mi --mount "$SANDBOX/data"
  equals "$(volume_field data .attributes.thin)" true
  run orlop doctor
  says "does not reserve blocks"
  run -1 orlop create more --size 500Mi
  says "free, and the volume needs 500Mi"

  # A new agent counts it too, and does not count it twice against the volume itself.
  agent_stop
  start_with_pool --set health_interval=1s "$(csi_option)"
  run ! csi_create more 500 '{}' mount
  says "that its preallocated volumes lack"
  orlop grow data 800Mi
  fill_pool 20
  await health_is data PoolFull
  rm "$SANDBOX/disk/filler"
  orlop delete pvc data
  orlop create more --size 800Mi
}

@test "blocks that a snapshot of the pool shares count as taken" {
  make_pool 2G mkfs.btrfs -q
  start_with_pool
  orlop create data --size 600Mi --mount "$SANDBOX/data"
  equals "$(volume_field data .attributes.thin)" false
  btrfs subvolume snapshot "$SANDBOX/disk" "$SANDBOX/disk/snapshot"
  run orlop doctor
  says "600Mi of $POOL is held back"
  run -1 orlop create more --size 400Mi
  says "free, and the volume needs 400Mi"
  btrfs subvolume delete "$SANDBOX/disk/snapshot"
  is_unshared() { [[ $(orlop doctor) != *"is held back"* ]]; }
  btrfs filesystem sync "$SANDBOX/disk"
  await is_unshared
  orlop create more --size 400Mi
}

@test "a missing disk is never a new pool, and the pool alone brings its claims back" {
  make_pool 1G
  disk_image=$(losetup --noheadings --output BACK-FILE "$(findmnt -no SOURCE "$SANDBOX/disk")")
  start_with_pool
  orlop create data --size 300Mi --mount "$SANDBOX/data"
  orlop create unused --size 300Mi
  write_data "$SANDBOX/data"
  reboot_under "$SANDBOX"

  # An empty folder of the same name lies beneath the mount point.
  mkdir "$POOL"
  agent_launch --set "plugins.loop.pool_dir=$POOL"
  await progress_says data "is missing"
  run -1 orlop create other --size 300Mi
  says "is missing"
  run -1 orlop doctor
  says "mount its disk"
  agent_kill

  chattr -i "$SANDBOX/data"
  rm -r "$STATE"
  echo "$disk_image $SANDBOX/disk ext4 loop,noauto" >"$SANDBOX_ROOT/fstab"
  # shellcheck disable=SC2016 # the inner shell expands them
  unshare --mount --propagation private bash -c 'mount --bind "$0" /etc/fstab && exec "$@"' \
    "$SANDBOX_ROOT/fstab" orlopd -c /dev/null --state-dir "$STATE" --socket "$ORLOP_SOCKET" \
    --set "plugins.loop.pool_dir=$POOL" >>"$LOG" 2>&1 3>&- &
  AGENT_PID=$!
  await agent_is_up
  run -1 orlop create other --size 300Mi
  says "/etc/fstab lists"
  agent_stop
  rmdir "$POOL"

  start_with_pool
  run -1 orlop create other --size 300Mi
  says "does not exist"
  [[ ! -e $POOL ]]
  mount -o loop "$disk_image" "$SANDBOX/disk"
  orlop recover
  data_intact "$SANDBOX/data"
  orlop mount unused "$SANDBOX/unused"
}

@test "a file is never attached twice, nor removed while a device has it" {
  agent_start
  make_class ext4 fsType=ext4
  orlop create data --class ext4 --size 32Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data"
  image=$(image_of data)
  orlop unmount data
  await equals_output "" loops_under "$SANDBOX"

  # Somebody attaches it by another name.
  ln "$image" "$SANDBOX/alias"
  device=$(losetup --find --show "$SANDBOX/alias")
  orlop mount data "$SANDBOX/data"
  equals "$(loops_under "$SANDBOX")" "$device"
  data_intact "$SANDBOX/data"

  # Against a process that only has it open, the kernel would defer the detach.
  exec {holder}<"$device"
  orlop delete pvc data --no-wait {holder}<&-
  await grep -q "still has $device open" "$LOG"
  await equals_output 0 losetup --noheadings --raw --output AUTOCLEAR "$device"
  [[ -e $image ]]
  exec {holder}<&-
  await nothing_left
}

@test "a pool with large sectors keeps direct I/O, and its volumes mount on any other" {
  truncate -s 1G "$SANDBOX_ROOT/large"
  device=$(losetup --find --show --sector-size 4096 "$SANDBOX_ROOT/large")
  mkfs.ext4 -q "$device"
  mkdir "$SANDBOX/disk"
  mount "$device" "$SANDBOX/disk"
  mkdir "$SANDBOX/disk/pool"
  start_with_pool
  orlop create data --size 300Mi --mount "$SANDBOX/data"
  equals "$(losetup --noheadings --raw --output DIO,LOG-SEC "$(volume_field data .source)")" "1 4096"
  write_data "$SANDBOX/data"
  orlop unmount data
  await equals_output "" loops_under "$POOL"
  agent_stop

  cp -a "$POOL" "$SANDBOX/moved"
  agent_start --set "plugins.loop.pool_dir=$SANDBOX/moved"
  orlop mount data "$SANDBOX/data"
  equals "$(blockdev --getss "$(volume_field data .source)")" 4096
  data_intact "$SANDBOX/data"

  record=$SANDBOX/moved/$(volume_field data .handle).json
  orlop unmount data
  await equals_output "" loops_under "$SANDBOX/moved"
  echo '{"format": 2}' >"$record"
  run -1 orlop mount data "$SANDBOX/data"
  says "newer orlop"
  equals "$(<"$record")" '{"format": 2}'
}

@test "asking whether a device is free leaves no claim with a child that starts meanwhile" {
  test_begin
  truncate -s 16M "$SANDBOX/image"
  claim-race "$(losetup --find --show "$SANDBOX/image")"
}
