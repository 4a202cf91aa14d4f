#!/usr/bin/env bats
# The lvm plugin's snapshots, through the commands. What takes too long for every run is in lvm-long.

load ../e2e/lib/backends
load ../e2e/lib/faults
load lvm
load lvm-snapshots

teardown_file() {
  udev_stop
}

setup() {
  udev_start
  unset -f orlopd # as on a host
}

teardown() {
  snapshots_end
}

@test "a thick volume is copied at one instant, still grows, and its snapshot outlives it" {
  snapshots_begin
  lvcreate -qq --name former --extents 100%FREE vg0
  yes secret | head -c 196M | dd of=/dev/vg0/former bs=1M iflag=fullblock conv=fsync status=none
  lvremove -qq --yes vg0/former
  restart
  new_volume fsType=ext4
  write_data "$SANDBOX/data" 1
  echo unsynced >"$SANDBOX/data/note"
  intercept '*--snapshot*' "real \"\$@\" && echo later >$SANDBOX/data/note && sync"
  orlop snapshot data first
  reads "$SANDBOX/data/note" later
  group_holds snapshot volume
  mappings_are_sound
  orlop grow data 48Mi
  volume=$(field pvc data .spec.volumeName)

  orlop revert data first --discard
  reads "$SANDBOX/data/note" unsynced
  data_intact "$SANDBOX/data"
  at_least "$(size_mib "$SANDBOX/data")" 36
  not grep -q secret "/dev/vg0/$volume"
  orlop delete pvc data

  agent_kill
  rm -r "$STATE"
  restart
  orlop recover
  make_class other type=lvm fsType=ext4
  orlop create copy --from-snapshot first --class other --size 64Mi --mount "$SANDBOX/copy"
  not grep -q secret "/dev/vg0/$(field pvc copy .spec.volumeName)"
  group_holds snapshot volume
  reads "$SANDBOX/copy/note" unsynced
  data_intact "$SANDBOX/copy"
  at_least "$(size_mib "$SANDBOX/copy")" 52
}

# Device mapper does not freeze btrfs.
@test "a thin btrfs is frozen for its snapshot, which counts against the pool" {
  snapshots_begin 1G
  lvcreate -qq --thinpool pool --size 600M vg0
  restart
  MIB_WANTED=256 new_volume thin=true fsType=btrfs
  write_data "$SANDBOX/data" 1
  echo unsynced >"$SANDBOX/data/note"
  orlop snapshot data first
  run -1 orlop snapshot data second
  says "has 88Mi free"
  echo later >"$SANDBOX/data/note"
  orlop revert data first --discard
  reads "$SANDBOX/data/note" unsynced

  lvextend -qq --size 900M vg0/pool
  orlop create copy --from-snapshot first --size 300Mi --mount "$SANDBOX/copy"
  echo later >"$SANDBOX/data/note"
  reads "$SANDBOX/copy/note" unsynced
  orlop delete pvc data
  orlop delete snapshot first
  reads "$SANDBOX/copy/note" unsynced
  data_intact "$SANDBOX/copy"
  at_least "$(size_mib "$SANDBOX/copy")" 290
  orlop delete pvc copy
  group_holds
}

@test "a raw thin volume is exported without its zeros, and moved out of its group" {
  snapshots_begin
  lvcreate -qq --thinpool pool --size 100M vg0
  restart
  make_class sparse type=lvm thin=true
  claim data 16Mi '.spec += {storageClassName: "sparse", volumeMode: "Block"}' | orlop apply -f -
  orlop mount data "$SANDBOX/data"
  dd if=/dev/urandom of="$SANDBOX/data" bs=1M seek=9 count=1 conv=fsync status=none
  orlop export data -o "$SANDBOX/data.tar"
  at_least $((MIB + 65536)) "$(stat -c %s "$SANDBOX/data.tar")"
  tar -C "$SANDBOX" -xf "$SANDBOX/data.tar" data.img
  orlop move data --class standard
  cmp "$SANDBOX/data" "$SANDBOX/data.img"
  group_holds
}

@test "snapshots restore between thick and thin, and leave room in the group's metadata" {
  snapshots_begin 200M --metadatasize 64k --dataalignment 64k
  lvcreate -qq --thinpool pool --size 64M vg0
  restart
  new_volume fsType=ext4
  write_data "$SANDBOX/data" 1
  orlop unmount data
  make_class thin type=lvm thin=true fsType=ext4
  orlop create thin --from-claim data --class thin
  orlop create thick --from-claim thin --class source --mount "$SANDBOX/thick"
  data_intact "$SANDBOX/thick"
  group_holds volume volume volume
  equals "$(lvs --noheadings --select pool_lv=pool vg0 | wc -l)" 1

  free=$(vgs --noheadings --units k --nosuffix --options vg_mda_free vg0)
  mapfile -t tags < <(seq --format '--addtag=%01000g' $((${free%.*} - 12)))
  vgchange -qq "${tags[@]}" vg0
  run -1 orlop snapshot data refused
  says "metadata area"
}

@test "a copy gives way to a growth, and is void if its area overflows" {
  snapshots_begin 84M
  restart
  new_volume fsType=ext4
  intercept '*--snapshot*' "real \"\$@\" && head -c 12M /dev/zero >$SANDBOX/data/big && sync"
  run -1 orlop snapshot data void
  says "changed during its copy"
  await not orlop get snapshot void
  group_holds volume

  rm "$SANDBOX/data/big"
  mkfifo "$SANDBOX/gate"
  intercept '*--snapshot*' "real \"\$@\" && cat $SANDBOX/gate"
  orlop snapshot data first --no-wait
  await group_holds snapshot volume volume+cut
  request data 36Mi
  await field_is pvc data .status.allocatedResources.storage 36Mi
  : >"$SANDBOX/gate"
  await field_is snapshot first .status.readyToUse true
  field_is snapshot first .status.restoreSize 36Mi
  group_holds snapshot volume
}

@test "a revert that is killed leaves all of the old content or all of the new" {
  snapshots_begin
  restart
  new_volume fsType=ext4
  echo old >"$SANDBOX/data/note"
  orlop snapshot data first
  echo present >"$SANDBOX/data/note"
  for step in 'lvrename*+old:present' 'lvrename*+new*:old'; do
    intercept "${step%:*}" "real \"\$@\"; kill -KILL \$PPID"
    run ! orlop revert data first --discard
    await agent_is_dead
    restart
    await reads "$SANDBOX/data/note" "${step#*:}"
    group_holds snapshot volume
  done
}

@test "a volume that a killed lvm left suspended is resumed" {
  snapshots_begin
  restart
  new_volume fsType=ext4
  cut_dies '*--snapshot*' suspend agent
  is_suspended
  restart
  cut_recovers
  orlop delete pvc data

  # Killed after this message, lvm leaves a pool that it refuses to change.
  lvcreate -qq --thinpool pool --size 64M vg0
  orlop delete storageclass source
  new_volume thin=true fsType=ext4
  cut_dies '*--snapshot*' message agent
  is_suspended
  restart
  cut_recovers
}
