#!/usr/bin/env bats
# ext4 grows while mounted only with CAP_SYS_RESOURCE, which the guest has.

load ../e2e/lib/backends

setup() {
  test_begin 1G
}

@test "ext4 grows while mounted with its data intact, but not once it has recorded errors" {
  agent_start
  make_class ext4 fsType=ext4
  orlop create data --class ext4 --size 32Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data"
  exec {holder}<"$SANDBOX/data/data"
  # The second size ends in a block group that is too short to use.
  for size in 100 257 400; do
    orlop grow data "${size}Mi"
    at_least "$(size_mib "$SANDBOX/data")" $((size * 9 / 10))
    data_intact "$SANDBOX/data"
  done
  exec {holder}<&-

  device=$(volume_field data .source)
  echo test >"/sys/fs/ext4/${device#/dev/}/trigger_fs_error"
  sync -f "$SANDBOX/data"
  orlop grow data 512Mi --no-wait
  await grep -q "needs a check before it can grow" "$LOG"
  touch "$SANDBOX/data/still-writable"
  orlop unmount data
  orlop mount data "$SANDBOX/data"
  await field_is pvc data .status.capacity.storage 512Mi
  at_least "$(size_mib "$SANDBOX/data")" 480
  data_intact "$SANDBOX/data"
}
