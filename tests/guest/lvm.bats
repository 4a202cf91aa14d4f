#!/usr/bin/env bats
# The lvm plugin. Each run of lvm takes a tenth of a second here, so the tests are few and long.
# As in a DaemonSet, udev runs on the host, and the plugin has an IPC namespace of its own.

load ../e2e/lib/backends
load ../e2e/lib/faults
load lvm

teardown_file() {
  udev_stop
}

setup() {
  udev_start
  lvm_begin
}

teardown() {
  lvm_end
}

@test "a thick volume is rounded, follows an enlarged disk, grows by itself and is recovered" {
  lvcreate -qq --name foreign --size 4M vg0
  start
  run_example lvm
  field_is pvc db .status.capacity.storage 99Mi
  equals "$(volume_field db .bytes)" $((100 * MIB))
  write_data "$SANDBOX/db" 1
  orlop grow db 100Mi
  run -1 orlop grow db 240Mi
  says "92Mi"

  truncate -s 300M "$IMAGE"
  fallocate --length 80MiB "$SANDBOX/db/filler"
  orlop set db --limit 240Mi
  await has_event AutoGrow
  orlop grow db 240Mi
  at_least "$(size_mib "$SANDBOX/db")" 220

  agent_kill
  unmount_all
  vgchange -qq --activate n vg0
  rm -r "$STATE"
  start
  run -22 api /orlop/v1/inspect -d '{"handle": "foreign", "parameters": {"type": "lvm"}}'
  says "lacks the tag"
  orlop recover
  data_intact "$SANDBOX/db"
  orlop set db --reclaim delete
  orlop delete pvc db
  equals "$(volumes)" foreign
}

@test "a thin pool is not overrun" {
  lvcreate -qq --thinpool pool --size 64M vg0
  start --set plugins.lvm.full_percent=25
  make_class thin type=lvm thin=true fsType=ext4
  # A pool's first volume can take a second try: see the plugin's README.
  orlop create data --class thin --size 40Mi --mount "$SANDBOX/data" --no-wait
  AWAIT_SECONDS=180 await progress_is data .state Ready
  run -1 orlop grow data 80Mi
  says 24Mi
  orlop grow data 48Mi
  head -c 16M /dev/zero >"$SANDBOX/data/file"
  sync "$SANDBOX/data/file"
  request data 52Mi
  await progress_says data "data is nearly full"
  await progress_is data .volume.health.reason PoolFull
  lvchange -qq --zero n vg0/pool
  run -1 orlop create more --class thin --size 4Mi
  says "does not zero"
}

@test "a thin pool is shown beside its group, gets freed space back, and bounds automatic growth" {
  lvcreate -qq --thinpool pool --size 96M vg0
  start --set plugins.lvm.overcommit=10 --set pool_interval=5s
  make_class thin type=lvm thin=true fsType=ext4
  orlop create data --class thin --size 64Mi --mount "$SANDBOX/data" --no-wait
  AWAIT_SECONDS=180 await progress_is data .state Ready
  write_data "$SANDBOX/data" 1
  head -c 40M /dev/zero >"$SANDBOX/data/file"
  sync "$SANDBOX/data/file"
  modprobe dm-snapshot
  orlop snapshot data first
  # On a busy machine, the guest's lvm can take longer than the agent waits for a pool.
  thin_pool_has() { field_is pool lvm.pool ".status | .problem == null and $1" true; }
  await thin_pool_has ".sizeBytes == 96 * $MIB and .promisedBytes == 64 * $MIB and
    .usedBytes > 40 * $MIB and .freeBytes < 47 * $MIB and (.volumeSnapshots | length) == 1"
  await field_is pool lvm '.status | "\(.location) \(.volumes) \(.volumeSnapshots)"' "volume group vg0 [] []"
  orlop delete snapshot first

  # Overcommit would allow 960Mi. The pool can hold 90% of 96Mi.
  orlop set data --limit 900Mi
  fallocate -l 8M "$SANDBOX/data/more"
  AWAIT_SECONDS=180 await progress_is data ".volume.bytes > 64 * $MIB and .state == \"Ready\"" true
  progress_is data ".volume.bytes <= 88 * $MIB" true

  rm "$SANDBOX/data/file"
  sync -f "$SANDBOX/data"
  AWAIT_SECONDS=180 await thin_pool_has ".usedBytes < 20 * $MIB"
  data_intact "$SANDBOX/data"
}

# survive COMMAND...: repeats it for as long as the agent dies of it.
survive() {
  until "$@" && api /healthz; do
    not api /healthz || return
    agent_kill
    PATH=$SANDBOX/bin:$PATH start || true
  done
}

ask_to_delete() {
  orlop delete pvc data --no-wait || not api /api/v1/namespaces/default/persistentvolumeclaims/data
}

gone_or_dead() {
  [[ $(api /api/v1/persistentvolumes) != *pvc-* ]]
}

@test "killed after every change that it makes, the agent loses and leaks nothing" {
  mkdir "$SANDBOX/bin"
  cat >"$SANDBOX/bin/lvm" <<END
#!/bin/sh
case \$1 in lvs | vgs | pvs) exec $(command -v lvm) "\$@" ;; esac
$(command -v lvm) "\$@"
echo "\$1" >>"$SANDBOX/kills"
kill -KILL \$PPID
END
  chmod +x "$SANDBOX/bin/lvm"
  PATH=$SANDBOX/bin:$PATH start
  make_class lvm type=lvm fsType=ext4
  orlop create data --class lvm --size 32Mi --no-wait
  survive orlop mount data "$SANDBOX/data"
  write_data "$SANDBOX/data" 1
  survive orlop grow data 64Mi
  at_least "$(size_mib "$SANDBOX/data")" 50
  data_intact "$SANDBOX/data"
  survive ask_to_delete
  survive await gone_or_dead
  equals "$(volumes)" ""
  # How often the tags were brought up to date depends on when it died.
  equals "$(uniq "$SANDBOX/kills" | xargs)" "lvcreate lvchange lvextend lvchange lvremove"
}

# On a busy machine, the guest's checks can take longer than doctor waits.
doctor_says() {
  run orlop doctor
  says "$1"
}

@test "an operator's snapshot and shrunk physical volume are left alone" {
  unset -f orlopd # as on a host
  pvresize -qq --yes --setphysicalvolumesize 101M "$DISK"
  start
  make_class lvm type=lvm fsType=ext4
  orlop create data --class lvm --size 32Mi
  await doctor_says "164Mi free of 196Mi"
  run -1 orlop grow data 300Mi
  equals "$(vgs --noheadings --options vg_extent_count vg0 | xargs)" 25

  modprobe dm-snapshot
  lvcreate -qq --snapshot --name backup --size 4M "vg0/$(volumes)"
  orlop delete pvc data --no-wait
  await grep -q "would also remove backup" "$LOG"
  lvremove -qq --yes vg0/backup
  await equals_output "" volumes
}

@test "an adopted volume grows within its own thin pool, and if raw shows no former data" {
  lvcreate -qq --name former --size 16M vg0
  yes secret | head -c 16M | dd of=/dev/vg0/former bs=1M conv=fsync status=none
  lvremove -qq --yes vg0/former
  lvcreate -qq --name thick --size 8M --addtag orlop vg0
  lvcreate -qq --thinpool other --size 16M vg0
  lvcreate -qq --thinpool other --name thin --virtualsize 8M --addtag orlop vg0
  start "$(csi_option)"
  for name in thick thin; do
    static_volume "$name" lvm "$name" Block
    await equals_output $((8 * MIB)) volume_field "$name" .bytes
  done
  run ! csi_with ControllerExpandVolume \
    "\"volume_id\": \"thin\", \"capacity_range\": {\"required_bytes\": $((32 * MIB))}"
  says "thin pool other has 8Mi free"

  csi_publish thick block
  csi_grow thick 16
  cmp --ignore-initial $((8 * MIB)):0 "$SANDBOX/pod" <(head -c $((8 * MIB)) /dev/zero)
  udevadm settle
  [[ -L /dev/mapper/vg0-thick && -b /dev/vg0/thick ]] # as udev made them
  csi_unpublish thick
}

health_is() {
  progress_is "$1" .volume.health.reason "$2"
}

@test "the tags have the last word, and volumes that change behind the agent's back say so" {
  start --set health_interval=1s
  make_class thick type=lvm fsType=ext4
  orlop create data --class thick --size 32Mi --mount "$SANDBOX/first"
  write_data "$SANDBOX/first" 1
  volume=$(field pvc data .spec.volumeName)
  orlop unmount data
  lvrename -qq vg0 "$volume" away
  await health_is data StorageGone
  lvrename -qq vg0 away "$volume"
  orlop mount data "$SANDBOX/last"

  # A record from before the first mount.
  agent_kill
  unmount_all
  record=$STATE/volumes/$volume/record.json
  jq '.format = "formatting"' "$record" >"$SANDBOX/old" && cp "$SANDBOX/old" "$record"
  start
  data_intact "$SANDBOX/last"

  # A second agent gets the group only once the first has ended.
  first=$AGENT_PID
  export STATE=$SANDBOX/second ORLOP_SOCKET=$SANDBOX_ROOT/second.sock
  start
  run -1 orlop recover
  kill -KILL "$first" && wait "$first" || true
  says "in use by another agent (orlopd with pid $first "
  unmount_all
  orlop recover
  data_intact "$SANDBOX/last"
}
