#!/usr/bin/env bats
# The dir plugin on a pool without quotas. tests/guest/quota.bats has those.

# shellcheck source=tests/e2e/lib/backends.bash
source "$BATS_TEST_DIRNAME/lib/backends.bash"

end_helper() {
  [[ -z ${HELPER:-} ]] || { kill "$HELPER" && wait "$HELPER"; } || true
  HELPER=
}

teardown() {
  end_helper
  test_end
}

@test "it says that the size is not enforced, and a scan finds the usage" {
  agent_start --set plugins.dir.scan_interval=50ms
  run_example dir
  field_is pvc cache .status.capacity.storage 32Mi
  run -0 orlop describe pvc cache
  says "not enforced"
  run orlop doctor
  says "not enforced"

  # Neither a link nor a second name adds to it.
  write_data "$SANDBOX" 8
  ln -s "$SANDBOX" "$SANDBOX/cache/link"
  mkdir -p "$SANDBOX/cache/a/b"
  write_data "$SANDBOX/cache/a/b" 10
  ln "$SANDBOX/cache/a/b/data" "$SANDBOX/cache/again"
  await equals_output 10 used_mib cache
  head -c 30M /dev/zero >"$SANDBOX/cache/more"
  await equals_output 40 used_mib cache
}

@test "deletion follows no link, crosses no mount, and copes with any depth" {
  agent_start
  make_class dir type=dir
  orlop create data --class dir --size 16Mi --mount "$SANDBOX/data"
  folder=$(volume_field data .source)
  mkdir "$SANDBOX/precious" "$SANDBOX/data/bound" "$SANDBOX/elsewhere"
  write_data "$SANDBOX/precious" 1
  write_data "$SANDBOX/data" 1
  ln -s "$SANDBOX/precious" "$SANDBOX/data/link"
  mkdir -p "$SANDBOX/data/$(printf 'deep/%.0s' {1..1500})"
  orlop unmount data

  # Another mount namespace has the volume, and its first process cannot see that from its root.
  mkfifo "$SANDBOX/gate"
  # shellcheck disable=SC2016 # the inner shell expands them
  unshare --mount --propagation private bash -c \
    'mount --bind "$0" "$1"; read -rt 60 <>"$2" & exec perl -e "chroot shift; wait" "$3"' \
    "$folder" "$SANDBOX/elsewhere" "$SANDBOX/gate" "$SANDBOX/precious" 3>&- &
  holder=$!
  await test "/proc/$holder/root" -ef "$SANDBOX/precious"
  orlop delete pvc data --no-wait
  await grep -q "in the mount namespace of process $(pgrep -P "$holder")" "$LOG"
  data_intact "$folder"

  mount --bind "$SANDBOX/precious" "$folder/bound"
  await grep -q "something is mounted on $folder/bound" "$LOG"
  echo >"$SANDBOX/gate"
  wait "$holder"
  : >"$LOG"
  await grep -qa "something is mounted on $folder/bound" "$LOG"
  data_intact "$folder"

  await umount "$folder/bound"
  await nothing_left
  data_intact "$SANDBOX/precious"
}

@test "it works through CSI, and the pool alone brings a claim back" {
  mkdir "$SANDBOX/pool"
  options=("$(csi_option)" --set "plugins.dir.pool_dir=$SANDBOX/pool")
  agent_start "${options[@]}"
  id=$(csi_create pvc-folder 16 '{"type": "dir"}' mount)
  csi_publish "$id" mount
  write_data "$SANDBOX/pod" 1
  csi_grow "$id" 64
  await equals_output 64 csi_capacity_mib "$id"
  data_intact "$SANDBOX/pod"
  csi_delete "$id"
  nothing_left

  make_class dir type=dir
  orlop create data --class dir --size 20Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data" 1
  reboot_under "$SANDBOX"
  rm -r "$STATE"
  agent_start "${options[@]}"
  orlop recover
  field_is pvc data .status.capacity.storage 20Mi
  data_intact "$SANDBOX/data"
}

# pool_on MKFS...: a pool with a disk of its own, and an agent with the class dir.
pool_on() {
  POOL=$SANDBOX/pool
  truncate -s "${POOL_SIZE:-400M}" "$POOL.disk"
  "$@" "$POOL.disk" >/dev/null
  mkdir "$POOL"
  mount -o loop "$POOL.disk" "$POOL"
  pool_agent_start
  make_class dir type=dir
}

pool_agent_start() {
  agent_start --set "plugins.dir.pool_dir=$POOL"
}

# furnish FOLDER: files of every kind, with all that they can have.
furnish() (
  cd "$1" || return
  write_data . 8
  mkdir -p shared/empty "$(printf 'deep/%.0s' {1..200})"
  echo inherits nothing >shared/plain
  echo odd >$'a\nb \xff'
  echo program >program
  truncate -s 1G sparse
  echo middle | dd of=sparse bs=1M seek=500 conv=notrunc status=none
  ln -s "$SANDBOX/precious" link
  mkfifo pipe
  mknod device c 1 3
  consumer socket socket
  ln data shared/again
  ln -P link shared/link
  chown -h 1000:2000 . program link pipe shared
  chmod 6751 program
  chmod 3770 shared
  chmod 0 shared/empty
  # An ACL that lets the user 1234 read, and the capability to bind low ports.
  local acl=0200000001000700ffffffff02000500d204000004000000ffffffff10000500ffffffff20000000ffffffff
  consumer set data system.posix_acl_access "$acl"
  consumer set shared system.posix_acl_default "$acl"
  consumer set program security.capability 0100000200040000000000000000000000000000
  consumer set . user.note 00ff
  consumer set link trusted.note ""
  chattr +d program
  touch -h -d '2001-02-03 04:05:06.789' link shared sparse .
)

# inventory FOLDER: all that a copy must keep.
inventory() (
  cd "$1" || return
  find . -printf '%p %y %m %U:%G %n %T@ %l\n' | sort
  stat -c '%s %t:%T' sparse device
  sha256sum data program
  dd if=sparse bs=1M skip=500 count=1 status=none | sha256sum
  lsattr program | tr -cd d
  consumer show . data program link shared shared/plain | sort
  [[ data -ef shared/again ]] && (($(allocated_mib sparse) < 4))
)

pool_used_mib() {
  sync -f "$POOL"
  df --block-size=1M --output=used "$POOL" | tail -n 1 | tr -d ' '
}

pool_is_empty() {
  equals "$(find "$POOL" -mindepth 1 -not -name '.orlop-*' -not -name .snapshots -not -name lost+found)" ""
}

# keeps_everything MKFS...: sets COST, the MiB that a snapshot of 8 MiB took, and its DESCRIPTION.
keeps_everything() {
  pool_on "$@"
  contract dir.so "set:pool_dir=$(mktemp -d "$POOL/contract.XXXXXX")" contract:snapshot
  rm -r "$POOL"/contract.*
  orlop create data --class dir --size 32Mi --mount "$SANDBOX/data"
  furnish "$SANDBOX/data"
  inventory "$SANDBOX/data" >"$SANDBOX/wanted"
  COST=$(pool_used_mib)
  orlop snapshot data first
  COST=$(($(pool_used_mib) - COST))
  DESCRIPTION=$(orlop describe snapshot first | tr -s " ")
  grep "copied file by file" <<<"$DESCRIPTION"

  write_data "$SANDBOX/data" 1
  rm -r "$SANDBOX/data/shared"
  touch "$SANDBOX/data/later"
  orlop create copy --from-snapshot first --size 48Mi --mount "$SANDBOX/copy"
  field_is pvc copy .status.capacity.storage 48Mi
  inventory "$SANDBOX/copy" >"$SANDBOX/found"
  diff -a "$SANDBOX/wanted" "$SANDBOX/found"
  orlop revert data first
  inventory "$SANDBOX/data" >"$SANDBOX/found"
  diff -a "$SANDBOX/wanted" "$SANDBOX/found"
  equals "$(api "/orlop/v1/progress?namespace=default&claim=data" | jq -r .state)" Ready

  orlop unmount data
  orlop unmount copy
  orlop delete pvc data copy
  orlop get snapshots -o json | jq -r '.items[].metadata.name' | xargs orlop delete snapshot
  await pool_is_empty
}

@test "a snapshot on ext4 is a full copy, and restore and revert keep all that a file has" {
  keeps_everything mkfs.ext4 -q
  at_least "$COST" 8
  grep -x "Shared space: 0" <<<"$DESCRIPTION"
}

@test "a snapshot on xfs shares its blocks, and keeps all too" {
  keeps_everything mkfs.xfs -q
  ((COST < 4))
  grep -x "Shared space: 8Mi" <<<"$DESCRIPTION"
}

@test "a snapshot on btrfs shares its blocks, and keeps all too" {
  keeps_everything mkfs.btrfs -q
  ((COST < 4))
  grep -x "Shared space: 8Mi" <<<"$DESCRIPTION"
}

@test "a snapshot follows no link and crosses no mount, whatever changes meanwhile" {
  agent_start
  make_class dir type=dir
  orlop create data --class dir --size 16Mi --mount "$SANDBOX/data"
  folder=$(volume_field data .source)
  mkdir "$SANDBOX/precious" "$folder"/{bound,folder}
  echo secret >"$SANDBOX/precious/file"
  echo hidden | tee "$folder"/{bound/file,bound-file,folder/file,file} >/dev/null
  mount --bind "$SANDBOX/precious" "$folder/bound"
  mount --bind "$SANDBOX/precious/file" "$folder/bound-file"
  ln -s "$SANDBOX/precious" "$folder/folder-link"
  ln -s "$SANDBOX/precious/file" "$folder/file-link"
  mkfifo "$folder/pipe"
  consumer swap "$SANDBOX/data"/{folder,folder-link,file,file-link,file,pipe} 3>&- &
  HELPER=$!
  await test -L "$folder/folder"
  for i in {1..8}; do
    orlop snapshot data "busy-$i"
  done
  kill -0 "$HELPER"
  end_helper

  snapshots=$(dirname "$folder")/.snapshots
  run -1 grep -r secret "$snapshots"
  equals "$(cat "$snapshots"/*/files/{bound/file,bound-file} | uniq -c | xargs)" "16 hidden"
  run -1 orlop revert data busy-1
  says "mounted"
  equals "$(cat "$SANDBOX/precious/file")" secret
}

@test "a snapshot that does not fit, or is too deep, is refused and leaves nothing" {
  POOL_SIZE=64M pool_on mkfs.ext4 -q
  orlop create data --class dir --size 32Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data" 30
  run -1 orlop snapshot data large
  says "free beyond its reserve, and a copy of"
  write_data "$SANDBOX/data" 1
  mkdir -p "$SANDBOX/data/$(printf 'deep/%.0s' {1..300})"
  run -1 orlop snapshot data deep
  says "more than 256 levels deep"
  equals "$(ls "$POOL/.snapshots")" ""
  data_intact "$SANDBOX/data"
}

# kill_at FILE COMMAND...: kills the agent in a copy that the file holds up, and restarts it.
kill_at() {
  : >"$SANDBOX/lease"
  consumer lease "$1" >"$SANDBOX/lease" 3>&- &
  HELPER=$!
  await grep -q held "$SANDBOX/lease"
  "${@:2}" 3>&- &
  local command=$!
  await not equals_output "" find "$POOL" -name part
  agent_kill
  end_helper
  pool_agent_start
  wait "$command" || true
}

@test "a kill during a cut, a restore or a revert leaves no part, and the pool brings snapshots back" {
  pool_on mkfs.ext4 -q
  orlop create data --class dir --size 16Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data" 1
  touch "$SANDBOX/data"/{a..z}
  kill_at "$SANDBOX/data/data" orlop snapshot data first
  await field_is snapshot first .status.readyToUse true
  files=$(echo "$POOL"/.snapshots/*/files)

  kill_at "$files/data" orlop create copy --from-snapshot first --mount "$SANDBOX/copy"
  await mountpoint "$SANDBOX/copy"
  diff -r "$SANDBOX/data" "$SANDBOX/copy"

  rm "$SANDBOX/data"/{a..z}
  write_data "$SANDBOX/data" 1
  cp -a "$SANDBOX/data" "$SANDBOX/before"
  kill_at "$files/data" orlop revert data first
  await mountpoint "$SANDBOX/data"
  diff -r "$SANDBOX/before" "$SANDBOX/data"
  equals "$(find "$POOL" -name '.draft-*')" ""

  agent_kill
  umount "$SANDBOX"/{data,copy} "$STATE"/volumes/*/mount
  rm -r "$STATE"
  pool_agent_start
  orlop recover
  orlop revert data first
  diff -r "$SANDBOX/copy" "$SANDBOX/data"
}
