#!/usr/bin/env bats
# Nothing that cannot be undone is done on the word of a record or an object.

# shellcheck source=tests/e2e/lib/common.bash
source "$BATS_TEST_DIRNAME/lib/common.bash"
# shellcheck source=tests/e2e/lib/faults.bash
source "$BATS_TEST_DIRNAME/lib/faults.bash"
# shellcheck source=tests/e2e/lib/trust.bash
source "$BATS_TEST_DIRNAME/lib/trust.bash"

teardown() {
  let_go
  [[ ! -e $SANDBOX_ROOT/first.pid ]] || kill "$(cat "$SANDBOX_ROOT/first.pid")"
  test_end
}

# edit FILE JQ-FILTER
edit() {
  jq "$2" "$1" >"$SANDBOX_ROOT/edited" && cp "$SANDBOX_ROOT/edited" "$1"
}

record_of() {
  echo "$STATE/volumes/$(volume_of "$1")/record.json"
}

@test "a restored record that says 'formatting' formats nothing, even with the pool's record restored too" {
  trust_start
  make_class small fsType=ext4
  fault format.after final
  run ! orlop create data --class small --size 32Mi --mount "$SANDBOX/data"
  image=$(image_of data)
  agent_stop
  state_save "$SANDBOX_ROOT/backup"
  cp "${image%.img}.json" "$SANDBOX_ROOT/backup/pool.json"
  mend
  trust_start
  orlop mount data "$SANDBOX/data"
  write_data "$SANDBOX/data"
  formats=$(calls format)

  for how in mounted rebooted with-the-pools-record; do
    if [[ $how == mounted ]]; then agent_kill; else reboot_host; fi
    state_restore "$SANDBOX_ROOT/backup"
    [[ $how != with-* ]] || cp "$SANDBOX_ROOT/backup/pool.json" "${image%.img}.json"
    trust_start
    await progress_is data .state Ready
    data_intact "$SANDBOX/data"
  done

  # Not even a lost superblock makes it blank.
  reboot_host
  state_restore "$SANDBOX_ROOT/backup"
  edit "${image%.img}.json" '.unused = false'
  dd if=/dev/zero of="$image" bs=1M count=1 conv=notrunc status=none
  trust_start
  await progress_is data '.message | contains("shows no filesystem")' true
  equals "$(calls format)" "$formats"
}

@test "an image that 0.1.0 only created is formatted, and one that it attached is not" {
  trust_start
  make_class small fsType=ext4
  for name in created attached; do
    orlop create "$name" --class small --size 32Mi
    chmod 600 "$(image_of "$name")"
  done
  edit "$POOL/$(volume_of attached).json" '.unused = false'
  fault format.after final
  run ! orlop mount created "$SANDBOX/created"
  agent_stop
  mend
  trust_start
  orlop mount created "$SANDBOX/created"
  equals "$(calls format)" 2
  run ! orlop mount attached "$SANDBOX/attached"
  says "shows no filesystem"
}

@test "a record from before the hand-over, with no claim left, rolls back only what was never used" {
  trust_start
  mounted image
  mounted folder folder
  orlop create unused --class small --size 32Mi
  unused=$(image_of unused)
  reboot_host
  rm -rf "$STATE/plugins/embedded"
  for record in "$STATE"/volumes/*/record.json; do
    edit "$record" '.delivered = false | .used = false | .consumers = []'
  done
  trust_start
  await test ! -e "$unused"
  await eval 'orlop recover --dry-run | grep -c "would be" | grep -qx 2'
  orlop recover
  data_intact "$SANDBOX/image"
  data_intact "$SANDBOX/folder"
}

@test "a restored database does not repeat a deletion that was called off" {
  trust_start
  for way in undelete retain; do
    for part in database both; do
      mounted data
      hold "$SANDBOX/data"
      run ! orlop delete pvc data
      agent_stop
      state_save "$SANDBOX_ROOT/backup-$way-$part"
      trust_start 7<&-
      if [[ $way == undelete ]]; then orlop undelete data; else orlop set data --reclaim retain; fi
      let_go
      reboot_host
      state_restore "$SANDBOX_ROOT/backup-$way-$part" "$part"
      trust_start
      await has_event StorageKept "older than the storage"
      orlop undelete data
      data_intact "$SANDBOX/data"
      orlop set data --reclaim delete
      orlop delete pvc data
      await all_gone
      lose_state
      trust_start
    done
  done
}

@test "a pool is refused to a second agent, in other namespaces too, until the first has ended" {
  trust_start
  mounted data
  mounted folder folder
  orlop unmount data
  orlop unmount folder
  first=$AGENT_PID
  echo "$first" >"$SANDBOX_ROOT/first.pid"
  first_state=$STATE
  STATE=$SANDBOX/second ORLOP_SOCKET=$SANDBOX_ROOT/second.sock
  # shellcheck disable=SC2317 # agent_launch calls it
  orlopd() {
    exec unshare --net --ipc --uts orlopd "$@"
  }
  trust_start
  run ! orlop recover
  says "$POOL is in use by another agent (orlopd with pid $first "
  says "$first_state/plugins/dir"
  run ! orlop create more --size 300Mi
  run ! orlop doctor
  equals "$(orlop get pvc -o name)" ""

  rm "$SANDBOX_ROOT/first.pid"
  kill -KILL "$first" && wait "$first" || true
  orlop recover
  mend_by_remounting data
  mend_by_remounting folder
}

@test "a restarted agent has its pools by the time it is ready, though nothing is mounted" {
  trust_start
  mounted data
  mounted folder folder
  orlop unmount data
  orlop unmount folder
  volume=$(volume_of folder)
  agent_kill
  fault health.before hang "$volume"
  # shellcheck disable=SC2317 # trust_start calls it
  agent_is_up() { api /healthz; }
  trust_start --set health_interval=1h || true
  await progress_is folder .state Checking
  await progress_is data .state Ready
  run ! api /readyz
  mend
  agent_is_up() { api /readyz; }
  await agent_is_up
  first=$AGENT_PID
  echo "$first" >"$SANDBOX_ROOT/first.pid"
  STATE=$SANDBOX/second ORLOP_SOCKET=$SANDBOX_ROOT/second.sock
  trust_start
  run ! orlop recover
  says "$POOL is in use by another agent (orlopd with pid $first "
  says "$POOL-dir is in use by another agent (orlopd with pid $first "
  equals "$(orlop get pvc -o name)" ""
}

@test "a volume whose record needs a newer orlop is set aside alone, and is no orphan" {
  trust_start
  mounted newer
  mounted other
  record=$(record_of newer)
  agent_stop
  edit "$record" '.requires = ["snapshots"]'
  before=$(sha256sum <"$record")
  trust_start
  await progress_is newer .failed true
  progress_is other .state Ready
  run ! orlop doctor
  says "$record"
  run orlop recover
  says "nothing to recover"
  orlop delete pvc newer --no-wait
  await has_event VolumeFailedDelete
  data_intact "$SANDBOX/newer"
  equals "$(sha256sum <"$record")" "$before"
}

@test "a copy of an xfs volume mounts beside its source" {
  trust_start
  mounted source thin 300Mi
  orlop unmount source
  cp "$(image_of source)" "$POOL/twin.img"
  orlop mount source "$SANDBOX/source"
  orlop recover
  orlop mount twin "$SANDBOX/twin"
  write_data "$SANDBOX/twin"
  data_intact "$SANDBOX/source"
  not cmp "$SANDBOX"/{source,twin}/data
}

@test "all that a pool offers can be had: on btrfs, and on xfs with a hole in the image" {
  for mkfs in mkfs.btrfs mkfs.xfs; do
    small_disk "$SANDBOX/disk" 1200M "$mkfs" -q
    POOL=$SANDBOX/disk/pool
    trust_start
    mounted data standard 600Mi
    fallocate --punch-hole --offset 500M --length 2M "$(image_of data)"
    orlop grow data 700Mi
    [[ $mkfs != mkfs.btrfs ]] || orlop grow data max
    data_intact "$SANDBOX/data"
    lose_state
  done
}
