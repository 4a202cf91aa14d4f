#!/usr/bin/env bats
# The power fails during a cut, a restore, a clone, a revert and a deletion. POWER_STRIDE=1 tries
# every step.

# shellcheck source=tests/crash/snapshots.bash
source "$BATS_TEST_DIRNAME/snapshots.bash"

setup() { :; }

@test "with reflinks" {
  test_begin 2G mkfs.xfs -q
  lives power "${POWER_STRIDE:-7}" 32 fsType=ext4
}

@test "with copies" {
  test_begin 2G
  lives power "${POWER_STRIDE:-9}" 32 fsType=ext4
}

@test "with directories" {
  test_begin 2G
  lives power "${POWER_STRIDE:-9}" 32 type=dir
}
