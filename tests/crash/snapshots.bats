#!/usr/bin/env bats
# SIGKILL during a cut, a restore, a clone, a revert and a deletion. Where a test leaves steps out,
# CRASH_STRIDE=1 tries them all.

# shellcheck source=tests/crash/snapshots.bash
source "$BATS_TEST_DIRNAME/snapshots.bash"

setup() { :; }

@test "at every step, with reflinks" {
  test_begin 2G mkfs.xfs -q
  lives kill 1 32 fsType=ext4
}

@test "with copies" {
  test_begin 2G
  lives kill "${CRASH_STRIDE:-5}" 32 fsType=ext4
}

@test "with btrfs, whose copies get a new id" {
  test_begin 2G mkfs.xfs -q
  lives kill "${CRASH_STRIDE:-7}" 256 fsType=btrfs thin=true
}

@test "with directories" {
  test_begin 2G
  lives kill "${CRASH_STRIDE:-5}" 32 type=dir
}
