#!/usr/bin/env bats
# ext4 grows while mounted only with CAP_SYS_RESOURCE, which the guest has. The writers wait for
# the volume between bursts; tests/bench/autogrow has one that does not.

load ../e2e/lib/common
load ../e2e/lib/autogrow

setup() {
  test_begin 1500M
}

# figure_above FORMAT LEAST: a figure of stat(1) for the volume.
figure_above() {
  (($(stat -f -c "$1" "$DATA") > $2))
}

@test "mounted ext4 grows by itself for bytes, and then for inodes" {
  DATA=$SANDBOX/data
  agent_start
  make_class ext4 type=loop fsType=ext4 "mkfsOptions=-N 512" growLimit=1Gi growStep=128Mi
  orlop create data --class ext4 --size 64Mi --mount "$DATA"
  write_data "$DATA" 1
  leave_free "$DATA" 10
  await figure_above %a $((100 * 256))
  await has_event AutoGrow "from 64Mi"

  inodes=$(stat -f -c %c "$DATA")
  fill files "$DATA" $((inodes * 85 / 100))
  await figure_above %c "$inodes"
  await has_event AutoGrow inodes
  data_intact "$DATA"
}

@test "on a kernel that cannot hold writers, one event and the doctor say so, and the volume grows" {
  agent_start
  orlop create old --size 300Mi --limit 600Mi --hold on --mount "$SANDBOX/old"
  await keep_filling "$SANDBOX/old" has_event AutoGrow
  has_event HoldingUnavailable 'needs Linux 6.14'
  equals "$(event_count HoldingUnavailable)" 1
  run orlop doctor
  says 'the writers of claim default/old are not held'
}
