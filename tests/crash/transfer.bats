#!/usr/bin/env bats
# SIGKILL and power cuts during a move, an import and an export. Where a test leaves steps out,
# CRASH_STRIDE=1 tries them all.

# shellcheck source=tests/crash/transfer.bash
source "$BATS_TEST_DIRNAME/transfer.bash"

setup() {
  test_begin 2G mkfs.xfs -q
}

@test "a move is killed" {
  sweep move kill "${CRASH_STRIDE:-4}" fsType=ext4 thin=true
}

@test "the power fails during a move" {
  sweep move power "${CRASH_STRIDE:-7}" fsType=ext4 thin=true
}

@test "the power fails during a move to or from a folder" {
  sweep move power "${CRASH_STRIDE:-11}" type=dir
}

@test "the power fails during an import" {
  sweep import power "${CRASH_STRIDE:-9}"
}

@test "an export is killed" {
  sweep export kill "${CRASH_STRIDE:-9}"
}
