#!/usr/bin/env bats
# The power fails during a volume's life: whatever was not synced is lost, in the state folder, the
# pool and the volume alike. POWER_STRIDE=1 tries every step in place of every sixth.

# shellcheck source=tests/crash/lib.bash
source "$BATS_TEST_DIRNAME/lib.bash"

setup() {
  test_begin 4G
  mortal_start
}

# lose_power_in PHASE STEP CLASS MIB: at that step, or else just after the command has returned.
# Counts the former in `cuts`.
lose_power_in() {
  local status=0
  crash_at "$2"
  ask "$1" data "$3" "$4" >/dev/null 2>&1 || status=$?
  crash_at 0
  api /healthz >/dev/null 2>&1 || cuts=$((cuts + 1))
  echo "$1, step $2: the command's status was $status"
  cut_power
  await has_converged
  # What the user was told is done stays done.
  ((status == 0)) || await ask "$1" data "$3" "$4"
  await has_converged
  verify "$1" data "$4"
}

# lives CLASS MIB
lives() {
  local step=1 total=0 phase formats
  for ((cuts = 1; cuts > 0; total += cuts, step += ${POWER_STRIDE:-6})); do
    cuts=0
    for phase in "${phases[@]}"; do
      lose_power_in "$phase" "$step" "$1" "$2"
      [[ $phase != mount ]] || formats=$(calls format)
    done
    equals "$(calls format)" "$formats"
    all_gone
  done
  echo "# $1: $total cuts in the midst of a command" >&3
  ((total >= 10))
}

@test "xfs on a loop device" {
  lives standard 320
}

loses_only_the_unsynced() {
  rm -f "$SANDBOX/synced" "$SANDBOX/cached"
  echo kept >"$SANDBOX/synced"
  sync "$SANDBOX/synced" "$SANDBOX"
  echo lost >"$SANDBOX/cached"
  cut_power
  [[ -s $SANDBOX/synced && ! -s $SANDBOX/cached ]]
}

@test "the cut loses what was not synced" {
  # Anybody's sync(2) may save both.
  await loses_only_the_unsynced
}
