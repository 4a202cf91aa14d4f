# shellcheck shell=bash
# A snapshot's life in steps that can be repeated after a crash, and what must hold after each. The
# volume "data" has random data throughout, and a file "who" that says which state it is in.

# shellcheck source=tests/crash/lib.bash
source "$(dirname "${BASH_SOURCE[0]}")/lib.bash"
# shellcheck source=tests/e2e/lib/snapshots.bash
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/lib/snapshots.bash"

teardown() {
  [[ -z ${SANDBOX:-} ]] || thaw_all
  test_end
}

ask() {
  case $1 in
  cut) orlop snapshot data first || field_is vs first .status.readyToUse true ;;
  restore) orlop create copy --from-snapshot first || is_settled copy ;;
  clone) orlop create copy --from-claim data || is_settled copy ;;
  revert) orlop revert data first ;;
  drop) orlop delete snapshot first || equals "$(orlop get vs -o name 2>&1)" "" ;;
  esac
}

# become STATE
become() {
  echo "$1" >"$SANDBOX/data/who" && sync "$SANDBOX/data/who" "$SANDBOX/data"
}

# holds CLAIM STATE
holds() {
  data_intact "$SANDBOX/$1" && equals "$(<"$SANDBOX/$1/who")" "$2"
}

# copy_holds STATE: and then it goes.
copy_holds() {
  orlop mount copy "$SANDBOX/copy" && holds copy "$1" && orlop delete pvc copy
}

# The snapshots in which a revert has kept the present state.
kept_states() {
  snapshot_names | tr ' ' '\n' | grep before-revert || true
}

snapshots_are_settled() {
  api /apis/snapshot.storage.k8s.io/v1/volumesnapshots |
    jq -e 'all(.items[]; .status.readyToUse and (.metadata.deletionTimestamp | not))'
}

has_converged() {
  is_settled data && snapshots_are_settled && { is_settled copy || progress_is copy .state Gone; }
}

# The volume is mounted in one of its two states, and the later one is not lost.
revert_is_whole() {
  holds data later 2>/dev/null && return
  holds data first && orlop create copy --from-snapshot "$(kept_states)" && copy_holds later
}

# verify PHASE: what must be true once the phase is done.
verify() {
  case $1 in
  cut) not is_frozen "$SANDBOX/data" && become later ;;
  restore) copy_holds first ;;
  clone) copy_holds later ;;
  revert) holds data first && kept_states | xargs orlop delete snapshot ;;
  drop) holds data first && await has_only_the_volume ;;
  esac
}

has_only_the_volume() {
  equals "$(orlop get vs -o name)$(orlop get vsc -o name)" "" && equals "$(stored)" "$at_first"
}

stored() {
  find "$STATE" -name 'pvc-*' -o -name 'snap*-*' -o -name 'clone-*' | sort
}

# interrupt PHASE STEP kill|power: counts in `hits` if the agent died at that step. The power also
# fails if the command has returned before it.
interrupt() {
  local status=0
  crash_at "$2"
  ask "$1" >/dev/null 2>&1 || status=$?
  crash_at 0
  if ! api /healthz >/dev/null 2>&1; then
    hits=$((hits + 1))
    echo "$1: step $2, before $(<"$CRASH_AT.hit"); the command's status was $status"
  fi
  if [[ $3 == power ]]; then cut_power; else restart_if_dead || true; fi
  # What was stored is finished with no further word from the user.
  await has_converged
  [[ $1 != revert ]] || revert_is_whole
  # What the user was told is done stays done.
  ((status == 0)) || await ask "$1"
  await has_converged
  verify "$1"
}

# lives kill|power STRIDE MIB PARAMETER...: goes through life again and again, each time interrupted
# so many steps later, until each phase ends before that step.
lives() {
  local step=1 total=0 phase
  mortal_start
  make_class tried "${@:4}"
  orlop create data --class tried --size "$3Mi" --mount "$SANDBOX/data"
  write_data "$SANDBOX/data" 1
  become first
  at_first=$(stored)
  for ((hits = 1; hits > 0; total += hits, step += $2)); do
    hits=0
    for phase in cut restore clone revert drop; do
      interrupt "$phase" "$step" "$1"
    done
  done
  echo "# $total interruptions in the midst of a command, at up to $((step - $2)) steps" >&3
  ((total >= 10))
}
