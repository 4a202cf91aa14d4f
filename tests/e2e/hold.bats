#!/usr/bin/env bats
# Writers that wait for a growth. The faults are in hold-faults.bats.

load lib/common
load lib/jobs
load lib/hold

setup() {
  kernel_holds || skip "needs Linux 6.14"
  test_begin 8G
  faulty_start
}

teardown() {
  cd /
  jobs_end
}

# outlasts_every_writer FILESYSTEM
outlasts_every_writer() {
  make_held one "$1" 100Gi
  fallocate -l 1G "$SANDBOX/one/file"
  is_tight one 1024
  equals "$(claim_metric holds_total one)" 1
  has_event AutoGrow 'writers are waiting for 1Gi'

  make_held two "$1" 100Gi
  eight_writers "$SANDBOX/two" 800
  # What xfs reserves ahead of eight files varies, unless allocsize bounds it.
  [[ $1 == xfs ]] || is_tight two 800
  fill check "$SANDBOX/two/file8" 100Mi

  make_held many "$1" 100Gi
  small_files "$SANDBOX/many" 100
  is_tight many 200

  make_held three "$1" 100Gi
  seq 8 | xargs -P 8 -I {} fallocate -l 200M "$SANDBOX/three/file{}"
  is_tight three 1600
}

@test "on xfs, a large allocation and many writers all fit, and the volume ends tight" {
  outlasts_every_writer xfs
}

@test "with allocsize, eight writers leave xfs tight too" {
  orlop apply -f - <<<'{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass",
    "metadata": {"name": "steady"}, "provisioner": "csi.orlop.io", "allowVolumeExpansion": true,
    "mountOptions": ["allocsize=1m"]}'
  orlop create data --class steady --size 1Mi --limit 100Gi --hold on --mount "$SANDBOX/data"
  eight_writers "$SANDBOX/data" 800
  is_tight data 800
}

@test "on btrfs, a large allocation and many writers all fit, and the volume ends tight" {
  outlasts_every_writer btrfs
}

@test "a fast writer waits for slow growths, as do floods of small and of empty files" {
  fault expand.before slow
  make_held fast xfs 100Gi && make_held small btrfs 100Gi && make_held empty xfs 100Gi
  fill bytes "$SANDBOX/fast/file" 500Mi &
  local jobs=($!)
  small_files "$SANDBOX/small" 150 &
  jobs+=($!)
  empty_files "$SANDBOX/empty" 200000
  wait "${jobs[0]}" && wait "${jobs[1]}"
  fill check "$SANDBOX/fast/file" 500Mi
  (($(claim_metric holds_total fast) > 0))
  [[ $(claim_metric held_seconds_total fast) != 0 ]]
}

@test "copies by the kernel and large writes are held; reads, mappings and holes grow nothing" {
  make_held data xfs 100Gi
  cd "$SANDBOX/data"
  head -c 1M /dev/urandom >small
  truncate -s 50G sparse
  xfs_io -r -c 'mmap -r 0 50g' sparse
  dd if=small of=/dev/null bs=1G
  fallocate --punch-hole -l 40G sparse
  cp --reflink=always sparse twin
  xfs_io -f -c 'sendfile -i small 0 1900m' sent
  equals "$(volume_mib data)" 300

  dd if=/dev/zero of=whole bs=400M count=1
  fallocate -l 400M whole
  truncate -s 400M "$SANDBOX/outside"
  xfs_io -f -c "sendfile -i $SANDBOX/outside" sent
  equals "$(stat -c %s sent)" $((400 << 20))
}

@test "a Job's first allocation is held, by the class's parameter" {
  make_class held growLimit=10Gi growHold=on
  orlop create data --class held --size 300Mi
  make_job big 'fallocate -l 1G /mnt/file' 'claim("data"; "/mnt")'
  await ending big
  [[ $(ending big) == Complete* ]]
}

@test "what cannot fit the limit or the pool fails at once, and grows nothing" {
  agent_stop
  faulty_start --set plugins.autogrow.hold_deadline=1h
  make_held capped xfs 600Mi && make_held free xfs 1Ti
  for name in capped free; do
    run -1 timeout 60 fallocate -l 100G "$SANDBOX/$name/file"
    says 'No space left'
    rm "$SANDBOX/$name/file"
  done
  (($(volume_mib free) < 1024))
  run -3 timeout 60 fill bytes "$SANDBOX/capped/file" 1Gi
  equals "$(volume_mib capped)" 600
  await has_event GrowthLimitReached

  orlop set capped --limit 2Gi
  await at_least_mib capped 601
  fallocate -l 700M "$SANDBOX/capped/more"
}

at_least_mib() {
  (($(volume_mib "$1") >= $2))
}

@test "a writer that fills the pool gets its error at once" {
  agent_stop
  small_disk "$SANDBOX/disk" 900M && mkdir "$SANDBOX/disk/pool"
  faulty_start --set plugins.autogrow.hold_deadline=1h --set "plugins.loop.pool_dir=$SANDBOX/disk/pool"
  make_held data xfs 100Gi
  run -3 timeout 60 fill bytes "$SANDBOX/data/file" 2Gi
  await has_event GrowthPoolExhausted
  (($(stat -c %s "$SANDBOX/data/file") > 600 << 20))
}

@test "snapshots and unmounts go ahead under a held writer, and holding keeps no mount busy" {
  make_held data xfs 100Gi
  fill bytes "$SANDBOX/data/file" 600Mi 300Mi &
  writer=$!
  orlop snapshot data first
  wait "$writer"
  for _ in 1 2 3; do
    dd if=/dev/zero of="$SANDBOX/data/file" bs=8M count=3 conv=notrunc
    orlop unmount data
    orlop mount data "$SANDBOX/data"
  done
  orlop revert data first --discard
  fallocate -l 1G "$SANDBOX/data/more"
  equals "$(claim_metric hold_timeouts_total data)" 0
  orlop unmount data
  await not pgrep -f "orlop-gate $STATE"
}

@test "a writer that the gate cannot see makes the volume grow ahead of it again" {
  make_held data xfs 100Gi
  truncate -s 900M "$SANDBOX/data/file"
  fill mapped "$SANDBOX/data/file" 900Mi 200Mi
  has_event AutoGrow 'it would be full in'
}

@test "create and set take --hold, --threshold and --step, and name mistakes" {
  orlop create data --size 1Gi --limit 10Gi --threshold 90% --step 1Gi --mount "$SANDBOX/data"
  run -0 orlop set data --hold ON --threshold 1500Mi
  says 'files that are open now'
  await field_is pvc data .status.capacity.storage 2Gi
  equals "$(claim_metric holding data)" 1
  run orlop doctor
  says 'volumes that hold their writers: 1'
  run orlop describe pvc data
  [[ $output =~ Threshold:\ +1500Mi ]]

  run -1 orlop set data --hold maybe
  says '"maybe" is neither "on" nor "off"'
  run -1 orlop set data --threshold 10%
  says 'write 90%'
  run -1 orlop set data --step 5
  says 'write a percentage'
  orlop set data --hold default --step default
  field_is pvc data '.metadata.annotations | has("orlop.io/grow-step")' false
  await not pgrep -f "orlop-gate $STATE"
  run -0 orlop create other --size 300Mi --hold on
  says 'no effect without a limit'
}

@test "a filesystem that cannot grow while mounted is named at once, and holds nobody" {
  agent_stop
  # shellcheck disable=SC2317 # agent_launch calls it
  orlopd() {
    exec setpriv --bounding-set -sys_resource orlopd "$@"
  }
  agent_start
  run -0 make_held data ext4 1Gi
  says 'will not grow by itself while in use: ext4 cannot grow while mounted'
  await has_event HoldingUnavailable CAP_SYS_RESOURCE
  equals "$(claim_metric holding data)" 0
  run -0 orlop set data --limit 2Gi
  says 'will not grow by itself while in use'
}
