#!/usr/bin/env bats
# Snapshots are newer than the release. Its volumes get them, and going back to it loses none.

# shellcheck source=tests/released/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"
load ../e2e/lib/faults

@test "a volume of the release is snapshotted, and the release leaves that snapshot alone" {
  start_released
  orlop create db --size 320Mi --mount "$SANDBOX/db"
  write_data "$SANDBOX/db"
  agent_stop

  start_today
  orlop snapshot db first
  orlop create copy --from-snapshot first --mount "$SANDBOX/copy"
  rm "$SANDBOX/db/data"
  agent_stop

  start_released
  has_its_data copy
  run orlop recover
  equals "$(orlop get pvc -o name | wc -l)" 2
  agent_stop

  start_today
  orlop revert db first
  has_its_data db
}

@test "the release does not finish a half-made copy as an empty volume" {
  faulty_start
  orlop create db --size 320Mi --mount "$SANDBOX/db"
  write_data "$SANDBOX/db"
  orlop snapshot db first
  fault restore.before kill
  run -1 orlop create copy --from-snapshot first --mount "$SANDBOX/copy"
  agent_kill

  start_released
  await has_event ProvisioningFailed "no snapshots or clones"
  agent_stop
  equals "$(find "$STATE" -name 'pvc-*.img' | wc -l)" 1

  start_today
  has_its_data copy
}
