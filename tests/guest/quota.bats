#!/usr/bin/env bats
# The dir plugin on pools with project quotas.

load ../e2e/lib/backends

setup() {
  test_begin 1G
}

# write_as_user FILE MIB: ext4 lets root write past a quota.
write_as_user() {
  setpriv --reuid 1000 --regid 1000 --clear-groups fallocate --length "${2}MiB" "$1"
}

# holds_to_quota MKFS...
holds_to_quota() {
  truncate -s 400M "$SANDBOX/pool.disk"
  "$@" "$SANDBOX/pool.disk"
  mkdir "$SANDBOX/pool"
  mount -o loop,prjquota "$SANDBOX/pool.disk" "$SANDBOX/pool"
  contract dir.so "set:pool_dir=$SANDBOX/pool"
  contract dir.so "set:pool_dir=$SANDBOX/pool" contract:snapshot

  agent_start --set "plugins.dir.pool_dir=$SANDBOX/pool"
  make_class dir type=dir
  orlop create data --class dir --size 8Mi --mount "$SANDBOX/data" --owner 1000:1000
  equals "$(volume_field data .sizeEnforced)" true
  run ! write_as_user "$SANDBOX/data/file" 12
  rm "$SANDBOX/data/file"
  orlop grow data 16Mi
  equals "$(size_mib "$SANDBOX/data")" 16
  write_as_user "$SANDBOX/data/file" 15

  orlop set data --limit 24Mi
  await field_is pvc data .status.capacity.storage 24Mi
  write_as_user "$SANDBOX/data/more" 5

  # A snapshot counts against no volume, and a full volume can be reverted.
  orlop create full --class dir --size 8Mi --mount "$SANDBOX/full" --owner 1000:1000
  write_data "$SANDBOX/full" 6
  orlop snapshot full first
  await equals_output 6 used_mib full
  orlop revert full first
  orlop create twin --from-snapshot first --size 12Mi --mount "$SANDBOX/twin"
  data_intact "$SANDBOX/full"
  data_intact "$SANDBOX/twin"
  equals "$(size_mib "$SANDBOX/full") $(size_mib "$SANDBOX/twin")" "8 12"
  run ! write_as_user "$SANDBOX/full/file" 4
  write_as_user "$SANDBOX/twin/file" 4
  run ! write_as_user "$SANDBOX/twin/more" 4

  # A revert brings back a volume that had left its project.
  chattr -p 0 "$SANDBOX/full"
  orlop revert full first
  run ! write_as_user "$SANDBOX/full/file" 4
  orlop unmount full
  orlop unmount twin
  orlop delete pvc full twin
  orlop get snapshots -o json | jq -r '.items[].metadata.name' | xargs orlop delete snapshot

  # A copy is in no project.
  folder=$(volume_field data .source)
  orlop unmount data
  rm "$folder/file"
  cp -a --sparse=never --reflink=never "$folder" "$SANDBOX/pool/copy"
  rm -r "$folder"
  mv "$SANDBOX/pool/copy" "$folder"
  orlop mount data "$SANDBOX/data"
  grep -q "has left the project" "$LOG"
  run orlop doctor
  says "not enforced"
  await equals_output 5 used_mib data
  orlop delete pvc data
  equals "$(ls "$SANDBOX/pool" --ignore lost+found)" ""
}

@test "a project quota on xfs enforces a folder's size, and grows" {
  holds_to_quota mkfs.xfs -q
}

@test "a project quota on ext4 enforces a folder's size, and grows" {
  holds_to_quota mkfs.ext4 -q -O quota,project
}
