#!/usr/bin/env bats
# Snapshots where the guest differs: it has cgroup v2, and a kernel from before 6.7, which takes two
# devices with one btrfs id for the same filesystem.
# shellcheck disable=SC2030,SC2031 # each test has its own cgroup

load ../e2e/lib/snapshots

setup() {
  test_begin 2G
}

teardown() {
  [[ -z ${SANDBOX:-} ]] || thaw_all
  test_end
  [[ -z ${cgroup:-} ]] || await rmdir "$cgroup"
}

@test "a copy of a btrfs mounts beside its source, and has data of its own" {
  agent_start
  make_class butter fsType=btrfs thin=true
  orlop create db --class butter --size 256Mi --mount "$SANDBOX/db"
  echo source >"$SANDBOX/db/who"
  orlop create copy --from-claim db --mount "$SANDBOX/copy"
  equals "$(<"$SANDBOX/copy/who")" source
  echo copy >"$SANDBOX/copy/who"
  equals "$(<"$SANDBOX/db/who")" source
}

@test "a kill of the agent's whole cgroup lets the writers go" {
  faulty_start --set plugins.loop.max_pause=1h
  cgroup=$(mktemp -d /sys/fs/cgroup/test.XXXXXX)
  echo "$AGENT_PID" >"$cgroup/cgroup.procs"
  make_class small fsType=ext4
  orlop create db --class small --size 32Mi --mount "$SANDBOX/db"
  hang_while_frozen
  is_frozen "$SANDBOX/db"
  echo 1 >"$cgroup/cgroup.kill"
  await not is_frozen "$SANDBOX/db"
  agent_kill
}
