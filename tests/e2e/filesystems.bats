#!/usr/bin/env bats
# xfs, ext and btrfs on loop volumes.

# shellcheck source=tests/e2e/lib/backends.bash
source "$BATS_TEST_DIRNAME/lib/backends.bash"

image_of() {
  echo "$STATE/plugins/loop/pool/$(volume_field "$1" .handle).img"
}

# take_offline CLAIM: returns once its file may be tampered with.
take_offline() {
  orlop unmount "$1"
  await equals_output no volume_field "$1" .attached
}

# remount_after DEBUGFS-COMMAND: on the ext claim "data".
remount_after() {
  take_offline data
  debugfs -w -R "$1" "$(image_of data)"
  orlop mount data "$SANDBOX/data"
}

# superblock CLAIM FIELD, for ext.
superblock() {
  dumpe2fs -h "$(image_of "$1")" 2>/dev/null | sed -n "s/^$2: *//p"
}

@test "each starts at its minimum, grows with its data, and is never formatted a second time" {
  agent_start
  for spec in xfs:300Mi btrfs:256Mi ext4:32Mi; do
    name=${spec%:*}
    make_class "$name" "fsType=$name" thin=true
    orlop create "$name" --class "$name" --size 1Mi --mount "$SANDBOX/$name"
    field_is pvc "$name" .status.capacity.storage "${spec#*:}"
    equals "$(findmnt -no FSTYPE "$SANDBOX/$name")" "$name"
    write_data "$SANDBOX/$name"

    [[ $name != ext4 ]] || take_offline "$name"
    orlop grow "$name" 1Gi
    [[ $name != ext4 ]] || orlop mount "$name" "$SANDBOX/$name"
    at_least "$(size_mib "$SANDBOX/$name")" 940
    data_intact "$SANDBOX/$name"

    take_offline "$name"
    image=$(image_of "$name")
    head -c 128K "$image" >"$SANDBOX/head"
    dd if=/dev/zero of="$image" bs=128K count=1 conv=notrunc status=none
    run -1 orlop mount "$name" "$SANDBOX/$name"
    says "is not formatted"
    take_offline "$name"
    dd if="$SANDBOX/head" of="$image" conv=notrunc status=none
    orlop mount "$name" "$SANDBOX/$name"
    data_intact "$SANDBOX/$name"
  done
}

@test "ext4 that may not grow while mounted says why, stays usable, and grows at the next mount" {
  # shellcheck disable=SC2317 # agent_launch calls it
  orlopd() { exec setpriv --bounding-set -sys_resource orlopd "$@"; }
  agent_start
  make_class ext4 fsType=ext4
  orlop create data --class ext4 --size 64Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data"
  orlop grow data 128Mi --no-wait
  await progress_says data CAP_SYS_RESOURCE
  field_is pvc data .status.capacity.storage 64Mi
  touch "$SANDBOX/data/still-writable"
  run orlop doctor
  says CAP_SYS_RESOURCE

  # Recorded errors need no person either, where e2fsck can settle them.
  take_offline data
  debugfs -w -R 'ssv state 2' "$(image_of data)"
  orlop mount data "$SANDBOX/data"
  await field_is pvc data .status.capacity.storage 128Mi
  at_least "$(size_mib "$SANDBOX/data")" 110
  data_intact "$SANDBOX/data"

  take_offline data
  debugfs -w -R 'clri <2>' "$(image_of data)"
  debugfs -w -R 'ssv state 2' "$(image_of data)"
  run -1 orlop mount data "$SANDBOX/data"
  says 'run "e2fsck -f'
}

@test "the geometry suits the limit, with a warning where it cannot" {
  agent_start --set plugins.loop.overcommit=100
  make_class xfs thin=true
  make_class ext4 fsType=ext4 thin=true
  orlop create xfs --class xfs --size 512Mi --limit 100Gi --mount "$SANDBOX/xfs"
  orlop grow xfs 100Gi
  at_least 256 "$(xfs_info "$SANDBOX/xfs" | sed -n 's/.*agcount=\([0-9]*\).*/\1/p')"
  not has_event_saying "allocation groups"
  orlop create tiny --class xfs --size 300Mi --limit 3Ti
  await has_event_saying "allocation groups"

  orlop create ext4 --class ext4 --size 32Mi --limit 320Gi --mount "$SANDBOX/ext4"
  await has_event_saying journal
  equals "$(superblock ext4 'Block size')" 4096
  equals "$(superblock ext4 'Inodes per group')" 8192
  [[ $(superblock ext4 'Filesystem features') == *meta_bg* ]]
  write_data "$SANDBOX/ext4"
  take_offline ext4
  orlop grow ext4 320Gi
  orlop mount ext4 "$SANDBOX/ext4"
  at_least "$(size_mib "$SANDBOX/ext4")" 320000
  data_intact "$SANDBOX/ext4"
  take_offline ext4
  e2fsck -fn "$(image_of ext4)"
}

has_event_saying() {
  api /api/v1/events | jq -e --arg part "$1" 'any(.items[]; .message | contains($part))'
}

@test "mkfs heeds the kernel's age and the user's options" {
  # shellcheck disable=SC2317 # agent_launch calls it
  orlopd() { exec setarch --uname-2.6 orlopd "$@"; }
  agent_start
  make_class xfs thin=true "mkfsOptions=-m inobtcount=1 -d agcount=3 -i maxpct=11"
  make_class ext4 fsType=ext4 "mkfsOptions=-E root_owner=7:8 -m 2 -L mine"
  orlop create xfs --class xfs --size 300Mi --mount "$SANDBOX/xfs"
  run -0 xfs_info "$SANDBOX/xfs"
  says "bigtime=0 inobtcount=1"
  says agcount=3
  orlop grow xfs 400Mi
  run -0 xfs_info "$SANDBOX/xfs"
  says imaxpct=11
  orlop create ext4 --class ext4 --size 64Mi --mount "$SANDBOX/ext4"
  equals "$(stat -c %u:%g "$SANDBOX/ext4")" 7:8
  equals "$(superblock ext4 'Filesystem volume name')" mine
  equals "$(allocated_mib "$(image_of ext4)")" 64

  make_class mistaken fsType=ext4 "mkfsOptions=-E nonsense"
  run -1 orlop create mistaken --class mistaken --size 32Mi --mount "$SANDBOX/mistaken"
  says "Bad option(s) specified: nonsense"
}

@test "an xfs has the same log and groups however many CPUs there are" {
  # A mkfs that knows "concurrency" goes by the CPUs only on a solid-state disk. This one does so
  # on any, as if there were 128. An older one is asked as it is.
  mkdir "$SANDBOX/bin"
  if [[ $(mkfs.xfs 2>&1) == *concurrency* ]]; then
    cat >"$SANDBOX/bin/mkfs.xfs" <<END
#!/bin/bash
[[ \$* =~ -l\ (concurrency|size) ]] || set -- -l concurrency=128 "\$@"
[[ \$* =~ -d\ (concurrency|agsize) ]] || set -- -d concurrency=128 "\$@"
exec $(command -v mkfs.xfs) "\$@"
END
    chmod +x "$SANDBOX/bin/mkfs.xfs"
  fi
  PATH=$SANDBOX/bin:$PATH agent_start --set plugins.loop.overcommit=100
  make_class xfs thin=true
  make_class log thin=true "mkfsOptions=-l size=80m"
  orlop create small --class xfs --size 1Gi --mount "$SANDBOX/small"
  at_least "$(size_mib "$SANDBOX/small")" 950
  orlop create large --class log --size 64Gi --mount "$SANDBOX/large"
  run -0 xfs_info "$SANDBOX/large"
  says "agcount=4,"
  says blocks=20480
}

@test "an ext4 that is too new for e2fsck is mounted, and not called damaged" {
  agent_start
  make_class ext4 fsType=ext4
  orlop create data --class ext4 --size 64Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data"
  take_offline data
  # A compatible feature that nothing knows yet.
  debugfs -w -R 'feature FEATURE_C20' "$(image_of data)"
  run -12 e2fsck -p "$(image_of data)"
  orlop mount data "$SANDBOX/data"
  data_intact "$SANDBOX/data"
  take_offline data
  orlop grow data 128Mi --no-wait
  orlop mount data "$SANDBOX/data"
  await grep -q "upgrade e2fsprogs" "$LOG"
}

@test "a btrfs that runs out of metadata grows" {
  agent_start
  make_class btrfs fsType=btrfs thin=true growThreshold=50%
  orlop create data --class btrfs --size 256Mi --mount "$SANDBOX/data"
  # Small files live in the metadata, which can get no more once data has a share of every chunk.
  head -c 10M /dev/zero | split --bytes 2000 --suffix-length 4 - "$SANDBOX/data/"
  for number in $(seq 43); do fallocate --length 4MiB "$SANDBOX/data/large$number"; done
  rm "$SANDBOX"/data/large*[02-9]
  sync -f "$SANDBOX/data"
  at_least "$(df --block-size=1M --output=avail "$SANDBOX/data" | tail -n 1)" 140
  orlop set data --limit 1Gi
  await has_event AutoGrow
}

@test "an ext4 volume starts empty and stays so, but keeps a lost+found that is of use" {
  agent_start
  make_class ext4 fsType=ext4
  orlop create data --class ext4 --size 64Mi --mount "$SANDBOX/data"
  equals "$(ls -A "$SANDBOX/data")" ""

  # Growth and a recorded error each bring a full check.
  take_offline data
  orlop grow data 128Mi
  orlop mount data "$SANDBOX/data"
  equals "$(ls -A "$SANDBOX/data")" ""
  remount_after 'ssv state 2'
  equals "$(ls -A "$SANDBOX/data")" ""
  take_offline data
  e2fsck -fn "$(image_of data)" >"$SANDBOX/check" || true
  not grep -i 'wrong\|differences\|should be' "$SANDBOX/check"

  orlop mount data "$SANDBOX/data"
  mkdir "$SANDBOX/data/lost+found"
  remount_after 'ssv state 2'
  rmdir "$SANDBOX/data/lost+found"

  # A file that has lost its name is put there, by a person if e2fsck wants one.
  echo precious >"$SANDBOX/data/file"
  take_offline data
  debugfs -w -R 'unlink file' "$(image_of data)"
  run -1 e2fsck -fy "$(image_of data)"
  remount_after 'ssv state 2'
  equals "$(cat "$SANDBOX/data/lost+found/"*)" precious
}
