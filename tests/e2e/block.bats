#!/usr/bin/env bats
# The block plugin, on loop devices that stand for disks. tests/guest/disks.bats has SCSI ones.

# shellcheck source=tests/e2e/lib/backends.bash
source "$BATS_TEST_DIRNAME/lib/backends.bash"
load lib/faults

# layout: each partition's start, type and name, which growth must leave alone.
layout() {
  sfdisk --json "$IMAGE" 2>/dev/null | jq -c '.partitiontable | [.id, (.partitions[] | del(.size))]'
}

fingerprint() {
  cksum <"$IMAGE"
}

@test "the last GPT partition grows while mounted, is found under a new name, and is never wiped" {
  agent_start
  new_disk gpt 400M 'label: gpt\n,8M\nname=mine,attrs=RequiredPartition\n'
  before=$(layout)
  EXAMPLE_DEVICE=${DISK}p2 run_example block 1
  write_data "$SANDBOX/disk"
  run -1 orlop grow disk 1Gi
  says "no more than 390Mi: enlarge the disk"
  truncate -s 1G "$IMAGE"
  run_example block 2
  at_least "$(size_mib "$SANDBOX/disk")" 940
  data_intact "$SANDBOX/disk"
  equals "$(layout)" "$before"
  run -0 sfdisk --verify "$IMAGE"
  says "No errors detected"
  grep -q 'start= *18432, size= *798720' "$STATE"/plugins/block/*.sfdisk

  # After a reboot a stranger has its name, and it is late itself.
  reboot_under "$SANDBOX"
  own=$IMAGE
  new_disk stranger 400M 'label: gpt\n,8M\n,\n'
  untouched=$(fingerprint)
  agent_launch
  await progress_says disk "attach its disk"
  equals "$(fingerprint)" "$untouched"
  plug_disk "$own"
  await mountpoint -q "$SANDBOX/disk"
  data_intact "$SANDBOX/disk"

  orlop set disk --reclaim delete
  orlop delete pvc disk
  orlop create again --device "${DISK}p2" --format --mount "$SANDBOX/again"
  data_intact "$SANDBOX/again"
}

@test "MBR partitions grow, a logical one with its extended one, but only the last" {
  agent_start
  new_disk mbr 400M 'label: dos\n,40M,,*\n,,E\n,8M\n,\n'
  printf 'boot code' | dd of="$IMAGE" conv=notrunc status=none
  before=$(layout)
  orlop create first --device "${DISK}p1" --format --fs-type ext4 --mount "$SANDBOX/first"
  orlop create last --device "${DISK}p6" --format --fs-type btrfs --mount "$SANDBOX/last"
  write_data "$SANDBOX/first"
  write_data "$SANDBOX/last"
  truncate -s 1G "$IMAGE"
  orlop grow last 500Mi
  equals "$(size_mib "$SANDBOX/last")" 500

  # The agent died after it had written the table, and before it told the kernel.
  echo ',+' | sfdisk --quiet --no-reread --no-tell-kernel -N 2 "$DISK"
  echo ',700M' | sfdisk --quiet --no-reread --no-tell-kernel -N 6 "$DISK"
  orlop grow last 700Mi
  equals "$(size_mib "$SANDBOX/last")" 700

  run -1 orlop grow first 50Mi
  equals "$(blockdev --getsize64 "${DISK}p1")" $((40 * MIB))
  truncate -s 3T "$IMAGE"
  orlop grow last max
  equals $(($(size_mib "$SANDBOX/last") / 1024)) 2047
  equals "$(layout)" "$before"
  equals "$(head -c 9 "$IMAGE")" "boot code"
  data_intact "$SANDBOX/first"
  data_intact "$SANDBOX/last"
}

@test "whatever may be somebody's data is refused, and left as it was" {
  agent_start
  new_disk one 64M
  refused() {
    local before
    before=$(fingerprint)
    run -1 orlop create disk --device "$DISK" --fs-type ext4 --mount "$SANDBOX/disk" "${@:2}"
    says "$1"
    equals "$(fingerprint)" "$before"
    equals "$(orlop get pv -o json | jq '.items | length')" 0
  }
  # put OFFSET BYTES
  put() {
    printf '%b' "$2" | dd of="$DISK" bs=1 seek="$1" conv=fsync status=none
  }

  refused "--format"
  mkswap -q "$DISK"
  refused swap --format
  fallocate --zero-range --length 64MiB "$DISK"
  put 0 'LUKS\xba\xbe\x00\x01'
  refused crypto_LUKS --format
  fallocate --zero-range --length 64MiB "$DISK"
  put 4096 '\xfc\x4e\x2b\xa9\x01'
  put $((4096 + 144)) '\x08'
  refused linux_raid_member --format
  fallocate --zero-range --length 64MiB "$DISK"
  echo , | sfdisk --quiet --no-reread --no-tell-kernel --label gpt "$DISK"
  refused "partition table" --format
  fallocate --zero-range --length 64MiB "$DISK"
  mkfs.ext4 -q "$DISK"
  mkdir "$SANDBOX/mine"
  mount -r "$DISK" "$SANDBOX/mine"
  refused "in use" --format
  await umount "$SANDBOX/mine"
  dd if=/dev/zero of="$DISK" bs=1M count=1 conv=fsync status=none
  refused "not blank" --format

  DISK=$IMAGE refused "not a block device"
  DISK=$SANDBOX/none refused "No such file"

  # One disk of a stopped mirror, whose metadata is 8 KiB from the end.
  new_disk mirror 64M 'label: dos\n,40M\n'
  put $((64 * MIB - 8192)) '\xfc\x4e\x2b\xa9\x01'
  put $((64 * MIB - 8192 + 144)) '\xf0\xff\x01'
  DISK=${DISK}p1 refused linux_raid_member --format
}

@test "a disk that was written to since it was adopted as blank is not formatted" {
  faulty_start
  # left_alone CLAIM: once it has data that bears no signature.
  left_alone() {
    local before
    echo precious | dd of="$DISK" bs=1M seek=2 conv=fsync status=none
    before=$(fingerprint)
    mend
    run orlop mount "$1" "$SANDBOX/$1"
    await progress_says "$1" "shows no filesystem"
    equals "$(fingerprint)" "$before"
  }
  new_disk idle 32M
  orlop create idle --device "$DISK" --format --fs-type ext4
  left_alone idle
  equals "$(calls format)" 0

  new_disk retried 32M
  fault format.before transient
  orlop create retried --device "$DISK" --format --fs-type ext4 --mount "$SANDBOX/retried" --no-wait
  await called format 1
  left_alone retried
}

@test "a whole disk is followed as it is enlarged, and another filesystem on it is not mounted" {
  agent_start --set plugins.autogrow.follow_interval=1s
  new_disk whole 300M
  mkfs.xfs -q "$DISK"
  ln -s "$DISK" "$SANDBOX/by-id"
  orlop create disk --device "$SANDBOX/by-id" --mount "$SANDBOX/disk"
  rm "$SANDBOX/by-id"
  write_data "$SANDBOX/disk"
  truncate -s 600M "$IMAGE"
  api /api/v1/namespaces/default/persistentvolumeclaims/disk -X PATCH \
    -H 'Content-Type: application/merge-patch+json' \
    -d '{"metadata": {"annotations": {"orlop.io/follow-disk": "true"}}}' >/dev/null
  await field_is pvc disk .status.capacity.storage 600Mi
  at_least "$(size_mib "$SANDBOX/disk")" 500
  data_intact "$SANDBOX/disk"

  orlop unmount disk
  await equals_output no volume_field disk .attached
  mkfs.xfs -qf "$DISK"
  run -1 orlop mount disk "$SANDBOX/disk"
  says "was adopted with"
}

@test "it keeps the volume contract, and works through CSI" {
  new_disk contract 32M 'label: gpt\n,\n'
  truncate -s 128M "$IMAGE"
  run -0 contract block.so mode:raw "existing:${DISK}p1"
  equals "$(grep -c skip <<<"$output")" 16
  at_least "$(blockdev --getsize64 "${DISK}p1")" $((40 * MIB))

  agent_start "$(csi_option)"
  new_disk csi 300M
  orlop create disk --device "$DISK" --format
  id=$(field pv "$(field pvc disk .spec.volumeName)" .spec.csi.volumeHandle)
  csi_publish "$id" mount
  write_data "$SANDBOX/pod"
  truncate -s 600M "$IMAGE"
  csi_grow "$id" 600
  at_least "$(csi_capacity_mib "$id")" 500
  data_intact "$SANDBOX/pod"
  csi_unpublish "$id"
  await equals_output "" mounts_under "$SANDBOX"
}
