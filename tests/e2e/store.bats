#!/usr/bin/env bats
# The embedded store and the node's records: on a disk that fills, damaged, and from a newer release.

load lib/common

setup() {
  test_begin 64M
}

# classes FIRST LAST: applies some large ones.
classes() {
  seq "$1" "$2" | jq -s '{apiVersion: "v1", kind: "List", items: map({kind: "StorageClass",
    apiVersion: "storage.k8s.io/v1", provisioner: "csi.orlop.io", parameters: {type: "dir"},
    metadata: {name: "class-\(.)", annotations: {note: ("x" * 50000)}}})}' | orlop apply -f -
}

@test "with its disk full it refuses writes, keeps reading, starts, and recovers by itself" {
  agent_start
  classes 1 1
  run ! dd if=/dev/zero of="$SANDBOX/filler" bs=4k conv=fsync
  run -1 classes 2 2
  says "no space is left on the disk that holds $STATE"
  run -1 orlop get sc class-2
  run -1 orlop doctor
  says "free some space"

  agent_kill
  agent_start
  orlop get sc class-1
  run -1 classes 2 2

  rm "$SANDBOX/filler"
  sync -f "$SANDBOX"
  run -0 classes 2 2
  says created
  run orlop doctor
  says "the database is in order"
}

@test "a damaged database stops the start, and the advice works" {
  local folder=$STATE/plugins/embedded
  agent_start
  agent_stop
  dd if=/dev/urandom of="$folder/objects.db" bs=4k seek=2 count=2 conv=notrunc status=none
  cp "$folder/objects.db" "$SANDBOX/damaged"
  run -1 orlopd -c /dev/null --state-dir "$STATE" --socket "$ORLOP_SOCKET"
  says "mv $folder $folder.damaged"
  cmp "$folder/objects.db" "$SANDBOX/damaged"

  mv "$folder" "$folder.damaged"
  agent_start
  orlop get sc standard
}

# fill_disk FOLDER: to the last block. What was freed a moment ago comes back late, so twice.
fill_disk() {
  local size
  for size in 1M 4k 512 4k; do
    dd if=/dev/zero of="$1/filler" bs=$size oflag=append conv=notrunc status=none 2>/dev/null || true
    sync -f "$1"
  done
}

# on_disk MKFS...: an agent whose state and pool share a new disk, with the volumes a, b and c.
on_disk() {
  small_disk "$SANDBOX/disk" 320M "$@"
  STATE=$SANDBOX/disk/state
  agent_start
  make_class small fsType=ext4
  for name in a b c; do
    orlop create $name --class small --size 16Mi --mount "$SANDBOX/$name"
  done
}

deletes_when_full() {
  on_disk "$@"
  write_data "$SANDBOX/c"
  fill_disk "$SANDBOX/disk"
  orlop unmount a
  not mountpoint -q "$SANDBOX/a"
  fill_disk "$SANDBOX/disk"
  orlop delete pvc a

  # Other writes fail, and leave the spare space alone.
  fill_disk "$SANDBOX/disk"
  local spare=$STATE/plugins/embedded/spare before
  before=$(stat -c %s "$spare")
  run -1 classes 1 40
  (($(stat -c %s "$spare") >= before))

  agent_stop
  fill_disk "$SANDBOX/disk"
  agent_start
  fill_disk "$SANDBOX/disk"
  orlop delete pvc b
  equals "$(find "$STATE" -name '*.img' | wc -l)" 1
  data_intact "$SANDBOX/c"
}

@test "volumes are unmounted and deleted on a full ext4" {
  deletes_when_full mkfs.ext4 -q -b 4096 -m 0
}

@test "volumes are unmounted and deleted on a full xfs" {
  deletes_when_full mkfs.xfs -q
}

@test "volumes are unmounted and deleted on a full btrfs" {
  grep -qw btrfs /proc/filesystems || skip "needs btrfs"
  deletes_when_full mkfs.btrfs -q
}

@test "volumes are deleted while a writer keeps the disk full" {
  on_disk mkfs.xfs -q
  fill_disk "$SANDBOX/disk"
  touch "$SANDBOX/writing"
  while [[ -e $SANDBOX/writing ]]; do
    cat /dev/zero >>"$SANDBOX/disk/filler" || true
  done 2>/dev/null 3>&- &
  writer=$!
  run orlop delete pvc a b c
  rm "$SANDBOX/writing"
  wait "$writer"
  equals "$status: $(find "$STATE" -name '*.img')" "0: "
}

# record_of CLAIM
record_of() {
  echo "$STATE/volumes/$(field pvc "$1" .spec.volumeName)/record.json"
}

@test "a record's unknown fields are saved again" {
  agent_start
  make_class plain type=dir
  orlop create data --class plain --size 1Mi --mount "$SANDBOX/data"
  record=$(record_of data)
  agent_stop
  jq '.later = {a: [1]} | .consumers[0].later = 2' "$record" >"$SANDBOX/edited"
  cp "$SANDBOX/edited" "$record"
  agent_start
  orlop grow data 2Mi
  equals "$(jq -c '[.bytes, .later, .consumers[0].later]' "$record")" '[2097152,{"a":[1]},2]'
}

@test "a volume whose record cannot be used is set aside alone" {
  agent_start
  make_class plain type=dir
  orlop create sound --class plain --size 1Mi
  record=$(record_of sound)
  agent_stop
  pushd "$STATE/volumes"
  mkdir newer needy moving unreadable
  jq '.id = "newer" | .version = 2' "$record" >newer/record.json
  jq '.id = "needy" | .requires = ["keys"]' "$record" >needy/record.json
  jq '.id = "moving" | .phase = "moving"' "$record" >moving/record.json
  truncate -s 17M unreadable/record.json
  sha256sum {newer,needy,moving,unreadable}/record.json >"$SANDBOX/sums"
  popd

  agent_start
  orlop mount sound "$SANDBOX/sound"
  run -0 grep 'set aside untouched' "$LOG"
  says "newer/record.json: it has format 2"
  says 'needy/record.json: it requires ["keys"]'
  says 'moving/record.json: its phase is "moving"'
  says "unreadable/record.json: File too large"
  agent_stop
  (cd "$STATE/volumes" && sha256sum --check "$SANDBOX/sums")
  equals "$(find "$STATE" -name '*.damaged')" ""
}
